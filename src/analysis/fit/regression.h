/* Regresses readings on each column's share of their windows, from sums of a fixed size. */
#pragma once

#include "analysis/fit/matrix.h"

/* Below, x is a reading's shares by column, and y its watts. */
struct fit_sums {
    struct fit_matrix gram;  /* of x */
    struct fit_matrix edges; /* of the change in x when a window moves within its doubt */
    double xy[COLUMN_LIMIT];
    double yy;
    double y;
    double count;
};

/* Copies the first `size` columns; from NULL, it clears them. */
void fit_sums_copy(struct fit_sums *to, const struct fit_sums *from, size_t size);

struct fit_regression {
    size_t size; /* columns in use */
    struct fit_sums sums;
    struct fit_matrix scores; /* of x times the residual, summed over about a second at a time */

    /* The latest solution. */
    double watts[COLUMN_LIMIT];
    double mean_w;
    double noise_w2;
    double ridge; /* pulls each column towards mean_w, where readings do not decide */
    struct fit_matrix factor;
};

/* How far the power of a path is expected to lie from the mean, as one standard deviation. */
double fit_regression_spread_w(const struct fit_regression *regression);

/* The share of the readings that is left to judge the noise by. */
double fit_regression_freedom(const struct fit_regression *regression);

/* Adds a reading; to the lower triangle of `gram` only, which must be mirrored before a solution.
 */
void fit_regression_add(struct fit_regression *regression, const double *shares, double watts);

void fit_regression_solve(struct fit_regression *regression);

/* After a solution: holds negative powers at zero, and leaves `factor` as it would be without. */
void fit_regression_forbid_negative(struct fit_regression *regression);

/* Moves all that is known of a column to the pool, and frees it. */
void fit_regression_pool(struct fit_regression *regression, size_t column);
