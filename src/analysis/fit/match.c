/* Matches a block's readings to its marks: sets up the sketch, and takes what its search finds. */
#include <math.h>
#include <stdlib.h>

#include "analysis/fit/state.h"

/* A column that earlier blocks gave to within this part of the mean power stays fixed. */
static const double SETTLED_RATIO = 0.02;

/* A stall that changes the power by this part of the mean is no more of the same work. */
static const double IDLE_STALL_RATIO = 0.15;

/* Calls more often return late than begin late, by this cost. */
static const double STALLS_COST = 2;

/* Earlier blocks are given less credit than they claim, so that a wrong match can be left. */
static const double DISTRUST = 4;

enum {
    /* With many columns, the powers of earlier blocks tell more than a few fresh ones do. */
    FEW_COLUMNS = 48,
    FRESH_AMONG_MANY = 3,
    BLOCKS_PER_OPEN_SEARCH = 16
};

static double past_variance_w2(const struct fit *fit, uint32_t column)
{
    double unit[COLUMN_LIMIT] = {0};
    unit[column] = 1;
    fit_matrix_solve(&fit->solved.precision, unit, fit->column_count);
    return unit[column];
}

static void free_column(struct fit *fit, uint32_t column)
{
    struct fit_sketch *sketch = &fit->sketch;
    double variance_w2 = pow(fit_usual_spread_w(fit), 2);
    if (column == OUTSIDE_COLUMN || fit->columns[column].is_stall)
        variance_w2 *= 4;
    if (fit->block_count)
        variance_w2 = fmin(variance_w2, DISTRUST * past_variance_w2(fit, column));
    if (variance_w2 < pow(SETTLED_RATIO * fit->mean_w, 2))
        return;
    sketch->columns[sketch->count] = column;
    sketch->variances_w2[sketch->count++] = variance_w2;
}

static void prepare_sketch(struct fit *fit, const struct fit_block *block)
{
    struct fit_sketch *sketch = &fit->sketch;
    sketch->timeline = &block->timeline;
    sketch->stalls = &block->stalls;
    sketch->readings = &block->readings;
    sketch->watts = fit->watts;
    sketch->mean_w = fit->mean_w;
    sketch->least_w = fmin(fit->hints.idle_w, fit->lowest_w);
    sketch->most_w = fit_most_w(fit);
    sketch->count = 0;
    bool has_many = fit->block_count && fit->column_count > FEW_COLUMNS;
    for (size_t i = 0; i < block->largest_count && (!has_many || i < FRESH_AMONG_MANY); i++)
        free_column(fit, block->largest[i]);
    sketch->path_count = sketch->count;
    for (uint32_t column = 0; block->stalls.bin_count && column < fit->column_count; column++)
        if (fit->columns[column].is_stall)
            free_column(fit, column);
}

static bool search(struct fit *fit, struct fit_block *block, const struct fit_query *query,
                   struct fit_finding *finding)
{
    prepare_sketch(fit, block);
    return fit_search(&fit->sketch, query, finding);
}

static void take(const struct fit *fit, struct fit_block *block, const struct fit_finding *finding)
{
    const struct fit_sketch *sketch = &fit->sketch;
    /* The smaller paths are taken to be as much in doubt as the larger are on average. */
    struct fit_doubt mean = {0};
    for (size_t i = 0; i < sketch->count; i++) {
        mean.rivals_w2 += finding->doubts[i].rivals_w2 / (double)block->largest_count;
        mean.shape_w2 += finding->doubts[i].shape_w2 / (double)block->largest_count;
    }
    for (size_t column = 0; column < fit->column_count; column++)
        block->doubts[column] = mean;
    for (size_t i = 0; i < sketch->count; i++)
        block->doubts[sketch->columns[i]] = finding->doubts[i];
    block->timing = finding->best.timing;
}

static bool has_idle_stall(const struct fit *fit, const struct fit_finding *finding)
{
    const struct fit_sketch *sketch = &fit->sketch;
    for (size_t i = 0; i < sketch->count; i++) {
        uint32_t column = sketch->columns[i];
        if (fit->columns[column].is_stall &&
            fabs(fit->watts[column] + finding->best.changes_w[i]) > IDLE_STALL_RATIO * fit->mean_w)
            return true;
    }
    return false;
}

/* Long calls may be just more work. If they are not, the wait may come before or after it. */
static bool search_with_stalls(struct fit *fit, struct fit_block *block,
                               const struct fit_query *query)
{
    struct fit_finding last;
    struct fit_finding other;
    if (!fit_stalls_place(block, STALLS_LAST) || !search(fit, block, query, &last))
        return false;
    take(fit, block, &last);
    if (!has_idle_stall(fit, &last)) {
        block->stall_list.count = 0;
        return fit_stalls_place(block, STALLS_LAST);
    }
    struct fit_query alike = *query;
    alike.most_independent = fit->sketch.most_independent;
    if (!fit_stalls_place(block, STALLS_FIRST) || !search(fit, block, &alike, &other))
        return false;
    if (other.best.cost + STALLS_COST > last.best.cost)
        return fit_stalls_place(block, STALLS_LAST);
    if (!search(fit, block, query, &other))
        return false;
    take(fit, block, &other);
    return true;
}

static struct fit_query make_query(const struct fit *fit, const struct fit_block *block)
{
    const struct fit_readings *readings = &block->readings;
    struct fit_query query = {
        .expected = fit_timing_guess(readings, &fit->hints), .is_open = true, .pause = fit->pause};
    if (!fit->block_count || fabs(fit->period_ms / readings->period_ms - 1) >= 0.1)
        return query;
    bool is_sure = fit->timing.doubt_ms < fit_timing_reach_ms(readings) / 4;
    if (is_sure) {
        query.expected = fit->timing;
        query.expected.window_ms *= readings->period_ms / fit->period_ms;
        query.expected.drift_ms = 0;
    }
    query.start = query.expected;
    query.start.doubt_ms = fit_timing_reach_ms(readings);
    if (is_sure && readings->poll_ms == 0)
        query.start.doubt_ms = 1 + 3 * fit->timing.doubt_ms;
    query.is_open =
        !is_sure && (fit->block_count < 4 || fit->block_count % BLOCKS_PER_OPEN_SEARCH == 0);
    return query;
}

bool fit_block_match(struct fit *fit, struct fit_block *block, bool is_again)
{
    struct fit_query query = make_query(fit, block);
    bool ok;
    if (is_again) {
        struct fit_finding finding;
        query.is_open = false;
        query.start = block->timing;
        query.start.doubt_ms = 1 + 3 * block->timing.doubt_ms;
        ok = search(fit, block, &query, &finding);
        if (ok)
            take(fit, block, &finding);
    } else {
        ok = search_with_stalls(fit, block, &query);
    }
    free(fit->sketch.cells);
    fit->sketch.cells = NULL;
    return ok;
}
