#include "analysis/fit/errors.h"

#include <math.h>

/* A member of a group is estimated by the group's mean, weighted by time. */
static void find_weights(const struct fit_errors *errors, size_t column, double *weights)
{
    uint32_t group = errors->groups[column];
    double sum = 0;
    for (size_t i = 0; i < errors->size; i++) {
        if (group == FIT_NONE)
            weights[i] = i == column;
        else
            weights[i] = errors->groups[i] == group ? errors->time_s[i] : 0;
        sum += weights[i];
    }
    for (size_t i = 0; i < errors->size; i++)
        weights[i] /= sum;
}

static void propagate(struct fit_errors *errors, struct fit_matrix *covariance,
                      const struct fit_matrix *sums, double scale)
{
    fit_matrix_multiply(&errors->scratch[0], &errors->estimators, sums, errors->size);
    fit_matrix_multiply(covariance, &errors->scratch[0], &errors->estimators, errors->size);
    for (size_t i = 0; i < errors->size; i++)
        for (size_t j = 0; j < errors->size; j++)
            covariance->at[i][j] *= scale;
}

/* Misplaced windows take half of `edges` out of the readings' response to the true powers. */
static void find_leak(struct fit_errors *errors, const struct fit_sums *sums)
{
    struct fit_matrix *response = &errors->scratch[0];
    struct fit_matrix *bias = &errors->scratch[1];
    for (size_t i = 0; i < errors->size; i++)
        for (size_t j = 0; j < errors->size; j++)
            response->at[i][j] = sums->gram.at[i][j] - sums->edges.at[i][j] / 2;
    fit_matrix_multiply(bias, &errors->estimators, response, errors->size);
    for (size_t i = 0; i < errors->size; i++)
        bias->at[i][i] -= 1;
    fit_matrix_multiply(&errors->leak, bias, bias, errors->size);
}

void fit_errors_compute(struct fit_errors *errors, const struct fit_regression *regression)
{
    for (size_t column = 0; column < errors->size; column++) {
        double *estimator = errors->estimators.at[column];
        find_weights(errors, column, estimator);
        errors->watts[column] = fit_dot(estimator, regression->watts, errors->size);
        fit_matrix_solve(&regression->factor, estimator, errors->size);
    }
    propagate(errors, &errors->even_noise, &regression->sums.gram, regression->noise_w2);
    propagate(errors, &errors->observed_noise, &regression->scores,
              1 / fit_regression_freedom(regression));
    find_leak(errors, &regression->sums);
}

/* The amount's error, as a part of what it would be without readings; from 0 to about 1. */
static double leak_of(const struct fit_errors *errors, const double *seconds)
{
    double squares = fit_dot(seconds, seconds, errors->size);
    if (squares <= 0)
        return 1;
    return sqrt(fmax(fit_matrix_form(&errors->leak, seconds, errors->size), 0) / squares);
}

/* The leak of an estimate that gives every column the mean power. */
static double leak_by_time(const struct fit_errors *errors, const double *seconds)
{
    double own_s = 0;
    double all_s = 0;
    for (size_t i = 0; i < errors->size; i++) {
        own_s += seconds[i];
        all_s += errors->time_s[i];
    }
    double squares = 0;
    for (size_t i = 0; i < errors->size; i++)
        squares += pow(seconds[i] - own_s / all_s * errors->time_s[i], 2);
    return sqrt(squares / fit_dot(seconds, seconds, errors->size));
}

bool fit_errors_separate(const struct fit_errors *errors, const double *seconds)
{
    /* What makes up nearly all of the run is known from the total, however it is shared. */
    const double negligible = 0.02;
    double leak = leak_of(errors, seconds);
    return leak < negligible || (leak < MOST_LEAK && leak < leak_by_time(errors, seconds) / 2);
}
