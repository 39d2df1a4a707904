#include "sources/drm/xe_pmu.h"

#include <errno.h>

#include "base/duration.h"

enum {
    EVENT_ACTIVE_TICKS = 2,
    EVENT_TOTAL_TICKS = 3
};
enum {
    SHIFT_INSTANCE = 12,
    SHIFT_CLASS = 20,
    SHIFT_FUNCTION = 44,
    SHIFT_GT = 60
};

/* All functions of a GPU reconsider at the same instants, or they would keep each other awake. */
static const int64_t WINDOW_NS = 10 * NS_PER_S;

struct thresholds {
    double open_at_awake_ratio;
    double keep_at_busy_ratio;
};

static const struct thresholds WHEN_CLIENTS_TELL = {0.9, 0.5};
static const struct thresholds WHEN_ONLY_THE_PMU_TELLS = {0.1, 0.02};

void xe_pmu_probe(struct xe_pmu *xe, const struct drm_device *device)
{
    const struct drm_identity *identity = &device->identity;
    const char *address = identity->is_part ? text_base_name(identity->pci.physical_path.text)
                                            : identity->address.text;
    uint64_t config;
    xe->error = pmu_find(&xe->pmu, device->os, intel_pmu_name("xe", address).text);
    if (!xe->error)
        xe->error = pmu_describe_event(&xe->pmu, "engine-active-ticks", &config, NULL);
    /* Asked for a GT that it lacks, the kernel checks only our permission, and wakes nothing. */
    int refusal = xe->error ? 0 : pmu_add_event(&xe->pmu, UINT64_C(15) << SHIFT_GT | config);
    if (refusal == -EACCES || refusal == -EPERM)
        xe->error = refusal;
    if (identity->is_part && identity->pci.sriov_function == PCI_UNKNOWN)
        xe->error = -ENODEV;
    pmu_close(&xe->pmu);
}

static bool open_engine(struct xe_pmu *xe, struct xe_engine engine, uint64_t function)
{
    uint64_t config = (uint64_t)engine.gt << SHIFT_GT | function << SHIFT_FUNCTION |
                      (uint64_t)engine.class_id << SHIFT_CLASS |
                      (uint64_t)engine.instance << SHIFT_INSTANCE;
    engine.active_place = pmu_add_event(&xe->pmu, config | EVENT_ACTIVE_TICKS);
    if (engine.active_place < 0)
        return false;
    engine.total_place = pmu_add_event(&xe->pmu, config | EVENT_TOTAL_TICKS);
    if (engine.total_place < 0)
        return false;
    xe->engines[xe->engine_count++] = engine;
    return true;
}

/* Instances count from 0, so trying them finds the engines without access to the render node. */
static void open_engines(struct xe_pmu *xe, const struct drm_device *device)
{
    const struct intel *intel = device->state;
    uint64_t function =
        device->identity.is_part ? (uint64_t)device->identity.pci.sriov_function : 0;
    for (size_t i = 0; i < intel->gt_count; i++) {
        struct xe_engine engine = {.gt = intel->gts[i].number};
        for (engine.class_id = 0; engine.class_id < INTEL_ENGINE_CLASSES; engine.class_id++) {
            for (engine.instance = 0; open_engine(xe, engine, function);)
                engine.instance++;
        }
    }
    if (!xe->engine_count) {
        xe->error = -ENOENT;
        xe_pmu_close(xe);
    }
}

static void open_or_close(struct xe_pmu *xe, const struct drm_device *device,
                          const struct read_request *request)
{
    const struct drm_detail *detail = request->detail;
    const struct thresholds *thresholds = detail->sees_all_processes && !device->identity.is_part
                                              ? &WHEN_CLIENTS_TELL
                                              : &WHEN_ONLY_THE_PMU_TELLS;
    int64_t window = request->sample_ns / WINDOW_NS;
    xe->window_saw_load |= request->last_busy_ratio >= thresholds->keep_at_busy_ratio;
    if (!xe->engine_count && request->last_awake_ratio >= thresholds->open_at_awake_ratio) {
        open_engines(xe, device);
    } else if (window != xe->window) {
        if (!xe->window_saw_load)
            xe_pmu_close(xe);
        xe->window_saw_load = false;
    }
    xe->window = window;
}

static void put_class(const struct xe_pmu *xe, const struct pmu_counts *counts, unsigned class_id,
                      struct reading *reading)
{
    struct raw_counter all = {.metric = METRIC_ENGINE_BUSY,
                              .label = INTEL_CLASS_NAMES[class_id],
                              .time_ns = counts->time_ns,
                              .scale = 1};
    unsigned engine_count = 0;
    for (const struct xe_engine *engine = xe->engines; engine < xe->engines + xe->engine_count;
         engine++) {
        if (engine->class_id != class_id)
            continue;
        struct short_text name = short_text("%s%u", INTEL_CLASS_NAMES[class_id], engine_count++);
        struct raw_counter one = {.metric = METRIC_ENGINE_INSTANCE_BUSY,
                                  .label = name.text,
                                  .count = counts->values[engine->active_place],
                                  .clock = counts->values[engine->total_place],
                                  .time_ns = counts->time_ns,
                                  .scale = 1};
        reading_put_counter(reading, &reading->counters, &one);
        all.count += one.count;
        all.clock += one.clock;
    }
    if (engine_count)
        reading_put_counter(reading, &reading->counters, &all);
}

bool xe_pmu_read(struct xe_pmu *xe, const struct drm_device *device,
                 const struct read_request *request, struct reading *reading)
{
    bool was_open = xe->engine_count > 0;
    if (!xe->error)
        open_or_close(xe, device, request);
    if (xe->error && !device->identity.is_part)
        intel_put_missing_pmu(reading, "whole-device engine load", xe->pmu.name.text, xe->error,
                              "Linux 6.16 or later, with recent GuC firmware");
    struct pmu_counts counts;
    if (xe->engine_count && pmu_read(&xe->pmu, &counts) == 0) {
        for (unsigned class_id = 0; class_id < INTEL_ENGINE_CLASSES; class_id++)
            put_class(xe, &counts, class_id, reading);
    }
    return was_open && xe->engine_count;
}

void xe_pmu_close(struct xe_pmu *xe)
{
    pmu_close(&xe->pmu);
    xe->engine_count = 0;
}
