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
    static const struct drm_driver *const drivers[] = {
        &I915_DRIVER,    &XE_DRIVER,  &AMDGPU_DRIVER,    &MSM_DRIVER,    &PANFROST_DRIVER,
        &PANTHOR_DRIVER, &V3D_DRIVER, &INTEL_NPU_DRIVER, &AMD_NPU_DRIVER};
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        if (text_equal(name, drivers[i]->name) || text_lists(drivers[i]->aliases, ' ', name))
            return drivers[i];
    }
    return &OTHER_DRIVER;
}
