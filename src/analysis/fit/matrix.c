#include "analysis/fit/matrix.h"

#include <math.h>
#include <string.h>

/* These two take four at a time, which compilers turn into vector instructions. */
double fit_dot(const double *a, const double *b, size_t size)
{
    double sums[4] = {0};
    size_t i = 0;
    for (; i + 4 <= size; i += 4) {
        sums[0] += a[i] * b[i];
        sums[1] += a[i + 1] * b[i + 1];
        sums[2] += a[i + 2] * b[i + 2];
        sums[3] += a[i + 3] * b[i + 3];
    }
    for (; i < size; i++)
        sums[0] += a[i] * b[i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

void fit_add_scaled(double *restrict sum, const double *restrict vector, double scale, size_t size)
{
    size_t i = 0;
    for (; i + 4 <= size; i += 4) {
        sum[i] += scale * vector[i];
        sum[i + 1] += scale * vector[i + 1];
        sum[i + 2] += scale * vector[i + 2];
        sum[i + 3] += scale * vector[i + 3];
    }
    for (; i < size; i++)
        sum[i] += scale * vector[i];
}

void fit_matrix_clear(struct fit_matrix *matrix, size_t size)
{
    for (size_t i = 0; i < size; i++)
        memset(matrix->at[i], 0, size * sizeof(double));
}

void fit_matrix_add_outer(struct fit_matrix *matrix, const double *vector, double scale,
                          size_t size)
{
    size_t nonzero[ROW_LIMIT];
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        if (vector[i] != 0)
            nonzero[count++] = i;
    for (size_t i = 0; i < count; i++) {
        double *row = matrix->at[nonzero[i]];
        double factor = scale * vector[nonzero[i]];
        if (2 * count > size) {
            fit_add_scaled(row, vector, factor, nonzero[i] + 1);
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
        fit_add_scaled(vector, factor->at[i], -vector[i], i);
    }
}
