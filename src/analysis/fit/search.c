/* Finds a block's timing, and how much its rivals would change the powers. */
#include <math.h>
#include <stdlib.h>

#include "analysis/fit/sketch.h"

/* Twice as many lags match under a doubt that is twice as wide, which makes it twice as likely. */
static const double WIDER_BLUR_BONUS = 0.7;

/* A blur that costs this much more than the best ends the search. */
static const double HOPELESS_COST = 30;

/* The true blur lies between two that are tried, so the neighbours keep these odds. */
static const double NEIGHBOUR_ODDS = 0.05;

/* The shape of a blur is a guess, so lags well within it keep these. */
static const double NEAR_ODDS = 0.15;

/* Of a thousand timings, some match noise, and by more than their costs admit. */
static const double DOUBT_INFLATION = 2;

static const double MOST_INDEPENDENT_READINGS = 400;

static const double USUAL_BLUR_MS = 1;
static const double COARSE_BLUR_MS = 8;
static const double FINEST_STRIDE_MS = 0.04;

enum {
    MOST_STARTS = 4,
    MOST_LEVELS = 8,
    REFINED_PER_SCAN = 6,
    MOST_MOVES = 40
};

struct search {
    struct fit_sketch *sketch;
    const struct fit_query *query;
    ARRAY(struct fit_trial) trials;
    struct fit_trial best;                /* at the sketch's blur */
    struct fit_trial levels[MOST_LEVELS]; /* the best at each blur */
    size_t level_count;
    struct fit_trial overall;
    double deciding_count; /* of readings, under that */
    bool out_of_memory;
};

static struct fit_trial try_timing(struct search *search, struct fit_timing timing)
{
    const struct fit_pause *pause = &search->query->pause;
    if (pause->call && search->trials.count % 32 == 0)
        pause->call(pause->context);
    timing.lag_ms = fmax(fmin(timing.lag_ms, LATEST_LAG_MS), EARLIEST_LAG_MS);
    struct fit_trial trial = fit_sketch_try(search->sketch, timing);
    trial.cost +=
        fit_timing_prior_cost(&trial.timing, &search->query->expected, search->sketch->readings) -
        fmin(search->sketch->most_independent / 30, 1) * WIDER_BLUR_BONUS *
            log2(fmax(trial.timing.blur_ms / WIDEST_INERTIA_MS, 1));
    if (trial.cost < search->best.cost)
        search->best = trial;
    search->out_of_memory |= !ARRAY_APPEND(&search->trials, &trial);
    return trial;
}

/* Polls that nearly keep step with the sensor hide its true period, so the lag may creep. */
static bool may_drift(const struct search *search)
{
    return search->sketch->readings->poll_ms > 0;
}

/* Walks downhill, in ever shorter strides. */
static void refine(struct search *search, struct fit_trial trial, double stride_ms, double least_ms)
{
    static const double MOVES[][2] = {{1, 0}, {-1, 0}, {0, 2}, {0, -2}};
    size_t move_count = may_drift(search) ? 4 : 2;
    for (int moves = 0; stride_ms >= least_ms && moves < MOST_MOVES; moves++) {
        struct fit_trial from = trial;
        for (size_t i = 0; i < move_count && trial.cost >= from.cost; i++) {
            struct fit_timing timing = from.timing;
            timing.lag_ms += MOVES[i][0] * stride_ms;
            timing.drift_ms += MOVES[i][1] * stride_ms;
            struct fit_trial next = try_timing(search, timing);
            if (next.cost < trial.cost - 0.01)
                trial = next;
        }
        if (trial.cost >= from.cost)
            stride_ms /= 2;
    }
}

static void try_window(struct search *search, double window_ms)
{
    double stride_ms = fmax(COARSE_BLUR_MS, window_ms / 6);
    for (int i = 0; EARLIEST_LAG_MS + i * stride_ms <= LATEST_LAG_MS; i++)
        try_timing(search, (struct fit_timing){.window_ms = window_ms,
                                               .lag_ms = EARLIEST_LAG_MS + i * stride_ms});
}

/* Slow changes, and the run's start and end, tell roughly where the windows lie. */
static struct fit_timing search_coarsely(struct search *search)
{
    double period_ms = search->sketch->readings->period_ms;
    double expected_ms = search->query->expected.window_ms;
    const double windows_ms[] = {period_ms, period_ms / 2, period_ms / 4, 100, 1000};
    fit_sketch_blur(search->sketch, COARSE_BLUR_MS);
    search->best = try_timing(search, search->query->expected);
    try_window(search, expected_ms);
    for (size_t i = 0; i < COUNT_OF(windows_ms); i++)
        if (fabs(windows_ms[i] / expected_ms - 1) >= 0.05 && windows_ms[i] > 2 * COARSE_BLUR_MS)
            try_window(search, windows_ms[i]);
    refine(search, search->best, fmax(search->best.timing.window_ms / 12, 4), 2);
    return search->best.timing;
}

static void scan_lags(struct search *search, struct fit_timing timing, double stride_ms)
{
    int strides = (int)(timing.doubt_ms / stride_ms);
    double middle_ms = timing.lag_ms;
    for (int i = -strides; i <= strides; i++) {
        timing.lag_ms = middle_ms + i * stride_ms;
        try_timing(search, timing);
    }
}

static bool is_apart(const struct fit_trial *trials, size_t count, const struct fit_timing *timing,
                     double least_ms)
{
    for (size_t i = 0; i < count; i++)
        if (fit_timing_same_window(&trials[i].timing, timing) &&
            fabs(trials[i].timing.lag_ms - timing->lag_ms) < least_ms)
            return false;
    return true;
}

/* Tries all lags within each start's doubt, and refines the best few. */
static void scan(struct search *search, const struct fit_timing *starts, size_t count)
{
    double stride_ms = fmax(0.6, search->sketch->blur_ms / 2);
    double drift_stride_ms = 2.5 * stride_ms;
    size_t first = search->trials.count;
    for (size_t i = 0; i < count; i++) {
        int drifts = i ? 0 : (int)(0.3 * search->sketch->readings->poll_ms / drift_stride_ms);
        struct fit_timing timing = starts[i];
        for (int drift = -drifts; drift <= drifts; drift++) {
            timing.drift_ms = drift * drift_stride_ms;
            scan_lags(search, timing, stride_ms);
        }
    }
    size_t end = search->trials.count;
    array_sort(search->trials.items + first, end - first, sizeof(struct fit_trial), order_doubles);
    struct fit_trial tops[REFINED_PER_SCAN];
    size_t top_count = 0;
    for (size_t i = first; i < end && top_count < REFINED_PER_SCAN; i++)
        if (is_apart(tops, top_count, &search->trials.items[i].timing, 1.5 * stride_ms))
            tops[top_count++] = search->trials.items[i];
    for (size_t i = 0; i < top_count; i++)
        refine(search, tops[i], stride_ms / 2, stride_ms / 8);
}

static size_t add_start(struct fit_timing *starts, size_t count, struct fit_timing start,
                        double reach_ms)
{
    for (size_t i = 0; i < count; i++)
        if (fit_timing_same_window(&starts[i], &start) &&
            fabs(starts[i].lag_ms - start.lag_ms) < reach_ms / 2)
            return count;
    starts[count] = start;
    starts[count].doubt_ms = reach_ms;
    return count + 1;
}

static size_t find_starts(struct search *search, struct fit_timing *starts)
{
    const struct fit_query *query = search->query;
    const struct fit_readings *readings = search->sketch->readings;
    double reach_ms = fit_timing_reach_ms(readings);
    if (!query->is_open)
        return add_start(starts, 0, query->start, query->start.doubt_ms);
    size_t count = add_start(starts, 0, search_coarsely(search), reach_ms);
    count = add_start(starts, count, query->expected, reach_ms);
    for (int parts = 1; parts <= 4 && readings->poll_ms > 0; parts *= 4) {
        struct fit_timing other = query->expected;
        other.window_ms = readings->period_ms / parts;
        count = add_start(starts, count, other, reach_ms);
    }
    search->trials.count = 0;
    search->out_of_memory |= !fit_sketch_draw(search->sketch);
    return count;
}

/* Settles on the best timing at the sketch's blur. */
static void end_level(struct search *search)
{
    double blur_ms = search->sketch->blur_ms;
    if (!search->level_count || search->best.cost < search->overall.cost + HOPELESS_COST)
        refine(search, search->best, fmax(blur_ms / 4, 0.16), fmax(blur_ms / 16, FINEST_STRIDE_MS));
    if (!search->level_count || search->best.cost < search->overall.cost) {
        search->overall = search->best;
        search->deciding_count = fit_sketch_count_deciding(search->sketch, &search->best);
    }
    search->levels[search->level_count++] = search->best;
}

/* Each blur starts from the best timing of the one before. Every third scans anew, since finer
 * ones may have matched nothing but noise. */
static void search_blurs(struct search *search, const struct fit_timing *starts, size_t count)
{
    struct fit_sketch *sketch = search->sketch;
    /* A triangle's half width is the root of 6 times its standard deviation. Blurs double, so the
     * nearest is at least the root of 3 times. */
    double least_blur_ms = fmin(sqrt(3) * sketch->readings->jitter_ms, WIDEST_BLUR_MS);
    fit_sketch_blur(sketch, fmax(least_blur_ms, USUAL_BLUR_MS));
    search->best.timing = starts[0];
    for (;; fit_sketch_blur(sketch, 2 * sketch->blur_ms)) {
        search->best = try_timing(search, search->best.timing);
        if (search->level_count % 3 == 0)
            scan(search, starts, count);
        end_level(search);
        if (sketch->blur_ms >= WIDEST_BLUR_MS ||
            search->best.cost > search->overall.cost + HOPELESS_COST)
            break;
    }
    if (search->overall.timing.blur_ms > USUAL_BLUR_MS || least_blur_ms > USUAL_BLUR_MS / 2)
        return;
    search->out_of_memory |= !fit_sketch_draw(sketch);
    if (search->out_of_memory)
        return;
    search->best = try_timing(search, search->overall.timing);
    end_level(search);
}

static double change_w2(const struct fit_trial *best, const struct fit_trial *rival, size_t path)
{
    return pow(rival->means_w[path] - best->means_w[path], 2);
}

/* For a normal distribution, the greatest product of odds and square is about its variance. */
static void weigh_rival(struct fit_finding *finding, const struct fit_trial *rival, size_t count)
{
    struct fit_timing *best = &finding->best.timing;
    double odds = exp(fmin(finding->best.cost - rival->cost, 0));
    double late_ms = rival->timing.lag_ms - best->lag_ms;
    double off_ms = fmax(fabs(late_ms), fabs(late_ms + rival->timing.window_ms - best->window_ms));
    best->doubt_ms = fmax(best->doubt_ms, sqrt(odds) * off_ms);
    bool is_near = rival->is_possible && rival->timing.blur_ms == best->blur_ms &&
                   off_ms + fabs(rival->timing.drift_ms - best->drift_ms) / 2 < 0.3 * best->blur_ms;
    for (size_t i = 0; i < count; i++) {
        struct fit_doubt *doubt = &finding->doubts[i];
        double square_w2 = change_w2(&finding->best, rival, i);
        doubt->rivals_w2 = fmax(doubt->rivals_w2, DOUBT_INFLATION * odds * square_w2);
        doubt->shape_w2 = fmax(doubt->shape_w2, is_near ? NEAR_ODDS * square_w2 : 0);
    }
}

static void weigh_rivals(const struct search *search, struct fit_finding *finding)
{
    const struct fit_trial *best = &search->overall;
    size_t count = search->sketch->path_count;
    *finding =
        (struct fit_finding){.best = *best, .independent_count = search->sketch->most_independent};
    finding->best.timing.doubt_ms = 0;
    ARRAY_EACH(const struct fit_trial, rival, &search->trials)
        weigh_rival(finding, rival, count);
    for (size_t level = 0; level < search->level_count; level++) {
        const struct fit_trial *rival = &search->levels[level];
        bool is_neighbour =
            rival->is_possible && fabs(log2(rival->timing.blur_ms / best->timing.blur_ms)) < 1.5;
        for (size_t i = 0; is_neighbour && i < count; i++)
            finding->doubts[i].shape_w2 =
                fmax(finding->doubts[i].shape_w2, NEIGHBOUR_ODDS * change_w2(best, rival, i));
    }
}

/* Gives how many readings decided, or NaN without memory. */
static double search_once(struct fit_sketch *sketch, const struct fit_query *query,
                          struct fit_finding *finding)
{
    if (!fit_sketch_draw(sketch))
        return NAN;
    struct search search = {.sketch = sketch, .query = query};
    struct fit_timing starts[MOST_STARTS];
    size_t count = find_starts(&search, starts);
    if (!search.out_of_memory) {
        search_blurs(&search, starts, count);
        weigh_rivals(&search, finding);
    }
    free(search.trials.items);
    return search.out_of_memory ? NAN : search.deciding_count;
}

bool fit_search(struct fit_sketch *sketch, const struct fit_query *query,
                struct fit_finding *finding)
{
    sketch->most_independent = query->most_independent;
    if (sketch->most_independent > 0)
        return !isnan(search_once(sketch, query, finding));
    sketch->most_independent = fmin((double)sketch->readings->count, MOST_INDEPENDENT_READINGS);
    double deciding_count = search_once(sketch, query, finding);
    if (deciding_count < sketch->most_independent / 4) {
        sketch->most_independent = deciding_count;
        deciding_count = search_once(sketch, query, finding);
    }
    return !isnan(deciding_count);
}
