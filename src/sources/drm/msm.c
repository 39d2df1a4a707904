/* Qualcomm Adreno GPUs. */
#include <stdlib.h>
#include <string.h>

#include "sources/drm/devfreq.h"
#include "sources/drm/drivers.h"

/* The DRM nodes usually belong to the display controller, and the GPU is a device beside it. */
static void probe(struct drm_device *device)
{
    os_names clocks = os_list_names(device->os, "/sys/class/devfreq");
    ARRAY_EACH(const struct os_name, clock, &clocks) {
        if (text_equal(strrchr(clock->text, '.'), ".gpu"))
            devfreq_add_clock(PATH("/sys/class/devfreq/%s", clock->text), "gpu", &device->sensors);
    }
    free(clocks.items);
}

static const struct drm_expectation EXPECTATIONS[] = {
    {METRIC_BUSY, ANY_FORM, "no client that could be read counts its engine time",
     "Linux 6.0 or later, and a process that uses the GPU"},
    {METRIC_DOMAIN_POWER, ANY_FORM, "the GPU has no power sensor", NULL},
    {0},
};

const struct drm_driver MSM_DRIVER = {
    .name = "msm",
    .aliases = "adreno msm_dpu msm_mdp mdp4",
    .counts_client_time = true,
    .expectations = EXPECTATIONS,
    .probe = probe,
};
