/* The machine as a whole: memory, swap, the memory controllers' traffic and platform power. */
#include <errno.h>
#include <math.h>

#include "sources/host/parts.h"
#include "sources/linux/memory.h"
#include "sources/linux/remedies.h"

enum {
    DIRECTIONS = 2
};

/* The scale leads to MiB. */
static int open_controller(struct host_device *device, const char *name, const char *event_suffix)
{
    static const char *const events[DIRECTIONS] = {"data_read", "data_write"};
    struct memory_controller *controller = &device->controllers[device->controller_count];
    int error = pmu_find(&controller->pmu, device->os, name);
    for (size_t i = 0; error >= 0 && i < DIRECTIONS; i++) {
        uint64_t config;
        double scale = 0;
        error = pmu_describe_event(&controller->pmu, PATH("%s%s", events[i], event_suffix), &config,
                                   &scale);
        if (!error)
            error = pmu_add_event(&controller->pmu, config);
        controller->bytes_per_count = scale * 1024 * 1024;
    }
    if (error >= 0) {
        device->controller_count++;
        return 0;
    }
    pmu_close(&controller->pmu);
    if (error != -ENOENT)
        device->controller_error = error;
    return error;
}

void system_probe(struct host_device *device)
{
    rapl_probe(&device->rapl, device->os, RAPL_PLATFORM, 0);
    if (open_controller(device, "uncore_imc", "s") != -ENOENT)
        return;
    for (int i = 0; i < MEMORY_CONTROLLER_LIMIT; i++)
        open_controller(device, PATH("uncore_imc_free_running_%d", i), "");
}

static int read_traffic(const struct host_device *device, struct reading *reading)
{
    struct raw_counter sums[DIRECTIONS] = {{.label = "read"}, {.label = "write"}};
    for (size_t i = 0; i < device->controller_count; i++) {
        struct pmu_counts counts;
        int error = pmu_read(&device->controllers[i].pmu, &counts);
        if (error)
            return error;
        for (size_t direction = 0; direction < DIRECTIONS; direction++) {
            struct raw_counter *sum = &sums[direction];
            sum->metric = METRIC_MEMORY_TRAFFIC;
            sum->count += counts.values[direction];
            sum->clock = counts.enabled_ns;
            sum->time_ns = counts.time_ns;
            sum->scale = device->controllers[i].bytes_per_count * 1e9;
        }
    }
    for (size_t direction = 0; device->controller_count && direction < DIRECTIONS; direction++)
        reading_put_counter(reading, &reading->counters, &sums[direction]);
    return 0;
}

static void put_known(struct reading *reading, enum metric metric, const char *label, double bytes)
{
    if (!isnan(bytes))
        reading_put(reading, metric, label, bytes);
}

void system_read(struct host_device *device, struct reading *reading)
{
    struct main_memory memory;
    int error = main_memory_read(device->os, &memory);
    put_known(reading, METRIC_MEMORY_TOTAL, "system", memory.total_bytes);
    put_known(reading, METRIC_MEMORY_USED, "system", memory.total_bytes - memory.available_bytes);
    put_known(reading, METRIC_SWAP_TOTAL, NULL, memory.swap_total_bytes);
    put_known(reading, METRIC_SWAP_USED, NULL, memory.swap_total_bytes - memory.swap_free_bytes);
    if (!values_has(&reading->values, METRIC_MEMORY_USED))
        reading_put_failure(reading, METRIC_MEMORY_USED, NULL, "/proc/meminfo",
                            error ? error : -EBADMSG, NULL);

    error = device->controller_error ? device->controller_error : read_traffic(device, reading);
    if (error)
        reading_put_failure(reading, METRIC_MEMORY_TRAFFIC, NULL, "the perf PMU 'uncore_imc'",
                            error, REMEDY_PERF_EVENTS);
}
