/* Adds marks to the buffer of the calling thread. None of these locks, allocates or waits. */
#pragma once

#include "run/marks/shared_marks.h"

/* Each frame has a tag, and an end takes off the innermost frame with the same. */
enum {
    TAG_C_REGION = 1,
    TAG_KOKKOS_REGION,
    TAG_KOKKOS_KERNEL,
    TAG_KOKKOS_COPY,
    TAG_NVTX_DEFAULT,
    LAST_FIXED_TAG = TAG_NVTX_DEFAULT,
    TAG_OF_HANDLE = 1 << 30 /* a bit, with a new tag below it */
};

/* A free thread buffer, or NULL. */
struct thread_buffer *thread_buffer_claim(struct shared_marks *shared, uint64_t owner);

/* Ends what is still open, and frees the thread buffer. */
void thread_buffer_release(struct shared_marks *shared, struct thread_buffer *thread,
                           int64_t now_ns);

void thread_buffer_push(struct shared_marks *shared, struct thread_buffer *thread, uint32_t tag,
                        enum mark_kind kind, uint64_t target, const char *name);

/* Gives false if no frame has the tag. Frames within that one go on without it. */
bool thread_buffer_pop(struct shared_marks *shared, struct thread_buffer *thread, uint32_t tag);

uint32_t thread_buffer_count_frames(const struct thread_buffer *thread, uint32_t tag);

struct opening {
    uint32_t parent;
    uint64_t target;
    const char *name;
    uint32_t resumed; /* in place of those: the path of a call that has been counted already */
};

/* Gives the path, or 0 if the frames are too deep. */
uint32_t thread_buffer_push_handle(struct shared_marks *shared, struct thread_buffer *thread,
                                   uint32_t tag, struct opening opening);

struct open_handles {
    uint32_t innermost_tag;  /* of a handle, or 0 */
    uint32_t innermost_path; /* of any frame */
    uint32_t path_around;    /* all handles */
};

struct open_handles thread_buffer_handles(struct shared_marks *shared,
                                          struct thread_buffer *thread);

/* A frame gets no time until it has been resumed as often as paused. Those within it do. */
void thread_buffer_pause(struct shared_marks *shared, struct thread_buffer *thread, uint32_t tag);
void thread_buffer_resume(struct shared_marks *shared, struct thread_buffer *thread, uint32_t tag);

/* For a buffer that holds only work of GPUs. */
bool thread_buffer_has_room(const struct thread_buffer *thread);
void thread_buffer_add_work(struct shared_marks *shared, struct thread_buffer *thread,
                            struct mark_sum work);

/* For any other thread. False if too many such wait for the owner's next mark. */
bool thread_buffer_end_from_afar(struct thread_buffer *thread, uint32_t tag);
bool thread_buffer_resume_from_afar(struct thread_buffer *thread, uint32_t tag);
