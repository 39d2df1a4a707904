#include "analysis/fit/sketch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LANES = 4, /* a row of cells is a multiple of this, so that loops become vector instructions */
    MOST_WIDTH = SKETCH_COLUMN_LIMIT + 1,
    NOISE_ROUNDS = 2,
    PARTS_OF_A_CALL = 13
};

/* A misfit that comes back with each call is one fact, however many readings repeat it. */
static const double READINGS_IN_A_SHAPE = 1;

/* Of the mean power, how far noise may take a path beyond its bounds. */
static const double BOUND_SLACK = 0.05;
static const double MOST_POSSIBLE_COST = 200;

/* Of a sum of squares in floats. Without it, columns that repeat each other have no solution. */
static const double ROUNDING = 1e-5;

/* The power in an extra column is less well known, and may stray further. */
static const double EXTRA_BOUND_WEIGHT = 0.1;

static void add_scaled(float *restrict sum, const float *restrict part, float scale, size_t count)
{
    for (size_t i = 0; i < count; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            sum[i + lane] += scale * part[i + lane];
}

/* What a millisecond of each column adds to a row of cells. Marked time is not `outside`. */
static void describe_column(const struct fit_sketch *sketch, uint32_t column, bool is_extra,
                            float *row)
{
    for (size_t i = 0; i < sketch->count; i++)
        row[i] = (float)(sketch->columns[i] == column) -
                 (float)(!is_extra && sketch->columns[i] == OUTSIDE_COLUMN);
    row[sketch->count] =
        (float)(sketch->watts[column] - (is_extra ? 0 : sketch->watts[OUTSIDE_COLUMN]));
}

static void draw_timeline(struct fit_sketch *sketch, const struct fit_timeline *timeline,
                          bool is_extra)
{
    float rows[COLUMN_LIMIT][MOST_WIDTH] = {0};
    for (uint32_t column = 0; column < COLUMN_LIMIT; column++)
        describe_column(sketch, column, is_extra, rows[column]);
    for (size_t bin = 0; bin < timeline->bin_count; bin++) {
        float *halves = sketch->cells + (SKETCH_CELLS_PER_MS * bin + 1) * sketch->width;
        for (size_t i = timeline->starts[bin] + 1; i < timeline->starts[bin + 1]; i++) {
            const struct fit_share *share = &timeline->shares[i];
            float early = (float)(share->from < 0.5F);
            if (share->from < 0.5F && share->to > 0.5F)
                early = (0.5F - share->from) / (share->to - share->from);
            add_scaled(halves, rows[share->column], early * share->share, sketch->width);
            add_scaled(halves + sketch->width, rows[share->column], (1 - early) * share->share,
                       sketch->width);
        }
    }
}

bool fit_sketch_draw(struct fit_sketch *sketch)
{
    sketch->width = (sketch->count / LANES + 1) * LANES;
    sketch->cell_count = SKETCH_CELLS_PER_MS * sketch->timeline->bin_count + 1;
    sketch->blur_ms = 1.0 / SKETCH_CELLS_PER_MS;
    sketch->early_cells = 0;
    free(sketch->cells);
    sketch->cells = calloc(sketch->cell_count * sketch->width, sizeof *sketch->cells);
    if (!sketch->cells)
        return false;
    draw_timeline(sketch, sketch->timeline, false);
    draw_timeline(sketch, sketch->extras, true);
    double sums[MOST_WIDTH] = {0};
    for (size_t cell = 0; cell < sketch->cell_count; cell++) {
        float *row = sketch->cells + cell * sketch->width;
        for (size_t i = 0; i < sketch->width; i += LANES)
            for (size_t lane = 0; lane < LANES; lane++)
                row[i + lane] = (float)(sums[i + lane] += row[i + lane]);
    }
    return true;
}

/* Each cell keeps a part of the one before, such that the blur's variance is four times as much. */
static void add_inertia(struct fit_sketch *sketch)
{
    double variance = pow(sketch->blur_ms * SKETCH_CELLS_PER_MS, 2) / 2;
    float kept = (float)(1 + (1 - sqrt(1 + 4 * variance)) / (2 * variance));
    for (size_t i = sketch->width; i < sketch->cell_count * sketch->width; i += LANES) {
        float *cell = sketch->cells + i;
        const float *before = cell - sketch->width;
        float means[LANES];
        for (size_t lane = 0; lane < LANES; lane++)
            means[lane] = cell[lane] + kept * (before[lane] - cell[lane]);
        memcpy(cell, means, sizeof means);
    }
    sketch->early_cells -= kept / (1 - kept);
}

/* Weights of 1, 2 and 1 turn a triangle into one twice as wide. */
static void widen_triangle(struct fit_sketch *sketch)
{
    size_t stride = (size_t)(sketch->blur_ms * SKETCH_CELLS_PER_MS);
    size_t reach = stride * sketch->width;
    sketch->cell_count -= 2 * stride;
    for (size_t i = 0; i < sketch->cell_count * sketch->width; i += LANES) {
        float *cell = sketch->cells + i;
        float means[LANES];
        for (size_t lane = 0; lane < LANES; lane++)
            means[lane] = (cell[lane] + cell[lane + 2 * reach]) / 4 + cell[lane + reach] / 2;
        memcpy(cell, means, sizeof means);
    }
    sketch->early_cells += (double)stride;
}

void fit_sketch_blur(struct fit_sketch *sketch, double blur_ms)
{
    while (sketch->blur_ms < blur_ms) {
        if (sketch->blur_ms < WIDEST_INERTIA_MS)
            add_inertia(sketch);
        else
            widen_triangle(sketch);
        sketch->blur_ms *= 2;
    }
}

struct edge {
    const float *row;
    float part; /* of the way to the next row */
};

static struct edge edge_at(const struct fit_sketch *sketch, double time_ms)
{
    double place = time_ms * SKETCH_CELLS_PER_MS - sketch->early_cells;
    double last = (double)sketch->cell_count - 2;
    place = place < 0 ? 0 : place;
    place = place > last ? last : place;
    int cell = (int)place;
    return (struct edge){sketch->cells + (size_t)cell * sketch->width, (float)(place - cell)};
}

/* The columns' shares, and then the watts that the expected powers leave. */
static void read_row(const struct fit_sketch *sketch, const struct fit_timing *timing, size_t index,
                     float *restrict row)
{
    struct fit_window window = fit_timing_window(timing, sketch->readings, index);
    struct edge from = edge_at(sketch, window.from_ms);
    struct edge to = edge_at(sketch, window.to_ms);
    size_t width = sketch->width;
    float scale = (float)(1 / (window.to_ms - window.from_ms));
    for (size_t first = 0; first < width; first += LANES) {
        const float *early = from.row + first;
        const float *late = to.row + first;
        for (size_t i = 0; i < LANES; i++)
            row[first + i] = scale * (late[i] - early[i] + to.part * (late[i + width] - late[i]) -
                                      from.part * (early[i + width] - early[i]));
    }
    if (sketch->count && sketch->columns[0] == OUTSIDE_COLUMN)
        row[0] += 1;
    row[sketch->count] =
        (float)(sketch->readings->items[index].watts - sketch->watts[OUTSIDE_COLUMN]) -
        row[sketch->count];
}

/* Floats will do within a cluster, since its first row is taken from the others. */
static void add_cluster(struct fit_sketch *sketch, const struct fit_timing *timing, size_t from,
                        size_t to, float (*products)[MOST_WIDTH])
{
    size_t count = sketch->count;
    float first[MOST_WIDTH] = {0};
    float sum[MOST_WIDTH] = {0};
    read_row(sketch, timing, from, first);
    for (size_t index = from + 1; index < to; index++) {
        float row[MOST_WIDTH];
        read_row(sketch, timing, index, row);
        add_scaled(row, first, -1, sketch->width);
        add_scaled(sum, row, 1, sketch->width);
        for (size_t i = 0; i <= count; i++)
            add_scaled(products[i], row, row[i], i + 1);
    }
    float weight = (float)(to - from);
    double mean[MOST_WIDTH + 1];
    for (size_t i = 0; i <= count; i++) {
        add_scaled(products[i], sum, -sum[i] / weight, i + 1);
        mean[i] = first[i] + sum[i] / weight;
    }
    mean[count + 1] = mean[count];
    mean[count] = 1;
    for (size_t i = 0; i <= count + 1; i++)
        fit_add_scaled(sketch->moments.between.at[i], mean, weight * mean[i], i + 1);
    sketch->moments.cluster_count++;
}

/* The moments have one more column, for a change of all powers alike. */
static void gather(struct fit_sketch *sketch, const struct fit_timing *timing)
{
    struct fit_moments *moments = &sketch->moments;
    const struct fit_readings *readings = sketch->readings;
    size_t count = sketch->count;
    float products[MOST_WIDTH][MOST_WIDTH] = {0};
    fit_moments_begin(moments, count + 1);
    for (size_t from = 0, to; from < readings->count; from = to) {
        to = fit_readings_cluster_end(readings, from);
        add_cluster(sketch, timing, from, to, products);
    }
    for (size_t i = 0; i <= count; i++)
        for (size_t j = 0; j <= i; j++)
            moments->within.at[i + (i == count)][j + (j == count)] = products[i][j];
    moments->count = (double)readings->count;
    fit_matrix_mirror(&moments->within, count + 2);
    fit_matrix_mirror(&moments->between, count + 2);
}

static double variance_w2(const struct fit_sketch *sketch, size_t column)
{
    return column < sketch->count ? sketch->variances_w2[column] : pow(sketch->mean_w, 2);
}

static void find_means(const struct fit_sketch *sketch, struct fit_trial *trial)
{
    const double *changes_w = trial->changes_w;
    for (size_t i = 0; i < sketch->path_count; i++)
        trial->means_w[i] = sketch->expected_w[i] + changes_w[i] + changes_w[sketch->count];
    for (size_t i = sketch->path_count; i < sketch->count; i++)
        trial->means_w[sketch->owners[i]] += sketch->ratios[i] * changes_w[i];
}

/* A trial that matches badly has unsure powers, which may stray further. */
static double beyond_bounds_cost(const struct fit_sketch *sketch, const struct fit_trial *trial,
                                 double watts, double most_w)
{
    double beyond_w = fmax(fmax(sketch->least_w - watts, watts - most_w), 0);
    return pow(beyond_w / fmax(BOUND_SLACK * sketch->mean_w, 5 * trial->noise_w), 2) / 2;
}

static double extra_cost(const struct fit_sketch *sketch, const struct fit_trial *trial,
                         double watts)
{
    return EXTRA_BOUND_WEIGHT * beyond_bounds_cost(sketch, trial, watts, sketch->most_extra_w);
}

/* A timing that needs a path to draw what the device cannot is wrong, however well it matches. */
static double impossible_cost(const struct fit_sketch *sketch, const struct fit_trial *trial)
{
    const double *changes_w = trial->changes_w;
    double cost = 0;
    double waits_w[SKETCH_COLUMN_LIMIT][2] = {0}; /* of each path's stalls, and of its jitter */
    double own_w[SKETCH_COLUMN_LIMIT];
    for (size_t i = 0; i < sketch->path_count; i++)
        own_w[i] = sketch->watts[sketch->columns[i]] + changes_w[i] + changes_w[sketch->count];
    for (size_t i = sketch->path_count; i < sketch->count; i++) {
        size_t owner = sketch->owners[i];
        double extra_w = sketch->watts[sketch->columns[i]] + changes_w[i];
        if (owner == sketch->path_count || !sketch->kinds[i])
            continue;
        cost += extra_cost(sketch, trial, own_w[owner] + extra_w);
        if (sketch->kinds[i] != EXTRA_PART)
            waits_w[owner][sketch->kinds[i] == EXTRA_JITTER] += extra_w;
    }
    for (size_t i = 0; i < sketch->path_count; i++)
        cost += beyond_bounds_cost(sketch, trial, trial->means_w[i], sketch->most_w) +
                extra_cost(sketch, trial, own_w[i] + waits_w[i][0]) +
                extra_cost(sketch, trial, own_w[i] + waits_w[i][1]);
    return cost;
}

struct fit_trial fit_sketch_try(struct fit_sketch *sketch, struct fit_timing timing)
{
    const struct fit_moments *moments = &sketch->moments;
    struct fit_matrix *precision = &sketch->belief.precision;
    timing.blur_ms = sketch->blur_ms;
    struct fit_trial trial = {.timing = timing};
    gather(sketch, &timing);
    struct fit_noise noise = fit_moments_noise(moments, trial.changes_w, sketch->mean_w, 1);
    for (int round = 0; round <= NOISE_ROUNDS; round++) {
        fit_belief_add(&sketch->belief, NULL, moments, noise);
        for (size_t i = 0; i < moments->size; i++)
            precision->at[i][i] +=
                1 / variance_w2(sketch, i) + ROUNDING * moments->within.at[i][i] / noise.within_w2;
        fit_belief_solve(&sketch->belief, moments->size, trial.changes_w);
        noise = fit_moments_noise(moments, trial.changes_w, sketch->mean_w, 1);
    }
    double spread = 1;
    for (size_t i = 0; i < moments->size; i++) {
        trial.cost += pow(trial.changes_w[i], 2) / variance_w2(sketch, i) / 2;
        spread *= precision->at[i][i] * sqrt(variance_w2(sketch, i));
    }
    trial.cost += log(spread) + moments->cluster_count * log(noise.between_w2) / 2 +
                  (moments->count - moments->cluster_count) * log(noise.within_w2) / 2;
    trial.cost *= fmin(sketch->most_independent / moments->count, 1);
    trial.noise_w = sqrt(noise.within_w2);
    find_means(sketch, &trial);
    double beyond_cost = impossible_cost(sketch, &trial);
    trial.cost += beyond_cost;
    trial.is_possible = beyond_cost < MOST_POSSIBLE_COST;
    return trial;
}

static double residual_w(const struct fit_sketch *sketch, const struct fit_trial *trial,
                         size_t index)
{
    float row[MOST_WIDTH];
    read_row(sketch, &trial->timing, index, row);
    double watts = row[sketch->count];
    for (size_t i = 0; i < sketch->count; i++)
        watts -= row[i] * trial->changes_w[i];
    return watts;
}

struct residual_sums {
    double squares;
    double fourths;
    /* By the part of a call in which the window ends. */
    double counts[COLUMN_LIMIT][PARTS_OF_A_CALL + 1];
    double sums[COLUMN_LIMIT][PARTS_OF_A_CALL + 1];
    size_t next_call;
};

static void add_residual(struct residual_sums *sums, const fit_calls *calls, double end_ms,
                         double watts)
{
    sums->squares += watts * watts;
    sums->fourths += watts * watts * watts * watts;
    while (sums->next_call < calls->count && calls->items[sums->next_call].from_ms <= end_ms)
        sums->next_call++;
    if (!sums->next_call)
        return;
    const struct fit_call *call = &calls->items[sums->next_call - 1];
    double place = (end_ms - call->from_ms) / call->length_ms;
    size_t part = (size_t)(PARTS_OF_A_CALL * fmin(fmax(place, 0), 1));
    sums->counts[call->column][part]++;
    sums->sums[call->column][part] += watts;
}

/* The part of the misfit that comes back with each call, less what chance can explain. */
static double repeating_ratio(const struct residual_sums *sums, double count)
{
    double explained = 0;
    double cells = 0;
    for (size_t column = 0; column < COLUMN_LIMIT; column++) {
        for (size_t part = 0; part <= PARTS_OF_A_CALL; part++) {
            if (sums->counts[column][part] == 0)
                continue;
            explained += pow(sums->sums[column][part], 2) / sums->counts[column][part];
            cells++;
        }
    }
    double chance = (cells + 3 * sqrt(2 * cells)) / count;
    return chance < 1 ? fmax(explained / sums->squares - chance, 0) / (1 - chance) : 0;
}

double fit_sketch_count_deciding(const struct fit_sketch *sketch, const struct fit_trial *trial)
{
    const struct fit_readings *readings = sketch->readings;
    struct residual_sums sums = {0};
    for (size_t from = 0, to; from < readings->count; from = to) {
        to = fit_readings_cluster_end(readings, from);
        double mean_w = 0;
        for (size_t i = from; i < to; i++)
            mean_w += residual_w(sketch, trial, i) / (double)(to - from);
        for (size_t i = from; i < to; i++)
            add_residual(&sums, sketch->calls, fit_timing_window(&trial->timing, readings, i).to_ms,
                         residual_w(sketch, trial, i) - mean_w);
    }
    if (sums.fourths <= 0)
        return INFINITY;
    double repeating = repeating_ratio(&sums, (double)readings->count);
    return fmin(3 * sums.squares * sums.squares / sums.fourths,
                READINGS_IN_A_SHAPE / (repeating * repeating));
}
