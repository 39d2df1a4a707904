/* The marking side of a lane. Only its owner calls these. None locks, allocates or waits. */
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

/* A free lane, or NULL. */
struct lane *lane_claim(struct mark_store *store, uint64_t owner);

/* Ends what is still open, and frees the lane. */
void lane_release(struct mark_store *store, struct lane *lane, int64_t now_ns);

void lane_push(struct mark_store *store, struct lane *lane, uint32_t tag, enum mark_kind kind,
               uint64_t target, const char *name);

/* Gives false if no frame has the tag. Frames within that one go on without it. */
bool lane_pop(struct mark_store *store, struct lane *lane, uint32_t tag);

uint32_t lane_count_frames(const struct lane *lane, uint32_t tag);

/* For any other thread. False if the owner has yet to take off the frame that was ended before. */
bool lane_end_from_afar(struct lane *lane, uint32_t tag);
