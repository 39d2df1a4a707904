/* The GPUs that CUDA_VISIBLE_DEVICES, HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES name. */
#pragma once

#include "model/snapshot.h"

enum {
    VISIBLE_LIMIT = 128
};

/* In the order in which the runtime numbers them. */
struct visible_gpus {
    const struct erg_device *items[VISIBLE_LIMIT];
    size_t count;
    bool is_narrowed; /* by a variable; otherwise these are all of the driver's GPUs */
};

/* `driver` is "nvidia" or "amdgpu". */
struct visible_gpus visible_find(const struct erg_snapshot *snapshot, const char *driver);
