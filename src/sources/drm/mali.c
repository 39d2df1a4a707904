/* Arm Mali GPUs: panfrost and panthor. Their clocks come from devfreq. */
#include "sources/drm/drivers.h"

/* Counting engine time costs power, so it is off until root asks for it. ergtop never does. */
static void check_profiling(struct drm_device *device, const struct read_request *request,
                            struct reading *reading)
{
    (void)request;
    struct short_text path = short_text("%s/profiling", device->identity.path.text);
    if (!os_file_says(device->os, path.text, "0"))
        return;
    int setting = device->identity.driver == &PANTHOR_DRIVER ? 3 : 1;
    struct missing_reading missing = {
        .metric = METRIC_BUSY,
        .cause = "the driver's profiling is off",
        .remedy = arena_format(&reading->arena, "echo %d | sudo tee %s", setting, path.text),
    };
    reading_put_missing(reading, &missing);
}

static const struct drm_expectation EXPECTATIONS[] = {
    {METRIC_BUSY, ANY_FORM, "no client that could be read counts its engine time",
     "Linux 6.7 or later for panfrost, 6.13 for panthor, and a process that uses the GPU"},
    {METRIC_DOMAIN_POWER, ANY_FORM, "the GPU has no power sensor", NULL},
    {0},
};

const struct drm_driver PANFROST_DRIVER = {
    .name = "panfrost",
    .counts_client_time = true,
    .expectations = EXPECTATIONS,
    .read = check_profiling,
};

const struct drm_driver PANTHOR_DRIVER = {
    .name = "panthor",
    .counts_client_time = true,
    .expectations = EXPECTATIONS,
    .read = check_profiling,
};
