/* Draws a block's time into the sketch's cells, and blurs them. */
#include <math.h>
#include <stdlib.h>

#include "analysis/fit/sketch.h"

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
        size_t cell = SKETCH_CELLS_PER_MS * bin + 1;
        float *halves = sketch->cells + cell * sketch->width;
        for (size_t i = timeline->starts[bin] + 1; i < timeline->starts[bin + 1]; i++) {
            const struct fit_share *share = &timeline->shares[i];
            sketch->zero_count = cell < sketch->zero_count ? cell : sketch->zero_count;
            float early = (float)(share->from < 0.5F);
            if (share->from < 0.5F && share->to > 0.5F)
                early = (0.5F - share->from) / (share->to - share->from);
            fit_add_lanes(halves, rows[share->column], early * share->share, sketch->width);
            fit_add_lanes(halves + sketch->width, rows[share->column], (1 - early) * share->share,
                          sketch->width);
        }
    }
}

bool fit_sketch_draw(struct fit_sketch *sketch)
{
    sketch->width = (sketch->count / LANES + 1) * LANES;
    sketch->cell_count = SKETCH_CELLS_PER_MS * sketch->timeline->bin_count + 1;
    sketch->zero_count = sketch->cell_count;
    sketch->blur_ms = 1.0 / SKETCH_CELLS_PER_MS;
    sketch->early_cells = 0;
    free(sketch->cells);
    sketch->cells = calloc(sketch->cell_count * sketch->width, sizeof *sketch->cells);
    if (!sketch->cells)
        return false;
    draw_timeline(sketch, sketch->timeline, false);
    draw_timeline(sketch, sketch->extras, true);
    double sums[MOST_WIDTH] = {0};
    for (size_t cell = sketch->zero_count; cell < sketch->cell_count; cell++) {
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
    size_t first = sketch->zero_count ? sketch->zero_count : 1, width = sketch->width;
    const float *end = sketch->cells + sketch->cell_count * width;
    for (float *cell = sketch->cells + first * width; cell < end; cell += LANES)
        LANES_AT(cell) += kept * (LANES_AT(cell - width) - LANES_AT(cell));
    sketch->early_cells -= kept / (1 - kept);
}

/* Weights of 1, 2 and 1 turn a triangle into one twice as wide. */
static void widen_triangle(struct fit_sketch *sketch)
{
    size_t stride = (size_t)(sketch->blur_ms * SKETCH_CELLS_PER_MS);
    size_t reach = stride * sketch->width;
    sketch->cell_count -= 2 * stride;
    sketch->zero_count = sketch->zero_count > 2 * stride ? sketch->zero_count - 2 * stride : 0;
    const float *end = sketch->cells + sketch->cell_count * sketch->width;
    for (float *cell = sketch->cells + sketch->zero_count * sketch->width; cell < end;
         cell += LANES)
        LANES_AT(cell) =
            (LANES_AT(cell) + LANES_AT(cell + 2 * reach)) / 4 + LANES_AT(cell + reach) / 2;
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
