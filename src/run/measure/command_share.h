/* The command's share of one device, from the same charges as its processes' shares. */
#pragma once

#include "monitor/shares/shares.h"

/*
 * Gives the device the share, who else worked, and the role `used` where that applies. In the last
 * record the processes' energies are corrected, so that they agree with the share.
 */
void command_share_describe(struct device_share *share, bool has_cpu_time, bool is_last,
                            struct erg_device *device);

/* For how long after the end the device should be watched, to see `span_s` without the command. */
double command_share_wait_s(const struct device_share *share, const struct erg_device *device,
                            double span_s);
