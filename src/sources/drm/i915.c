/* Intel GPUs under i915: clocks by GT, memory by query, and whole engines from the perf PMU. */
#include <stdlib.h>
#include <string.h>

#include "base/parse.h"
#include "sources/drm/drivers.h"
#include "sources/drm/intel.h"
#include "sources/linux/remedies.h"

/* From include/uapi/drm/i915_drm.h. */
static const unsigned long IOCTL_QUERY = 0xC0106479;
enum {
    QUERY_MEMORY_REGIONS = 4,
    REGIONS_OFFSET = 16
};
enum {
    CONFIG_INTERRUPTS = 0x100002,
    CONFIG_CLASS_SHIFT = 12,
    CONFIG_INSTANCE_SHIFT = 4
};
enum engine_sample {
    SAMPLE_BUSY,
    SAMPLE_WAIT,
    SAMPLE_SEMA,
    SAMPLE_KINDS
};

struct query_item {
    uint64_t id;
    int32_t length;
    uint32_t flags;
    uint64_t data;
};

struct query {
    uint32_t item_count;
    uint32_t flags;
    uint64_t items;
};

_Static_assert(sizeof(struct query_item) == 24 && sizeof(struct query) == 16, "the kernel's ABI");

/* As fdinfo names the classes. */
static const char *const CLASS_NAMES[INTEL_ENGINE_CLASSES] = {"render", "copy", "video",
                                                              "video-enhance", "compute"};

struct engine {
    struct os_name name;
    unsigned class_id;
    int places[SAMPLE_KINDS]; /* among the PMU's counts; negative for a missing event */
};

static const int64_t SIZES_REFRESH_NS = 30 * NS_PER_S;

struct i915 {
    struct intel intel;
    struct intel_memory memory;
    int64_t memory_due_ns;
    int interrupts_place;
    ARRAY(struct engine) engines;
};

static void probe_gts(struct drm_device *device)
{
    const char *card = device->identity.card_path.text;
    os_names names = os_list_names(device->os, PATH("%s/gt", card));
    ARRAY_EACH(const struct os_name, name, &names) {
        struct intel_gt *gt = intel_add_gt(device, name->text);
        if (!gt)
            continue;
        struct short_text path = short_text("%s/gt/%s", card, name->text);
        intel_add_frequencies(device, gt, PATH("%s/rps_", path.text));
        intel_add_idle_residency(device, gt, PATH("%s/rc6_residency_ms", path.text));
        intel_add_throttle(device, gt, path.text, "throttle_reason_status", "throttle_reason_");
    }
    /* Before Linux 5.19 there is one set of files for the whole card. */
    struct intel_gt *only = names.count ? NULL : intel_add_gt(device, "gt0");
    if (only) {
        intel_add_frequencies(device, only, PATH("%s/gt_", card));
        intel_add_idle_residency(device, only, PATH("%s/power/rc6_residency_ms", card));
    }
    free(names.items);
}

/* The driver names an engine after its class and instance, as in "vcs1". */
static void add_engine(struct drm_device *device, const char *name)
{
    struct i915 *i915 = device->state;
    unsigned class_id = 0;
    while (class_id < INTEL_ENGINE_CLASSES && !text_after(name, INTEL_CLASS_NAMES[class_id]))
        class_id++;
    int instance = class_id < INTEL_ENGINE_CLASSES
                       ? parse_numbered(name, INTEL_CLASS_NAMES[class_id], "")
                       : -1;
    if (instance < 0 || instance > UINT8_MAX)
        return;
    struct engine *engine = ARENA_PUSH(&device->sensors.arena, &i915->engines);
    if (!engine)
        return;
    text_copy(engine->name.text, sizeof engine->name.text, name);
    engine->class_id = class_id;
    uint64_t config = class_id << CONFIG_CLASS_SHIFT | (unsigned)instance << CONFIG_INSTANCE_SHIFT;
    for (enum engine_sample sample = 0; sample < SAMPLE_KINDS; sample++)
        engine->places[sample] = pmu_add_event(&i915->intel.pmu, config | sample);
}

static int open_pmu(struct drm_device *device)
{
    struct i915 *i915 = device->state;
    const char *address = device->identity.address.text;
    int error = intel_find_pmu(device, address);
    if (error && text_equal(address, "0000:00:02.0"))
        error = pmu_find(&i915->intel.pmu, device->os, "i915");
    if (error)
        return error;
    i915->interrupts_place = pmu_add_event(&i915->intel.pmu, CONFIG_INTERRUPTS);
    if (i915->interrupts_place < 0)
        return i915->interrupts_place;

    for (struct os_walk entry =
             os_walk(device->os, PATH("%s/engine", device->identity.card_path.text));
         os_walk_next(&entry);)
        add_engine(device, entry.name);
    return 0;
}

static void probe(struct drm_device *device)
{
    struct i915 *i915 = device->state;
    if (!device->identity.is_part)
        probe_gts(device);
    intel_probe_package(device);
    i915->intel.pmu_error = open_pmu(device);
}

static int ask_for_regions(struct os *os, int handle, void *reply, size_t size)
{
    struct query_item item = {.id = QUERY_MEMORY_REGIONS,
                              .length = (int32_t)size,
                              .data = (uintptr_t)memset(reply, 0, size)};
    struct query query = {.item_count = 1, .items = (uintptr_t)&item};
    int error = os->ioctl(os, handle, IOCTL_QUERY, &query);
    /* The item has an errno of its own, even when the ioctl succeeds. */
    return error ? error : item.length;
}

static void read_memory(struct drm_device *device, struct reading *reading)
{
    struct i915 *i915 = device->state;
    const struct intel_memory *memory = &i915->memory;
    bool is_due = reading->time_ns >= i915->memory_due_ns;
    if (is_due)
        i915->memory = intel_query_memory(device, ask_for_regions, REGIONS_OFFSET, reading);
    double vram_bytes = memory->total_bytes[INTEL_MEMORY_VRAM];
    double system_bytes = memory->total_bytes[INTEL_MEMORY_SYSTEM];
    double used_vram_bytes = vram_bytes - memory->share_bytes[INTEL_MEMORY_VRAM];
    /* Each open of the node builds a GPU context, which is too dear for sizes that never change. */
    if (is_due && memory->has_answered && used_vram_bytes <= 0)
        i915->memory_due_ns = reading->time_ns + SIZES_REFRESH_NS;
    if (vram_bytes > 0)
        reading_put(reading, METRIC_MEMORY_TOTAL, "vram", vram_bytes);
    if (system_bytes > 0)
        reading_put(reading, METRIC_MEMORY_TOTAL, "system", system_bytes);

    /* Without the capability, the driver says that all of it is free. */
    struct missing_reading hidden = {.metric = METRIC_MEMORY_USED,
                                     .cause =
                                         "i915 tells used VRAM only to a process with CAP_PERFMON",
                                     .remedy = REMEDY_PERFMON,
                                     .needs_permission = true};
    if (used_vram_bytes > 0)
        reading_put(reading, METRIC_MEMORY_USED, "vram", used_vram_bytes);
    else if (vram_bytes > 0)
        reading_put_missing(reading, &hidden);
}

static void put_class(const struct i915 *i915, const struct pmu_counts *counts, unsigned class_id,
                      enum engine_sample sample, struct reading *reading)
{
    static const enum metric metrics[SAMPLE_KINDS] = {METRIC_ENGINE_BUSY, METRIC_ENGINE_WAIT,
                                                      METRIC_ENGINE_SEMA};
    struct raw_counter one = {.metric = METRIC_ENGINE_INSTANCE_BUSY,
                              .clock = counts->enabled_ns,
                              .time_ns = counts->time_ns,
                              .scale = 1};
    struct raw_counter all = one;
    unsigned engine_count = 0;
    ARRAY_EACH(const struct engine, engine, &i915->engines) {
        if (engine->class_id != class_id || engine->places[sample] < 0)
            continue;
        one.label = engine->name.text;
        one.count = counts->values[engine->places[sample]];
        if (sample == SAMPLE_BUSY)
            reading_put_counter(reading, &reading->counters, &one);
        all.count += one.count;
        engine_count++;
    }
    if (!engine_count)
        return;
    all.metric = metrics[sample];
    all.label = CLASS_NAMES[class_id];
    all.scale = 1.0 / engine_count;
    reading_put_counter(reading, &reading->counters, &all);
}

static void read_pmu(struct drm_device *device, struct reading *reading)
{
    const struct i915 *i915 = device->state;
    struct pmu_counts counts;
    int error = i915->intel.pmu_error ? i915->intel.pmu_error : pmu_read(&i915->intel.pmu, &counts);
    if (error) {
        intel_put_missing_pmu(device, reading, "whole-device engine load, waits and interrupts",
                              error, "a kernel with CONFIG_PERF_EVENTS");
        return;
    }
    struct raw_counter interrupts = {.metric = METRIC_INTERRUPTS,
                                     .count = counts.values[i915->interrupts_place],
                                     .clock = counts.enabled_ns,
                                     .time_ns = counts.time_ns,
                                     .scale = 1e9};
    reading_put_counter(reading, &reading->counters, &interrupts);
    for (unsigned class_id = 0; class_id < INTEL_ENGINE_CLASSES; class_id++) {
        for (enum engine_sample sample = 0; sample < SAMPLE_KINDS; sample++)
            put_class(i915, &counts, class_id, sample, reading);
    }
}

static void read_device(struct drm_device *device, const struct read_request *request,
                        struct reading *reading)
{
    (void)request;
    read_pmu(device, reading);
    intel_read_throttle(device, reading);
    read_memory(device, reading);
    intel_settle_form(device, reading);
}

static const struct drm_expectation EXPECTATIONS[] = {
    {METRIC_BUSY, ANY_FORM, "no client that could be read counts its engine time",
     "Linux 5.19 or later, or 6.5 where the GuC schedules, as from Alder Lake-P and Arc on; and a "
     "process that uses the GPU; or the perf PMU"},
    {METRIC_MEMORY_USED, ANY_FORM, "i915 does not track its use of system memory", NULL},
    {METRIC_THROTTLE, ANY_FORM, "the driver has no throttle files for this GPU",
     "Linux 5.19 or later, on Ice Lake or newer"},
    {METRIC_DOMAIN_POWER, DISCRETE_ONLY, "the driver has no hwmon energy counter",
     "Linux 6.2 or later"},
    {METRIC_FAN, DISCRETE_ONLY, "the driver has no hwmon file for a fan", "Linux 6.12 or later"},
    {METRIC_TEMPERATURE, DISCRETE_ONLY, "the driver has no hwmon file for it",
     "Linux 6.13 or later"},
    {0},
};

const struct drm_driver I915_DRIVER = {
    .name = "i915",
    .state_size = sizeof(struct i915),
    .sleep_delay_ns = 10 * NS_PER_S,
    .counts_client_time = true,
    .expectations = EXPECTATIONS,
    .describe = intel_describe,
    .probe = probe,
    .read_energy = intel_read_energy,
    .read = read_device,
    .close = intel_close,
};
