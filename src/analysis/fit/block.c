/* Fits one block of time: the sensor's timing and the paths' powers, each in turn from the other.
 */
#include <math.h>
#include <stdlib.h>

#include "analysis/fit/state.h"

/* The standard deviation of the lag that the regression may still make up for. */
static const double LAG_SLACK_MS = 10;

/* Residuals this close in time are taken to have a common cause. */
static const double CLUSTER_MS = 1000;

enum {
    MOST_ROUNDS = 8,
    /* The check for ambiguity is dear with many columns, and is then made for few blocks. */
    FEW_COLUMNS = 48,
    BLOCKS_PER_CHECK = 16
};

/* The sums of one more regressor: the change of the prediction with the lag. */
struct lag_sums {
    double with_shares[COLUMN_LIMIT];
    double with_watts;
    double squares;
};

/* Evenly spread with a standard deviation of 1, and in step with no loop. */
static double scatter(size_t index)
{
    const double golden_ratio = 0.6180339887498949;
    return sqrt(12) * (fmod((double)index * golden_ratio, 1) - 0.5);
}

static void add_edges(struct fit_regression *regression, const struct fit_block *block,
                      struct fit_window window, double shift_ms)
{
    double change[COLUMN_LIMIT] = {0};
    double scale = 1 / (window.to_ms - window.from_ms);
    const struct fit_timeline *timeline = &block->timeline;
    fit_timeline_add_columns(timeline, window.to_ms, window.to_ms + shift_ms, scale, change);
    fit_timeline_add_columns(timeline, window.from_ms, window.from_ms + shift_ms, -scale, change);
    fit_matrix_add_outer(&regression->sums.edges, change, 1, regression->size);
}

static double slope_with_lag(const struct fit_block *block, struct fit_window window)
{
    double reach_ms = fmax(block->timing.doubt_ms, 2);
    struct fit_window earlier = {window.from_ms - reach_ms, window.to_ms - reach_ms};
    struct fit_window later = {window.from_ms + reach_ms, window.to_ms + reach_ms};
    return (fit_timeline_mean_w(&block->timeline, earlier) -
            fit_timeline_mean_w(&block->timeline, later)) /
           (2 * reach_ms);
}

static void add_reading(struct fit_regression *regression, const struct fit_block *block,
                        size_t index, struct lag_sums *lag)
{
    struct fit_window window = fit_timing_window(&block->timing, &block->readings, index);
    double watts = block->readings.items[index].watts;
    double slope = slope_with_lag(block, window);
    double shares[COLUMN_LIMIT] = {0};
    fit_timeline_add_shares(&block->timeline, window, 1, shares);

    fit_regression_add(regression, shares, watts);
    for (size_t column = 0; column < regression->size; column++)
        lag->with_shares[column] += shares[column] * slope;
    lag->with_watts += slope * watts;
    lag->squares += slope * slope;
    add_edges(regression, block, window, scatter(index) * block->timing.doubt_ms);
}

/* What another lag would explain as well is no evidence about the powers. */
static void eliminate_lag(struct fit_regression *regression, const struct lag_sums *lag)
{
    if (lag->squares <= 0)
        return;
    double scale = 1 / (lag->squares + regression->noise_w2 / pow(LAG_SLACK_MS, 2));
    fit_matrix_add_outer(&regression->sums.gram, lag->with_shares, -scale, regression->size);
    for (size_t column = 0; column < regression->size; column++)
        regression->sums.xy[column] -= scale * lag->with_shares[column] * lag->with_watts;
    regression->sums.yy -= scale * lag->with_watts * lag->with_watts;
}

static void regress(struct fit *fit, struct fit_block *block)
{
    struct fit_regression *regression = &fit->regression;
    struct lag_sums lag = {0};
    fit_block_pause(block);
    fit_sums_copy(&regression->sums, &fit->earlier_sums, regression->size);
    for (size_t i = 0; i < block->readings.count; i++)
        add_reading(regression, block, i, &lag);
    eliminate_lag(regression, &lag);
    fit_matrix_mirror(&regression->sums.gram, regression->size);
    fit_matrix_mirror(&regression->sums.edges, regression->size);
    fit_regression_solve(regression);
    fit_timeline_predict(&block->timeline, regression->watts);
}

static bool is_settled(const struct fit_timing *before, const struct fit_timing *after)
{
    double moved_ms =
        fabs(after->lag_ms - before->lag_ms) + fabs(after->drift_ms - before->drift_ms) / 2;
    return after->window_ms == before->window_ms && moved_ms <= fmax(after->doubt_ms, 1) &&
           fabs(log(after->doubt_ms / before->doubt_ms)) < 0.5;
}

static void alternate(struct fit *fit, struct fit_block *block, const struct fit_timing *expected)
{
    for (int round = 1;; round++) {
        block->timing.doubt_ms = fmax(block->timing.doubt_ms, fit->ambiguity_ms);
        regress(fit, block);
        /* Powers that were fitted under one timing flatter it, the more so with few readings. */
        double trust = pow(fit_regression_freedom(&fit->regression), 2);
        struct fit_timing found =
            fit_timing_search(&block->timeline, &block->readings, expected, trust);
        found.doubt_ms = fmax(found.doubt_ms, fit->ambiguity_ms);
        if (round == MOST_ROUNDS || is_settled(&block->timing, &found))
            return;
        block->timing = found;
    }
}

static void settle(struct fit *fit, struct fit_block *block)
{
    bool has_past = fit->block_count && fabs(fit->period_ms / block->readings.period_ms - 1) < 0.1;
    struct fit_timing expected =
        has_past ? fit->timing : fit_timing_guess(&block->readings, &fit->hints);
    expected.drift_ms = 0;
    fit_sums_copy(&fit->earlier_sums, &fit->regression.sums, fit->regression.size);
    fit_timeline_predict(&block->timeline, fit->regression.watts);
    block->timing =
        has_past ? fit_timing_search(&block->timeline, &block->readings, &expected, 1) : expected;
    alternate(fit, block, &expected);

    if (fit->regression.size <= FEW_COLUMNS || fit->block_count % BLOCKS_PER_CHECK == 0) {
        struct fit_timing checked = fit_ambiguity_check(&fit->regression, block, &expected);
        fit->ambiguity_ms = checked.doubt_ms;
        checked.doubt_ms = fmax(checked.doubt_ms, fit_timing_least_doubt_ms(&block->readings));
        block->timing = checked;
        regress(fit, block);
    }
    bool is_better = !has_past || block->timing.doubt_ms <= fit->timing.doubt_ms;
    if (!fit->block_count || (is_better && block->readings.count >= FEWEST_READINGS)) {
        fit->timing = block->timing;
        fit->period_ms = block->readings.period_ms;
    }
    fit->block_count++;
}

static void add_scores(struct fit_regression *regression, const struct fit_block *block)
{
    const struct fit_readings *readings = &block->readings;
    double cluster_ms = fmax(CLUSTER_MS, 2 * block->timing.window_ms);
    for (size_t i = 0; i < readings->count;) {
        double score[COLUMN_LIMIT] = {0};
        double end_ms = readings->items[i].seen_ms + cluster_ms;
        for (; i < readings->count && readings->items[i].seen_ms < end_ms; i++) {
            struct fit_window window = fit_timing_window(&block->timing, readings, i);
            double residual_w =
                readings->items[i].watts - fit_timeline_mean_w(&block->timeline, window);
            fit_timeline_add_shares(&block->timeline, window, residual_w, score);
        }
        fit_matrix_add_outer(&regression->scores, score, 1, regression->size);
    }
    fit_matrix_mirror(&regression->scores, regression->size);
}

bool fit_block_run(struct fit *fit, int64_t to_bin, size_t step_count)
{
    int64_t first_bin = fit->open_bin - BINS_BEFORE_BLOCK;
    struct fit_block block = {.pause = fit->pause};
    fit_block_pause(&block);
    bool ok =
        fit_timeline_build(&block.timeline, &fit->backlog, first_bin, to_bin + BINS_AFTER_BLOCK) &&
        fit_columns_assign(fit, &block.timeline, BINS_BEFORE_BLOCK, (size_t)(to_bin - first_bin)) &&
        fit_readings_make(&block.readings, fit->steps.items, step_count, first_bin * FIT_BIN_NS,
                          &fit->hints);
    if (ok && block.readings.count) {
        settle(fit, &block);
        add_scores(&fit->regression, &block);
        ok = fit_evidence_gather(fit, &block);
    }
    free(block.readings.items);
    fit_timeline_release(&block.timeline);
    return ok;
}
