/* The drivers that need more than what all of them share. */
#pragma once

#include "sources/drm/device.h"

extern const struct drm_driver I915_DRIVER;
extern const struct drm_driver XE_DRIVER;
extern const struct drm_driver AMDGPU_DRIVER;
extern const struct drm_driver MSM_DRIVER;
extern const struct drm_driver PANFROST_DRIVER;
extern const struct drm_driver PANTHOR_DRIVER;
extern const struct drm_driver V3D_DRIVER;
extern const struct drm_driver RKNPU_DRIVER;
extern const struct drm_driver INTEL_NPU_DRIVER;
extern const struct drm_driver AMD_NPU_DRIVER;

/* Adds the ROCm processes that have memory or a queue. It never opens /dev/kfd. */
void kfd_read_clients(struct drm_device *device, const uint64_t *pasids, struct reading *reading);

/* Adds the clock and the temperatures of a GPU or NPU that is not on PCI. */
void soc_probe(struct drm_device *device);
