#include "analysis/fit/matrix.h"

#include <math.h>

double fit_dot(const double *a, const double *b, size_t size)
{
    double sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Four at a time, which compilers turn into vector instructions. */
static void add_scaled(double *restrict row, const double *restrict vector, double factor,
                       size_t count)
{
    size_t j = 0;
    for (; j + 4 <= count; j += 4) {
        row[j] += factor * vector[j];
        row[j + 1] += factor * vector[j + 1];
        row[j + 2] += factor * vector[j + 2];
        row[j + 3] += factor * vector[j + 3];
    }
    for (; j < count; j++)
        row[j] += factor * vector[j];
}

void fit_matrix_add_outer(struct fit_matrix *matrix, const double *vector, double scale,
                          size_t size)
{
    size_t nonzero[COLUMN_LIMIT];
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        if (vector[i] != 0)
            nonzero[count++] = i;
    for (size_t i = 0; i < count; i++) {
        double *row = matrix->at[nonzero[i]];
        double factor = scale * vector[nonzero[i]];
        if (2 * count > size) {
            add_scaled(row, vector, factor, nonzero[i] + 1);
            continue;
        }
        for (size_t j = 0; j <= i; j++)
            row[nonzero[j]] += factor * vector[nonzero[j]];
    }
}

void fit_matrix_mirror(struct fit_matrix *matrix, size_t size)
{
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < i; j++)
            matrix->at[j][i] = matrix->at[i][j];
}

double fit_matrix_form(const struct fit_matrix *matrix, const double *vector, size_t size)
{
    double sum = 0;
    for (size_t i = 0; i < size; i++)
        if (vector[i] != 0)
            sum += vector[i] * fit_dot(matrix->at[i], vector, size);
    return sum;
}

void fit_matrix_multiply(struct fit_matrix *product, const struct fit_matrix *a,
                         const struct fit_matrix *b, size_t size)
{
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < size; j++)
            product->at[i][j] = fit_dot(a->at[i], b->at[j], size);
}

void fit_matrix_fold(struct fit_matrix *matrix, size_t from, size_t into, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        matrix->at[into][i] += matrix->at[from][i];
        matrix->at[from][i] = 0;
    }
    for (size_t i = 0; i < size; i++) {
        matrix->at[i][into] += matrix->at[i][from];
        matrix->at[i][from] = 0;
    }
}

void fit_matrix_factor(struct fit_matrix *matrix, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        double *row = matrix->at[i];
        for (size_t j = 0; j < i; j++)
            row[j] = (row[j] - fit_dot(row, matrix->at[j], j)) / matrix->at[j][j];
        /* Rounding must not take a pivot to zero. */
        row[i] = sqrt(fmax(row[i] - fit_dot(row, row, i), 1e-14 * row[i]));
    }
}

void fit_matrix_solve(const struct fit_matrix *factor, double *vector, size_t size)
{
    for (size_t i = 0; i < size; i++)
        vector[i] = (vector[i] - fit_dot(factor->at[i], vector, i)) / factor->at[i][i];
    for (size_t i = size; i-- > 0;) {
        vector[i] /= factor->at[i][i];
        for (size_t j = 0; j < i; j++)
            vector[j] -= factor->at[i][j] * vector[i];
    }
}
