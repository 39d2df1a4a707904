/* How wrong the regression's powers may be, and which of them it cannot tell apart. */
#pragma once

#include "analysis/fit/regression.h"

/* Above this, an estimate leans too much on the guess that all paths draw alike. */
#define MOST_LEAK 0.25

/* Covariances of the errors in the columns' watts. */
struct fit_errors {
    size_t size;
    double time_s[COLUMN_LIMIT];
    double watts[COLUMN_LIMIT];    /* equal within a group */
    uint32_t groups[COLUMN_LIMIT]; /* FIT_NONE for a column that stands alone */
    size_t group_count;

    struct fit_matrix even_noise;     /* if all readings err alike, and each on its own */
    struct fit_matrix observed_noise; /* as the residuals of each second suggest */
    struct fit_matrix leak;           /* from true powers that differ, by 1 W each */

    struct fit_matrix estimators; /* each row turns the sums `xy` into a column's watts */
    struct fit_matrix scratch[2];
};

/* `time_s` is set, and `groups` too if the columns are to share their power. */
void fit_errors_compute(struct fit_errors *errors, const struct fit_regression *regression);

/* Whether the readings say more about an amount of seconds by column than a share by time does. */
bool fit_errors_separate(const struct fit_errors *errors, const double *seconds);

/* Sets `groups`, from errors that were computed without any. `measured` columns stay alone. */
void fit_groups_find(struct fit_errors *errors, const struct fit_regression *regression,
                     const bool *measured);
