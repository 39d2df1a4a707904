/* One device's energy as a single record, though it may come from one reader after another. */
#pragma once

#include "model/snapshot.h"

/* All zeroes has seen nothing. */
struct splice {
    bool follows_reader; /* its sums can be compared with those seen before */
    double reader_energy_j;
    double reader_bridged_j;
    double energy_j;
    double bridged_j;
    double power_w; /* as last known */

    bool is_joined; /* the reader's points go on from `last`, given the offset */
    double offset_j;
    struct energy_point held; /* the reader's first, until there is a step from it */
    struct energy_point last;
    energy_points points; /* that no line has taken yet */
};

void splice_note_new_reader(struct splice *splice);

/* Takes the device's points, and gives it our own `energy_j`. False without memory. */
bool splice_add(struct splice *splice, struct erg_device *device);

/* The mean over a span that ends `age_ns` before the last point; NaN unless all was measured. */
double splice_power_w(const struct splice *splice, int64_t age_ns, int64_t span_ns);

/* From the last point by `time_ns` to the first that is `least_ns` later. Empty if there is none.
 */
struct energy_step splice_first_step(const struct splice *splice, int64_t time_ns,
                                     int64_t least_ns);

/* Drops the points that lie before `time_ns`, but for the last of them. */
void splice_forget_before(struct splice *splice, int64_t time_ns);

void splice_copy_points(const struct splice *splice, struct erg_device *device);
