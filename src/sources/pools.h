/* The pools of memory that drivers report, each under a name of the source's choice. */
#pragma once

#include "model/device.h"

/* Whether a pool lies in the machine's RAM. A pool of any other name is a device's own memory. */
bool pool_is_host_memory(const char *name);

/* Sets `main_pool`: the device's own memory if it has any, else the RAM that it can use. */
void pools_choose_main(struct erg_device *device);
