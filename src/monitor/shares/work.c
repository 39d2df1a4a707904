#include "monitor/shares/work.h"

#include <math.h>

#include "monitor/energy/totals.h"
#include "monitor/shares/members.h"

/* Below these loads, a GPU or the CPUs count as idle. */
static const double QUIET_LOAD = 0.02;
static const double QUIET_CORES = 0.15;
static const double QUIET_SHARE_OF_CORES = 0.005;
/* What full load adds to the idle draw of a usual GPU and CPU, in units of that draw. */
static const double GPU_RANGE = 7;
static const double CPU_RANGE = 3;
/* A driver that samples its load shows the end of some work this late. */
static const double SAMPLED_LOAD_LAG_S = 0.4;

/* A partition has no sensor, so its clients share the energy of the GPU that holds it. */
static bool measures(const struct erg_snapshot *snapshot, const struct erg_device *gpu,
                     const struct erg_device *device)
{
    return device == gpu || (device->clients.count && !values_has(&device->values, METRIC_ENERGY) &&
                             totals_encloses(snapshot, gpu, device));
}

bool work_is_anothers(const struct erg_snapshot *snapshot, const struct erg_device *gpu)
{
    if (values_has(&gpu->values, METRIC_ENERGY))
        return false;
    ARRAY_EACH(const struct erg_device, other, &snapshot->devices) {
        if (other != gpu && device_is_accelerator(other) && totals_encloses(snapshot, other, gpu))
            return true;
    }
    return false;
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

/* A video engine's work is not in every driver's figure for the whole device. */
static double top_load_of(const struct erg_device *device)
{
    if (device->busy_method == BUSY_FROM_VISIBLE_CLIENTS)
        return device_awake_ratio(device);
    return fmax(values_number(&device->values, METRIC_BUSY),
                values_highest(&device->values, METRIC_ENGINE_BUSY));
}

/* Two partitions may number their clients alike. */
static uint64_t key_on(const struct erg_device *lister, uint64_t key)
{
    for (const char *letter = lister->id; *letter; letter++)
        key = key * 33 + (unsigned char)*letter;
    return key;
}

static void add_clients(struct erg_snapshot *snapshot, const struct erg_device *lister,
                        const struct erg_device *gpu, struct member_list *list)
{
    ARRAY_EACH(struct erg_client, client, &lister->clients) {
        uint64_t key = lister == gpu ? client->key : key_on(lister, client->key);
        double load =
            load_of_client(&client->values, lister, gpu, seconds_of(snapshot->interval_ns));
        snapshot->arena.failed |= !member_list_add(list, key, client, load);
    }
}

struct work work_of_gpu(struct erg_snapshot *snapshot, const struct erg_device *gpu,
                        struct member_list *list)
{
    const struct erg_values *values = &gpu->values;
    struct work work = {.traits = {.quiet_load = QUIET_LOAD,
                                   .usual_range = GPU_RANGE,
                                   .limit_w = fmax(values_number(values, METRIC_POWER_LIMIT), 0),
                                   .samples_load = values_has(values, METRIC_CLIENT_LOAD_WORKS)},
                        .load = load_of_device(gpu),
                        .top_load = NAN,
                        .span_s = seconds_of(snapshot->interval_ns),
                        .can_be_held =
                            !device_is_node_sensor(gpu) && !work_is_anothers(snapshot, gpu),
                        .stranger_load = fmax(values_number(values, METRIC_STRANGER_BUSY), 0),
                        .holder_pids = values_text(values, METRIC_HOLDER_PIDS)};
    member_list_advance(list, seconds_of(snapshot->interval_ns));
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (measures(snapshot, gpu, device)) {
            add_clients(snapshot, device, gpu, list);
            work.top_load = fmax(work.top_load, top_load_of(device));
            work.has_clients |= device->clients.count > 0;
        }
    }
    work.is_silent = !work.has_clients && gpu->state != STATE_ACTIVE;
    work.traits.may_hide_work = isnan(work.load) && gpu->busy_method != BUSY_FROM_CLIENTS;
    work.traits.hides_clients = !isnan(work.load) && gpu->traits & TRAIT_USERS_UNKNOWN;
    work.has_some_load = !isnan(work.load) || values_has(values, METRIC_BUSY);
    work.traits.linger_s = fmax(values_number(values, METRIC_SENSOR_WINDOW),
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

/* The key is the PID, so that a process counts once however many clients it has. */
static void add_processes(struct erg_snapshot *snapshot, const struct erg_device *device,
                          double cpu_count, struct member_list *list)
{
    ARRAY_EACH(struct erg_client, client, &device->clients) {
        double pid = values_number(&client->values, METRIC_PID);
        double load = values_number(&client->values, METRIC_CPU) / cpu_count;
        if (pid > 0 && isfinite(load))
            snapshot->arena.failed |= !member_list_add(list, (uint64_t)pid, client, load);
    }
}

struct work work_of_cpus(struct erg_snapshot *snapshot, struct member_list *list)
{
    double busy = 0, count = work_cpu_count(snapshot);
    member_list_advance(list, seconds_of(snapshot->interval_ns));
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        double cpus = values_number(&device->values, METRIC_CPU_COUNT);
        busy += isnan(cpus) ? 0 : values_number(&device->values, METRIC_BUSY) * cpus;
        add_processes(snapshot, device, count, list);
    }
    return (struct work){
        .traits = {.quiet_load = fmax(QUIET_CORES / fmax(count, 1), QUIET_SHARE_OF_CORES),
                   .usual_range = CPU_RANGE,
                   .is_cpu = true},
        .load = busy / count,
        .has_some_load = !isnan(busy / count)};
}
