#include "analysis/fit/timing.h"

#include <math.h>

/* Costs are negative log probabilities. */
static const double OTHER_WINDOW_COST = 5;
static const double FAR_LAG_COST = 7;
static const double EARLY_LAG_COST = 60; /* only a wrong clock gives a reading before its time */

/* Of the clocks of marks and readings, and of what a blur can hide. */
static const double CLOCK_DOUBT_MS = 0.3;

bool fit_timing_same_window(const struct fit_timing *a, const struct fit_timing *b)
{
    return fabs(a->window_ms / b->window_ms - 1) < 0.05;
}

/* A poller that keeps step with the sensor is late by any fixed part of a poll. */
double fit_timing_reach_ms(const struct fit_readings *readings)
{
    return readings->poll_ms / 2 + 8;
}

struct fit_timing fit_timing_guess(const struct fit_readings *readings,
                                   const struct fit_hints *hints)
{
    double hinted_ms = fmin((double)hints->window_ns / (double)NS_PER_MS, LONGEST_WINDOW_MS);
    /* A counter that is read less often than it moves has all its updates in each step. */
    double update_ms = (double)hints->period_ns / (double)NS_PER_MS;
    if (readings->is_counter && update_ms > 0 && hinted_ms >= update_ms &&
        update_ms < readings->period_ms / 2)
        hinted_ms = fmin(hinted_ms + readings->period_ms - update_ms, LONGEST_WINDOW_MS);
    bool is_hinted = hinted_ms > 0 && fabs(hinted_ms / readings->period_ms - 1) > 0.1;
    return (struct fit_timing){.window_ms = is_hinted ? hinted_ms : readings->period_ms,
                               .lag_ms = fmin(readings->poll_ms / 2 + 2, LATEST_LAG_MS),
                               .doubt_ms = fit_timing_reach_ms(readings) / 2};
}

double fit_timing_prior_cost(const struct fit_timing *timing, const struct fit_timing *expected,
                             const struct fit_readings *readings)
{
    double off = (timing->lag_ms - expected->lag_ms) / fit_timing_reach_ms(readings);
    double drift = 5 * timing->drift_ms / fmax(readings->poll_ms, 1);
    double early = fmax(-timing->lag_ms, 0) / (CLOCK_DOUBT_MS + timing->blur_ms / 16);
    double cost =
        fmin(off * off + pow(off, 4), off < 0 ? EARLY_LAG_COST : FAR_LAG_COST) + drift * drift / 2;
    if (expected->lag_ms > 0)
        cost += fmin(pow(early, 4) / 8, EARLY_LAG_COST);
    return cost + (fit_timing_same_window(timing, expected) ? 0 : OTHER_WINDOW_COST);
}
