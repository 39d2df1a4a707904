/* The keys that a device has only in the records of a run. */
#pragma once

#include "run/measure/measurement.h"

/* Makes the unmeasured time count from the command's start, and notes why power is missing. */
void describe_follow_sampler(struct measured_device *measured, struct erg_device *device,
                             bool is_before_start);

void describe_device(const struct measured_device *measured, struct erg_device *device);

/* Copies into the last record what has been learnt of a sensor since the end. */
void describe_sensor(const struct erg_device *later, struct erg_snapshot *record);

/* Whether its sensor may yet move. */
bool describe_is_worth_waiting_for(const struct measured_device *measured,
                                   const struct erg_device *device, int64_t elapsed_ns);
