#include "sources/nvidia/parts.h"

#include <math.h>
#include <stdlib.h>

/* The driver refuses samples that are not over 100 ms apart. */
static const int64_t SHORTEST_SPAN_NS = 150 * NS_PER_MS;

static const struct {
    unsigned id;
    enum metric metric;
    const char *label;
    double scale;
} METRICS[] = {
    {NV_GPM_METRIC_GRAPHICS_UTIL, METRIC_ACTIVITY, "graphics", 0.01},
    {NV_GPM_METRIC_SM_UTIL, METRIC_ACTIVITY, "sm", 0.01},
    {NV_GPM_METRIC_SM_OCCUPANCY, METRIC_ACTIVITY, "occupancy", 0.01},
    {NV_GPM_METRIC_ANY_TENSOR_UTIL, METRIC_ACTIVITY, "tensor", 0.01},
    {NV_GPM_METRIC_DRAM_BW_UTIL, METRIC_ACTIVITY, "dram", 0.01},
    {NV_GPM_METRIC_PCIE_TX_PER_SEC, METRIC_PCIE_TRAFFIC, "tx", 1024 * 1024},
    {NV_GPM_METRIC_PCIE_RX_PER_SEC, METRIC_PCIE_TRAFFIC, "rx", 1024 * 1024},
};

void nv_gpm_start(struct nv_gpm *gpm, struct nv_caller *caller, nvml_device gpu,
                  const struct nv_slice *slice)
{
    *gpm = (struct nv_gpm){
        .gpu = gpu, .is_slice = slice, .gpu_instance = slice ? slice->gpu_instance : 0};
    struct nv_gpm_support support = {.version = NV_GPM_VERSION};
    if (!NV_CALL(caller, nvmlGpmQueryDeviceSupport, 0, &support, gpu, &support) ||
        !support.is_supported)
        return;
    struct nv_gpm_metrics *request = gpm->request = calloc(1, sizeof *request);
    gpm->is_supported = request && NV_DO(caller, nvmlGpmSampleAlloc, 0, &request->earlier) &&
                        NV_DO(caller, nvmlGpmSampleAlloc, 1, &request->later);
}

static bool take_sample(struct nv_gpm *gpm, struct nv_caller *caller)
{
    nvml_gpm_sample sample = gpm->request->later;
    if (gpm->is_slice)
        return NV_DO(caller, nvmlGpmMigSampleGet, 0, gpm->gpu, gpm->gpu_instance, sample);
    return NV_DO(caller, nvmlGpmSampleGet, 0, gpm->gpu, sample);
}

static bool compare_samples(struct nv_gpm *gpm, struct nv_caller *caller)
{
    struct nv_gpm_metrics *request = gpm->request;
    request->version = NV_GPM_VERSION;
    request->count = COUNT_OF(METRICS);
    for (size_t i = 0; i < COUNT_OF(METRICS); i++)
        request->metrics[i] = (struct nv_gpm_metric){.id = METRICS[i].id};
    return NV_CALL_SIZED(caller, nvmlGpmMetricsGet, 0, request->metrics,
                         COUNT_OF(METRICS) * sizeof *request->metrics, request);
}

static void refresh(struct nv_gpm *gpm, struct nv_caller *caller, struct reading *reading)
{
    bool has_later = take_sample(gpm, caller);
    gpm->has_answers = has_later && gpm->has_earlier && compare_samples(gpm, caller);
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
    for (size_t i = 0; gpm->has_answers && i < COUNT_OF(METRICS); i++) {
        const struct nv_gpm_metric *answer = &gpm->request->metrics[i];
        if (answer->result != NV_SUCCESS || isnan(answer->value))
            continue;
        reading_put(reading, METRICS[i].metric, METRICS[i].label, answer->value * METRICS[i].scale);
        /* Under MIG this is the only figure for the load. */
        if (METRICS[i].id == NV_GPM_METRIC_GRAPHICS_UTIL)
            reading_put(reading, METRIC_BUSY, NULL, answer->value * METRICS[i].scale);
    }
}

void nv_gpm_skip_shared(struct nv_gpm *gpm, struct reading *reading)
{
    gpm->has_earlier = false;
    if (gpm->is_supported)
        reading_put_cause(
            reading, METRIC_BUSY, NULL,
            "the driver measures a whole GPU instance, and other slices share this one");
}

void nv_gpm_stop(struct nv_gpm *gpm, struct nv_caller *caller)
{
    if (gpm->request && gpm->request->earlier)
        (void)NV_DO(caller, nvmlGpmSampleFree, 0, gpm->request->earlier);
    if (gpm->request && gpm->request->later)
        (void)NV_DO(caller, nvmlGpmSampleFree, 1, gpm->request->later);
    free(gpm->request);
    *gpm = (struct nv_gpm){0};
}
