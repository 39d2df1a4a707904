/* Many small allocations that are released together. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/text.h"

/* All zeroes is an empty arena. */
struct arena {
    struct arena_block *newest;
    bool failed; /* some allocation since the last reset found no memory */
};

/* Each of these gives NULL without memory. arena_alloc() zeroes what it returns. */
void *arena_alloc(struct arena *arena, size_t size);
void *arena_alloc_raw(struct arena *arena, size_t size);
char *arena_copy(struct arena *arena, const char *text); /* NULL stays NULL */
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

/* Forgets every allocation, but keeps a block for the next round. */
void arena_reset(struct arena *arena);
void arena_release(struct arena *arena);
