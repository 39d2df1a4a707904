/*
 * A small copy of a block's regression, quick enough to be solved for a thousand timings. In a
 * loop, a wrong lag only hands each kernel's power to its neighbour, which a search under fixed
 * powers cannot notice. So the largest columns' powers are fitted afresh for each timing.
 */
#pragma once

#include "analysis/fit/regression.h"
#include "analysis/fit/timing.h"

enum {
    SKETCH_COLUMN_LIMIT = 39,
    SKETCH_CELLS_PER_MS = 2,
    LANES = 4, /* a row of cells is a multiple of this */
    MOST_WIDTH = SKETCH_COLUMN_LIMIT + 1
};

/* Floats that one instruction handles together, which a sanitizer also checks together. */
typedef float fit_lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float))));
#define LANES_AT(floats) (*(fit_lanes *)(floats))

static inline void fit_add_lanes(float *restrict sum, const float *restrict part, float scale,
                                 size_t count)
{
    for (size_t i = 0; i < count; i += LANES)
        LANES_AT(sum + i) += scale * LANES_AT(part + i);
}

struct fit_sketch {
    const struct fit_timeline *timeline;
    const struct fit_timeline *extras;
    const fit_calls *calls;
    const struct fit_readings *readings;
    const double *watts; /* of all columns, as expected */
    double mean_w;
    double most_independent; /* readings share their errors, so more than this tell no more */
    double most_w;
    double most_extra_w; /* the same in an extra column, where it is never infinite */
    double least_w;      /* that any path can draw */

    /* The columns that may draw more or less than expected, and by how much. */
    size_t count;
    size_t path_count; /* the rest are extra */
    uint32_t columns[SKETCH_COLUMN_LIMIT];
    double variances_w2[SKETCH_COLUMN_LIMIT];
    /* Of an extra one: its path among those, and its part of that path's time. */
    size_t owners[SKETCH_COLUMN_LIMIT];
    double ratios[SKETCH_COLUMN_LIMIT];
    enum extra_kind kinds[SKETCH_COLUMN_LIMIT]; /* NOT_EXTRA where its power has no bounds */
    double expected_w[SKETCH_COLUMN_LIMIT];     /* a path's mean, with its extra columns */

    /* Running sums by cell: the milliseconds of each of those columns, and expected millijoules. */
    float *cells;
    size_t cell_count;
    size_t zero_count; /* before the first mark, where most of a short run's cells are */
    size_t width;
    double blur_ms;
    double early_cells; /* by which blurring has moved each instant's cell */

    struct fit_moments moments;
    struct fit_belief belief;
};

struct fit_trial {
    double cost; /* the negative log probability of the readings; first, to sort by */
    struct fit_timing timing;
    bool is_possible; /* its powers are about within the bounds */
    double noise_w;   /* what it leaves of a reading, without slow changes */
    double changes_w[SKETCH_COLUMN_LIMIT + 1]; /* by the sketch's column, and then of all alike */
    double means_w[SKETCH_COLUMN_LIMIT + 1];   /* of the paths */
};

/* Fills the cells, with the least blur. False without memory. The caller frees `cells`. */
bool fit_sketch_draw(struct fit_sketch *sketch);

/* Doubles the blur until it is at least so wide. */
void fit_sketch_blur(struct fit_sketch *sketch, double blur_ms);

/* The blur is the sketch's. */
struct fit_trial fit_sketch_try(struct fit_sketch *sketch, struct fit_timing timing);

double fit_sketch_residual_w(const struct fit_sketch *sketch, const struct fit_trial *trial,
                             size_t index);

/* How many readings with normal noise would decide as surely as these do. It is few if a few make
 * most of the misfit, as where a real GPU takes a while to raise its clock, or if the misfit comes
 * back with each call. */
double fit_sketch_count_deciding(const struct fit_sketch *sketch, const struct fit_trial *trial);

/* Variances of a column's power that a regression under one timing does not show. */
struct fit_doubt {
    double rivals_w2; /* from other timings that match about as well */
    double shape_w2;  /* from the model of a window, which no number of readings lessens */
};

struct fit_finding {
    struct fit_trial best;
    double independent_count; /* of readings, by which costs were scaled */
    struct fit_doubt doubts[SKETCH_COLUMN_LIMIT];
};

/* Looks near `start`, and with `is_open` also at all lags and other windows. */
struct fit_query {
    struct fit_timing expected;
    struct fit_timing start;
    bool is_open;
    double most_independent; /* 0 lets the search decide */
    struct fit_pause pause;
};

/* False without memory. */
bool fit_search(struct fit_sketch *sketch, const struct fit_query *query,
                struct fit_finding *finding);
