/* Judges from what a trial leaves of the readings how much they can decide. */
#include <math.h>

#include "analysis/fit/sketch.h"

enum {
    PARTS_OF_A_CALL = 13 /* finer than extra columns, and out of step with them */
};

/* A misfit that comes back with each call is one fact, however many readings repeat it. */
static const double READINGS_IN_A_SHAPE = 1;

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
            mean_w += fit_sketch_residual_w(sketch, trial, i) / (double)(to - from);
        for (size_t i = from; i < to; i++)
            add_residual(&sums, sketch->calls, fit_timing_window(&trial->timing, readings, i).to_ms,
                         fit_sketch_residual_w(sketch, trial, i) - mean_w);
    }
    if (sums.fourths <= 0)
        return INFINITY;
    double repeating = repeating_ratio(&sums, (double)readings->count);
    return fmin(3 * sums.squares * sums.squares / sums.fourths,
                READINGS_IN_A_SHAPE / (repeating * repeating));
}
