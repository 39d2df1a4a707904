/* Fits one block of time, and adds what its readings say about the powers to what was known. */
#include <math.h>
#include <stdlib.h>

#include "analysis/fit/state.h"

static const double SPREAD_OF_MEAN = 0.35;
static const double LEAST_MEAN_W = 1e-6;

/* A drift lasts for many clusters, so they tell less than their number suggests. */
static const double DRIFT_INFLATION = 3;

/* Each block is matched with the powers of those before, so a part of its doubt stays. */
static const double LASTING_RIVALS = 0.4;

static const double SETTLED_LAG_MS = 0.05;

/* A doubt under this part of the mean power changes nothing. */
static const double NEGLIGIBLE_DOUBT = 0.003;

enum {
    NOISE_ROUNDS = 3,
    MOST_REMATCHES = 5
};

/* A device that mostly idles draws far more than its mean while it works. */
double fit_usual_spread_w(const struct fit *fit)
{
    return SPREAD_OF_MEAN * fmax(fit->mean_w, fit->working_w);
}

/* Some limits hold only for a long mean, which shows in readings well above them. */
double fit_most_w(const struct fit *fit)
{
    if (fit->highest_w >= 1.15 * fit->hints.limit_w)
        return INFINITY;
    return fmax(fit->hints.limit_w, fit->highest_w);
}

static bool is_work(const struct fit *fit, size_t column)
{
    return column != OUTSIDE_COLUMN && !fit->columns[column].extra;
}

/* Paths draw about a common power, which is itself only roughly the mean. Time outside them, and a
 * call's extra time, may be anything from idle to full work. */
static void solve(struct fit *fit, double spread_w, double *watts)
{
    size_t size = fit->column_count;
    double own = 1 / (spread_w * spread_w);
    double other = 1 / pow(2 * fmax(spread_w, fit_usual_spread_w(fit)), 2);
    double paths = (double)(size - 1 - fit_count_extras(fit));
    double common = own * own / (paths * own + 1 / pow(2 * fit->mean_w, 2));
    for (size_t i = 0; i < size; i++) {
        double *row = fit->solved.precision.at[i];
        row[i] += is_work(fit, i) ? own : other;
        if (!fit->is_needed[fit->columns[i].extra])
            row[i] += 1 / pow(NEGLIGIBLE_DOUBT * fit->mean_w, 2);
        for (size_t j = 0; is_work(fit, i) && j < size; j++)
            row[j] -= is_work(fit, j) ? common : 0;
        if (is_work(fit, i))
            fit->solved.target[i] += (own - paths * common) * fit->mean_w;
    }
    fit->solved.target[OUTSIDE_COLUMN] += other * (fit->lowest_w + fit->mean_w) / 2;
    fit_belief_solve(&fit->solved, size, watts);
    fit_take_pause(fit);
}

void fit_solve_past(struct fit *fit, double scale, double spread_w, double *watts)
{
    for (size_t i = 0; i < fit->column_count; i++) {
        for (size_t j = 0; j < fit->column_count; j++)
            fit->solved.precision.at[i][j] = scale * fit->readings_say.precision.at[i][j];
        fit->solved.target[i] = scale * fit->readings_say.target[i];
    }
    solve(fit, spread_w, watts);
}

void fit_block_shares(const struct fit_block *block, size_t index, double *shares)
{
    struct fit_window window = fit_timing_window(&block->timing, &block->readings, index);
    shares[OUTSIDE_COLUMN] = fmax(1 - fit_timeline_add_shares(&block->timeline, window, shares), 0);
    fit_timeline_add_shares(&block->extras, window, shares);
}

static void gather_moments(struct fit *fit, const struct fit_block *block)
{
    const struct fit_readings *readings = &block->readings;
    fit_moments_begin(&fit->moments, fit->column_count);
    for (size_t i = 0; i < readings->count;) {
        for (size_t end = fit_readings_cluster_end(readings, i); i < end; i++) {
            double row[ROW_LIMIT] = {0};
            fit_block_shares(block, i, row);
            row[fit->column_count] = readings->items[i].watts;
            fit_moments_add(&fit->moments, row, readings->items[i].step_ms / readings->period_ms);
        }
        fit_moments_end_cluster(&fit->moments);
        fit_take_pause(fit);
    }
    fit_moments_end(&fit->moments);
}

/* Sets the powers by this block and the past, and gives the noise that they leave. */
static struct fit_noise regress(struct fit *fit, const struct fit_block *block)
{
    double freedom = fmax(1 - (double)fit->column_count / fit->reading_count, 0.2);
    gather_moments(fit, block);
    struct fit_noise noise = fit_moments_noise(&fit->moments, fit->watts, fit->mean_w, 1);
    for (int round = fit->block_count ? NOISE_ROUNDS - 1 : 0; round < NOISE_ROUNDS; round++) {
        fit_belief_add(&fit->solved, &fit->readings_say, &fit->moments, noise);
        solve(fit, fit_usual_spread_w(fit), fit->watts);
        noise = fit_moments_noise(&fit->moments, fit->watts, fit->mean_w, freedom);
    }
    noise.between_w2 += DRIFT_INFLATION * fmax(noise.between_w2 - 1.5 * noise.within_w2, 0);
    return noise;
}

/* What another timing would change is no evidence. Marks that the device follows only some time
 * later are none at all, and leave each reading to be shared by time. */
static void believe(struct fit *fit, const struct fit_block *block, struct fit_noise noise)
{
    size_t size = fit->column_count;
    if (fit->hints.mark_doubt_ns > 0)
        return;
    fit_belief_add(&fit->block_says, NULL, &fit->moments, noise);
    for (size_t column = 0; column < size; column++)
        if (block->doubts[column].rivals_w2 > pow(NEGLIGIBLE_DOUBT * fit->mean_w, 2))
            fit_belief_loosen(&fit->block_says, size, column, block->doubts[column].rivals_w2);
    for (size_t i = 0; i < size; i++)
        fit_add_scaled(fit->readings_say.precision.at[i], fit->block_says.precision.at[i], 1, size);
    fit_add_scaled(fit->readings_say.target, fit->block_says.target, 1, size);
}

static void credit_columns(struct fit *fit, const struct fit_block *block)
{
    const struct fit_moments *moments = &fit->moments;
    size_t size = fit->column_count;
    double period_s = block->readings.period_ms / 1e3;
    for (size_t i = 0; i < size; i++) {
        struct fit_column *column = &fit->columns[i];
        double read_s = 0;
        for (size_t j = 0; j < size; j++) {
            double together_s = period_s * (moments->within.at[i][j] + moments->between.at[i][j]);
            fit->together_s.at[i][j] += together_s;
            read_s += fit->columns[j].extra ? 0 : together_s;
        }
        const struct fit_doubt *doubt = &block->doubts[i];
        column->read_s += read_s;
        column->doubt_j += read_s * sqrt(doubt->shape_w2 + LASTING_RIVALS * doubt->rivals_w2);
        column->read_j += period_s * (moments->within.at[i][size] + moments->between.at[i][size]);
    }
}

static void note_readings(struct fit *fit, const struct fit_readings *readings)
{
    for (size_t i = 0; i < readings->count; i++) {
        double watts = readings->items[i].watts;
        fit->mean_w += (watts - fit->mean_w) / ++fit->reading_count;
        fit->lowest_w = fmin(fit->lowest_w, watts);
        fit->highest_w = fmax(fit->highest_w, watts);
    }
    fit->mean_w = fmax(fit->mean_w, LEAST_MEAN_W);
}

/* The mean of the readings, each by how much of it is marked. */
static void note_working_power(struct fit *fit, struct fit_block *block)
{
    double sum_w = 0;
    double marked = 0;
    block->timing = fit_timing_guess(&block->readings, &fit->hints);
    block->timing.blur_ms = 1;
    for (size_t i = 0; i < block->readings.count; i++) {
        double shares[COLUMN_LIMIT] = {0};
        fit_block_shares(block, i, shares);
        sum_w += (1 - shares[OUTSIDE_COLUMN]) * block->readings.items[i].watts;
        marked += 1 - shares[OUTSIDE_COLUMN];
    }
    fit->working_w = marked >= 1 ? sum_w / marked : 0;
}

static void remember_timing(struct fit *fit, const struct fit_block *block)
{
    bool is_other_sensor = fabs(fit->period_ms / block->readings.period_ms - 1) >= 0.1;
    bool is_better = is_other_sensor || block->timing.doubt_ms <= fmax(fit->timing.doubt_ms, 1);
    if (!fit->block_count || (is_better && block->readings.count >= FEWEST_READINGS)) {
        fit->timing = block->timing;
        fit->period_ms = block->readings.period_ms;
    }
    fit->block_count++;
}

static bool fit_readings(struct fit *fit, struct fit_block *block)
{
    note_readings(fit, &block->readings);
    if (!fit_calls_find(block) || !fit_extras_find(fit, block))
        return false;
    if (fit->working_w == 0)
        note_working_power(fit, block);
    fit_solve_past(fit, 1, fit_usual_spread_w(fit), fit->watts);
    if (!fit_block_match(fit, block, false))
        return false;
    struct fit_noise noise = regress(fit, block);
    /* The sketch lacked the smaller paths' powers, which there are now. */
    bool has_smaller = fit->column_count - fit_count_extras(fit) > LARGEST_COLUMN_LIMIT + 1;
    for (int round = 0; !fit->block_count && has_smaller && round < MOST_REMATCHES; round++) {
        double lag_ms = block->timing.lag_ms;
        if (!fit_block_match(fit, block, true))
            return false;
        noise = regress(fit, block);
        if (fabs(block->timing.lag_ms - lag_ms) < SETTLED_LAG_MS)
            break;
    }
    believe(fit, block, noise);
    credit_columns(fit, block);
    remember_timing(fit, block);
    return fit_evidence_gather(fit, block);
}

bool fit_block_run(struct fit *fit, int64_t to_bin, size_t step_count)
{
    int64_t first_bin = fit->open_bin - BINS_BEFORE_BLOCK;
    struct fit_block block = {.end_bin = (size_t)(to_bin - first_bin)};
    fit_take_pause(fit);
    bool ok =
        fit_timeline_build(&block.timeline, &fit->backlog, first_bin, to_bin + BINS_AFTER_BLOCK) &&
        fit_columns_assign(fit, &block) &&
        fit_readings_make(&block.readings, fit->steps.items, step_count, first_bin * FIT_BIN_NS,
                          &fit->hints) &&
        (!block.readings.count || fit_readings(fit, &block));
    free(block.readings.items);
    free(block.calls.items);
    fit_timeline_release(&block.extras);
    fit_timeline_release(&block.timeline);
    return ok;
}
