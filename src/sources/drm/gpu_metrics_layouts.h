/* Where each version of gpu_metrics keeps its fields; see amd/include/kgd_pp_interface.h. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "model/metric.h"

enum field_role {
    ROLE_VALUE,           /* goes straight to its metric */
    ROLE_POWER,           /* of the whole socket */
    ROLE_POWER_EXACT,     /* the same, and better than hwmon's */
    ROLE_POWER_IF_CLOSE,  /* the same, but its unit and its range differ by chip */
    ROLE_POWER_DETAIL,    /* of one block */
    ROLE_ENERGY,          /* the accumulator */
    ROLE_POWER_FILTER,    /* the time constant of all its powers; it comes after them */
    ROLE_THROTTLE_BITS,   /* the same on every chip */
    ROLE_THROTTLE_ANY,    /* its bits differ by chip, so only zero or not can be told */
    ROLE_THROTTLE_COUNTER /* grows while its reason holds */
};

struct field {
    uint16_t offset;
    uint8_t width; /* 0 ends a list */
    enum field_role role;
    enum metric metric;
    const char *label;
    double scale;
};

struct layout {
    uint8_t format;
    uint8_t content;
    uint16_t size;
    const struct field *lists[3]; /* versions share most of their fields */
};

/* NULL for a version that is not known. */
const struct layout *gpu_metrics_find_layout(unsigned format, unsigned content);

/* In version 1.9 each field is tagged with an id. NULL for one that is not used. */
const struct field *gpu_metrics_find_tagged_field(unsigned id);

/* The name of a bit of ROLE_THROTTLE_BITS; NULL if it has none. */
extern const char *const GPU_METRICS_THROTTLE_NAMES[64];
