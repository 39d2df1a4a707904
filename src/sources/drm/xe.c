/*
 * Intel GPUs under xe: clocks for each GT on every tile, memory by query, and whole engines from
 * the perf PMU, for a GPU or one of its SR-IOV functions.
 *
 * An open engine event holds its GT out of C6, which costs power. So the events are open only while
 * the GT is awake anyway, or while it is in use and the clients cannot tell by how much.
 */
#include <errno.h>
#include <stdlib.h>

#include "base/parse.h"
#include "sources/drm/drivers.h"
#include "sources/drm/intel.h"
#include "sources/linux/remedies.h"

/* From include/uapi/drm/xe_drm.h. */
static const unsigned long IOCTL_QUERY = 0xC0286440;
enum {
    QUERY_MEMORY_REGIONS = 1,
    QUERY_GT_LIST = 3,
    ITEMS_OFFSET = 8,
    GT_BYTES = 96,
    GT_REFERENCE_CLOCK = 12
};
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

struct query {
    uint64_t extensions;
    uint32_t id;
    uint32_t size;
    uint64_t data;
    uint64_t reserved[2];
};

_Static_assert(sizeof(struct query) == 40, "the kernel's ABI");

/* All functions of a GPU reconsider at the same instants, or they would keep each other awake. */
static const int64_t WINDOW_NS = 10 * NS_PER_S;

/* For want of the render node, which tells it. */
static const double USUAL_TICKS_PER_S = 19.2e6;

struct thresholds {
    double open_at_awake_ratio;
    double keep_at_busy_ratio;
};

static const struct thresholds WHEN_CLIENTS_TELL = {0.9, 0.5};
static const struct thresholds WHEN_ONLY_THE_PMU_TELLS = {0.1, 0.02};

struct xe_engine {
    unsigned class_id;
    unsigned instance;
    unsigned gt;
    int active_place; /* among the PMU's counts */
    int total_place;  /* unless the GPU is shared */
};

struct xe {
    struct intel intel;
    struct xe_engine engines[PMU_EVENT_LIMIT / 2];
    size_t engine_count;  /* 0 while the events are closed */
    struct pmu *virtuals; /* a PF's groups for its VFs, with the same events as its own */
    size_t virtual_count;
    double ticks_per_s; /* where the GPU is shared among functions; else 0 */
    int64_t window;
    bool window_saw_load;
};

/* GTs are numbered across the device, so a tile's first need not be gt0. */
static void probe_tile(struct drm_device *device, const char *tile_path)
{
    for (struct os_walk entry = os_walk(device->os, tile_path); os_walk_next(&entry);) {
        struct intel_gt *gt = intel_add_gt(device, entry.name);
        if (!gt)
            continue;
        struct short_text path = short_text("%s/%s", tile_path, entry.name);
        intel_add_idle_residency(device, gt, PATH("%s/gtidle/idle_residency_ms", path.text));
        if (device->identity.is_part)
            continue;
        intel_add_frequencies(device, gt, PATH("%s/freq0/", path.text));
        intel_add_throttle(device, gt, PATH("%s/freq0/throttle", path.text), "status", "reason_");
    }
}

static void probe_pmu(struct drm_device *device)
{
    struct intel *intel = device->state;
    const struct drm_identity *identity = &device->identity;
    const char *address = identity->is_part ? text_base_name(identity->pci.physical_path.text)
                                            : identity->address.text;
    uint64_t config;
    intel->pmu_error = intel_find_pmu(device, address);
    if (!intel->pmu_error)
        intel->pmu_error = pmu_describe_event(&intel->pmu, "engine-active-ticks", &config, NULL);
    /* Asked for a GT that it lacks, the kernel checks only our permission, and wakes nothing. */
    int refusal =
        intel->pmu_error ? 0 : pmu_add_event(&intel->pmu, UINT64_C(15) << SHIFT_GT | config);
    if (refusal == -EACCES || refusal == -EPERM)
        intel->pmu_error = refusal;
    if (identity->is_part && identity->pci.sriov_function == PCI_UNKNOWN)
        intel->pmu_error = -ENODEV;
    pmu_close(&intel->pmu);
}

static void probe(struct drm_device *device)
{
    /* A virtual function runs on the GTs of its physical one. */
    const char *path = device->identity.pci.physical_path.text;
    for (struct os_walk entry = os_walk(device->os, path); os_walk_next(&entry);) {
        if (parse_numbered(entry.name, "tile", "") >= 0)
            probe_tile(device, PATH("%s/%s", path, entry.name));
    }
    intel_probe_package(device);
    probe_pmu(device);
}

/* The driver accepts only the exact size, so it is asked for that first. */
static int ask(struct os *os, int handle, uint32_t id, void *reply, size_t size)
{
    struct query query = {.id = id};
    int error = os->ioctl(os, handle, IOCTL_QUERY, &query);
    if (error || query.size > size)
        return error ? error : -EOVERFLOW;
    query.data = (uintptr_t)reply;
    error = os->ioctl(os, handle, IOCTL_QUERY, &query);
    return error ? error : (int)query.size;
}

static int ask_for_regions(struct os *os, int handle, void *reply, size_t size)
{
    return ask(os, handle, QUERY_MEMORY_REGIONS, reply, size);
}

static int ask_for_gts(struct os *os, int handle, void *reply, size_t size)
{
    return ask(os, handle, QUERY_GT_LIST, reply, size);
}

/* A virtual function in a virtual machine has no node here, so the physical one's is asked. */
static double find_ticks_per_s(const struct drm_device *device)
{
    struct os *os = device->os;
    double ticks_per_s = 0;
    for (struct os_walk node = os_walk(os, PATH("%s/drm", device->identity.pci.physical_path.text));
         os_walk_next(&node);) {
        unsigned char reply[ITEMS_OFFSET + INTEL_GT_LIMIT * GT_BYTES] = {0};
        struct short_text path = short_text("/dev/dri/%s", node.name);
        struct os_query query = {.node = path.text, .name = "gts", .ask = ask_for_gts};
        if (text_after(node.name, "renderD") && os->query(os, &query, reply, sizeof reply) > 0)
            ticks_per_s = (double)load_little_endian(reply, ITEMS_OFFSET + GT_REFERENCE_CLOCK, 4);
    }
    return ticks_per_s > 0 ? ticks_per_s : USUAL_TICKS_PER_S;
}

static void read_memory(struct drm_device *device, struct reading *reading)
{
    static const char *const pools[] = {
        [INTEL_MEMORY_SYSTEM] = "system", [INTEL_MEMORY_VRAM] = "vram"};
    struct intel_memory memory = intel_query_memory(device, ask_for_regions, ITEMS_OFFSET, reading);
    /* The driver always uses some memory itself, so 0 means that it does not tell. */
    for (size_t pool = COUNT_OF(pools); pool--;) {
        if (memory.total_bytes[pool] > 0)
            reading_put(reading, METRIC_MEMORY_TOTAL, pools[pool], memory.total_bytes[pool]);
        if (memory.share_bytes[pool] > 0)
            reading_put(reading, METRIC_MEMORY_USED, pools[pool], memory.share_bytes[pool]);
    }
}

static void close_engines(struct drm_device *device)
{
    struct xe *xe = device->state;
    pmu_close(&xe->intel.pmu);
    while (xe->virtual_count)
        pmu_close(&xe->virtuals[--xe->virtual_count]);
    free(xe->virtuals);
    xe->virtuals = NULL;
    xe->engine_count = 0;
}

static bool is_shared(const struct drm_device *device)
{
    return device->identity.is_part || device->identity.pci.virtual_count;
}

static int add_event(struct pmu *pmu, const struct xe_engine *engine, uint64_t function,
                     uint64_t event)
{
    return pmu_add_event(pmu, (uint64_t)engine->gt << SHIFT_GT | function << SHIFT_FUNCTION |
                                  (uint64_t)engine->class_id << SHIFT_CLASS |
                                  (uint64_t)engine->instance << SHIFT_INSTANCE | event);
}

/* A function's total ticks are only those of its time slice, so there the clock must serve. */
static bool open_engine(struct xe *xe, struct xe_engine engine, uint64_t function)
{
    if (xe->engine_count == COUNT_OF(xe->engines))
        return false;
    engine.active_place = add_event(&xe->intel.pmu, &engine, function, EVENT_ACTIVE_TICKS);
    if (engine.active_place >= 0 && xe->ticks_per_s == 0)
        engine.total_place = add_event(&xe->intel.pmu, &engine, function, EVENT_TOTAL_TICKS);
    if (engine.active_place < 0 || engine.total_place < 0)
        return false;
    xe->engines[xe->engine_count++] = engine;
    return true;
}

/* A sum that lacked a function would pass for the whole, so it is all of them or an error. */
static int open_virtuals(struct xe *xe, unsigned count)
{
    xe->virtuals = count ? calloc(count, sizeof *xe->virtuals) : NULL;
    if (count && !xe->virtuals)
        return -ENOMEM;
    while (xe->virtual_count < count) {
        struct pmu *pmu = &xe->virtuals[xe->virtual_count++];
        *pmu = xe->intel.pmu;
        pmu->event_count = 0;
        for (size_t i = 0; i < xe->engine_count; i++) {
            int place = add_event(pmu, &xe->engines[i], xe->virtual_count, EVENT_ACTIVE_TICKS);
            if (place < 0)
                return place;
        }
    }
    return 0;
}

/* Instances count from 0, so trying them finds the engines without access to the render node. */
static void open_engines(struct drm_device *device)
{
    struct xe *xe = device->state;
    uint64_t function =
        device->identity.is_part ? (uint64_t)device->identity.pci.sriov_function : 0;
    xe->ticks_per_s = is_shared(device) ? find_ticks_per_s(device) : 0;
    for (size_t i = 0; i < xe->intel.gt_count; i++) {
        struct xe_engine engine = {.gt = xe->intel.gts[i].number};
        for (engine.class_id = 0; engine.class_id < INTEL_ENGINE_CLASSES; engine.class_id++) {
            for (engine.instance = 0; open_engine(xe, engine, function);)
                engine.instance++;
        }
    }
    xe->intel.pmu_error =
        xe->engine_count ? open_virtuals(xe, device->identity.pci.virtual_count) : -ENOENT;
    if (xe->intel.pmu_error)
        close_engines(device);
}

static void open_or_close(struct drm_device *device, const struct read_request *request)
{
    struct xe *xe = device->state;
    const struct drm_detail *detail = request->detail;
    const struct thresholds *thresholds = detail->sees_all_processes && !is_shared(device)
                                              ? &WHEN_CLIENTS_TELL
                                              : &WHEN_ONLY_THE_PMU_TELLS;
    int64_t window = request->sample_ns / WINDOW_NS;
    xe->window_saw_load |= request->last_busy_ratio >= thresholds->keep_at_busy_ratio;
    if (!xe->engine_count && request->last_awake_ratio >= thresholds->open_at_awake_ratio) {
        open_engines(device);
    } else if (window != xe->window) {
        if (!xe->window_saw_load)
            close_engines(device);
        xe->window_saw_load = false;
    }
    xe->window = window;
}

static void put_class(const struct xe *xe, const struct pmu_counts *counts, unsigned class_id,
                      struct reading *reading)
{
    struct raw_counter all = {.metric = METRIC_ENGINE_BUSY,
                              .label = INTEL_CLASS_NAMES[class_id],
                              .time_ns = counts->time_ns,
                              .scale = xe->ticks_per_s > 0 ? 1e9 / xe->ticks_per_s : 1};
    unsigned engine_count = 0;
    for (const struct xe_engine *engine = xe->engines; engine < xe->engines + xe->engine_count;
         engine++) {
        if (engine->class_id != class_id)
            continue;
        struct short_text name = short_text("%s%u", INTEL_CLASS_NAMES[class_id], engine_count++);
        struct raw_counter one = {
            .metric = METRIC_ENGINE_INSTANCE_BUSY,
            .label = name.text,
            .count = counts->values[engine->active_place],
            .clock = xe->ticks_per_s > 0 ? counts->enabled_ns : counts->values[engine->total_place],
            .time_ns = counts->time_ns,
            .scale = all.scale};
        reading_put_counter(reading, &reading->counters, &one);
        all.count += one.count;
        all.clock += one.clock;
    }
    if (engine_count)
        reading_put_counter(reading, &reading->counters, &all);
}

/* Function 0 counts only the physical function's own work, so the card's is the sum. */
static int read_counts(const struct xe *xe, struct pmu_counts *counts)
{
    int error = pmu_read(&xe->intel.pmu, counts);
    for (size_t i = 0; !error && i < xe->virtual_count; i++) {
        struct pmu_counts more;
        error = pmu_read(&xe->virtuals[i], &more);
        for (size_t place = 0; !error && place < xe->engine_count; place++)
            counts->values[place] += more.values[place];
    }
    return error;
}

static void drop_idle_residency(struct reading *reading)
{
    ARRAY_KEEP(struct raw_counter, counter, &reading->counters, counter->metric != METRIC_IDLE);
}

static void read_pmu(struct drm_device *device, const struct read_request *request,
                     struct reading *reading)
{
    struct xe *xe = device->state;
    bool was_open = xe->engine_count > 0;
    if (!xe->intel.pmu_error)
        open_or_close(device, request);
    if (xe->intel.pmu_error)
        intel_put_missing_pmu(
            device, reading, "whole-device engine load", xe->intel.pmu_error,
            "Linux 6.16 or later, or 6.19 with virtual functions, and recent GuC firmware");
    struct pmu_counts counts;
    if (xe->engine_count && read_counts(xe, &counts) == 0) {
        for (unsigned class_id = 0; class_id < INTEL_ENGINE_CLASSES; class_id++)
            put_class(xe, &counts, class_id, reading);
    }
    /* Open events spoil the time in C6. */
    if (was_open && xe->engine_count)
        drop_idle_residency(reading);
}

static void read_device(struct drm_device *device, const struct read_request *request,
                        struct reading *reading)
{
    read_pmu(device, request, reading);
    intel_read_throttle(device, reading);
    if (device->identity.node_count)
        read_memory(device, reading);
    intel_settle_form(device, reading);
}

static void close_device(struct drm_device *device)
{
    close_engines(device);
    intel_close(device);
}

static const struct drm_expectation EXPECTATIONS[] = {
    {METRIC_BUSY, ANY_FORM, "no client that could be read counts its engine time",
     "Linux 6.11 or later, and a process that uses the GPU; or the perf PMU"},
    {METRIC_MEMORY_USED, ANY_FORM, "this kernel tells it only to a process with CAP_PERFMON",
     REMEDY_PERFMON},
    {METRIC_DOMAIN_POWER, DISCRETE_ONLY, "the driver has no hwmon energy counter for this card",
     "a newer kernel, built with CONFIG_HWMON"},
    {METRIC_TEMPERATURE, DISCRETE_ONLY, "the driver has no hwmon file for it",
     "Linux 6.15 or later"},
    {METRIC_FAN, DISCRETE_ONLY, "the driver has no hwmon file for a fan", "Linux 6.16 or later"},
    {0},
};

const struct drm_driver XE_DRIVER = {
    .name = "xe",
    .aliases = "xe-vfio-pci",
    .state_size = sizeof(struct xe),
    .sleep_delay_ns = NS_PER_S,
    .counts_client_time = true,
    .fdinfo_wakes = true,
    .expectations = EXPECTATIONS,
    .describe = intel_describe,
    .probe = probe,
    .read_energy = intel_read_energy,
    .read = read_device,
    .rest = close_engines,
    .close = close_device,
};
