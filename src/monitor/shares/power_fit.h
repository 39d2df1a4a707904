/* What the files of the power model share. */
#pragma once

#include <math.h>

#include "monitor/shares/power_model.h"

/* How often a driver that samples its load notes which client is running. */
#define NOTES_PER_S 6.0

void sums_add(struct time_sums *sum, const struct time_sums *part, double ratio);

/* The device's mean load, the hidden load included. */
double sums_load(const struct time_sums *sums);

static inline double sums_power_w(const struct time_sums *sums)
{
    return sums->joules / sums->measured_s;
}

/* Each process without a figure for its load has an equal part of the remainder. */
double sums_part_of_remainder(const struct time_sums *sums, enum party party);

/* Divides the excess between hidden work and the parties that go by the remainder. */
struct time_sums sums_resolve(const struct power_model *model, unsigned parties,
                              struct time_sums sums);

/* Gives `model->hidden` with its latest intervals taken in, if those are long enough. */
struct hidden_load model_hidden_load(const struct power_model *model);

/* The load that a party has without the command; 0 if it has not been seen so. */
double model_usual_load(const struct power_model *model, enum party party);

/*
 * By how much the time of an interval's energy can be off; 0 if nothing says that it is. With just
 * one period, a few low readings in a row would be as good as a long and true mean.
 */
static inline double model_jitter_s(const struct power_model *model)
{
    return fmax(model->traits.jitter_s, 1.5 * model->beat.period_s);
}

/* The most that the device can truly have drawn, if this was its mean reading over that time. */
double model_bound_w(const struct power_model *model, double watts, double span_s);

struct time_sums model_all_seen(const struct power_model *model);

/* Fits the watts afresh, by Bayesian least squares. */
void model_fit(struct power_model *model);
