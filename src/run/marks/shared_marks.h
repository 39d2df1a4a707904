/*
 * The memory that marking threads share with whoever collects their marks. It has a fixed size, and
 * only the pages in use cost anything. Nothing in it is locked, so any process may die at any time.
 */
#pragma once

#include <stdatomic.h>

#include "base/os/handover.h"
#include "base/os/memory_file.h"
#include "model/marks.h"

/* Every process below a `run` may use its file, but not that of a program that measures itself. */
#define RUN_MARKS_FILE_NAME "ergtop-marks"
#define OWN_MARKS_FILE_NAME "ergtop-own-marks"

/* Where the order of accesses is kept by other means, or does not matter. */
#define PEEK(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define POKE(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)

enum {
    OVERFLOW_PATH = 1, /* takes the outermost names for which there is no room */
    PATH_SLOTS = 2 * MARK_PATH_LIMIT,
    NAME_POOL_BYTES = 4 << 20,
    RING_ENTRIES = 1 << 16, /* 300 ms of 200 different kernels in every millisecond */
    NOTE_SLOTS = 2 * MARK_DEPTH_LIMIT,
    HINT_SLOTS = 512,
    GPU_WORK_LOSS_SLOTS = 16,
    GPU_WORK_LOSS_BYTES = 512
};

#define OVERFLOW_NAME "(too many names)"

/* A flood of names within one phase leaves room for later phases, and for each parent's pool. */
enum {
    NESTED_PATH_LIMIT = MARK_PATH_LIMIT / 2,
    OUTERMOST_PATH_LIMIT = NESTED_PATH_LIMIT + 1024
};

/* How far a process has come that has the plug-in for kernels. */
enum gpu_work_stage {
    GPU_WORK_LOADED,
    GPU_WORK_LAUNCHED,
    GPU_WORK_FINISHED, /* it has launched, and has given all of its work */
    GPU_WORK_STAGE_COUNT
};

/* What a path's work runs on: one of these, or TARGET_PCI with an address in the bits below. */
#define TARGET_ALL UINT64_C(0)
#define TARGET_HOST UINT64_C(1)
#define TARGET_SOME_GPU UINT64_C(2)
#define TARGET_WORK UINT64_C(3) /* no path, but a unit of its parent's work */
#define TARGET_PCI (UINT64_C(1) << 48)

/* Never changes once a slot names it. */
struct stored_path {
    uint64_t target;
    uint32_t parent;
    uint32_t name_offset;
    uint32_t name_length;
    uint32_t kind;
};

enum entry_type {
    ENTRY_BIN,
    ENTRY_SPAN,
    ENTRY_EVENT,
    ENTRY_PROCESS, /* its count is the PID of the records that follow */
    ENTRY_WORK     /* one kernel or copy; its count is 1 if it is also an event */
};

/* Above these bits, a bin's length holds the sum of each piece's length times twice its middle. */
enum {
    BIN_LENGTH_BITS = 21
};

struct entry {
    _Atomic int64_t from_ns;
    _Atomic int64_t length_ns;
    _Atomic uint32_t count; /* calls, an event's depth or a PID */
    _Atomic uint16_t path;
    _Atomic uint16_t type;
};

struct frame {
    _Atomic int64_t from_ns;
    _Atomic uint32_t path;
    uint32_t tag;
    uint32_t pause_count; /* of the regions in other buffers that take its time */
};

/* What another thread has done to a frame, for the owner to carry out. */
struct foreign_note {
    _Atomic int64_t at_ns;
    _Atomic uint32_t tag;     /* comes last; 0 until then */
    _Atomic uint32_t resumes; /* else it ends the frame */
};

/* The regions of one thread, or one range that belongs to no thread. */
struct thread_buffer {
    _Alignas(64) _Atomic uint64_t owner; /* the PID, then the thread or range; 0 if free */
    uint32_t user_count;                 /* each of our libraries has its own copy of this code */
    uint32_t excess_depth;
    uint32_t told_pid;
    _Atomic uint32_t depth;
    /* The piece of time that has no record yet. */
    _Atomic uint32_t top_path;
    _Atomic uint32_t top_calls;
    _Atomic int64_t since_ns;
    int64_t bin_end_ns;
    _Atomic uint32_t notes_posted;
    _Atomic uint32_t notes_taken;
    uint64_t paused_handle; /* to resume when a buffer that lies aside is empty */

    /* Records from `published` up to `written` are of the present bin, and may still grow. */
    _Atomic uint32_t written;
    _Atomic uint32_t published;
    _Atomic uint32_t collected;
    uint32_t bin_entries[HINT_SLOTS]; /* by path */
    /* Programs loop, so the path that began after this one last time is tried first. */
    uint32_t last_begun;
    uint16_t successors[HINT_SLOTS];
    struct frame frames[MARK_DEPTH_LIMIT];
    struct foreign_note notes[NOTE_SLOTS];
};

struct shared_marks {
    uint64_t layout;
    uint8_t keeps_events;          /* no bool, as a stray write may leave any value here */
    _Atomic uint8_t lacks_process; /* one had marks, and could not use this memory */
    uint8_t takes_gpu_work;
    _Atomic uint32_t timing;
    _Atomic uint32_t thread_count;
    _Atomic uint32_t path_count;
    _Atomic uint32_t name_bytes;
    char socket_name[HANDOVER_NAME_MAX]; /* these three are the collector's */
    uint32_t track_limit;
    uint64_t pid_namespace;
    _Atomic uint32_t gpu_work_stages[GPU_WORK_STAGE_COUNT]; /* counts of processes */
    _Atomic uint32_t gpu_work_loss_count;
    _Atomic uint64_t faults[MARK_FAULT_COUNT];
    _Atomic uint32_t last_tag; /* past the cache line that every mark reads */
    _Atomic uint16_t path_slots[PATH_SLOTS];
    struct stored_path paths[MARK_PATH_LIMIT];
    _Atomic double work_amounts[MARK_PATH_LIMIT]; /* by unit, since they were last collected */
    char names[NAME_POOL_BYTES];
    char gpu_work_losses[GPU_WORK_LOSS_SLOTS][GPU_WORK_LOSS_BYTES];
    struct thread_buffer threads[MARK_TRACK_LIMIT];
    struct entry rings[MARK_TRACK_LIMIT][RING_ENTRIES]; /* last, as only some may be mapped */
};

/* NULL, with errno, on failure. If the file could not be made, only forks of ours can share it. */
struct shared_marks *shared_marks_create(bool keeps_events, bool is_for_others,
                                         struct memory_file *file);
void shared_marks_close(struct shared_marks *shared, struct memory_file *file);

/* Maps another's file, and closes the descriptor, which may be -1. NULL on failure. */
struct shared_marks *shared_marks_adopt(int fd);

/* How many thread buffers this process may use: all of them, unless its address space is limited.
 */
uint32_t shared_marks_track_limit(void);

/*
 * Finds or adds a path. A name is cut at MARK_NAME_MAX bytes, and stored with a NUL. Names for
 * which there is no room share one path within their parent.
 */
uint32_t shared_marks_intern(struct shared_marks *shared, uint32_t parent, enum mark_kind kind,
                             uint64_t target, const char *name);

/* False if there is no room for the unit. */
bool shared_marks_add_work(struct shared_marks *shared, uint32_t path, struct work_amount work);

/* As a path's `device` has it. */
const char *mark_name_target(struct arena *arena, uint64_t target);

static inline void count_fault(struct shared_marks *shared, enum mark_fault fault, uint64_t count)
{
    atomic_fetch_add_explicit(&shared->faults[fault], count, memory_order_relaxed);
}

static inline struct entry *mark_entry(struct shared_marks *shared,
                                       const struct thread_buffer *thread, uint32_t position)
{
    return &shared->rings[thread - shared->threads][position % RING_ENTRIES];
}
