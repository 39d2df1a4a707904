#pragma once

#include "analysis/compare/comparison.h"

/* totals.c: decides which devices count, and sets the trials, the means and the obstacles. */
void comparison_add_up(struct comparison *comparison);

/* The ratio of its energy that came from devices that `other` does not count. */
double contender_foreign_ratio(const struct contender *contender, const struct contender *other);

/* neighbours.c: once `other` has its changes. */
void contender_allow_for_neighbours(struct contender *other, const struct comparison *comparison);

/* regions.c */
void contender_add_regions(struct contender *contender, struct arena *arena,
                           const struct regions_result *regions);
void contender_find_region_changes(struct contender *contender, const struct contender *first,
                                   struct arena *arena);
