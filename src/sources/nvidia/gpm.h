/* GPM, the profiling counters of Hopper and later. The driver compares two samples for us. */
#pragma once

#include "sources/nvidia/probe.h"

struct nv_gpm {
    bool is_supported;
    nvml_device gpu;
    bool is_slice;
    unsigned gpu_instance;
    struct nv_gpm_metrics *request; /* holds both samples */
    bool has_earlier;
    int64_t sampled_ns;
    bool has_answers; /* the request holds those of the last two samples */
};

/* `slice` is NULL for the whole GPU. */
void nv_gpm_start(struct nv_gpm *gpm, struct nv_caller *caller, nvml_device gpu,
                  const struct nv_slice *slice);
void nv_gpm_read(struct nv_gpm *gpm, struct nv_caller *caller, struct reading *reading);

/* In place of a read, for a slice that is one of several in its GPU instance. */
void nv_gpm_skip_shared(struct nv_gpm *gpm, struct reading *reading);

void nv_gpm_stop(struct nv_gpm *gpm, struct nv_caller *caller);
