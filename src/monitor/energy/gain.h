/* A step of energy, with how it was obtained. */
#pragma once

#include "model/step.h"

struct energy_gain {
    bool known;
    bool integrated;
    bool is_first; /* of a counter, whose count before was of unknown age */
    struct energy_step step;
    int64_t span_ns; /* joules / span is the power; 0 after a gap */
};

/*
 * The highest reading of power that is believed. For a moment a device can pass its limit by far,
 * and an APU's limit leaves out its cores. A limit of under 3 W is a driver's mistake of units.
 */
static inline double power_bound_w(double limit_w)
{
    return limit_w < 3 ? INFINITY : fmax(limit_w * 2, limit_w + 100);
}

/* Of two that follow each other. Either may be unknown. */
static inline struct energy_gain gain_join(struct energy_gain first, struct energy_gain second)
{
    if (first.known && second.known) {
        second.step.joules += first.step.joules;
        second.span_ns = first.span_ns && second.span_ns ? first.span_ns + second.span_ns : 0;
        second.step.from_ns = first.step.from_ns;
    }
    return second.known ? second : first;
}
