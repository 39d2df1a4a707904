/* What a failed call may cost: values may be missing, and those that are there must be right. */
#pragma once

#include "analysis/result.h"
#include "base/buffer.h"

/* A device that the disturbed trial's `first` sample lacks counts its energy from later on. */
void compare_samples(const struct erg_snapshot *sound, const struct erg_snapshot *disturbed,
                     const struct erg_snapshot *first, struct buffer *faults);
void compare_results(const struct result *sound, const struct result *disturbed,
                     struct buffer *faults);
