/* What i915 and xe have in common. */
#pragma once

#include "sources/drm/device.h"
#include "sources/linux/rapl.h"

enum {
    INTEL_ENGINE_CLASSES = 5,
    INTEL_GT_LIMIT = 8
};

/* Both drivers number them so. */
enum {
    INTEL_MEMORY_SYSTEM,
    INTEL_MEMORY_VRAM,
    INTEL_MEMORY_CLASSES
};

struct intel_gt {
    unsigned number;
    const char *name;            /* "gt0" */
    const char *throttle_status; /* NULL if there is none */
    const char *throttle_directory;
    const char *reason_prefix;
};

/* The first member of either driver's state. Its strings live with the device's sensors. */
struct intel {
    struct intel_gt gts[INTEL_GT_LIMIT];
    size_t gt_count;
    struct rapl rapl;
    struct pmu pmu;
    int pmu_error;
};

/* The sums over the memory regions of each class. */
struct intel_memory {
    bool has_answered;
    double total_bytes[INTEL_MEMORY_CLASSES];
    double share_bytes[INTEL_MEMORY_CLASSES]; /* i915 gives the free share, and xe the used one */
};

/* Short names, as in "vcs1", by the class numbers that both drivers use. */
extern const char *const INTEL_CLASS_NAMES[INTEL_ENGINE_CLASSES];

void intel_describe(struct os *os, struct drm_identity *identity, struct erg_values *facts);

/* Where sysfs left the form open, tells it by the memory regions that the reading has. */
void intel_settle_form(const struct drm_device *device, struct reading *reading);

/* Adds the GT of a name such as "gt1"; NULL for another name, or if there is no room. */
struct intel_gt *intel_add_gt(struct drm_device *device, const char *name);

void intel_add_frequencies(struct drm_device *device, const struct intel_gt *gt,
                           const char *path_prefix);
void intel_add_idle_residency(struct drm_device *device, const struct intel_gt *gt,
                              const char *path);
void intel_add_throttle(struct drm_device *device, struct intel_gt *gt, const char *directory,
                        const char *status_file, const char *reason_prefix);

/* An integrated GPU's power and temperature come from the CPU's sensors. */
void intel_probe_package(struct drm_device *device);
void intel_read_energy(struct drm_device *device, struct reading *reading);

void intel_read_throttle(struct drm_device *device, struct reading *reading);

/* `ask` makes the driver's ioctls, whose reply has the first region at `offset`. */
struct intel_memory intel_query_memory(struct drm_device *device,
                                       int (*ask)(struct os *os, int handle, void *reply,
                                                  size_t size),
                                       int offset, struct reading *reading);

/* Finds the perf PMU of the GPU at an address, such as "xe_0000_03_00.0". */
int intel_find_pmu(struct drm_device *device, const char *address);
void intel_put_missing_pmu(const struct drm_device *device, struct reading *reading,
                           const char *title, int error, const char *remedy_if_absent);

void intel_close(struct drm_device *device);
