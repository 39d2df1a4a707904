/*
 * Totals with node sensors: figures for GPUs or CPUs that match no device for sure.
 *
 * One source's sensors of one kind form a group. Either the group counts or the devices that it may
 * repeat do, never some of each: whichever measure more, and the devices themselves in a tie.
 */
#pragma once

#include "model/snapshot.h"

/* Given `in_total` as it is without the node sensors, sets it with them. */
void overlap_choose(struct erg_snapshot *snapshot);

/* Whether a node sensor whose power is not in the total leaves a hole in it. */
bool overlap_node_sensor_is_missed(const struct erg_snapshot *snapshot,
                                   const struct erg_device *node_sensor);

/* Whether the node sensor's figure may hold some of the device's draw. */
bool overlap_may_repeat(const struct erg_device *node_sensor, const struct erg_device *device);
