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
    LAST_FIXED_TAG = TAG_NVTX_DEFAULT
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

/* For any other thread. False if the owner has yet to take off the frame that was ended before. */
bool thread_buffer_end_from_afar(struct thread_buffer *thread, uint32_t tag);
