/* Whether a device sleeps, and whether it could. None of these reads wakes it. */
#pragma once

#include "base/os/os.h"
#include "model/reading.h"

/*
 * Sets the reading's state, epoch and sleep delay. An awake device is STATE_RESTING if `rest` asks
 * for that. `usual_delay_ns` stands in where the kernel does not tell the idle delay.
 */
void runtime_pm_read(struct os *os, const char *device_path, int64_t usual_delay_ns, bool rest,
                     struct reading *reading);
