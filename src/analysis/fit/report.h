/* A fit while its result is being made. */
#pragma once

#include "analysis/fit/judge.h"
#include "analysis/fit/state.h"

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
