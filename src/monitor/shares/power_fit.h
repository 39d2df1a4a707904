/* What the files of the power model share. */
#pragma once

#include "monitor/shares/power_model.h"

/* Of a driver that samples its load. */
#define NOTES_PER_S 6.0

struct power_fit {
    double watts[TERM_COUNT];
    double covariance[TERM_COUNT][TERM_COUNT];
    double common_w; /* what a load of 1 is expected to add, whoever's it is */
    enum idle_source idle_source;
};

void sums_add(struct time_sums *sum, const struct time_sums *part, double ratio);

/* With the hidden load. */
double sums_load(const struct time_sums *sums);

static inline double sums_power_w(const struct time_sums *sums)
{
    return sums->joules / sums->measured_s;
}

/* Those that go by the remainder have equal parts of it for each process. */
double sums_part_of_remainder(const struct time_sums *sums, enum party party);

/* Divides the excess between hidden work and the parties that go by the remainder. */
struct time_sums sums_resolve(const struct power_model *model, unsigned parties,
                              struct time_sums sums);

/* With the present time apart, if that is long enough. */
struct hidden_load model_hidden_load(const struct power_model *model);

/* The load that a party has without the command; 0 if it has not been seen so. */
double model_usual_load(const struct power_model *model, enum party party);

struct time_sums model_all_seen(const struct power_model *model);

/* A Bayesian least-squares fit. */
void power_fit(const struct power_model *model, struct power_fit *fit);
