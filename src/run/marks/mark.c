#include "run/marks/mark.h"

#include <pthread.h>

#include "base/os/clock.h"
#include "base/os/self.h"
#include "base/parse.h"
#include "base/text.h"
#include "run/marks/delivery.h"

/* In the lower half of an owner. Thread ids are far below both. */
static const uint32_t RANGE_BIT = UINT32_C(1) << 31;
static const uint32_t ENDING = UINT32_C(1) << 30;
static const uint64_t LOST_RANGE = UINT64_MAX;

static struct shared_marks *_Atomic current_marks;
static uint64_t own_process; /* the upper half of an owner */
static pthread_key_t thread_key;
static _Thread_local struct thread_buffer *own_thread_buffer;
static _Thread_local bool found_no_thread_buffer;

static void leave_thread_buffer(void *opaque)
{
    struct thread_buffer *thread = opaque;
    own_thread_buffer = NULL;
    if (thread && !--thread->user_count)
        thread_buffer_release(current_marks, thread, clock_monotonic_ns());
}

/* The parent keeps its thread buffer, and so its open regions. */
static void start_afresh_in_child(void)
{
    own_process = (uint64_t)delivery_own_pid(current_marks) << 32;
    own_thread_buffer = NULL;
    pthread_setspecific(thread_key, NULL);
}

/* This runs after the program's own exit handlers, which may still end regions. */
__attribute__((destructor)) static void leave_at_exit(void)
{
    leave_thread_buffer(own_thread_buffer);
}

void marks_use(struct shared_marks *shared)
{
    if (!shared || current_marks || pthread_key_create(&thread_key, leave_thread_buffer) != 0)
        return;
    own_process = (uint64_t)delivery_own_pid(shared) << 32;
    current_marks = shared;
    if (pthread_atfork(NULL, NULL, start_afresh_in_child) != 0)
        current_marks = NULL;
}

bool marks_join(void)
{
    if (!current_marks)
        marks_use(delivery_find());
    return current_marks;
}

struct shared_marks *marks_in_use(void)
{
    return current_marks;
}

uint64_t marks_aside_owner(void)
{
    return own_process | RANGE_BIT | ENDING;
}

uint64_t mark_target_of(const char *device)
{
    if (!device)
        return TARGET_ALL;
    if (text_equal(device, MARK_ON_HOST))
        return TARGET_HOST;
    uint64_t domain, bus, slot, function;
    bool is_address = scan_hex(&device, &domain) && *device++ == ':' && scan_hex(&device, &bus) &&
                      *device++ == ':' && scan_hex(&device, &slot) && *device++ == '.' &&
                      scan_hex(&device, &function) && domain <= UINT32_MAX && bus < 256 &&
                      slot < 32 && function < 8;
    return is_address ? TARGET_PCI | domain << 16 | bus << 8 | slot << 3 | function
                      : TARGET_SOME_GPU;
}

void marks_note_timing(enum mark_timing timing)
{
    struct shared_marks *shared = current_marks;
    if (shared && !(PEEK(shared->timing) & 1U << timing))
        shared->timing |= 1U << timing;
}

uint32_t marks_new_tag(void)
{
    struct shared_marks *shared = current_marks;
    return LAST_FIXED_TAG + 1 + (shared ? shared->last_tag++ % (ENDING / 2) : 0);
}

/* Kokkos, NVTX and C regions nest within each other, as their libraries share the buffer. */
static struct thread_buffer *find_thread_buffer(struct shared_marks *shared)
{
    if (found_no_thread_buffer)
        return NULL;
    uint64_t owner = own_process | self_thread_id();
    struct thread_buffer *thread = NULL;
    for (uint32_t i = 0; !thread && i < shared->thread_count && i < shared_marks_track_limit(); i++)
        thread = shared->threads[i].owner == owner ? &shared->threads[i] : NULL;
    own_thread_buffer = thread ? thread : thread_buffer_claim(shared, owner);
    found_no_thread_buffer = !own_thread_buffer;
    if (own_thread_buffer) {
        own_thread_buffer->user_count++;
        pthread_setspecific(thread_key, own_thread_buffer);
    } else {
        count_fault(shared, MARK_TOO_MANY_THREADS, 1);
    }
    return own_thread_buffer;
}

struct thread_buffer *mark_thread(void)
{
    struct thread_buffer *thread = own_thread_buffer;
    return thread || !current_marks ? thread : find_thread_buffer(current_marks);
}

void mark_begin(uint32_t tag, enum mark_kind kind, uint64_t target, const char *name)
{
    struct thread_buffer *thread = mark_thread();
    if (thread)
        thread_buffer_push(current_marks, thread, tag, kind, target, name ? name : "");
}

bool mark_end(uint32_t tag)
{
    struct thread_buffer *thread = mark_thread();
    if (!thread || thread_buffer_pop(current_marks, thread, tag))
        return true;
    count_fault(current_marks, MARK_SURPLUS_ENDS, 1);
    return false;
}

uint32_t mark_depth(uint32_t tag)
{
    return own_thread_buffer ? thread_buffer_count_frames(own_thread_buffer, tag) : 0;
}

uint32_t mark_current_path(void)
{
    struct thread_buffer *thread = mark_thread();
    return thread ? thread_buffer_handles(current_marks, thread).innermost_path : MARK_ROOT;
}

void mark_end_on(struct thread_buffer *thread, uint32_t tag)
{
    if (!thread || thread == own_thread_buffer)
        mark_end(tag);
    else if (!thread_buffer_end_from_afar(thread, tag))
        count_fault(current_marks, MARK_SURPLUS_ENDS, 1);
}

/* The id holds the thread buffer's number, and the lower half of its owner. */
uint64_t mark_start_range(enum mark_kind kind, const char *name)
{
    struct shared_marks *shared = current_marks;
    uint32_t tag = marks_new_tag();
    struct thread_buffer *thread =
        shared ? thread_buffer_claim(shared, own_process | RANGE_BIT | tag) : NULL;
    if (shared && !thread)
        count_fault(shared, MARK_TOO_MANY_THREADS, 1);
    if (!thread)
        return LOST_RANGE;
    thread_buffer_push(shared, thread, tag, kind, TARGET_ALL, name ? name : "");
    return (uint64_t)(thread - shared->threads) << 32 | RANGE_BIT | tag;
}

void mark_end_range(uint64_t id)
{
    struct shared_marks *shared = current_marks;
    if (!shared || id == LOST_RANGE)
        return;
    struct thread_buffer *thread = &shared->threads[(id >> 32) % MARK_TRACK_LIMIT];
    uint64_t owner = own_process | RANGE_BIT | (uint32_t)id;
    if (!atomic_compare_exchange_strong(&thread->owner, &owner, own_process | ENDING)) {
        count_fault(shared, MARK_SURPLUS_ENDS, 1);
        return;
    }
    thread_buffer_pop(shared, thread, (uint32_t)id & ~RANGE_BIT);
    thread_buffer_release(shared, thread, 0);
}
