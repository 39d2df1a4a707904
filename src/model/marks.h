/* What a program's marks say: which regions ran when. A recording's `regions` line is one batch. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/duration.h"
#include "model/work.h"

#define MARK_BIN_NS NS_PER_MS

/* A path's `device` is NULL if it is charged on all of its process, or a PCI address, or these. */
#define MARK_ON_HOST "host"
#define MARK_ON_SOME_GPU "gpu"

enum {
    MARK_ROOT = 0, /* the parent of outermost paths */
    /* In a recording that timelines have joined, these ids are kept for the untraced time. */
    MARK_BEFORE_TIMELINE = 1,
    MARK_BETWEEN_TIMELINES = 2,
    MARK_AFTER_TIMELINE = 3,
    MARK_PATH_LIMIT = 32768,
    MARK_DEPTH_LIMIT = 64,
    MARK_TRACK_LIMIT = 512,
    MARK_NAME_MAX = 1024,
    /* A timeline has more paths than a program can mark, and its kernels have longer names. */
    MARK_ID_LIMIT = 8 * MARK_PATH_LIMIT,
    MARK_LONG_NAME_MAX = 8192
};

enum mark_kind {
    MARK_REGION,
    MARK_PARALLEL_FOR,
    MARK_PARALLEL_REDUCE,
    MARK_PARALLEL_SCAN,
    MARK_DEEP_COPY,
    MARK_SECTION,
    MARK_NVTX_RANGE,
    MARK_OVERFLOW,
    /* Those of a profiler's timeline, in the order in which they nest. */
    MARK_ANNOTATION,
    MARK_MODULE,
    MARK_OPERATOR,
    MARK_KERNEL,
    MARK_COPY,
    MARK_UNTRACED, /* the time that it tells nothing of */
    MARK_KIND_COUNT
};

/* What went wrong, and is counted. */
enum mark_fault {
    MARK_SURPLUS_ENDS,
    MARK_NEVER_ENDED,
    MARK_TOO_DEEP,
    MARK_TOO_MANY_NAMES,
    MARK_TOO_MANY_THREADS,
    MARK_LOST_SUMS,
    MARK_LOST_EVENTS,
    MARK_TOO_MANY_UNITS,
    MARK_FAULT_COUNT
};

/* How marks were timed. A set of these is a mask of 1 << each. */
enum mark_timing {
    MARK_FENCED_KERNELS,
    MARK_FENCED_REGIONS,
    MARK_HOST_TIMES,
    MARK_TIMING_COUNT
};

extern const char *const MARK_KIND_NAMES[MARK_KIND_COUNT];
extern const char *const MARK_FAULT_NAMES[MARK_FAULT_COUNT];
extern const char *const MARK_TIMING_NAMES[MARK_TIMING_COUNT];

struct mark_path {
    uint32_t id;
    uint32_t parent;
    enum mark_kind kind;
    const char *name;
    const char *device;
};

typedef ARRAY(struct mark_path) mark_paths;

/* Nothing waits for the GPU at the ends of such a path, so its work there may run later. */
static inline bool mark_path_has_host_times(const struct mark_path *path)
{
    return path->kind == MARK_NVTX_RANGE;
}

/* MARK_KIND_COUNT for any other text, and for NULL. */
enum mark_kind mark_kind_of_name(const char *name);

/* Its times are those at which it ran on the GPU that its path names, and on no other device. */
static inline bool mark_kind_is_gpu_work(enum mark_kind kind)
{
    return kind == MARK_KERNEL || kind == MARK_COPY;
}

/* Such a path names no device, and its sums have only calls, unless it is MARK_ON_HOST. */
static inline bool mark_kind_launches(enum mark_kind kind)
{
    return kind == MARK_ANNOTATION || kind == MARK_MODULE || kind == MARK_OPERATOR;
}

/* All zeroes is no time at all. */
struct time_range {
    int64_t from_ns;
    int64_t to_ns;
};

/* When a timeline tells of a device, which is named as in a path. */
struct traced_range {
    const char *device;
    struct time_range range;
    int pid; /* whose work it has there; 0 if unknown */
};

/* The shortest range that holds both. */
struct time_range time_range_join(struct time_range a, struct time_range b);
int64_t time_range_overlap_ns(struct time_range a, struct time_range b); /* below 0 if apart */

/* Time in a path and in none of its children. A bin's lies within the 1 ms from `from_ns`. */
struct mark_sum {
    int64_t from_ns;
    int64_t length_ns;
    uint32_t path;
    uint32_t calls;
    int mean_offset_us; /* of a bin: the mean instant of its time, from 1 up; 0 if unknown */
    int pid;            /* of the process that marked it; 0 if unknown */
    /* Of a bin whose GPU was idle for a part of it: the time that belongs to work beside it. */
    int64_t overlap_ns;
};

typedef ARRAY(struct mark_sum) mark_sums;

/* One call. Those of a track nest exactly, and come in the order of their ends. */
struct mark_event {
    int64_t from_ns;
    int64_t length_ns;
    uint32_t path;
    uint16_t track;
    uint16_t depth;
};

/* What a path got done in about a second around `at_ns`. That of MARK_ROOT is the whole run's. */
struct mark_work {
    int64_t at_ns;
    uint32_t path;
    struct work_amount work;
};

/* All zeroes is empty. Each path comes once in a run, after its parent and before its marks. */
struct mark_batch {
    struct arena arena;
    mark_paths paths;
    mark_sums bins;
    mark_sums spans;
    ARRAY(struct mark_event) events;
    ARRAY(struct mark_work) work;
    uint64_t faults[MARK_FAULT_COUNT];
    unsigned timing;
};

/* Without memory, the batch's arena has failed. `sums` are its bins or its spans. */
void mark_batch_add_sum(struct mark_batch *batch, mark_sums *sums, struct mark_sum sum);
void mark_batch_add_event(struct mark_batch *batch, struct mark_event event);
void mark_batch_add_work(struct mark_batch *batch, struct mark_work work); /* copies the unit */

/*
 * Adds a piece that lies within one millisecond to its path's bin. `last` is the caller's note of
 * where in the batch that path may have its latest one.
 */
void mark_batch_add_to_bin(struct mark_batch *batch, uint32_t *last, struct mark_sum piece,
                           uint32_t copies);
void mark_batch_add_all(struct mark_batch *to, const struct mark_batch *from);

/* Of its bins and spans. */
struct time_range mark_batch_range(const struct mark_batch *batch);

/* Cuts its spans to the range, and drops bins and work outside. A call counts where it began. */
void mark_batch_clip_sums(struct mark_batch *batch, struct time_range range);

/* From *next on. A long span is passed on in pieces, as a fit takes marks and readings in step. */
void mark_batch_take_spans(struct mark_batch *batch, mark_sums *sorted, size_t *next,
                           int64_t latest_start_ns, int64_t until_ns);

bool mark_batch_is_empty(const struct mark_batch *batch);
void mark_batch_clear(struct mark_batch *batch);

/* A batch names a path only once. This keeps the kinds and names, by id, for later calls. */
void mark_paths_keep(mark_paths *by_id, struct arena *arena, const struct mark_batch *batch);
/* NULL for an id that no batch has named. */
const struct mark_path *mark_paths_find(const mark_paths *by_id, uint32_t id);
