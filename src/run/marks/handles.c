#include "run/marks/handles.h"

#include <pthread.h>

#include "run/marks/mark.h"

static const uint64_t NO_TRACK = UINT16_MAX;

/* No one thread owns a buffer that lies aside, so this guards them all. */
static pthread_mutex_t aside_lock = PTHREAD_MUTEX_INITIALIZER;

static void renew_lock(void)
{
    pthread_mutex_init(&aside_lock, NULL);
}

static void renew_lock_in_children(void)
{
    pthread_atfork(NULL, NULL, renew_lock);
}

static void lock_aside(void)
{
    static pthread_once_t prepared = PTHREAD_ONCE_INIT;
    pthread_once(&prepared, renew_lock_in_children);
    pthread_mutex_lock(&aside_lock);
}

/* A handle holds its buffer's number, its path and its tag, so no table is needed. */
static uint32_t tag_of(uint64_t handle)
{
    return (uint32_t)handle;
}

uint32_t handle_path(uint64_t handle)
{
    return (uint16_t)(handle >> 32) % MARK_PATH_LIMIT;
}

/* Such a region has no time. One that is too deep has no path either. */
static bool has_no_track(uint64_t handle)
{
    return handle >> 48 == NO_TRACK;
}

/* NULL for 0, and for what this process did not open, as after a fork. */
static struct thread_buffer *buffer_of(struct shared_marks *shared, uint64_t handle)
{
    uint64_t track = handle >> 48;
    if (!(tag_of(handle) & TAG_OF_HANDLE) || track >= shared->thread_count)
        return NULL;
    struct thread_buffer *buffer = &shared->threads[track % MARK_TRACK_LIMIT];
    return buffer->owner >> 32 == marks_aside_owner() >> 32 ? buffer : NULL;
}

static bool is_aside(const struct thread_buffer *buffer)
{
    return buffer && buffer->owner == marks_aside_owner();
}

static uint64_t push(struct shared_marks *shared, struct thread_buffer *buffer,
                     struct opening opening)
{
    uint32_t tag = TAG_OF_HANDLE | marks_new_tag();
    uint64_t path = thread_buffer_push_handle(shared, buffer, tag, opening);
    return path ? (uint64_t)(buffer - shared->threads) << 48 | path << 32 | tag
                : NO_TRACK << 48 | tag;
}

/* With no buffer left, a call has no time. It is still counted, and its handle still takes work. */
static uint64_t count_only(struct shared_marks *shared, struct opening opening)
{
    count_fault(shared, MARK_TOO_MANY_THREADS, !opening.resumed);
    uint64_t handle = push(shared, mark_thread(), opening);
    if (!has_no_track(handle))
        mark_end(tag_of(handle));
    return handle | NO_TRACK << 48;
}

/* A region on another thread goes on meanwhile, as only that thread may change its frames. */
static uint64_t open_aside(struct shared_marks *shared, struct opening opening, uint64_t displaced)
{
    struct thread_buffer *other = buffer_of(shared, displaced);
    if (is_aside(other) && thread_buffer_handles(shared, other).innermost_tag == tag_of(displaced))
        return push(shared, other, opening);
    bool can_pause = is_aside(other) || other == mark_thread();
    struct thread_buffer *buffer = thread_buffer_claim(shared, marks_aside_owner());
    if (!buffer)
        return count_only(shared, opening);
    buffer->paused_handle = can_pause ? displaced : 0;
    if (can_pause)
        thread_buffer_pause(shared, other, tag_of(displaced));
    return push(shared, buffer, opening);
}

static uint64_t open_handle(struct opening opening, uint64_t parent, uint64_t displaced)
{
    struct shared_marks *shared = marks_in_use();
    struct thread_buffer *thread = mark_thread();
    if (!thread)
        return 0;
    if (has_no_track(parent) && !handle_path(parent)) {
        count_fault(shared, MARK_TOO_DEEP, 1);
        return NO_TRACK << 48 | TAG_OF_HANDLE | marks_new_tag();
    }
    parent = buffer_of(shared, parent) || has_no_track(parent) ? parent : 0;
    displaced = buffer_of(shared, displaced) ? displaced : parent;
    struct open_handles open = thread_buffer_handles(shared, thread);
    opening.parent = parent ? handle_path(parent) : open.path_around;
    if (open.innermost_tag == tag_of(displaced)) {
        opening.parent = parent == displaced ? open.innermost_path : opening.parent;
        return push(shared, thread, opening);
    }
    lock_aside();
    uint64_t handle = open_aside(shared, opening, displaced);
    pthread_mutex_unlock(&aside_lock);
    return handle;
}

uint64_t handle_open(uint64_t target, const char *name, uint64_t parent, uint64_t displaced)
{
    return open_handle((struct opening){.target = target, .name = name}, parent, displaced);
}

uint64_t handle_resume(uint64_t closed, uint64_t displaced)
{
    struct opening opening = {.resumed = handle_path(closed)};
    return opening.resumed ? open_handle(opening, 0, displaced) : 0;
}

static void resume(struct shared_marks *shared, uint64_t handle)
{
    struct thread_buffer *buffer = buffer_of(shared, handle);
    if (!buffer)
        return;
    if (is_aside(buffer) || buffer == mark_thread())
        thread_buffer_resume(shared, buffer, tag_of(handle));
    else if (!thread_buffer_resume_from_afar(buffer, tag_of(handle)))
        count_fault(shared, MARK_LOST_SUMS, 1);
}

/* The buffer may have been freed since the caller looked, if the handle was closed twice. */
static bool close_aside(struct shared_marks *shared, struct thread_buffer *buffer, uint32_t tag)
{
    if (!is_aside(buffer) || !thread_buffer_pop(shared, buffer, tag))
        return false;
    if (!PEEK(buffer->depth)) {
        resume(shared, buffer->paused_handle);
        thread_buffer_release(shared, buffer, 0);
    }
    return true;
}

void handle_close(uint64_t handle)
{
    struct shared_marks *shared = marks_in_use();
    if (!shared || !handle || has_no_track(handle))
        return;
    struct thread_buffer *buffer = buffer_of(shared, handle);
    if (buffer && !is_aside(buffer)) {
        mark_end_on(buffer, tag_of(handle));
        return;
    }
    lock_aside();
    if (!close_aside(shared, buffer, tag_of(handle)))
        count_fault(shared, MARK_SURPLUS_ENDS, 1);
    pthread_mutex_unlock(&aside_lock);
}
