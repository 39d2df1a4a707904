/* The counters of an HPE Cray node, over a simulated machine's CPU and GPUs. */
#pragma once

#include "sim/sim.h"

#define SIM_CRAY_COUNTERS "/sys/cray/pm_counters"
#define SIM_CRAY_BOARD_W 120.0 /* what only the node's counter sees */

/* Brings the counters up to their last update. The powers have been steady since the last call. */
void sim_latch_cray_counters(struct sim *sim);

/* Call it after the GPUs are added. Each accelerator's counter covers that many of them. */
void sim_add_cray(struct sim *sim, unsigned gpus_per_accelerator);

/* Four GPUs and one job, seen by a user who may not read RAPL. */
void sim_equip_cray(struct sim *sim);
