/* Asks NVML who the GPU at one index is. Each has a thread, as a hung GPU hangs its lookup too. */
#pragma once

#include "sources/nvidia/caller.h"

enum {
    NV_SLICE_LIMIT = 16
};

struct nv_names {
    char name[NV_TEXT_BYTES];
    char uuid[NV_TEXT_BYTES];
};

struct nv_slice {
    unsigned slot;
    unsigned gpu_instance;
    unsigned compute_instance;
    bool shares_gpu_instance;
    struct nv_names names;
};

struct nv_identity {
    struct os_name address; /* in sysfs form; empty if it is not known */
    struct nv_names names;
    bool can_be_sliced;
    unsigned slice_count;
    struct nv_slice slices[NV_SLICE_LIMIT];
};

struct nv_probe {
    struct nv_job job; /* the open question, if any */
    bool is_identified;
    bool is_refused;             /* by NVML for want of permission, and so by CUDA too */
    struct nv_identity identity; /* the latest good answer */
};

/* Does nothing while an earlier question is open. */
void nv_probe_start(struct nv_probe *probe, struct nvml *nvml, unsigned index);

/* Takes the answer if it comes by the monotonic deadline, and gives whether it did. */
bool nv_probe_collect(struct nv_probe *probe, int64_t deadline_ns);

/* Turns a GPU's handle into that of the slice in a slot, and says which instances it has. */
bool nv_enter_slice(struct nv_caller *caller, struct nv_slice *slice);
