#include "sources/apple/gpu.h"

#include <limits.h>

#include "base/parse.h"
#include "sources/apple/registry.h"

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
    gpu->report = report_open(library, "GPU Stats", "GPU Performance States", is_gpu_channel);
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
    reading_put_cause(reading, METRIC_FREQUENCY, NULL,
                      isnan(usage.active_ratio) ? "IOReport gives no states of the GPU"
                                                : "no table of frequencies fits the GPU");
}

/* The load is in percent. The others are bytes of the system's memory. */
static void put_statistic(const struct apple_library *library, cf_ref statistics, const char *key,
                          enum metric metric, struct reading *reading)
{
    bool is_load = metric == METRIC_BUSY;
    const char *label = is_load ? NULL : "system";
    int64_t number;
    if (cf_number(library, cf_member(library, statistics, key), &number))
        reading_put(reading, metric, label, (double)number * (is_load ? 0.01 : 1));
    else
        reading_put_cause(reading, metric, label,
                          TEXT(ACCELERATOR_CLASS " does not give '%s'", key));
}

static void read_statistics(const struct apple_gpu *gpu, struct reading *reading)
{
    const struct apple_library *library = gpu->library;
    cf_ref statistics = registry_new_property(library, gpu->accelerator, "PerformanceStatistics");
    put_statistic(library, statistics, "In use system memory", METRIC_MEMORY_USED, reading);
    put_statistic(library, statistics, "Alloc system memory", METRIC_MEMORY_ALLOCATED, reading);
    if (!gpu->report.subscription)
        put_statistic(library, statistics, "Device Utilization %", METRIC_BUSY, reading);
    cf_release(library, statistics);
}

struct client_time apple_client_time(const struct apple_library *library, io_handle client)
{
    cf_ref queues = registry_new_property(library, client, "AppUsage");
    long count = cf_count(library, queues);
    struct client_time time = {.is_read = count >= 0};
    for (long i = 0; i < count && time.is_read; i++) {
        cf_ref queue = library->CFArrayGetValueAtIndex(queues, i);
        int64_t busy_ns = 0;
        time.is_read =
            cf_number(library, cf_member(library, queue, "accumulatedGPUTime"), &busy_ns);
        time.busy_ns += (uint64_t)busy_ns;
        time.queue_count++;
    }
    cf_release(library, queues);
    return time;
}

/* Of "pid 410, WindowServer". Gives 0 for another form. */
static int parse_creator(const char *creator, const char **name)
{
    const char *cursor = text_after(creator, "pid ");
    uint64_t pid;
    if (!cursor || !scan_u64(&cursor, &pid) || pid > INT_MAX)
        return 0;
    *name = text_after(cursor, ", ");
    return (int)pid;
}

static void describe_process(struct apple_gpu *gpu, io_handle entry, struct reading *reading,
                             struct raw_client *client)
{
    struct owners *owners = &gpu->owners;
    struct os_name creator = registry_text(gpu->library, entry, "IOUserClientCreator");
    const char *name = NULL;
    int pid = parse_creator(creator.text, &name);
    const struct owner *owner =
        pid && owners_meet(owners, pid) ? owners_confirm(owners, pid) : NULL;
    if (owner) {
        owner_describe(owner, reading, client);
        return;
    }
    client->excluded = owners->only_pid && owners->only_pid != pid;
    values_set(&client->values, METRIC_PID, NULL, pid ? (double)pid : NAN);
    values_set_text(&client->values, METRIC_NAME, name);
}

/* Gives false without memory. */
static bool read_client(struct apple_gpu *gpu, io_handle entry, struct reading *reading)
{
    const struct apple_library *library = gpu->library;
    uint64_t id;
    if (library->IORegistryEntryGetRegistryEntryID(entry, &id) != 0 ||
        ARRAY_FIND(&reading->clients, &id, order_u64s))
        return true;
    struct raw_client *client = reading_add_client(reading, id);
    if (!client)
        return false;
    struct client_time time = apple_client_time(library, entry);
    int64_t now_ns = library->os->reading_ns(library->os);
    struct raw_counter busy =
        counter_in_time(METRIC_ENGINE_BUSY, GPU_LABEL, time.busy_ns, now_ns, 1);
    busy.term_count = time.queue_count;
    if (time.is_read)
        reading_put_counter(reading, &client->counters, &busy);
    client->load_unknown = !time.is_read;
    values_set_if_plausible(&client->values, METRIC_CLIENT_ID, NULL, (double)id);
    describe_process(gpu, entry, reading, client);
    return true;
}

static void read_clients(struct apple_gpu *gpu, struct reading *reading)
{
    struct registry_walk walk = registry_children(gpu->library, gpu->accelerator, GPU_CLIENT_CLASS);
    while (registry_next(&walk))
        walk.is_stopped = !read_client(gpu, walk.entry, reading);
    if (!walk.is_listed)
        reading_put_missing(
            reading, &(struct missing_reading){.title = "processes",
                                               .cause = ACCELERATOR_CLASS " lists no clients"});
    owners_forget_others(&gpu->owners);
}

void apple_gpu_read(struct apple_gpu *gpu, const struct read_request *request,
                    struct reading *reading)
{
    put_usage(read_usage(gpu), reading);
    read_statistics(gpu, reading);
    gpu->owners.only_pid = request->only_pid;
    read_clients(gpu, reading);
}
