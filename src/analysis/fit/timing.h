/* Which stretch of time each reading is the mean of. */
#pragma once

#include "analysis/fit/readings.h"
#include "analysis/fit/timeline.h"

enum {
    EARLIEST_LAG_MS = -40,
    LATEST_LAG_MS = 260,
    LONGEST_WINDOW_MS = 2500,
    WIDEST_BLUR_MS = 32
};

struct fit_timing {
    double window_ms;
    double lag_ms;   /* from a window's end to `seen_ms`, in the middle of the readings */
    double drift_ms; /* more lag at the last reading, and as much less at the first */
    double blur_ms;  /* of a window's edges: the device's inertia, and the sensor's jitter */
    double doubt_ms; /* the standard deviation of the lag */
};

static inline struct fit_window fit_timing_window(const struct fit_timing *timing,
                                                  const struct fit_readings *readings, size_t index)
{
    const struct fit_reading *reading = &readings->items[index];
    double to_ms = reading->seen_ms - timing->lag_ms - reading->place * timing->drift_ms;
    double window_ms = timing->window_ms + reading->extra_ms;
    return (struct fit_window){to_ms - (window_ms > 1 ? window_ms : 1), to_ms, timing->blur_ms};
}

bool fit_timing_same_window(const struct fit_timing *a, const struct fit_timing *b);

/* How far the lag may well be from what is expected. */
double fit_timing_reach_ms(const struct fit_readings *readings);

/* What to expect before any reading has been matched. */
struct fit_timing fit_timing_guess(const struct fit_readings *readings,
                                   const struct fit_hints *hints);

/* The negative log probability of a timing, before the readings are looked at. */
double fit_timing_prior_cost(const struct fit_timing *timing, const struct fit_timing *expected,
                             const struct fit_readings *readings);
