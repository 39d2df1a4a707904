/* Regresses readings on each column's share of their windows. */
#pragma once

#include "analysis/fit/matrix.h"

/*
 * Sums of the outer products of rows, each a reading's shares by column and then its watts.
 * Neighbouring readings form a cluster. Drift and other processes move whole clusters, so what
 * differs within them is kept apart from what differs between them.
 */
struct fit_moments {
    size_t size; /* columns, without the watts */
    struct fit_matrix within;
    struct fit_matrix between;
    double count;
    double cluster_count;
    double cluster[ROW_LIMIT]; /* the sum of the open cluster's rows */
    double cluster_weight;
};

void fit_moments_begin(struct fit_moments *moments, size_t size);
void fit_moments_add(struct fit_moments *moments, const double *row, double weight);
void fit_moments_end_cluster(struct fit_moments *moments); /* which has a reading */
void fit_moments_end(struct fit_moments *moments);

/* What is known of the columns' watts: a normal distribution, in the form in which evidence adds
 * up. `target` is `precision` times the mean. */
struct fit_belief {
    struct fit_matrix precision;
    double target[COLUMN_LIMIT];
};

/* Variances of a reading. */
struct fit_noise {
    double within_w2;
    double between_w2;
};

/* `sum` becomes `belief` with what the moments say. They may be the same; NULL knows nothing. */
void fit_belief_add(struct fit_belief *sum, const struct fit_belief *belief,
                    const struct fit_moments *moments, struct fit_noise noise);

/* Makes a belief less sure of one column, by a variance. */
void fit_belief_loosen(struct fit_belief *belief, size_t size, size_t column, double variance_w2);

/* Gives the mean, and leaves the Cholesky factor in `precision`. */
void fit_belief_solve(struct fit_belief *belief, size_t size, double *watts);

/* The noise that powers leave. `freedom` is the part of the readings that did not go into them. */
struct fit_noise fit_moments_noise(const struct fit_moments *moments, const double *watts,
                                   double mean_w, double freedom);
