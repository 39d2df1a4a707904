#include "sources/drm/intel.h"

#include <errno.h>
#include <string.h>

#include "base/parse.h"
#include "sources/drm/drivers.h"
#include "sources/linux/remedies.h"

/* A memory region is laid out alike in i915_drm.h and xe_drm.h. */
enum {
    REGION_BYTES = 88,
    REGION_TOTAL = 8,
    REGION_SHARE = 16,
    REGION_LIMIT = 8
};

const char *const INTEL_CLASS_NAMES[INTEL_ENGINE_CLASSES] = {"rcs", "bcs", "vcs", "vecs", "ccs"};

static bool is_known_card(int device_id)
{
    /* Ponte Vecchio, DG1, Alchemist and Battlemage. */
    static const int ranges[][2] = {
        {0x0B69, 0x0BE5}, {0x4905, 0x4909}, {0x5690, 0x56FF}, {0xE200, 0xE2FF}};
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        if (device_id >= ranges[i][0] && device_id <= ranges[i][1])
            return true;
    }
    return false;
}

/* Asking the driver wakes the device. Only a card has hwmon, and only a VM moves an iGPU. */
void intel_describe(struct os *os, struct drm_identity *identity, struct erg_values *facts)
{
    (void)facts;
    const char *physical = identity->pci.physical_path.text;
    const char *address = identity->is_part ? text_base_name(physical) : identity->address.text;
    bool is_card =
        is_known_card(identity->pci.ids.device) || os_exists(os, PATH("%s/hwmon", physical));
    identity->integrated = !is_card && text_equal(address, "0000:00:02.0");
    identity->form_is_unknown = !is_card && !identity->integrated;
}

void intel_settle_form(const struct drm_device *device, struct reading *reading)
{
    struct erg_values *values = &reading->values;
    if (device->identity.form_is_unknown && values_has(values, METRIC_MEMORY_TOTAL))
        values_set_text(values, METRIC_FORM,
                        values_find(values, METRIC_MEMORY_TOTAL, "vram") ? "discrete"
                                                                         : "integrated");
}

struct intel_gt *intel_add_gt(struct drm_device *device, const char *name)
{
    struct intel *intel = device->state;
    int number = parse_numbered(name, "gt", "");
    const char *kept = number < 0 ? NULL : arena_format(&device->sensors.arena, "gt%d", number);
    if (!kept || intel->gt_count == INTEL_GT_LIMIT)
        return NULL;
    intel->gts[intel->gt_count] = (struct intel_gt){.number = (unsigned)number, .name = kept};
    return &intel->gts[intel->gt_count++];
}

void intel_add_frequencies(struct drm_device *device, const struct intel_gt *gt,
                           const char *path_prefix)
{
    static const struct {
        const char *i915_name;
        const char *xe_name;
        enum metric metric;
        int64_t refresh_ns;
    } files[] = {
        {"act_freq_mhz", "act_freq", METRIC_FREQUENCY, 0},
        {"cur_freq_mhz", "cur_freq", METRIC_FREQUENCY_REQUESTED, 0},
        {"min_freq_mhz", "min_freq", METRIC_FREQUENCY_MIN, REFRESH_SELDOM},
        {"max_freq_mhz", "max_freq", METRIC_FREQUENCY_MAX, REFRESH_SELDOM},
        {"RPn_freq_mhz", "rpn_freq", METRIC_FREQUENCY_HARDWARE_MIN, REFRESH_SELDOM},
        {"RP1_freq_mhz", "rpe_freq", METRIC_FREQUENCY_EFFICIENT, REFRESH_SELDOM},
        {"RP0_freq_mhz", "rp0_freq", METRIC_FREQUENCY_HARDWARE_MAX, REFRESH_SELDOM},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *name =
            device->identity.driver == &XE_DRIVER ? files[i].xe_name : files[i].i915_name;
        sensors_add(&device->sensors, &(struct sensor){.metric = files[i].metric,
                                                       .label = gt->name,
                                                       .path = PATH("%s%s", path_prefix, name),
                                                       .scale = 1e6,
                                                       .refresh_ns = files[i].refresh_ns});
    }
}

void intel_add_idle_residency(struct drm_device *device, const struct intel_gt *gt,
                              const char *path)
{
    sensors_add(&device->sensors, &(struct sensor){.metric = METRIC_IDLE,
                                                   .label = gt->name,
                                                   .path = path,
                                                   .scale = 1e6,
                                                   .is_counter = true});
}

void intel_add_throttle(struct drm_device *device, struct intel_gt *gt, const char *directory,
                        const char *status_file, const char *reason_prefix)
{
    struct arena *arena = &device->sensors.arena;
    struct short_text status = short_text("%s/%s", directory, status_file);
    gt->throttle_directory = arena_copy(arena, directory);
    gt->reason_prefix = reason_prefix;
    if (gt->throttle_directory && os_exists(device->os, status.text))
        gt->throttle_status = arena_copy(arena, status.text);
}

void intel_probe_package(struct drm_device *device)
{
    struct intel *intel = device->state;
    if (!device->identity.integrated || device->identity.is_part)
        return;
    rapl_probe(&intel->rapl, device->os, RAPL_GPU, 0);
    hwmon_probe_cpu_temperature(device->os, 0, 1, &device->sensors);
}

void intel_read_energy(struct drm_device *device, struct reading *reading)
{
    struct intel *intel = device->state;
    rapl_read(&intel->rapl, device->os, reading);
    if (device->identity.integrated && !device->identity.is_part && !intel->rapl.counters.count) {
        struct missing_reading missing = {
            .metric = METRIC_DOMAIN_POWER,
            .cause = "the kernel shows no RAPL zone named 'uncore'",
            .remedy = "sudo modprobe intel_rapl_msr; some CPUs have no such zone"};
        reading_put_missing(reading, &missing);
    }
}

static void add_reason(const struct intel_gt *gt, const char *reason, struct reading *reading)
{
    values_add_word(&reading->values, METRIC_THROTTLE, NULL, reason);
    values_add_word(&reading->values, METRIC_CLOCK_THROTTLE, gt->name, reason);
}

/* The set of reasons differs from one GPU to the next, so the directory is listed. */
static void read_reasons(struct os *os, const struct intel_gt *gt, struct reading *reading)
{
    bool found = false;
    for (struct os_walk file = os_walk(os, gt->throttle_directory); os_walk_next(&file);) {
        const char *reason = text_after(file.name, gt->reason_prefix);
        if (reason && !text_equal(reason, "status") &&
            os_file_says(os, PATH("%s/%s", gt->throttle_directory, file.name), "1")) {
            add_reason(gt, reason, reading);
            found = true;
        }
    }
    if (!found)
        add_reason(gt, "unspecified", reading);
}

void intel_read_throttle(struct drm_device *device, struct reading *reading)
{
    const struct intel *intel = device->state;
    for (const struct intel_gt *gt = intel->gts; gt < intel->gts + intel->gt_count; gt++) {
        uint64_t throttled;
        if (!gt->throttle_status ||
            !sensor_read_u64(device->os, gt->throttle_status, METRIC_CLOCK_THROTTLE, gt->name,
                             reading, &throttled))
            continue;
        add_reason(gt, NULL, reading);
        if (throttled)
            read_reasons(device->os, gt, reading);
    }
}

struct intel_memory intel_query_memory(struct drm_device *device,
                                       int (*ask)(struct os *os, int handle, void *reply,
                                                  size_t size),
                                       int offset, struct reading *reading)
{
    unsigned char reply[(1 + REGION_LIMIT) * REGION_BYTES] = {0};
    size_t size = (size_t)offset + (size_t)REGION_LIMIT * REGION_BYTES;
    struct os_query query = {
        .node = device->identity.node_path.text, .name = "regions", .ask = ask};
    int length = *query.node ? device->os->query(device->os, &query, reply, size) : -ENODEV;
    if (length < 0)
        reading_put_failure(reading, METRIC_MEMORY_USED, NULL,
                            *query.node ? query.node : "its render node", length,
                            REMEDY_RENDER_GROUP);
    struct intel_memory memory = {.has_answered = length > 0};
    for (int at = offset; at + REGION_BYTES <= length; at += REGION_BYTES) {
        uint64_t class_id = load_little_endian(reply + at, 0, 2);
        if (class_id >= INTEL_MEMORY_CLASSES)
            continue;
        memory.total_bytes[class_id] += (double)load_little_endian(reply + at, REGION_TOTAL, 8);
        memory.share_bytes[class_id] += (double)load_little_endian(reply + at, REGION_SHARE, 8);
    }
    return memory;
}

int intel_find_pmu(struct drm_device *device, const char *address)
{
    struct intel *intel = device->state;
    struct short_text name = short_text("%s_%s", device->identity.driver->name, address);
    for (char *colon; (colon = strchr(name.text, ':'));)
        *colon = '_';
    return pmu_find(&intel->pmu, device->os, name.text);
}

void intel_put_missing_pmu(const struct drm_device *device, struct reading *reading,
                           const char *title, int error, const char *remedy_if_absent)
{
    const struct intel *intel = device->state;
    bool denied = error == -EACCES || error == -EPERM;
    struct missing_reading missing = {
        .title = title,
        .cause = arena_format(&reading->arena, "the perf PMU '%s': %s", intel->pmu.name.text,
                              strerror(-error)),
        .remedy = denied ? REMEDY_PERF_EVENTS : remedy_if_absent,
        .needs_permission = denied,
    };
    if (!device->identity.is_part)
        reading_put_missing(reading, &missing);
}

void intel_close(struct drm_device *device)
{
    struct intel *intel = device->state;
    pmu_close(&intel->pmu);
    rapl_release(&intel->rapl);
}
