/* Tries other lags with powers fitted afresh for each. In a loop, a wrong lag only hands each
 * kernel's power to its neighbour, which a search under fixed powers cannot notice. */
#include <math.h>

#include "analysis/fit/state.h"

/* No real sensor is just a mean over a window, so a slightly better match decides nothing. */
static const double MOST_WEIGHT = 15;

/* A timing within this cost of the best has over a twentieth of its probability. */
static const double RIVAL_COST = 3;

static const double STRIDE_MS = 2;

enum {
    STRIDES = 15,
    TRIAL_COUNT = 2 * STRIDES + 1
};

struct candidate {
    struct fit_timing timing;
    double cost;
};

static double noise_under(struct fit_regression *regression, const struct fit_block *block,
                          const struct fit_timing *timing, double noise_w2)
{
    fit_block_pause(block);
    fit_sums_copy(&regression->sums, NULL, regression->size);
    for (size_t i = 0; i < block->readings.count; i++) {
        double shares[COLUMN_LIMIT] = {0};
        fit_timeline_add_shares(&block->timeline, fit_timing_window(timing, &block->readings, i), 1,
                                shares);
        fit_regression_add(regression, shares, block->readings.items[i].watts);
    }
    fit_matrix_mirror(&regression->sums.gram, regression->size);
    regression->noise_w2 = noise_w2;
    fit_regression_solve(regression);
    return regression->noise_w2;
}

/* Keeps the start's window and drift, and tries the lags around it. */
static struct candidate try_around(struct fit_regression *regression, const struct fit_block *block,
                                   struct fit_timing timing, const struct fit_timing *expected)
{
    double noise_w2 = regression->noise_w2;
    double stride_ms = fmax(STRIDE_MS, block->readings.poll_ms / 10);
    double first_ms = timing.lag_ms - STRIDES * stride_ms;
    double costs[TRIAL_COUNT];
    double least = INFINITY;
    for (int i = 0; i < TRIAL_COUNT; i++) {
        timing.lag_ms = first_ms + i * stride_ms;
        double misfit = log(noise_under(regression, block, &timing, noise_w2));
        double freedom = regression->sums.count * fit_regression_freedom(regression);
        costs[i] = fmin(freedom / 2, MOST_WEIGHT) * misfit +
                   fit_timing_prior_cost(&timing, expected, &block->readings);
        least = fmin(least, costs[i]);
    }
    regression->noise_w2 = noise_w2;
    struct fit_lag lag = fit_lag_from_costs(costs, TRIAL_COUNT, first_ms, stride_ms);
    timing.lag_ms = lag.lag_ms;
    timing.doubt_ms = lag.doubt_ms;
    return (struct candidate){timing, least};
}

static bool is_new(const struct candidate *candidates, size_t count, const struct fit_timing *start)
{
    for (size_t i = 0; i < count; i++)
        if (fit_timing_same_window(&candidates[i].timing, start) &&
            fabs(candidates[i].timing.lag_ms - start->lag_ms) < STRIDES * STRIDE_MS / 2)
            return false;
    return true;
}

/* How far apart the ends of two timings' windows lie, at most. */
static double distance_ms(const struct fit_timing *a, const struct fit_timing *b)
{
    return fmax(fabs(a->lag_ms - b->lag_ms),
                fabs(a->lag_ms + a->window_ms - b->lag_ms - b->window_ms));
}

struct fit_timing fit_ambiguity_check(struct fit_regression *regression,
                                      const struct fit_block *block,
                                      const struct fit_timing *expected)
{
    double period_ms = block->readings.period_ms;
    const struct fit_timing starts[] = {block->timing,
                                        *expected,
                                        {.window_ms = period_ms, .lag_ms = expected->lag_ms},
                                        {.window_ms = period_ms / 4, .lag_ms = expected->lag_ms}};
    struct candidate candidates[COUNT_OF(starts)];
    size_t count = 0;
    size_t best = 0;
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (!is_new(candidates, count, &starts[i]))
            continue;
        candidates[count] = try_around(regression, block, starts[i], expected);
        if (candidates[count].cost < candidates[best].cost)
            best = count;
        count++;
    }
    struct fit_timing timing = candidates[best].timing;
    for (size_t i = 0; i < count; i++)
        if (candidates[i].cost < candidates[best].cost + RIVAL_COST)
            timing.doubt_ms =
                fmax(timing.doubt_ms, distance_ms(&timing, &candidates[i].timing) / 2);
    return timing;
}
