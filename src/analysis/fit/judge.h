/* Gives an amount of energy its method and its uncertainty. */
#pragma once

#include "analysis/fit/errors.h"

/* The self energy of some paths together. */
struct fit_amount {
    double joules;
    double adjusted_j; /* the part of `joules` that came from making the total fit */
    double time_s;
    double pooled_s; /* of time_s, without a column of its own */
    struct fit_evidence evidence;
};

struct fit_judge {
    const struct fit_errors *errors;
    bool too_short;
    double mean_w;
    double usual_spread_w;  /* one standard deviation of a path's power around the mean */
    double widest_spread_w; /* the same, where the readings give no clue */
    double range_w;         /* of the readings */
    double total_j;
    double total_error; /* relative: the sensor does not update just at the run's ends */
};

bool fit_is_measured(const struct fit_evidence *evidence, double time_s);

/* `seconds` holds the amount's time by column, the pool's included. */
struct fit_energy fit_judge_amount(const struct fit_judge *judge, const struct fit_amount *amount,
                                   const double *seconds);
