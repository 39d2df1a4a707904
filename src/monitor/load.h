/* The load of a device and of its clients as single figures, and where each came from. */
#pragma once

#include "model/reading.h"

/* `device` has its rates, and one client for each of the reading's, in the same order. */
void load_sum_up(const struct reading *reading, struct erg_device *device);
