/* The GPUs that a variable such as CUDA_VISIBLE_DEVICES leaves to a program. */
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

/* Looks at the devices that have these `visibility_variables`. */
struct visible_gpus visible_find(const struct erg_snapshot *snapshot, const char *variables);
