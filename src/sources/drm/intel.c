#include "sources/drm/intel.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "sources/linux/remedies.h"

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

struct intel_gt *intel_add_gt(struct drm_device *device, unsigned number)
{
    struct intel *intel = device->state;
    const char *name = arena_format(&device->sensors.arena, "gt%u", number);
    if (!name || intel->gt_count == INTEL_GT_LIMIT)
        return NULL;
    intel->gts[intel->gt_count] = (struct intel_gt){.number = number, .name = name};
    return &intel->gts[intel->gt_count++];
}

void intel_add_frequencies(struct drm_device *device, const struct intel_gt *gt,
                           const char *path_prefix, const struct intel_frequency_file *files)
{
    for (const struct intel_frequency_file *file = files; file->name; file++) {
        bool is_limit =
            file->metric == METRIC_FREQUENCY_MIN || file->metric == METRIC_FREQUENCY_MAX;
        bool is_fixed = metric_info(file->metric)->kind == KIND_INFO;
        sensors_add(&device->sensors,
                    &(struct sensor){.metric = file->metric,
                                     .label = gt->name,
                                     .path = PATH("%s%s", path_prefix, file->name),
                                     .scale = 1e6,
                                     .refresh_ns = is_limit || is_fixed ? REFRESH_SELDOM : 0});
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
    os_names files = os_list_names(os, gt->throttle_directory);
    ARRAY_EACH(const struct os_name, file, &files) {
        const char *reason = text_after(file->text, gt->reason_prefix);
        if (reason && !text_equal(reason, "status") &&
            os_file_says(os, PATH("%s/%s", gt->throttle_directory, file->text), "1")) {
            add_reason(gt, reason, reading);
            found = true;
        }
    }
    free(files.items);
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

struct os_name intel_pmu_name(const char *driver, const char *address)
{
    struct os_name name;
    text_format(name.text, sizeof name.text, "%s_%s", driver, address);
    for (char *colon; (colon = strchr(name.text, ':'));)
        *colon = '_';
    return name;
}

void intel_put_missing_pmu(struct reading *reading, const char *title, const char *pmu, int error,
                           const char *remedy_if_absent)
{
    bool denied = error == -EACCES || error == -EPERM;
    struct missing_reading missing = {
        .title = title,
        .cause = arena_format(&reading->arena, "the perf PMU '%s': %s", pmu, strerror(-error)),
        .remedy = denied ? REMEDY_PERF_EVENTS : remedy_if_absent,
        .needs_permission = denied,
    };
    reading_put_missing(reading, &missing);
}
