#include "sources/nvidia/gpm.h"

#include <math.h>
#include <stdlib.h>

#include "base/duration.h"

/* The driver refuses samples that are not over 100 ms apart. */
static const int64_t SHORTEST_SPAN_NS = 150 * NS_PER_MS;

static const struct {
    unsigned id;
    enum metric metric;
    const char *label;
    double scale;
} METRICS[NV_GPM_METRICS_ASKED] = {
    {NV_GPM_METRIC_GRAPHICS_UTIL, METRIC_ACTIVITY, "graphics", 0.01},
    {NV_GPM_METRIC_SM_UTIL, METRIC_ACTIVITY, "sm", 0.01},
    {NV_GPM_METRIC_SM_OCCUPANCY, METRIC_ACTIVITY, "occupancy", 0.01},
    {NV_GPM_METRIC_ANY_TENSOR_UTIL, METRIC_ACTIVITY, "tensor", 0.01},
    {NV_GPM_METRIC_DRAM_BW_UTIL, METRIC_ACTIVITY, "dram", 0.01},
    {NV_GPM_METRIC_PCIE_TX_PER_SEC, METRIC_PCIE_TRAFFIC, "tx", 1024 * 1024},
    {NV_GPM_METRIC_PCIE_RX_PER_SEC, METRIC_PCIE_TRAFFIC, "rx", 1024 * 1024},
};

static void forget_values(struct nv_gpm *gpm)
{
    for (size_t i = 0; i < COUNT_OF(METRICS); i++)
        gpm->values[i] = NAN;
}

void nv_gpm_start(struct nv_gpm *gpm, struct nv_caller *caller, nvml_device gpu,
                  const struct nv_slice *slice)
{
    *gpm = (struct nv_gpm){
        .gpu = gpu, .is_slice = slice, .gpu_instance = slice ? slice->gpu_instance : 0};
    forget_values(gpm);
    struct nv_gpm_support support = {.version = NV_GPM_VERSION};
    if (!NV_CALL(caller, nvmlGpmQueryDeviceSupport, 0, &support, gpu, &support) ||
        !support.is_supported)
        return;
    struct nv_gpm_metrics *request = gpm->request = calloc(1, sizeof *request);
    gpm->is_supported =
        request && NV_CALL_SIZED(caller, nvmlGpmSampleAlloc, 0, request, 0, &request->earlier) &&
        NV_CALL_SIZED(caller, nvmlGpmSampleAlloc, 1, request, 0, &request->later);
}

static bool take_sample(struct nv_gpm *gpm, struct nv_caller *caller)
{
    nvml_gpm_sample sample = gpm->request->later;
    if (gpm->is_slice)
        return NV_CALL_SIZED(caller, nvmlGpmMigSampleGet, 0, gpm, 0, gpm->gpu, gpm->gpu_instance,
                             sample);
    return NV_CALL_SIZED(caller, nvmlGpmSampleGet, 0, gpm, 0, gpm->gpu, sample);
}

static void compare_samples(struct nv_gpm *gpm, struct nv_caller *caller)
{
    struct nv_gpm_metrics *request = gpm->request;
    request->version = NV_GPM_VERSION;
    request->count = COUNT_OF(METRICS);
    for (size_t i = 0; i < COUNT_OF(METRICS); i++)
        request->metrics[i] = (struct nv_gpm_metric){.id = METRICS[i].id};
    if (!NV_CALL_SIZED(caller, nvmlGpmMetricsGet, 0, request->metrics,
                       COUNT_OF(METRICS) * sizeof *request->metrics, request))
        return;
    for (size_t i = 0; i < COUNT_OF(METRICS); i++) {
        if (request->metrics[i].result == NV_SUCCESS)
            gpm->values[i] = request->metrics[i].value * METRICS[i].scale;
    }
}

static void refresh(struct nv_gpm *gpm, struct nv_caller *caller, struct reading *reading)
{
    forget_values(gpm);
    bool has_later = take_sample(gpm, caller);
    if (has_later && gpm->has_earlier)
        compare_samples(gpm, caller);
    if (caller->result != NV_SUCCESS)
        nv_put(caller, reading, METRIC_ACTIVITY, NULL, NAN);
    nvml_gpm_sample spare = gpm->request->earlier;
    gpm->request->earlier = gpm->request->later;
    gpm->request->later = spare;
    gpm->has_earlier = has_later;
    /* Not the reading's time, as a call before this one may have hung. */
    gpm->sampled_ns = caller->nvml->os->reading_ns(caller->nvml->os);
}

void nv_gpm_read(struct nv_gpm *gpm, struct nv_caller *caller, struct reading *reading)
{
    if (!gpm->is_supported)
        return;
    if (!gpm->has_earlier || reading->time_ns - gpm->sampled_ns >= SHORTEST_SPAN_NS)
        refresh(gpm, caller, reading);
    for (size_t i = 0; i < COUNT_OF(METRICS); i++) {
        if (!isnan(gpm->values[i]))
            reading_put(reading, METRICS[i].metric, METRICS[i].label, gpm->values[i]);
    }
    /* Under MIG this is the only figure for the load. */
    if (!isnan(gpm->values[0]))
        reading_put(reading, METRIC_BUSY, NULL, gpm->values[0]);
}

void nv_gpm_skip_shared(struct nv_gpm *gpm, struct reading *reading)
{
    static const struct missing_reading missing = {
        .metric = METRIC_BUSY,
        .cause = "the driver measures a whole GPU instance, and other slices share this one"};
    gpm->has_earlier = false;
    if (gpm->is_supported)
        reading_put_missing(reading, &missing);
}

void nv_gpm_stop(struct nv_gpm *gpm, struct nv_caller *caller)
{
    if (gpm->request && gpm->request->earlier)
        (void)NV_CALL_SIZED(caller, nvmlGpmSampleFree, 0, gpm, 0, gpm->request->earlier);
    if (gpm->request && gpm->request->later)
        (void)NV_CALL_SIZED(caller, nvmlGpmSampleFree, 1, gpm, 0, gpm->request->later);
    free(gpm->request);
    *gpm = (struct nv_gpm){0};
}
