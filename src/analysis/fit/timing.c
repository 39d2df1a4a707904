#include "analysis/fit/timing.h"

#include <math.h>

/* Costs are negative log probabilities. */
static const double OTHER_WINDOW_COST = 5;
static const double FAR_LAG_COST = 7;

/* Readings share their errors, so that more of them than this tell no more about the timing. */
static const double MOST_INDEPENDENT_READINGS = 400;

/* Marks say nothing about where in its bin a path ran. */
static const double BIN_DOUBT_MS = 0.5;

enum {
    LAG_COUNT = LATEST_LAG_MS - EARLIEST_LAG_MS + 1,
    DRIFT_STEPS = 10
};

struct search {
    const struct fit_timeline *timeline;
    const struct fit_readings *readings;
    const struct fit_timing *expected;
    double weight; /* half the number of independent readings */
    struct fit_timing best;
    double best_cost;
};

struct fit_window fit_timing_window(const struct fit_timing *timing,
                                    const struct fit_readings *readings, size_t index)
{
    const struct fit_reading *reading = &readings->items[index];
    double first_ms = readings->items[0].seen_ms;
    double length_ms = readings->items[readings->count - 1].seen_ms - first_ms + 1;
    double place = 2 * (reading->seen_ms - first_ms) / length_ms - 1;
    double to_ms = reading->seen_ms - timing->lag_ms - place * timing->drift_ms;
    double window_ms = timing->window_ms + reading->extra_ms;
    return (struct fit_window){to_ms - (window_ms > 1 ? window_ms : 1), to_ms};
}

bool fit_timing_same_window(const struct fit_timing *a, const struct fit_timing *b)
{
    return fabs(a->window_ms / b->window_ms - 1) < 0.05;
}

double fit_timing_least_doubt_ms(const struct fit_readings *readings)
{
    return hypot(readings->jitter_ms, BIN_DOUBT_MS);
}

/* A poller that keeps step with the sensor is late by any fixed part of a poll. */
static double lag_reach_ms(const struct fit_readings *readings)
{
    return readings->poll_ms / 2 + 8;
}

struct fit_timing fit_timing_guess(const struct fit_readings *readings,
                                   const struct fit_hints *hints)
{
    double hinted_ms = fmin((double)hints->window_ns / (double)NS_PER_MS, LONGEST_WINDOW_MS);
    bool is_hinted = hinted_ms > 0 && fabs(hinted_ms / readings->period_ms - 1) > 0.1;
    return (struct fit_timing){.window_ms = is_hinted ? hinted_ms : readings->period_ms,
                               .lag_ms = fmin(readings->poll_ms / 2 + 2, LATEST_LAG_MS),
                               .doubt_ms = lag_reach_ms(readings) / 2};
}

/* The share of the readings' variance that the prediction leaves, at its best scale and offset. */
static double unexplained(const struct search *search, const struct fit_timing *timing)
{
    const struct fit_readings *readings = search->readings;
    double n = (double)readings->count, x = 0, y = 0, xx = 0, xy = 0, yy = 0;
    for (size_t i = 0; i < readings->count; i++) {
        struct fit_window window = fit_timing_window(timing, readings, i);
        double predicted_w = fit_timeline_mean_w(search->timeline, window);
        double read_w = readings->items[i].watts;
        x += predicted_w;
        y += read_w;
        xx += predicted_w * predicted_w;
        xy += predicted_w * read_w;
        yy += read_w * read_w;
    }
    double covariance = xy - x * y / n;
    double predicted_variance = xx - x * x / n;
    double read_variance = yy - y * y / n;
    if (covariance <= 0 || predicted_variance <= 1e-10 * xx || read_variance <= 1e-10 * yy)
        return 1;
    return fmax(1 - covariance * covariance / (predicted_variance * read_variance), 1e-6);
}

double fit_timing_prior_cost(const struct fit_timing *timing, const struct fit_timing *expected,
                             const struct fit_readings *readings)
{
    double off = (timing->lag_ms - expected->lag_ms) / lag_reach_ms(readings);
    double drift = 3 * timing->drift_ms / fmax(readings->poll_ms, 1);
    return fmin(off * off * off * off, FAR_LAG_COST) + drift * drift / 2 +
           (fit_timing_same_window(timing, expected) ? 0 : OTHER_WINDOW_COST);
}

static double try_timing(struct search *search, const struct fit_timing *timing)
{
    double cost = fit_timing_prior_cost(timing, search->expected, search->readings) +
                  search->weight * log(unexplained(search, timing));
    if (cost < search->best_cost) {
        search->best = *timing;
        search->best_cost = cost;
    }
    return cost;
}

static void try_window(struct search *search, double window_ms)
{
    int stride_ms = window_ms > 200 ? 8 : 4;
    for (int lag_ms = EARLIEST_LAG_MS; lag_ms <= LATEST_LAG_MS; lag_ms += stride_ms)
        try_timing(search, &(struct fit_timing){.window_ms = window_ms, .lag_ms = lag_ms});
}

static void try_windows(struct search *search)
{
    double period_ms = search->readings->period_ms;
    double expected_ms = search->expected->window_ms;
    const double windows_ms[] = {period_ms, period_ms / 2, period_ms / 4, 100, 1000};
    try_window(search, expected_ms);
    for (size_t i = 0; i < COUNT_OF(windows_ms); i++)
        if (fabs(windows_ms[i] / expected_ms - 1) >= 0.05)
            try_window(search, windows_ms[i]);
}

/* Polls that nearly keep step with the sensor hide its true period, so the lag creeps. Gives the
 * standard deviation of the drift. */
static double try_drifts(struct search *search)
{
    double stride_ms = search->readings->poll_ms / DRIFT_STEPS;
    if (stride_ms == 0)
        return 0;
    struct fit_timing start = search->best;
    double costs[2 * DRIFT_STEPS + 1];
    for (int step = -DRIFT_STEPS; step <= DRIFT_STEPS; step++) {
        struct fit_timing timing = start;
        timing.drift_ms = step * stride_ms;
        double least = INFINITY;
        for (int shift_ms = -6; shift_ms <= 6; shift_ms++) {
            timing.lag_ms = start.lag_ms + shift_ms;
            least = fmin(least, try_timing(search, &timing));
        }
        costs[step + DRIFT_STEPS] = least;
    }
    double mass = 0;
    double squares = 0;
    for (int step = -DRIFT_STEPS; step <= DRIFT_STEPS; step++) {
        double odds = exp(search->best_cost - costs[step + DRIFT_STEPS]);
        mass += odds;
        squares += odds * pow(step * stride_ms - search->best.drift_ms, 2);
    }
    return mass > 0 ? sqrt(squares / mass) : 0;
}

struct fit_lag fit_lag_from_costs(const double *costs, int count, double first_ms, double stride_ms)
{
    int best = 0;
    for (int i = 1; i < count; i++)
        if (costs[i] < costs[best])
            best = i;
    double outside = 0;
    for (int i = 0; i < count; i++)
        outside += exp(costs[best] - costs[i]);
    double allowed = 0.05 * outside;
    int radius = 0;
    for (outside -= 1; outside > allowed && radius < count;) {
        radius++;
        outside -= best - radius >= 0 ? exp(costs[best] - costs[best - radius]) : 0;
        outside -= best + radius < count ? exp(costs[best] - costs[best + radius]) : 0;
    }
    return (struct fit_lag){first_ms + best * stride_ms, (radius + 0.5) * stride_ms / 2};
}

static struct fit_lag try_lags(struct search *search)
{
    struct fit_timing timing = search->best;
    double costs[LAG_COUNT];
    for (int i = 0; i < LAG_COUNT; i++) {
        timing.lag_ms = EARLIEST_LAG_MS + i;
        costs[i] = try_timing(search, &timing);
    }
    return fit_lag_from_costs(costs, LAG_COUNT, EARLIEST_LAG_MS, 1);
}

struct fit_timing fit_timing_search(const struct fit_timeline *timeline,
                                    const struct fit_readings *readings,
                                    const struct fit_timing *expected, double trust)
{
    struct search search = {.timeline = timeline,
                            .readings = readings,
                            .expected = expected,
                            .weight = trust *
                                      fmin((double)readings->count, MOST_INDEPENDENT_READINGS) / 2,
                            .best = *expected,
                            .best_cost = INFINITY};
    try_windows(&search);
    double drift_doubt_ms = try_drifts(&search);
    double lag_doubt_ms = try_lags(&search).doubt_ms;
    search.best.doubt_ms =
        hypot(hypot(lag_doubt_ms, drift_doubt_ms / sqrt(3)), fit_timing_least_doubt_ms(readings));
    return search.best;
}
