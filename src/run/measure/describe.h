/* The keys that a device has only in the records of a run. */
#pragma once

#include "run/measure/measurement.h"

/* Makes the sampler's sums run from the command's start, and notes why power is missing. */
void describe_follow_sampler(struct measured_device *measured, struct erg_device *device,
                             bool is_before_start);

void describe_device(const struct measured_device *measured, struct erg_device *device);

/* Once the devices that the command used have that role. */
void describe_roles(struct erg_snapshot *record, bool takes_all_devices);

/* Copies into the last record what has been learnt of a sensor since the end. */
void describe_sensor(const struct erg_device *later, struct erg_snapshot *record);

/* Whether its sensor may yet move. */
bool describe_is_worth_waiting_for(const struct measured_device *measured,
                                   const struct erg_device *device, int64_t elapsed_ns);
