#include "sources/apple/gpu.h"

#include "sources/apple/clients.h"
#include "sources/apple/registry.h"
#include "sources/apple/residency.h"

static bool is_gpu_channel(const char *name)
{
    return text_equal(name, "GPUPH");
}

void apple_gpu_open(struct apple_gpu *gpu, const struct power_manager *manager)
{
    const struct apple_library *library = manager->library;
    *gpu = (struct apple_gpu){.library = library,
                              .accelerator = registry_find(library, ACCELERATOR_CLASS, NULL),
                              .levels = power_manager_gpu_levels(manager),
                              .owners.os = library->os};
    report_open(&gpu->report, library, "GPU Stats", "GPU Performance States", is_gpu_channel);
}

void apple_gpu_close(struct apple_gpu *gpu)
{
    owners_release(&gpu->owners);
    report_close(&gpu->report);
    registry_release(gpu->library, gpu->accelerator);
}

void apple_gpu_describe(const struct apple_gpu *gpu, struct erg_values *facts)
{
    values_set_text(facts, METRIC_FORM, "integrated");
    values_set(facts, METRIC_CORE_COUNT, GPU_LABEL,
               registry_number(gpu->library, gpu->accelerator, "gpu-core-count"));
    values_set(facts, METRIC_MEMORY_IS_SHARED, NULL, true);
    values_set(facts, METRIC_MEMORY_TOTAL, "system", sysctl_number(gpu->library, "hw.memsize"));
    levels_describe(&gpu->levels, GPU_LABEL, facts);
}

static struct usage read_usage(struct apple_gpu *gpu)
{
    cf_ref gains = report_new_gains(&gpu->report);
    struct report_channels channels = report_list(gpu->library, gains);
    struct residency residency = {0};
    for (long i = 0; i < channels.count; i++) {
        struct report_channel channel = report_channel_at(&channels, i);
        if (is_gpu_channel(channel.name.text))
            residency = residency_read(gpu->library, channel.ref);
    }
    cf_release(gpu->library, gains);
    residency.is_read &= residency_has_ticks(&residency);
    return residency_usage(&residency, gpu->levels.mhz + 1,
                           gpu->levels.count ? gpu->levels.count - 1 : 0);
}

static void put_usage(struct usage usage, struct reading *reading)
{
    values_set(&reading->values, METRIC_ENGINE_BUSY, GPU_LABEL, usage.active_ratio);
    values_set(&reading->values, METRIC_BUSY, NULL, usage.active_ratio);
    values_set(&reading->values, METRIC_SCALED_BUSY, NULL, usage.scaled_ratio);
    values_set(&reading->values, METRIC_FREQUENCY, GPU_LABEL, usage.mhz * 1e6);
    reading_put_missing(
        reading, &(struct missing_reading){.metric = METRIC_FREQUENCY,
                                           .cause = isnan(usage.active_ratio)
                                                        ? "IOReport gives no states of the GPU"
                                                        : "no table of frequencies fits the GPU"});
}

static void put_statistic(const struct apple_library *library, cf_ref statistics, const char *key,
                          struct missing_reading value, double scale, struct reading *reading)
{
    int64_t number;
    if (cf_number(library, cf_member(library, statistics, key), &number)) {
        reading_put(reading, value.metric, value.label, (double)number * scale);
        return;
    }
    value.cause = arena_format(&reading->arena, ACCELERATOR_CLASS " does not give '%s'", key);
    reading_put_missing(reading, &value);
}

static void read_statistics(const struct apple_gpu *gpu, struct reading *reading)
{
    const struct apple_library *library = gpu->library;
    cf_ref statistics = registry_new_property(library, gpu->accelerator, "PerformanceStatistics");
    put_statistic(library, statistics, "In use system memory",
                  (struct missing_reading){.metric = METRIC_MEMORY_USED, .label = "system"}, 1,
                  reading);
    put_statistic(library, statistics, "Alloc system memory",
                  (struct missing_reading){.metric = METRIC_MEMORY_ALLOCATED, .label = "system"}, 1,
                  reading);
    if (!gpu->report.subscription)
        put_statistic(library, statistics, "Device Utilization %",
                      (struct missing_reading){.metric = METRIC_BUSY}, 0.01, reading);
    cf_release(library, statistics);
}

void apple_gpu_read(struct apple_gpu *gpu, const struct read_request *request,
                    struct reading *reading)
{
    put_usage(read_usage(gpu), reading);
    read_statistics(gpu, reading);
    gpu->owners.only_pid = request->only_pid;
    apple_clients_read(gpu, reading);
}
