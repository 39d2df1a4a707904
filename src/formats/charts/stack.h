/*
 * The total power by who used it. Which devices count is known only at the end, so each keeps its
 * own joules, in columns of time that widen as the recording goes on.
 */
#pragma once

#include "formats/charts/time_chart.h"

void stack_begin_sample(struct timeline *timeline, struct interval interval);
void stack_add_device(struct timeline *timeline, struct timeline_device *device,
                      const struct erg_snapshot *sample, const struct erg_device *source,
                      double power_w);

/* Call it once. Each line is the top of a band, from the lowest; none if nothing was measured. */
void stack_make_chart(struct time_chart *chart, struct timeline *timeline,
                      const struct result *result);

void stack_release(struct stack *stack);
