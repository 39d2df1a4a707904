#include "analysis/fit/judge.h"

#include <math.h>

/* Student's t for the few dozen seconds of a short run. */
static const double DEVIATIONS_FOR_95 = 2.05;

static const double MEASURED_PURITY = 0.9;

/* Of the error of a share by time. With more, a figure leans on the guess that all draw alike. */
static const double MOST_FITTED_ERROR = 0.35;

/* Of an amount's time, what may be shared by a rule before it is apportioned. */
static const double MOST_SHARED_RATIO = 0.25;

/* Errors of the model, as parts of a 95% interval. No residual shows them. */
static const double CONTRAST_ERROR = 0.1; /* power carries over from one short kernel to the next */
static const double INTRICATE_CONTRAST_ERROR = 0.4;
static const double MISFIT_ERROR = 0.4;  /* what the fit leaves need not belong to all alike */
static const double UNREAD_ERROR = 0.2;  /* power in a gap need not be as it was elsewhere */
static const double CALLER_ERROR = 0.15; /* a kernel's power depends on what it is given */
static const double LEAST_ERROR = 0.005;

bool fit_is_measured(const struct fit_amount *amount)
{
    return amount->time_s > 0 && amount->evidence.pure_s >= MEASURED_PURITY * amount->time_s;
}

static double unread_s(const struct fit_amount *amount)
{
    return fmax(amount->time_s - amount->evidence.read_s, 0);
}

static double fitted_error_j2(const struct fit_judge *judge, const double *seconds)
{
    return fmax(fit_matrix_form(&judge->errors_w2, seconds, judge->size), 0);
}

bool fit_is_separate(const struct fit_judge *judge, const double *seconds)
{
    double own_s = 0;
    double all_s = 0;
    for (size_t i = 0; i < judge->size; i++) {
        own_s += seconds[i];
        all_s += judge->time_s[i];
    }
    double by_time_s2 = 0;
    for (size_t i = 0; i < judge->size; i++)
        by_time_s2 += pow(seconds[i] - own_s / all_s * judge->time_s[i], 2);
    /* What makes up nearly all of the run is known from the total, however it is shared. */
    double enough_s = fmax(MOST_FITTED_ERROR * sqrt(by_time_s2), 0.02 * own_s);
    return !judge->too_short &&
           fitted_error_j2(judge, seconds) < pow(enough_s * judge->mean_w / 2, 2);
}

/* Pooled paths may differ from the pool in any way, except that all of it adds up. */
static double pooled_error_j(const struct fit_judge *judge, const struct fit_amount *amount)
{
    if (amount->pooled_s <= 0)
        return 0;
    double others = fmax(1 - amount->pooled_s / judge->time_s[POOL_COLUMN], 0);
    return DEVIATIONS_FOR_95 * judge->spread_w * amount->pooled_s * others;
}

/* Some of a kernel's calls need not have the mean power of all of them. */
static double caller_error_j(const struct fit_judge *judge, const double *seconds)
{
    double squares_s2 = 0;
    for (size_t i = FIRST_PATH_COLUMN; i < judge->size; i++)
        if (seconds[i] > 0)
            squares_s2 += pow(seconds[i] * (1 - seconds[i] / judge->time_s[i]), 2);
    return CALLER_ERROR * judge->highest_w * sqrt(squares_s2);
}

static double regression_error_j(const struct fit_judge *judge, const struct fit_amount *amount,
                                 const double *seconds)
{
    double impure = fmax(1 - amount->evidence.pure_s / amount->time_s, 0);
    double contrast_j = impure * (amount->joules - judge->mean_w * amount->time_s);
    double contrast_error = judge->is_intricate ? INTRICATE_CONTRAST_ERROR : CONTRAST_ERROR;
    double misfit_j = impure * amount->time_s * judge->misfit_w;
    double unread_j = amount->joules * unread_s(amount) / amount->time_s;
    double noise_j2 = fitted_error_j2(judge, seconds) + amount->evidence.noise_j2;
    double model_j2 = pow(contrast_error * contrast_j, 2) + pow(MISFIT_ERROR * misfit_j, 2) +
                      pow(UNREAD_ERROR * unread_j, 2) + pow(pooled_error_j(judge, amount), 2) +
                      pow(caller_error_j(judge, seconds), 2) + pow(amount->adjusted_j, 2);
    double shrunk_j = fabs(fit_dot(judge->shrunk_w, seconds, judge->size));
    return shrunk_j + sqrt(pow(DEVIATIONS_FOR_95, 2) * noise_j2 + model_j2);
}

/* Holds whatever the power does within a region: only the readings at its edges are in doubt. */
static double direct_error_j(const struct fit_judge *judge, const struct fit_amount *amount)
{
    const struct fit_evidence *evidence = &amount->evidence;
    double direct_j = evidence->read_j * amount->time_s / evidence->read_s;
    return fabs(amount->joules - direct_j) +
           hypot(DEVIATIONS_FOR_95 * sqrt(evidence->noise_j2),
                 judge->range_w * (evidence->mixed_s + unread_s(amount)));
}

/* Of time that it shared with others, it may have caused all the energy or none. After host times,
 * its work may have run in the time of others, and theirs in its own. */
static double ownership_error_j(const struct fit_judge *judge, const struct fit_amount *amount)
{
    return amount->contested_s * judge->highest_w + judge->work_w * amount->evidence.reach_s;
}

static enum fit_method method_of(const struct fit_judge *judge, const struct fit_amount *amount,
                                 const double *seconds)
{
    /* Readings after the end are of the time outside too, and may be all that it has. */
    if (!judge->too_short && fit_is_measured(amount))
        return amount->evidence.read_s < 2 * amount->time_s ? FIT_MEASURED : FIT_APPORTIONED;
    double pooled_s = fmin(amount->pooled_s, judge->time_s[POOL_COLUMN] - amount->pooled_s);
    double shared_s = pooled_s + amount->contested_s + amount->evidence.reach_s;
    bool is_fitted = shared_s <= MOST_SHARED_RATIO * amount->time_s &&
                     unread_s(amount) < amount->time_s && fit_is_separate(judge, seconds);
    return is_fitted ? FIT_FITTED : FIT_APPORTIONED;
}

struct fit_energy fit_judge_amount(const struct fit_judge *judge, const struct fit_amount *amount,
                                   const double *seconds)
{
    if (amount->time_s <= 0)
        return (struct fit_energy){.method = FIT_APPORTIONED};
    bool is_direct = !judge->too_short && fit_is_measured(amount);
    double error_j =
        is_direct ? direct_error_j(judge, amount) : regression_error_j(judge, amount, seconds);
    error_j += ownership_error_j(judge, amount);
    /* The truth lies between nothing and everything. */
    error_j = fmin(error_j, fmax(amount->joules, judge->total_j - amount->joules));
    return (struct fit_energy){
        amount->joules, hypot(error_j, hypot(LEAST_ERROR, judge->total_error) * amount->joules),
        method_of(judge, amount, seconds)};
}
