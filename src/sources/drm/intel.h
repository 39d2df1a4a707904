/* What i915 and xe have in common. */
#pragma once

#include "sources/drm/device.h"
#include "sources/linux/rapl.h"

enum {
    INTEL_ENGINE_CLASSES = 5,
    INTEL_GT_LIMIT = 8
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
};

/* A file in MHz. */
struct intel_frequency_file {
    const char *name;
    enum metric metric;
};

/* Short names, as in "vcs1", by the class numbers that both drivers use. */
extern const char *const INTEL_CLASS_NAMES[INTEL_ENGINE_CLASSES];

void intel_describe(struct os *os, struct drm_identity *identity, struct erg_values *facts);

/* Where sysfs left the form open, tells it by the memory regions that the reading has. */
void intel_settle_form(const struct drm_device *device, struct reading *reading);

/* Adds a GT; NULL if there is no room. */
struct intel_gt *intel_add_gt(struct drm_device *device, unsigned number);

/* `files` ends with a NULL name, and each is found as `path_prefix` and its name. */
void intel_add_frequencies(struct drm_device *device, const struct intel_gt *gt,
                           const char *path_prefix, const struct intel_frequency_file *files);
void intel_add_idle_residency(struct drm_device *device, const struct intel_gt *gt,
                              const char *path);
void intel_add_throttle(struct drm_device *device, struct intel_gt *gt, const char *directory,
                        const char *status_file, const char *reason_prefix);

/* An integrated GPU's power and temperature come from the CPU's sensors. */
void intel_probe_package(struct drm_device *device);
void intel_read_energy(struct drm_device *device, struct reading *reading);

void intel_read_throttle(struct drm_device *device, struct reading *reading);

/* The perf PMU of a GPU, such as "xe_0000_03_00.0". */
struct os_name intel_pmu_name(const char *driver, const char *address);

/* Explains a failure to find or open that PMU. */
void intel_put_missing_pmu(struct reading *reading, const char *title, const char *pmu, int error,
                           const char *remedy_if_absent);
