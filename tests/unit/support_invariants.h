/* What must hold of any sample or result, whatever it was made from. */
#pragma once

#include "analysis/result.h"
#include "base/buffer.h"

/* Each adds a line to `faults` for every breach. */

/* Every value has the form of its row in the metric table, and lies within its unit's bounds. */
void check_values(const struct erg_values *values, enum scope scope, struct buffer *faults);
void check_sample(const struct erg_snapshot *snapshot, struct buffer *faults);

/* The total is that of the devices in it, and each device is the sum of its shares. */
void check_sums(const struct erg_snapshot *snapshot, struct buffer *faults);
/* The same for a line of a run, whose figures have three places. */
void check_rounded_sums(const struct erg_snapshot *line, struct buffer *faults);

/* No total of a device or of a client has fallen. */
void check_growth(const struct erg_snapshot *before, const struct erg_snapshot *after,
                  struct buffer *faults);

/* No figure is negative or infinite, and no part is more than its whole. */
void check_result(const struct result *result, struct buffer *faults);
