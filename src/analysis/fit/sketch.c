/* Fits the sketch's powers under one timing, and says what that costs. */
#include "analysis/fit/sketch.h"

#include <math.h>

enum {
    NOISE_ROUNDS = 2
};

/* Of the mean power, how far noise may take a path beyond its bounds. */
static const double BOUND_SLACK = 0.05;
static const double MOST_POSSIBLE_COST = 200;

/* Of a sum of squares in floats. Without it, columns that repeat each other have no solution. */
static const double ROUNDING = 1e-5;

/* The power in an extra column is less well known, and may stray further. */
static const double EXTRA_BOUND_WEIGHT = 0.1;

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
    for (size_t i = 0; i < width; i += LANES) {
        fit_lanes early = LANES_AT(from.row + i), late = LANES_AT(to.row + i);
        LANES_AT(row + i) =
            scale * (late - early + to.part * (LANES_AT(to.row + width + i) - late) -
                     from.part * (LANES_AT(from.row + width + i) - early));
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
    size_t count = sketch->count, width = sketch->width;
    float first[MOST_WIDTH] = {0};
    float row[MOST_WIDTH] = {0};
    float sum[MOST_WIDTH] = {0};
    read_row(sketch, timing, from, first);
    for (size_t index = from + 1; index < to; index++) {
        read_row(sketch, timing, index, row);
        fit_add_lanes(row, first, -1, width);
        fit_add_lanes(sum, row, 1, width);
        for (size_t i = 0; i <= count; i++)
            fit_add_lanes(products[i], row, row[i], i + 1);
    }
    float weight = (float)(to - from);
    double mean[MOST_WIDTH + 1];
    for (size_t i = 0; i <= count; i++) {
        fit_add_lanes(products[i], sum, -sum[i] / weight, i + 1);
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

double fit_sketch_residual_w(const struct fit_sketch *sketch, const struct fit_trial *trial,
                             size_t index)
{
    float row[MOST_WIDTH] = {0};
    read_row(sketch, &trial->timing, index, row);
    double watts = row[sketch->count];
    for (size_t i = 0; i < sketch->count; i++)
        watts -= row[i] * trial->changes_w[i];
    return watts;
}
