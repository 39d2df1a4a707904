/*
 * The body of one route. Connections send it without a copy, so it is written anew in place only
 * when none of them holds it. Allocating one for each sample would leave the heap in pieces.
 */
#pragma once

#include <stdatomic.h>

#include "base/array.h"
#include "base/buffer.h"

struct page {
    struct buffer text;
    atomic_int readers;
};

/* All zeroes has no page yet. */
struct pages {
    struct page *latest;
    ARRAY(struct page *) all;
};

/* Makes an empty page the latest, or gives NULL without memory. No reader may begin meanwhile. */
struct buffer *pages_turn(struct pages *pages);

/* There must be no readers left. */
void pages_release(struct pages *pages);
