/* What the simulated i915 and xe share. */
#pragma once

#include "sim/sim.h"

enum {
    SIM_REGION_BYTES = 88
};

extern const char *const SIM_INTEL_CLASSES[SIM_ENGINES];

/* `names` are those of the actual, requested, min, max, lowest, efficient and highest clock. */
void sim_intel_add_clocks(struct sim *sim, struct sim_gpu *gpu, const char *prefix,
                          const char *const names[7]);
void sim_intel_add_throttle(struct sim *sim, struct sim_gpu *gpu, const char *status,
                            const char *reason_prefix);

/* Adds the PMU's directory, and gives its path. */
struct short_text sim_intel_add_pmu(struct sim *sim, const struct sim_gpu *gpu);

void sim_intel_print_region(const char *region, double bytes, struct buffer *out);

/* Both drivers lay a memory region out alike: its class, its size, and a second figure. */
void sim_intel_store_region(unsigned char *region, bool is_vram, double total_bytes, double bytes);
