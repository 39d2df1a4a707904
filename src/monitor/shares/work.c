#include "monitor/shares/work.h"

#include <math.h>

#include "monitor/energy/totals.h"

static const double QUIET_LOAD = 0.02;
static const double QUIET_CORES = 0.15;
static const double QUIET_SHARE_OF_CORES = 0.005;
/* What full load adds to the idle draw of a usual GPU and CPU, in units of that draw. */
static const double GPU_RANGE = 7;
static const double CPU_RANGE = 3;
/* A driver that samples its load shows the end of some work this late. */
static const double SAMPLED_LOAD_LAG_S = 0.4;

static bool measures(const struct erg_snapshot *snapshot, const struct erg_device *gpu,
                     const struct erg_device *device)
{
    return device == gpu || (device->clients.count && !values_has(&device->values, METRIC_ENERGY) &&
                             totals_encloses(snapshot, gpu, device));
}

/* A partition has about the same part of the engines as of the memory. */
static double load_of_client(const struct erg_values *client, const struct erg_device *lister,
                             const struct erg_device *gpu, double interval_s)
{
    double load = values_number(client, METRIC_BUSY);
    if (values_flag(client, METRIC_ENDED))
        return values_number(client, METRIC_LIFETIME_BUSY) *
               fmin(values_number(client, METRIC_RUN_TIME) / interval_s, 1);
    if (lister == gpu)
        return load;
    if (isnan(load) && lister->clients.count == 1)
        load = values_number(&lister->values, METRIC_BUSY);
    return load * values_get(&lister->values, METRIC_MEMORY_TOTAL, gpu->main_pool) /
           values_get(&gpu->values, METRIC_MEMORY_TOTAL, gpu->main_pool);
}

/* Where the load is a sum over some of the clients, the time powered up tells of the rest. */
static double load_of_device(const struct erg_device *gpu)
{
    if (gpu->busy_method == BUSY_FROM_DRIVER)
        return values_number(&gpu->values, METRIC_BUSY);
    return gpu->busy_method == BUSY_FROM_CLIENTS ? NAN : device_awake_ratio(gpu);
}

/* Two partitions may number their clients alike. */
static uint64_t key_on(const struct erg_device *lister, uint64_t key)
{
    for (const char *letter = lister->id; *letter; letter++)
        key = key * 33 + (unsigned char)*letter;
    return key;
}

static void add_consumers(struct erg_snapshot *snapshot, const struct erg_device *lister,
                          const struct erg_device *gpu, consumers *found)
{
    double interval_s = seconds_of(snapshot->interval_ns);
    ARRAY_EACH(struct erg_client, client, &lister->clients) {
        struct consumer *added = ARENA_PUSH(&snapshot->arena, found);
        if (added)
            *added =
                (struct consumer){.key = lister == gpu ? client->key : key_on(lister, client->key),
                                  .client = client,
                                  .load = load_of_client(&client->values, lister, gpu, interval_s)};
    }
}

struct work work_of_gpu(struct erg_snapshot *snapshot, const struct erg_device *gpu)
{
    const struct erg_values *values = &gpu->values;
    struct work work = {.traits = {.quiet_load = QUIET_LOAD,
                                   .usual_range = GPU_RANGE,
                                   .limit_w = fmax(values_number(values, METRIC_POWER_LIMIT), 0),
                                   .samples_load = values_has(values, METRIC_CLIENT_LOAD_WORKS)},
                        .load = load_of_device(gpu),
                        .stranger_load = fmax(values_number(values, METRIC_STRANGER_BUSY), 0),
                        .holder_pids = values_text(values, METRIC_HOLDER_PIDS)};
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (measures(snapshot, gpu, device))
            add_consumers(snapshot, device, gpu, &work.consumers);
    }
    ARRAY_EACH(struct consumer, consumer, &work.consumers)
        consumer->is_server = work.traits.samples_load && consumer->client->serves_others;
    work.lists_consumers = work.consumers.count || gpu->state == STATE_ACTIVE;
    work.traits.may_hide_work = isnan(work.load) && gpu->busy_method != BUSY_FROM_CLIENTS;
    work.has_some_load = !isnan(work.load) || values_has(values, METRIC_BUSY);
    work.linger_s = fmax(values_number(values, METRIC_SENSOR_WINDOW),
                         work.traits.samples_load ? SAMPLED_LOAD_LAG_S : 0);
    return work;
}

double work_cpu_count(const struct erg_snapshot *snapshot)
{
    double count = 0;
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices)
        count += fmax(values_number(&device->values, METRIC_CPU_COUNT), 0);
    return count;
}

static int compare_keys(const void *a, const void *b)
{
    return ORDER_OF(((const struct consumer *)a)->key, ((const struct consumer *)b)->key);
}

/* Each process counts once, however many clients it has. They come in the order of their PIDs. */
static consumers find_processes(struct erg_snapshot *snapshot, double cpu_count)
{
    consumers found = {0};
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        ARRAY_EACH(struct erg_client, client, &device->clients) {
            double pid = values_number(&client->values, METRIC_PID);
            double load = values_number(&client->values, METRIC_CPU) / cpu_count;
            struct consumer *added =
                pid > 0 && isfinite(load) ? ARENA_PUSH(&snapshot->arena, &found) : NULL;
            if (added)
                *added = (struct consumer){.key = (uint64_t)pid, .client = client, .load = load};
        }
    }
    ARRAY_SORT(&found, compare_keys);
    size_t kept = 0;
    ARRAY_EACH(const struct consumer, consumer, &found) {
        if (!kept || found.items[kept - 1].key != consumer->key)
            found.items[kept++] = *consumer;
    }
    found.count = kept;
    return found;
}

const struct consumer *work_find_process(const consumers *processes,
                                         const struct erg_client *client)
{
    struct consumer wanted = {.key = (uint64_t)fmax(values_number(&client->values, METRIC_PID), 0)};
    size_t index = ARRAY_LOWER_BOUND(processes, &wanted, compare_keys);
    bool found = index < processes->count && processes->items[index].key == wanted.key;
    return found ? &processes->items[index] : NULL;
}

struct work work_of_cpus(struct erg_snapshot *snapshot)
{
    double busy = 0, count = work_cpu_count(snapshot);
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        double cpus = values_number(&device->values, METRIC_CPU_COUNT);
        busy += isnan(cpus) ? 0 : values_number(&device->values, METRIC_BUSY) * cpus;
    }
    return (struct work){
        .consumers = find_processes(snapshot, count),
        .traits = {.quiet_load = fmax(QUIET_CORES / fmax(count, 1), QUIET_SHARE_OF_CORES),
                   .usual_range = CPU_RANGE,
                   .is_cpu = true},
        .load = busy / count,
        .has_some_load = !isnan(busy / count),
        .lists_consumers = true};
}
