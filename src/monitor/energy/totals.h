/* Adds devices up so that no joule counts twice. */
#pragma once

#include "model/snapshot.h"

/* Sets each device's `in_total`, and the snapshot's `power_w`, `energy_j` and `unmeasured`. */
void totals_add_up(struct erg_snapshot *snapshot);

/* Whether it is a GPU whose sensor is on a rail that also feeds the CPU or the rest of the SoC. */
bool totals_shares_rail(const struct erg_device *device);

/* Whether `outer` holds `inner`, however deep, or has a sensor that reaches over it. */
bool totals_encloses(const struct erg_snapshot *snapshot, const struct erg_device *outer,
                     const struct erg_device *inner);
