/* Finds DRM and accel devices in sysfs, and what each one is, without waking any. */
#pragma once

#include "sources/drm/device.h"

struct drm_entry {
    struct drm_identity identity;
    struct erg_values facts;
    enum device_rank rank;
    uint64_t generation;
};

/* All zeroes but `os` has found nothing yet. */
struct drm_catalogue {
    struct os *os;
    bool is_filled;
    bool needs_second_look; /* it lacks a node, perhaps through a call that failed in passing */
    uint64_t signature;     /* of the listings that it was filled from */
    struct arena arena;
    ARRAY(struct drm_entry) entries;
};

/* Cheap while nothing has changed. */
void drm_catalogue_refresh(struct drm_catalogue *catalogue);

/* Joins partitions and dies to their GPUs, and removes the partitions that are not in use. */
void amdgpu_relate_devices(struct drm_catalogue *catalogue);
bool amdgpu_is_mi250_die(const struct drm_entry *entry);
