/* The finest record of energy: what a sensor gathered from one of its moves to the next. */
#pragma once

#include <math.h>
#include <stdbool.h>

#include "base/array.h"
#include "base/duration.h"

struct energy_step {
    int64_t from_ns;
    int64_t to_ns;
    double joules;
};

/* In order. Where one does not begin as the last ended, the time between was not measured. */
typedef ARRAY(struct energy_step) energy_steps;

/* The same as a running sum, which is how a snapshot and a recording have it. */
struct energy_point {
    int64_t time_ns; /* first, to be found by it */
    double joules;
    bool follows_gap; /* the time since the point before was not measured */
};

typedef ARRAY(struct energy_point) energy_points;

/* Moves `last`, zero at first, on to a later point. Gives whether a measured step lies between. */
static inline bool step_to_point(struct energy_point *last, struct energy_point point,
                                 struct energy_step *step)
{
    *step = (struct energy_step){last->time_ns, point.time_ns, point.joules - last->joules};
    if (point.time_ns <= last->time_ns)
        return false;
    *last = point;
    return step->from_ns && !point.follows_gap;
}

static inline double step_power_w(const struct energy_step *step)
{
    return step->joules / seconds_of(step->to_ns - step->from_ns);
}

/* The energy of a gap between two powers; NaN if it is too long, or has no power before it. */
static inline double step_bridge_j(double before_w, int64_t gap_ns, double after_w)
{
    const int64_t longest_ns = 2500 * NS_PER_MS;
    return before_w > 0 && gap_ns <= longest_ns ? (before_w + after_w) / 2 * seconds_of(gap_ns)
                                                : NAN;
}

/* The part within a span, at the step's mean power. It has no length if there is none. */
static inline struct energy_step step_clip(const struct energy_step *step, int64_t from_ns,
                                           int64_t to_ns)
{
    from_ns = max_ns(from_ns, step->from_ns);
    to_ns = max_ns(from_ns, min_ns(to_ns, step->to_ns));
    return (struct energy_step){from_ns, to_ns, step_power_w(step) * seconds_of(to_ns - from_ns)};
}

/* For ARRAY_LOWER_BOUND, which then gives the first step that ends after that time. */
static inline int step_order_by_end(const void *step, const void *time_ns)
{
    return ((const struct energy_step *)step)->to_ns <= *(const int64_t *)time_ns ? -1 : 1;
}
