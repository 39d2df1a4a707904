/* What the files of the builder share. */
#pragma once

#include "formats/read/timeline/builder.h"

/* Two times of this size add up without overflow. It is in the year 2096. */
#define BUILDER_LATEST_NS (4000000000 * NS_PER_S)
#define BUILDER_BAD_TIME "a time that is not between 1970 and 2096"

/* The ranges that an instant belongs to, each kind from the innermost outwards. */
struct context {
    uint32_t places[MARK_DEPTH_LIMIT - 1];
    size_t count;
    bool is_cut;
};

/* nesting.c: sorts the ranges by thread and start, and finds what is around each. */
void builder_nest_ranges(struct builder *builder);
/* The last range of the thread to begin by then, or BUILDER_NONE. */
uint32_t builder_find_range(const struct builder *builder, uint32_t thread, int64_t at_ns);
/* `place` is as above, or any range that holds the instant. */
void builder_find_context(const struct builder *builder, uint32_t place, int64_t at_ns,
                          struct context *context);

/* sums.c: gives the work its paths, and adds it up to bins and spans. */
void builder_sum_work(struct builder *builder);
