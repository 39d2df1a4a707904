/* Gives an amount of energy its method and its uncertainty. */
#pragma once

#include "analysis/fit/errors.h"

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

bool fit_is_measured(const struct fit_amount *amount);

/* `seconds` holds the amount's time by column, the pool's included. */
struct fit_energy fit_judge_amount(const struct fit_judge *judge, const struct fit_amount *amount,
                                   const double *seconds);
