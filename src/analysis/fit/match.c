/* Matches a block's readings to its marks: sets up the sketch, and takes what its search finds. */
#include <math.h>
#include <stdlib.h>

#include "analysis/fit/state.h"

/* A column that earlier blocks gave to within this part of the mean power stays fixed. */
static const double SETTLED_RATIO = 0.02;

/* Earlier blocks are given less credit than they claim, so that a wrong match can be left. */
static const double DISTRUST = 4;

/* For each independent reading, what extra columns must gain. If they miss that by less than the
 * second cost at the best timing, they may win at another. */
static const double EXTRAS_COST = 0.004;
static const double PROMISING_COST = 3;

/* After the first block they gain more by chance, as they also take up a drift since then. */
static const double LATER_EXTRAS_COST = 0.05;

/* Of the mean power. An A100's is 0.0014. */
static const double MOST_GOOD_NOISE = 0.007;
static const double READINGS_IN_A_MISFIT = 8;
static const double MISFIT_DOUBT = 2; /* the right timing may be further off than any rival */

enum {
    /* With many columns, the powers of earlier blocks tell more than a few fresh ones do. */
    FEW_COLUMNS = 48,
    FRESH_AMONG_MANY = 3,
    BLOCKS_PER_OPEN_SEARCH = 16
};

static bool is_due_for_review(const struct fit *fit)
{
    return fit->block_count < 4 || fit->block_count % BLOCKS_PER_OPEN_SEARCH == 0;
}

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
    enum extra_kind extra = fit->columns[column].extra;
    if (!fit->is_needed[extra] || sketch->count == SKETCH_COLUMN_LIMIT)
        return;
    double variance_w2 = pow(fit_usual_spread_w(fit), 2);
    if (column == OUTSIDE_COLUMN || extra)
        variance_w2 *= 4;
    if (fit->block_count && extra <= EXTRA_STALL)
        variance_w2 = fmin(variance_w2, DISTRUST * past_variance_w2(fit, column));
    if (variance_w2 < pow(SETTLED_RATIO * fit->mean_w, 2))
        return;
    sketch->columns[sketch->count] = column;
    sketch->variances_w2[sketch->count++] = variance_w2;
}

static void note_extra(struct fit *fit, const struct fit_block *block, uint32_t column)
{
    struct fit_sketch *sketch = &fit->sketch;
    uint32_t own_column = fit->paths.items[fit->columns[column].slot].column;
    size_t index = sketch->count;
    free_column(fit, column);
    size_t owner = 0;
    while (owner < sketch->path_count && sketch->columns[owner] != own_column)
        owner++;
    bool has_owner = owner < sketch->path_count;
    double ratio = has_owner ? block->time_s[column] / block->time_s[own_column] : 0;
    if (has_owner)
        sketch->expected_w[owner] += ratio * fit->watts[column];
    if (index < sketch->count) {
        sketch->owners[index] = owner;
        sketch->ratios[index] = ratio;
        sketch->kinds[index] =
            fit->columns[column].is_spread ? NOT_EXTRA : fit->columns[column].extra;
    }
}

static void prepare_sketch(struct fit *fit, const struct fit_block *block)
{
    struct fit_sketch *sketch = &fit->sketch;
    sketch->timeline = &block->timeline;
    sketch->extras = &block->extras;
    sketch->calls = &block->calls;
    sketch->readings = &block->readings;
    sketch->watts = fit->watts;
    sketch->mean_w = fit->mean_w;
    sketch->least_w = fmin(fit->hints.idle_w, fit->lowest_w);
    sketch->most_w = fit_most_w(fit);
    sketch->most_extra_w = fmin(sketch->most_w, 1.5 * fit->highest_w);
    sketch->count = 0;
    bool has_many = fit->block_count && fit->column_count > FEW_COLUMNS;
    for (size_t i = 0; i < block->largest_count && (!has_many || i < FRESH_AMONG_MANY); i++)
        free_column(fit, block->largest[i]);
    sketch->path_count = sketch->count;
    for (size_t i = 0; i < sketch->path_count; i++)
        sketch->expected_w[i] = fit->watts[sketch->columns[i]];
    for (uint32_t column = 0; !has_many && column < fit->column_count; column++)
        if (fit->columns[column].extra)
            note_extra(fit, block, column);
}

static bool search_and_take(struct fit *fit, struct fit_block *block, const struct fit_query *query,
                            struct fit_finding *finding)
{
    struct fit_sketch *sketch = &fit->sketch;
    prepare_sketch(fit, block);
    if (!fit_search(sketch, query, finding))
        return false;
    /* The smaller paths are taken to be as much in doubt as the larger are on average. */
    struct fit_doubt mean = {0};
    for (size_t i = 0; i < sketch->path_count; i++) {
        mean.rivals_w2 += finding->doubts[i].rivals_w2 / (double)block->largest_count;
        mean.shape_w2 += finding->doubts[i].shape_w2 / (double)block->largest_count;
    }
    for (size_t column = 0; column < fit->column_count; column++)
        block->doubts[column] = fit->columns[column].extra ? (struct fit_doubt){0} : mean;
    for (size_t i = 0; i < sketch->path_count; i++)
        block->doubts[sketch->columns[i]] = finding->doubts[i];
    block->timing = finding->best.timing;
    return true;
}

static struct fit_query look_near(struct fit_query query, struct fit_timing timing)
{
    query.is_open = false;
    query.start = timing;
    query.start.doubt_ms = 1 + 3 * timing.doubt_ms;
    return query;
}

/* Extra columns make every figure less sure, so a kind is used only where it matches better. */
static bool try_extras(struct fit *fit, struct fit_block *block, const struct fit_query *query,
                       enum extra_kind kind, struct fit_finding *finding)
{
    if (!fit->extra_counts[kind] || fit->is_needed[kind])
        return true;
    struct fit_query alike = *query;
    alike.most_independent = finding->independent_count;
    struct fit_query near = look_near(alike, finding->best.timing);
    struct fit_finding other;
    fit->is_needed[kind] = true;
    prepare_sketch(fit, block);
    if (!fit_search(&fit->sketch, &near, &other))
        return false;
    double cost = fit->block_count ? LATER_EXTRAS_COST : EXTRAS_COST;
    double bar = finding->best.cost - cost * finding->independent_count;
    bool is_promising = other.best.cost > bar && other.best.cost < bar + PROMISING_COST;
    if (is_promising && !fit_search(&fit->sketch, &alike, &other))
        return false;
    fit->is_needed[kind] = other.best.cost < bar;
    return !fit->is_needed[kind] || search_and_take(fit, block, query, finding);
}

/* If even extra columns leave more than a good sensor's noise, the model may still be wrong, and
 * the timing that suits it best proves little. */
static bool distrust_misfit(struct fit *fit, struct fit_block *block, struct fit_query query,
                            struct fit_finding *finding)
{
    query.most_independent = READINGS_IN_A_MISFIT;
    if (!fit_needs_odd_extras(fit) || finding->best.noise_w < MOST_GOOD_NOISE * fit->mean_w ||
        finding->independent_count <= query.most_independent)
        return true;
    if (!search_and_take(fit, block, &query, finding))
        return false;
    for (size_t column = 0; column < fit->column_count; column++)
        block->doubts[column].shape_w2 += MISFIT_DOUBT * block->doubts[column].rivals_w2;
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
    query.is_open = !is_sure && is_due_for_review(fit);
    return query;
}

bool fit_block_match(struct fit *fit, struct fit_block *block, bool is_again)
{
    struct fit_query query = make_query(fit, block);
    if (is_again)
        query = look_near(query, block->timing);
    struct fit_finding finding;
    bool ok = search_and_take(fit, block, &query, &finding);
    for (enum extra_kind kind = EXTRA_EARLY_STALL; kind < EXTRA_KIND_COUNT; kind++)
        if (ok && !is_again && is_due_for_review(fit))
            ok = try_extras(fit, block, &query, kind, &finding);
    ok = ok && distrust_misfit(fit, block, query, &finding);
    free(fit->sketch.cells);
    fit->sketch.cells = NULL;
    return ok;
}
