/* Intel GPUs under xe: clocks for each GT on every tile, and memory by query. */
#include <errno.h>
#include <stdlib.h>

#include "base/duration.h"
#include "base/parse.h"
#include "sources/drm/drivers.h"
#include "sources/drm/xe_pmu.h"
#include "sources/linux/remedies.h"

/* From include/uapi/drm/xe_drm.h. */
static const unsigned long IOCTL_QUERY = 0xC0286440;
enum {
    QUERY_MEMORY_REGIONS = 1,
    MEMORY_CLASS_SYSTEM = 0,
    MEMORY_CLASS_VRAM = 1
};
enum {
    REGIONS_OFFSET = 8,
    REGION_BYTES = 88,
    REGION_TOTAL = 8,
    REGION_USED = 16
};

struct query {
    uint64_t extensions;
    uint32_t id;
    uint32_t size;
    uint64_t data;
    uint64_t reserved[2];
};

_Static_assert(sizeof(struct query) == 40, "the kernel's ABI");

static const struct intel_frequency_file FREQUENCY_FILES[] = {
    {"act_freq", METRIC_FREQUENCY},
    {"cur_freq", METRIC_FREQUENCY_REQUESTED},
    {"min_freq", METRIC_FREQUENCY_MIN},
    {"max_freq", METRIC_FREQUENCY_MAX},
    {"rpn_freq", METRIC_FREQUENCY_HARDWARE_MIN},
    {"rpe_freq", METRIC_FREQUENCY_EFFICIENT},
    {"rp0_freq", METRIC_FREQUENCY_HARDWARE_MAX},
    {0},
};

struct xe {
    struct intel intel;
    struct xe_pmu pmu;
};

/* GTs are numbered across the device, so a tile's first need not be gt0. */
static void probe_tile(struct drm_device *device, const char *tile_path)
{
    os_names names = os_list_names(device->os, tile_path);
    ARRAY_EACH(const struct os_name, name, &names) {
        int number = parse_numbered(name->text, "gt", "");
        struct intel_gt *gt = number < 0 ? NULL : intel_add_gt(device, (unsigned)number);
        if (!gt)
            continue;
        struct short_text path = short_text("%s/%s", tile_path, name->text);
        intel_add_idle_residency(device, gt, PATH("%s/gtidle/idle_residency_ms", path.text));
        if (device->identity.is_part)
            continue;
        intel_add_frequencies(device, gt, PATH("%s/freq0/", path.text), FREQUENCY_FILES);
        intel_add_throttle(device, gt, PATH("%s/freq0/throttle", path.text), "status", "reason_");
    }
    free(names.items);
}

static void probe(struct drm_device *device)
{
    struct xe *xe = device->state;
    /* A virtual function runs on the GTs of its physical one. */
    const char *path = device->identity.pci.physical_path.text;
    os_names names = os_list_names(device->os, path);
    ARRAY_EACH(const struct os_name, name, &names) {
        if (parse_numbered(name->text, "tile", "") >= 0)
            probe_tile(device, PATH("%s/%s", path, name->text));
    }
    free(names.items);
    intel_probe_package(device);
    xe_pmu_probe(&xe->pmu, device);
}

/* The driver accepts only the exact size, so it is asked for that first. */
static int ask_for_regions(struct os *os, int handle, void *reply, size_t size)
{
    struct query query = {.id = QUERY_MEMORY_REGIONS};
    int error = os->ioctl(os, handle, IOCTL_QUERY, &query);
    if (error || query.size > size)
        return error ? error : -EOVERFLOW;
    query.data = (uintptr_t)reply;
    error = os->ioctl(os, handle, IOCTL_QUERY, &query);
    return error ? error : (int)query.size;
}

static void read_memory(struct drm_device *device, struct reading *reading)
{
    static const char *const pools[] = {
        [MEMORY_CLASS_SYSTEM] = "system", [MEMORY_CLASS_VRAM] = "vram"};
    unsigned char reply[REGIONS_OFFSET + 8 * REGION_BYTES] = {0};
    int length = drm_device_query(device, "regions", ask_for_regions, METRIC_MEMORY_USED, reading,
                                  reply, sizeof reply);
    double total_bytes[COUNT_OF(pools)] = {0};
    double used_bytes[COUNT_OF(pools)] = {0};
    for (int at = REGIONS_OFFSET; at + REGION_BYTES <= length; at += REGION_BYTES) {
        uint64_t pool = load_little_endian(reply + at, 0, 2);
        if (pool >= COUNT_OF(pools))
            continue;
        total_bytes[pool] += (double)load_little_endian(reply + at, REGION_TOTAL, 8);
        used_bytes[pool] += (double)load_little_endian(reply + at, REGION_USED, 8);
    }
    /* The driver always uses some memory itself, so 0 means that it does not tell. */
    for (size_t pool = COUNT_OF(pools); pool--;) {
        if (total_bytes[pool] > 0)
            reading_put(reading, METRIC_MEMORY_TOTAL, pools[pool], total_bytes[pool]);
        if (used_bytes[pool] > 0)
            reading_put(reading, METRIC_MEMORY_USED, pools[pool], used_bytes[pool]);
    }
}

static void drop_idle_residency(struct reading *reading)
{
    for (size_t i = reading->counters.count; i--;) {
        if (reading->counters.items[i].metric == METRIC_IDLE)
            ARRAY_REMOVE(&reading->counters, i);
    }
}

static void read_device(struct drm_device *device, const struct read_request *request,
                        struct reading *reading)
{
    struct xe *xe = device->state;
    if (xe_pmu_read(&xe->pmu, device, request, reading))
        drop_idle_residency(reading);
    intel_read_throttle(device, reading);
    if (device->identity.node_count)
        read_memory(device, reading);
    intel_settle_form(device, reading);
}

static void rest(struct drm_device *device)
{
    struct xe *xe = device->state;
    xe_pmu_close(&xe->pmu);
}

static void close_device(struct drm_device *device)
{
    struct xe *xe = device->state;
    xe_pmu_close(&xe->pmu);
    rapl_release(&xe->intel.rapl);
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
    .state_size = sizeof(struct xe),
    .sleep_delay_ns = NS_PER_S,
    .counts_client_time = true,
    .fdinfo_wakes = true,
    .expectations = EXPECTATIONS,
    .describe = intel_describe,
    .probe = probe,
    .read_energy = intel_read_energy,
    .read = read_device,
    .rest = rest,
    .close = close_device,
};
