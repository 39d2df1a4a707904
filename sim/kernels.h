#pragma once

#include "sim/sim.h"

/* One H100. It runs what a program launches through kernel_launch.h, or else a steady job. */
void sim_equip_kernels(struct sim *sim);
