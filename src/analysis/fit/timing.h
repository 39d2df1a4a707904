/* Finds which stretch of time each reading is the mean of, by matching readings to the marks. */
#pragma once

#include "analysis/fit/readings.h"
#include "analysis/fit/timeline.h"

enum {
    EARLIEST_LAG_MS = -40,
    LATEST_LAG_MS = 260,
    LONGEST_WINDOW_MS = 2500
};

struct fit_timing {
    double window_ms;
    double lag_ms;   /* from a window's end to `seen_ms`, in the middle of the readings */
    double drift_ms; /* more lag at the last reading, and as much less at the first */
    double doubt_ms; /* the standard deviation of a window's place */
};

struct fit_window fit_timing_window(const struct fit_timing *timing,
                                    const struct fit_readings *readings, size_t index);

bool fit_timing_same_window(const struct fit_timing *a, const struct fit_timing *b);

/* What remains when the lag is known exactly. */
double fit_timing_least_doubt_ms(const struct fit_readings *readings);

/* What to expect before any reading has been matched. */
struct fit_timing fit_timing_guess(const struct fit_readings *readings,
                                   const struct fit_hints *hints);

/* The negative log probability of a timing, before the readings are looked at. */
double fit_timing_prior_cost(const struct fit_timing *timing, const struct fit_timing *expected,
                             const struct fit_readings *readings);

struct fit_lag {
    double lag_ms;
    double doubt_ms; /* half of the radius that takes in 95% of the probability */
};

/* From the costs of evenly spaced lags. A loop that matches at many lags gets a wide doubt, however
 * sharp each match is. */
struct fit_lag fit_lag_from_costs(const double *costs, int count, double first_ms,
                                  double stride_ms);

/* The timing under which the timeline's predicted power best matches the readings. `trust`, from 0
 * to 1, is how far that prediction is independent of these readings. */
struct fit_timing fit_timing_search(const struct fit_timeline *timeline,
                                    const struct fit_readings *readings,
                                    const struct fit_timing *expected, double trust);
