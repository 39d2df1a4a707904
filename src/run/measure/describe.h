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

/* The command's share of one device, from the same charges as its processes' shares. */

/*
 * Gives the device the share, who else worked, and the role `used` where that applies. In the last
 * record the processes' energies are corrected, so that they agree with the share.
 */
void command_share_describe(struct device_share *share, bool has_cpu_time, bool is_last,
                            struct erg_device *device);

/* For how long after the end the device should be watched, to see `span_s` without the command. */
double command_share_wait_s(const struct device_share *share, const struct erg_device *device,
                            double span_s);

/* Why each device may count for a command. */

/* Call it once the devices that the command used have that role, and the rest ROLE_OTHER. */
void roles_assign(struct erg_snapshot *record, bool takes_all_devices);
