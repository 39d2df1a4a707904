#include "analysis/fit/regression.h"

#include <math.h>

static const double SPREAD_OF_MEAN = 0.5;
static const double FIRST_NOISE_OF_MEAN = 0.05;
static const double LEAST_NOISE_OF_MEAN = 0.003;
static const double LEAST_MEAN_W = 1e-6;

/* On the diagonal, this outweighs any readings. */
static const double HOLD_AT_ZERO = 1e30;

enum {
    MOST_PIVOTS = 30
};

void fit_sums_copy(struct fit_sums *to, const struct fit_sums *from, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j < size; j++) {
            to->gram.at[i][j] = from ? from->gram.at[i][j] : 0;
            to->edges.at[i][j] = from ? from->edges.at[i][j] : 0;
        }
        to->xy[i] = from ? from->xy[i] : 0;
    }
    to->yy = from ? from->yy : 0;
    to->y = from ? from->y : 0;
    to->count = from ? from->count : 0;
}

void fit_regression_add(struct fit_regression *regression, const double *shares, double watts)
{
    struct fit_sums *sums = &regression->sums;
    fit_matrix_add_outer(&sums->gram, shares, 1, regression->size);
    for (size_t column = 0; column < regression->size; column++)
        sums->xy[column] += shares[column] * watts;
    sums->yy += watts * watts;
    sums->y += watts;
    sums->count++;
}

double fit_regression_spread_w(const struct fit_regression *regression)
{
    return SPREAD_OF_MEAN * regression->mean_w;
}

double fit_regression_freedom(const struct fit_regression *regression)
{
    return fmax(1 - (double)regression->size / regression->sums.count, 0.2);
}

/* Variation that only the windows' edges bring is as likely false as true, so it is penalised. */
static double normal_at(const struct fit_regression *regression, size_t i, size_t j)
{
    return regression->sums.gram.at[i][j] + regression->sums.edges.at[i][j] / 2 +
           (i == j ? regression->ridge : 0);
}

static double target_at(const struct fit_regression *regression, size_t i)
{
    return regression->sums.xy[i] + regression->ridge * regression->mean_w;
}

/* `held` may be NULL. */
static void factor(struct fit_regression *regression, const bool *held)
{
    for (size_t i = 0; i < regression->size; i++) {
        for (size_t j = 0; j <= i; j++)
            regression->factor.at[i][j] = normal_at(regression, i, j);
        if (held && held[i])
            regression->factor.at[i][i] = HOLD_AT_ZERO;
    }
    fit_matrix_factor(&regression->factor, regression->size);
}

static void solve_holding(struct fit_regression *regression, const bool *held)
{
    factor(regression, held);
    for (size_t i = 0; i < regression->size; i++)
        regression->watts[i] = target_at(regression, i);
    fit_matrix_solve(&regression->factor, regression->watts, regression->size);
}

void fit_regression_solve(struct fit_regression *regression)
{
    const struct fit_sums *sums = &regression->sums;
    regression->mean_w = fmax(sums->y / sums->count, LEAST_MEAN_W);
    double first_w2 = pow(FIRST_NOISE_OF_MEAN * regression->mean_w, 2);
    double least_w2 = pow(LEAST_NOISE_OF_MEAN * regression->mean_w, 2);
    double noise_w2 = regression->noise_w2 > 0 ? regression->noise_w2 : first_w2;
    regression->ridge = fmax(noise_w2, least_w2) / pow(fit_regression_spread_w(regression), 2);
    solve_holding(regression, NULL);

    double squares = sums->yy - 2 * fit_dot(regression->watts, sums->xy, regression->size) +
                     fit_matrix_form(&sums->gram, regression->watts, regression->size);
    /* One imagined reading keeps a handful of real ones from claiming that there is no noise. */
    double freedom = sums->count * fit_regression_freedom(regression);
    regression->noise_w2 = (fmax(squares, 0) + first_w2) / (freedom + 1);
}

static bool would_rise(const struct fit_regression *regression, size_t i)
{
    double slope = target_at(regression, i);
    for (size_t j = 0; j < regression->size; j++)
        slope -= normal_at(regression, i, j) * regression->watts[j];
    return slope > 0;
}

void fit_regression_forbid_negative(struct fit_regression *regression)
{
    bool held[COLUMN_LIMIT] = {0};
    for (int pivot = 0; pivot < MOST_PIVOTS; pivot++) {
        bool changed = false;
        for (size_t i = 0; i < regression->size; i++) {
            bool hold = held[i] ? !would_rise(regression, i) : regression->watts[i] < 0;
            changed |= hold != held[i];
            held[i] = hold;
        }
        if (!changed)
            break;
        solve_holding(regression, held);
    }
    for (size_t i = 0; i < regression->size; i++)
        regression->watts[i] = held[i] ? 0 : fmax(regression->watts[i], 0);
    factor(regression, NULL);
}

void fit_regression_pool(struct fit_regression *regression, size_t column)
{
    fit_matrix_fold(&regression->sums.gram, column, POOL_COLUMN, regression->size);
    fit_matrix_fold(&regression->sums.edges, column, POOL_COLUMN, regression->size);
    fit_matrix_fold(&regression->scores, column, POOL_COLUMN, regression->size);
    regression->sums.xy[POOL_COLUMN] += regression->sums.xy[column];
    regression->sums.xy[column] = 0;
}
