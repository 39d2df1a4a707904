#include "analysis/fit/judge.h"

#include <math.h>

/* Student's t for the few dozen seconds of a short run. */
static const double DEVIATIONS_FOR_95 = 2.05;

static const double MEASURED_PURITY = 0.9;

/* Errors of the model, as parts of a 95% interval. No residual shows them. */
static const double CONTRAST_ERROR = 0.1; /* power carries over from one short kernel to the next */
static const double UNREAD_ERROR = 0.2;   /* power in a gap need not be as it was elsewhere */
static const double LEAST_ERROR = 0.005;

bool fit_is_measured(const struct fit_amount *amount)
{
    return amount->time_s > 0 && amount->evidence.pure_s >= MEASURED_PURITY * amount->time_s;
}

static double unread_s(const struct fit_amount *amount)
{
    return fmax(amount->time_s - amount->evidence.read_s, 0);
}

/* Pooled paths may differ from the pool in any way, except that all of it adds up. */
static double pooled_error_j(const struct fit_judge *judge, const struct fit_amount *amount)
{
    if (amount->pooled_s <= 0)
        return 0;
    double others = fmax(1 - amount->pooled_s / judge->errors->time_s[POOL_COLUMN], 0);
    return DEVIATIONS_FOR_95 * judge->widest_spread_w * amount->pooled_s * others;
}

static double regression_error_j(const struct fit_judge *judge, const struct fit_amount *amount,
                                 const double *seconds, bool is_separate)
{
    const struct fit_errors *errors = judge->errors;
    double noise_j2 = fmax(fit_matrix_form(&errors->even_noise, seconds, errors->size),
                           fit_matrix_form(&errors->observed_noise, seconds, errors->size));
    double spread_w = is_separate ? judge->usual_spread_w : judge->widest_spread_w;
    double leak_j2 = pow(spread_w, 2) * fit_matrix_form(&errors->leak, seconds, errors->size);
    double impure = fmax(1 - amount->evidence.pure_s / amount->time_s, 0);
    double contrast_j = impure * (amount->joules - judge->mean_w * amount->time_s);
    double unread_j = amount->joules * unread_s(amount) / amount->time_s;
    return sqrt(pow(DEVIATIONS_FOR_95, 2) * fmax(noise_j2 + leak_j2, 0) +
                pow(CONTRAST_ERROR * contrast_j, 2) + pow(UNREAD_ERROR * unread_j, 2) +
                pow(pooled_error_j(judge, amount), 2) + pow(amount->adjusted_j, 2));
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

struct fit_energy fit_judge_amount(const struct fit_judge *judge, const struct fit_amount *amount,
                                   const double *seconds)
{
    if (amount->time_s <= 0)
        return (struct fit_energy){.method = FIT_APPORTIONED};
    double others_pooled_s = judge->errors->time_s[POOL_COLUMN] - amount->pooled_s;
    bool is_separate = !judge->too_short && fit_errors_separate(judge->errors, seconds);
    bool is_pooled = fmin(amount->pooled_s, others_pooled_s) > MOST_LEAK * amount->time_s;
    struct fit_energy energy = {.joules = amount->joules,
                                .method = is_separate && !is_pooled ? FIT_FITTED : FIT_APPORTIONED};

    double error_j = regression_error_j(judge, amount, seconds, is_separate);
    if (!judge->too_short && fit_is_measured(amount)) {
        /* Readings after the end are of the time outside too, and may be all that it has. */
        bool is_of_own_time = amount->evidence.read_s < 2 * amount->time_s;
        energy.method = is_of_own_time ? FIT_MEASURED : FIT_APPORTIONED;
        error_j = direct_error_j(judge, amount);
    }
    /* The truth lies between nothing and everything. */
    error_j = fmin(error_j, fmax(amount->joules, judge->total_j - amount->joules));
    energy.uncertainty_j = hypot(error_j, hypot(LEAST_ERROR, judge->total_error) * amount->joules);
    return energy;
}
