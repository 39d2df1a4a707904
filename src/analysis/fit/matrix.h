/* The little linear algebra that the fit needs. Each call uses the first `size` rows and columns.
 */
#pragma once

#include "analysis/fit/paths.h"

enum {
    ROW_LIMIT = COLUMN_LIMIT + 1 /* a reading's watts follow its shares */
};

struct fit_matrix {
    double at[ROW_LIMIT][ROW_LIMIT];
};

double fit_dot(const double *a, const double *b, size_t size);

void fit_add_scaled(double *restrict sum, const double *restrict vector, double scale, size_t size);

void fit_matrix_clear(struct fit_matrix *matrix, size_t size);

/* Adds `scale` times the vector's outer product to the lower triangle. Zeroes cost nothing. */
void fit_matrix_add_outer(struct fit_matrix *matrix, const double *vector, double scale,
                          size_t size);

/* Copies the lower triangle to the upper. */
void fit_matrix_mirror(struct fit_matrix *matrix, size_t size);

/* The vector's quadratic form. Zeroes cost nothing. */
double fit_matrix_form(const struct fit_matrix *matrix, const double *vector, size_t size);

/* Adds one row and column to another, and clears them. */
void fit_matrix_fold(struct fit_matrix *matrix, size_t from, size_t into, size_t size);

/* Replaces the lower triangle of a positive definite matrix by its Cholesky factor. */
void fit_matrix_factor(struct fit_matrix *matrix, size_t size);
void fit_matrix_solve(const struct fit_matrix *factor, double *vector, size_t size);
