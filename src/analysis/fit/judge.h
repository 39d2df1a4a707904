/* A fit while its result is being made, and each amount gets its method and its uncertainty. */
#pragma once

#include "analysis/fit/state.h"

struct fit_judge {
    bool too_short;
    bool is_intricate; /* one power for each path did not explain the readings */
    size_t size;
    double time_s[COLUMN_LIMIT];
    double shrunk_w[COLUMN_LIMIT]; /* taken off each mean power, for want of proof */
    struct fit_matrix errors_w2;   /* the covariance of the errors in the columns' mean powers */
    double spread_w; /* one standard deviation of a path's power, where readings give no clue */
    double mean_w;
    double highest_w;
    double misfit_w; /* the root mean square of what the fit leaves of the readings */
    double range_w;  /* of the readings */
    double work_w;   /* the most by which work raised a reading */
    double total_j;
    double total_error; /* relative: the sensor does not update just at the run's ends */
};

/* Sets the mean power of each column that has time, and `shrunk_w`. */
void fit_powers_find(struct fit *fit, struct fit_judge *judge, double *watts);

/* Sets `errors_w2`, as they would be in a run so many times as long. */
void fit_errors_find(struct fit *fit, struct fit_judge *judge, double length_ratio);

bool fit_is_measured(const struct fit_amount *amount);

/* Below, `seconds` holds an amount's time by column, the pool's included. */

/* Whether the readings say much more about it than a share by time does. */
bool fit_is_separate(const struct fit_judge *judge, const double *seconds);

struct fit_energy fit_judge_amount(const struct fit_judge *judge, const struct fit_amount *amount,
                                   const double *seconds);

struct report {
    struct fit *fit;
    struct fit_judge judge;
    double watts[COLUMN_LIMIT]; /* the columns' mean powers */
    double least_w;
    double most_w;
    double contested_s; /* of all paths */
};

/* Once each path has its joules. Overwrites the judge's errors. */
void fit_rows_make(struct report *report, struct fit_result *result);
