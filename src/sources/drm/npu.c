/* The NPUs of Intel and AMD processors. */
#include "sources/drm/drivers.h"

/* Reading the busy time contends with job submission. This lets through one read a second. */
#define BUSY_TIME_REFRESH_NS (900 * NS_PER_MS)

static void probe_intel(struct drm_device *device)
{
    static const struct sensor files[] = {
        {NULL, "npu_busy_time_us", METRIC_BUSY, .scale = 1e3, .refresh_ns = BUSY_TIME_REFRESH_NS,
         .is_counter = true, .is_harmless = true},
        {"system", "npu_memory_utilization", METRIC_MEMORY_USED, .scale = 1, .is_harmless = true},
        {"npu", "npu_current_frequency_mhz", METRIC_FREQUENCY, .scale = 1e6},
        {"npu", "npu_max_frequency_mhz", METRIC_FREQUENCY_MAX, .scale = 1e6,
         .refresh_ns = REFRESH_NEVER},
    };
    sensors_add_files(&device->sensors, device->os, device->identity.path.text, files,
                      COUNT_OF(files));
}

static const struct drm_expectation INTEL_EXPECTATIONS[] = {
    {METRIC_BUSY, ANY_FORM, "the driver has no npu_busy_time_us", "Linux 6.11 or later"},
    {METRIC_MEMORY_USED, ANY_FORM, "the driver has no npu_memory_utilization", "a newer kernel"},
    {METRIC_DOMAIN_POWER, ANY_FORM, "the NPU has no sensor of its own; the CPU package includes it",
     NULL},
    {0},
};

const struct drm_driver INTEL_NPU_DRIVER = {
    .name = "intel_vpu",
    .expectations = INTEL_EXPECTATIONS,
    .probe = probe_intel,
};

static const struct drm_expectation AMD_EXPECTATIONS[] = {
    {METRIC_BUSY, ANY_FORM, "no client that could be read counts its engine time", NULL},
    {METRIC_DOMAIN_POWER, ANY_FORM, "this amdxdna has no hwmon; the APU's 'npu' domain may give it",
     NULL},
    {0},
};

const struct drm_driver AMD_NPU_DRIVER = {
    .name = "amdxdna",
    .sleep_delay_ns = 5 * NS_PER_S,
    .counts_client_time = true,
    .expectations = AMD_EXPECTATIONS,
};
