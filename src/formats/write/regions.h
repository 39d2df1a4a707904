/* The regions of a result, in each form. docs/regions.md defines the figures. */
#pragma once

#include "analysis/result.h"
#include "formats/write/table.h"

extern const char *const ACTIVITY_NAMES[ACTIVITY_COUNT];

/* Members of the open object. */
void regions_add_json(struct buffer *out, const struct result *result);

void regions_add_csv(struct buffer *out, const struct result *result);

/* The table and its notes; nothing without regions. */
void regions_draw(struct canvas *canvas, const struct result *result, bool as_tree);

/* Each comes before its children. NULL after the last. */
const struct region_result *region_next_in_tree(const struct region_result *region);

/* "solve / spmv" */
void region_add_path(struct buffer *out, const struct region_result *region);

/* As the next cell of a table. */
void region_add_name(struct table *table, const struct region_result *region, bool as_tree);

/* Whether it is the row of all that the timelines do not tell of. */
#define REGIONS_NONE_TO_LIST                                                                       \
    "--by has no regions to add up. Give 'report' a profiler's timeline too, or use 'run "         \
    "--kernels'."

bool region_is_untraced(const struct region_result *region);
