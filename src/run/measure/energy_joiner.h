/* One device's energy as a single series, though it may come from one sampler after another. */
#pragma once

#include "model/snapshot.h"

/* The running sums of a sampler, which ours follow. */
enum followed_sum {
    SUM_ENERGY,
    SUM_BRIDGED,
    SUM_ADJUSTMENT,
    SUM_DOUBT,
    SUM_COUNT
};

/* All zeroes has seen nothing. */
struct energy_joiner {
    bool follows_sampler; /* its sums can be compared with those seen before */
    double sampler_sums_j[SUM_COUNT];
    double sums_j[SUM_COUNT]; /* since the start of the command */
    double power_w;           /* as last known */

    bool is_joined; /* the sampler's points go on from `last`, given the offset */
    double offset_j;
    struct energy_point held; /* the sampler's first, until there is a step from it */
    struct energy_point last;
    energy_points points; /* that no record has taken yet */
};

void joiner_note_new_sampler(struct energy_joiner *joiner);

/* Takes the device's points, and gives it our own sums. False without memory. */
bool joiner_add(struct energy_joiner *joiner, struct erg_device *device);

/* The mean over a span that ends `age_ns` before the last point; NaN unless all was measured. */
double joiner_power_w(const struct energy_joiner *joiner, int64_t age_ns, int64_t span_ns);

/* From the last point by `time_ns` to the first that is `least_ns` later. Empty if there is none.
 */
struct energy_step joiner_first_step(const struct energy_joiner *joiner, int64_t time_ns,
                                     int64_t least_ns);

/* Drops the points that lie before `time_ns`, but for the last of them. */
void joiner_forget_before(struct energy_joiner *joiner, int64_t time_ns);
