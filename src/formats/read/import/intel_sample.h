/* A sample of intel_gpu_top's, from either of its formats. They name no device. */
#pragma once

#include "formats/read/import/import.h"
#include "formats/write/intel_engines.h"

#define INTEL_GPU_ID "gpu0"

struct intel_sample {
    struct erg_snapshot *snapshot;
    int instance_counts[INTEL_ENGINE_COUNT];
};

struct erg_values *intel_sample_gpu(const struct intel_sample *sample);

/* "Video", "Video/1" or "VCS/1"; else NULL. The instance is -1 for a whole class. */
const struct intel_engine *intel_find_engine(const char *name, int *instance);

/* `percents` are busy, sema and wait. */
void intel_sample_add_engine(struct intel_sample *sample, const char *name,
                             const double percents[3]);
void intel_sample_add_power(struct intel_sample *sample, double gpu_w, double package_w);
void intel_sample_add_traffic(struct intel_sample *sample, const char *direction, double mib_per_s);
struct erg_snapshot *intel_sample_finish(struct import *import, struct intel_sample *sample,
                                         double interval_s);
