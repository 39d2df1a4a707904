#include "sources/drm/drivers.h"

#include "base/duration.h"

static const struct drm_expectation OTHER_EXPECTATIONS[] = {
    {METRIC_BUSY, ANY_FORM, "ergtop knows of no load figure that this driver gives", NULL},
    {METRIC_MEMORY_USED, ANY_FORM, "ergtop knows of no memory figure that this driver gives", NULL},
    {METRIC_DOMAIN_POWER, ANY_FORM, "the driver has no hwmon file for power or energy", NULL},
    {0},
};

/* nouveau and radeon wait 5 s, and their sensors wake the device. */
static const struct drm_driver OTHER_DRIVER = {
    .sleep_delay_ns = 5 * NS_PER_S,
    .expectations = OTHER_EXPECTATIONS,
};

const struct drm_driver *drm_driver_find(const char *name)
{
    static const struct {
        const char *alias;
        const struct drm_driver *driver;
    } drivers[] = {
        {NULL, &I915_DRIVER},     {NULL, &XE_DRIVER},      {"xe-vfio-pci", &XE_DRIVER},
        {NULL, &AMDGPU_DRIVER},   {"adreno", &MSM_DRIVER}, {"msm_dpu", &MSM_DRIVER},
        {"msm_mdp", &MSM_DRIVER}, {"mdp4", &MSM_DRIVER},   {NULL, &PANFROST_DRIVER},
        {NULL, &PANTHOR_DRIVER},  {NULL, &V3D_DRIVER},     {NULL, &INTEL_NPU_DRIVER},
        {NULL, &AMD_NPU_DRIVER},
    };
    for (size_t i = 0; name && i < COUNT_OF(drivers); i++) {
        if (text_equal(name, drivers[i].driver->name) || text_equal(name, drivers[i].alias))
            return drivers[i].driver;
    }
    return &OTHER_DRIVER;
}
