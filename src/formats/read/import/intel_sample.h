/* A sample of intel_gpu_top's, from either of its formats. They name no device. */
#pragma once

#include "formats/read/import/import.h"

struct intel_sample {
    struct erg_snapshot *snapshot;
    bool is_discrete; /* so the package's power does not include the GPU's */
    int instance_counts[INTEL_ENGINE_COUNT];
};

/* NULL without memory. */
struct erg_device *intel_sample_gpu(const struct intel_sample *sample);

/* "Video", "Video/1" or "VCS/1"; else NULL. The instance is INTEL_WHOLE for a whole class. */
const struct intel_engine *intel_find_engine(const char *name, int *instance);

/* `key` is the figure's in JSON, and `numbers` are its members', in the group's unit. */
void intel_sample_add(struct intel_sample *sample, const struct intel_group *group, const char *key,
                      const double *numbers);
void intel_sample_finish(struct import *import, struct intel_sample *sample, double interval_s);
