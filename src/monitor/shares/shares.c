#include "monitor/shares/shares.h"

#include <math.h>
#include <stdlib.h>

/* A counter that is slower than this may count whole joules, as Cray's does. */
static const double COARSE_PERIOD_S = 0.05;
static const double SLOW_PERIOD_S = 0.2;
static const double POLLING_JITTER_S = 0.04;

struct device_share *shares_find(const struct shares *shares, const char *id)
{
    return id ? ARRAY_FIND(&shares->devices, id, order_names) : NULL;
}

static struct device_share *share_of(const struct shares *shares, const struct erg_device *device)
{
    return shares_find(shares, device->id);
}

/* NULL if the client has none yet. */
static struct client_share *find_client(const struct device_share *share, uint64_t key)
{
    return ARRAY_SEARCH(&share->clients, &key, order_u64s);
}

/* A device that has not answered lists no clients, and they have not gone for that. */
static bool follow_clients(struct device_share *share, const struct erg_device *device)
{
    if (!device->clients.count && device->state != STATE_ACTIVE)
        return true;
    struct client_share *now = calloc(device->clients.count + 1, sizeof *now);
    if (!now)
        return false;
    for (size_t i = 0; i < device->clients.count; i++) {
        uint64_t key = device->clients.items[i].key;
        const struct client_share *known = find_client(share, key);
        now[i] = known ? *known : (struct client_share){key, NAN};
    }
    free(share->clients.items);
    share->clients.items = now;
    share->clients.count = share->clients.capacity = device->clients.count;
    ARRAY_SORT(&share->clients, order_u64s);
    return true;
}

/* Energy that comes after a wait also covers that wait, except where it was unmeasured. */
static double follow_drawn_time_s(struct device_share *share, const struct erg_device *device,
                                  double interval_s)
{
    struct draw drawn = share->drawn;
    share->waited_s += interval_s;
    if (drawn.joules == 0)
        return 0;
    double unmeasured_s = fmax(values_number(&device->values, METRIC_UNMEASURED_TIME), 0);
    double waited_s = share->waited_s - fmax(unmeasured_s - share->unmeasured_s, 0);
    share->waited_s = 0;
    share->unmeasured_s = unmeasured_s;
    return drawn.watts > 0 ? drawn.joules / drawn.watts : fmax(waited_s, interval_s / 10);
}

/* A slow counter's first energy covers whole periods. Gives the time that was left out of it. */
static double time_before_first_read_s(struct device_share *share, const struct erg_device *device)
{
    double period_s = values_number(&device->values, METRIC_SENSOR_PERIOD);
    if (share->first_drawn_s == 0)
        share->first_drawn_s = share->drawn_s;
    if (share->knows_period || share->drawn_s == 0 || !(period_s > SLOW_PERIOD_S) ||
        device_energy_follows_power(device))
        return 0;
    share->knows_period = true;
    double periods = fmax(ceil((share->first_drawn_s - POLLING_JITTER_S) / period_s), 1);
    return fmax(periods * period_s - share->first_drawn_s, 0);
}

/* A much slower counter has its power from whole periods, so a late read changes nothing. */
static double jitter_s_of(const struct erg_device *device, double poll_s)
{
    double period_s = values_number(&device->values, METRIC_SENSOR_PERIOD);
    if (device_energy_follows_power(device) || period_s > 2.25 * poll_s)
        return 0;
    return fmin(period_s, poll_s);
}

static bool follow_device(struct shares *shares, const struct erg_device *device, double interval_s)
{
    struct device_share *share = share_of(shares, device);
    if (!share && (share = ARRAY_PUSH(&shares->devices))) {
        share->hidden_cpu_load = NAN;
        text_copy(share->id, sizeof share->id, device->id);
    }
    if (!share)
        return false;
    double energy_j = fmax(values_number(&device->values, METRIC_ENERGY), share->energy_j);
    share->drawn =
        (struct draw){values_number(&device->values, METRIC_POWER), energy_j - share->energy_j};
    share->drawn_s = follow_drawn_time_s(share, device, interval_s);
    share->drawn_s += time_before_first_read_s(share, device);
    share->energy_j = energy_j;
    share->is_listed = true;
    share->jitter_s = jitter_s_of(device, seconds_of(shares->poll_ns));
    share->may_beat = !shares->poll_ns && !device_energy_follows_power(device);
    share->is_coarse |= values_number(&device->values, METRIC_SENSOR_PERIOD) > COARSE_PERIOD_S &&
                        !device_energy_follows_power(device) && share->drawn.joules > 0 &&
                        fabs(share->drawn.joules - round(share->drawn.joules)) < 1e-6;
    return follow_clients(share, device);
}

static void release_device(struct device_share *share)
{
    charges_release(&share->charges);
    free(share->clients.items);
}

static bool follow_devices(struct shares *shares, const struct erg_snapshot *snapshot)
{
    bool has_memory = true;
    ARRAY_EACH(struct device_share, share, &shares->devices)
        share->is_listed = false;
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices)
        has_memory &= follow_device(shares, device, seconds_of(snapshot->interval_ns));
    for (size_t i = shares->devices.count; i--;) {
        if (!shares->devices.items[i].is_listed) {
            release_device(&shares->devices.items[i]);
            ARRAY_REMOVE(&shares->devices, i);
        }
    }
    return has_memory;
}

static struct draw less(struct draw draw, struct draw part)
{
    return (struct draw){draw.watts - part.watts, draw.joules - part.joules};
}

const char *share_method_of(const struct device_share *share)
{
    static const char *const words[] = {
        [IDLE_ASSUMED] = "assumed_idle", [IDLE_FITTED] = "fitted_idle", [IDLE_SEEN] = "above_idle"};
    return words[share->charges.model.idle_source];
}

/* "Other" is the draw less the idle, the unattributed and the listed clients' parts. */
static void report_parts(const struct device_share *share, struct erg_device *device)
{
    const struct charges *charges = &share->charges;
    struct erg_values *values = &device->values;
    if (charges->knows_load) {
        values_set_text(values, METRIC_SHARE_METHOD, share_method_of(share));
        values_set(values, METRIC_IDLE_POWER, NULL, charges->idle_w);
        values_set(values, METRIC_IDLE_ENERGY, NULL, charges->idle_j);
    }
    values_set(values, METRIC_UNATTRIBUTED_POWER, NULL, charges->unattributed_w);
    values_set(values, METRIC_UNATTRIBUTED_ENERGY, NULL, charges->unattributed_j);

    struct draw other = {values_number(values, METRIC_POWER) - charges->idle_w -
                             charges->unattributed_w,
                         share->energy_j - charges->idle_j - charges->unattributed_j};
    ARRAY_EACH(const struct erg_client, client, &device->clients) {
        if (!client->is_unwanted)
            other =
                less(other, (struct draw){fmax(values_number(&client->values, METRIC_POWER), 0),
                                          fmax(values_number(&client->values, METRIC_ENERGY), 0)});
    }
    values_set(values, METRIC_OTHER_POWER, NULL, other.watts < 0 ? 0 : other.watts);
    values_set(values, METRIC_OTHER_ENERGY, NULL, fmax(other.joules, 0));
}

static bool command_goes_on(const struct member_list *list, const struct process_set *process_set)
{
    ARRAY_EACH(const struct member, member, &list->members) {
        double pid = member->load > 0 ? values_number(&member->client->values, METRIC_PID) : 0;
        if (pid > 0 && process_set->has_process(process_set, (int)pid))
            return true;
    }
    return false;
}

/*
 * A sensor shows the last of a command's work only after the end. Where the work goes on, as in a
 * program that measures itself, no more time counts than the command took.
 */
static double open_ratio_of(const struct device_share *share, const struct erg_device *device,
                            const struct work *work, const struct command_state *command)
{
    if (!command || !command->process_set)
        return 1;
    if (command->process_set->works_throughout)
        return command->within_ratio;
    if (command->since_end_s < 0)
        return 1;
    double window_s = fmax(values_number(&device->values, METRIC_SENSOR_WINDOW), 0);
    double period_s = work->traits.period_s;
    double missing_s = command->duration_s - share->open_s;
    if ((work->traits.is_cpu && command->process_set->was_running) ||
        command_goes_on(&share->charges.member_list, command->process_set))
        return work->drawn_s > 0 ? fmin(fmax(missing_s / work->drawn_s, 0), 1) : 0;
    double lag_s = device_energy_follows_power(device) ? window_s + period_s : period_s;
    return command->since_end_s < lag_s || missing_s > period_s;
}

/* Gives whether the device has energy, and so parts to report. */
static bool share_out(struct device_share *share, struct erg_snapshot *snapshot,
                      struct erg_device *device, struct work *work,
                      const struct command_state *command)
{
    work->command = command;
    work->span_s = seconds_of(snapshot->interval_ns);
    work->traits.period_s = fmax(values_number(&device->values, METRIC_SENSOR_PERIOD), 0);
    work->traits.jitter_s = share->jitter_s;
    work->traits.may_beat = share->may_beat;
    work->traits.step_j =
        fmax(values_number(&device->values, METRIC_SENSOR_STEP), share->is_coarse);
    work->drawn = share->drawn;
    work->drawn_s = share->drawn_s;
    work->open_ratio = open_ratio_of(share, device, work, command);
    share->open_s += work->drawn_s * work->open_ratio;
    snapshot->arena.failed |= !charges_add(&share->charges, work, device);
    return values_has(&device->values, METRIC_ENERGY) && !snapshot->arena.failed;
}

/* The least idle draw that was seen on another GPU of the same name; 0 if there is none. */
static double twin_idle_w(const struct shares *shares, const struct erg_snapshot *snapshot,
                          const struct erg_device *gpu)
{
    const char *name = values_text(&gpu->values, METRIC_NAME);
    double idle_w = NAN;
    ARRAY_EACH(const struct erg_device, other, &snapshot->devices) {
        if (other == gpu || !name || !text_equal(values_text(&other->values, METRIC_NAME), name))
            continue;
        const struct power_model *model = &share_of(shares, other)->charges.model;
        if (model->idle_source == IDLE_SEEN)
            idle_w = fmin(idle_w, model->watts[PARTY_IDLE]);
    }
    return fmax(idle_w, 0);
}

static void share_gpu(struct shares *shares, struct erg_snapshot *snapshot, struct erg_device *gpu,
                      const struct command_state *command)
{
    struct device_share *share = share_of(shares, gpu);
    struct work work = work_of_gpu(snapshot, gpu, &share->charges.member_list);
    if (share->charges.model.idle_source != IDLE_SEEN)
        work.traits.twin_idle_w = twin_idle_w(shares, snapshot, gpu);
    if (!share_out(share, snapshot, gpu, &work, command))
        return;
    ARRAY_EACH(const struct member, member, &share->charges.member_list.members) {
        if (!isnan(member->paid.watts))
            values_set(&member->client->values, METRIC_POWER, NULL, member->paid.watts);
        if (!isnan(member->paid.joules))
            values_set(&member->client->values, METRIC_ENERGY, NULL,
                       member->paid_j - member->corrected_j);
    }
    report_parts(share, gpu);
}

static void follow_unmeasured_gpu(struct shares *shares, struct erg_snapshot *snapshot,
                                  struct erg_device *gpu)
{
    struct charges *charges = &share_of(shares, gpu)->charges;
    struct work work = work_of_gpu(snapshot, gpu, &charges->member_list);
    snapshot->arena.failed |= !charges_add_time(charges, &work, gpu);
}

bool device_is_measured_within(const struct erg_device *part, const struct erg_device *holder)
{
    return text_equal(part->part_of, holder->id) && values_has(&part->values, METRIC_ENERGY) &&
           !values_lists(&part->values, METRIC_COVERS, holder->id);
}

static void take_off_inner_parts(const struct shares *shares, const struct erg_snapshot *snapshot,
                                 const struct erg_device *cpu)
{
    struct draw *drawn = &share_of(shares, cpu)->drawn;
    ARRAY_EACH(const struct erg_device, part, &snapshot->devices) {
        if (!device_is_measured_within(part, cpu))
            continue;
        struct draw inner = share_of(shares, part)->drawn;
        *drawn = less(*drawn, (struct draw){fmin(fmax(inner.watts, 0), drawn->watts),
                                            fmin(inner.joules, drawn->joules)});
    }
}

static void give_cpu_shares(struct shares *shares, struct erg_snapshot *snapshot,
                            const struct member_list *processes)
{
    ARRAY_EACH(struct erg_device, device, &snapshot->devices) {
        ARRAY_EACH(struct erg_client, client, &device->clients) {
            double pid = fmax(values_number(&client->values, METRIC_PID), 0);
            const struct member *process = member_list_find(processes, (uint64_t)pid);
            double *sum_j = &find_client(share_of(shares, device), client->key)->cpu_energy_j;
            if (process && !isnan(process->paid.joules)) {
                *sum_j = fmax(*sum_j, 0) + process->paid.joules;
                values_add(&client->values, METRIC_CPU_POWER, NULL, process->paid.watts);
            }
            values_set(&client->values, METRIC_CPU_ENERGY, NULL, *sum_j);
        }
    }
}

/* The kernel gives no load for an interval within one tick, so the last hidden load stands in. */
static void complete_cpu_loads(struct device_share *share, struct work *work,
                               const struct command_state *command, double capacity_s)
{
    const struct process_set *process_set = command ? command->process_set : NULL;
    double listed_load = 0, own_load = process_set ? command->cpu_s / capacity_s : 0;
    ARRAY_EACH(const struct member, process, &share->charges.member_list.members) {
        if (!process->client)
            continue;
        listed_load += process->load;
        if (process_set && process_set->has_process(process_set, (int)process->key))
            own_load -= process->load;
    }
    work->command_load = isfinite(own_load) ? own_load : NAN;
    listed_load += isfinite(own_load) ? own_load : 0;
    if (!isnan(work->load))
        share->hidden_cpu_load = fmax(work->load - listed_load, 0);
    else
        work->load = share->hidden_cpu_load + listed_load;
}

static void share_cpu(struct shares *shares, struct erg_snapshot *snapshot, struct erg_device *cpu,
                      const struct command_state *command)
{
    struct device_share *share = share_of(shares, cpu);
    struct work work = work_of_cpus(snapshot, &share->charges.member_list);
    double interval_s = seconds_of(snapshot->interval_ns);
    complete_cpu_loads(share, &work, command, work_cpu_count(snapshot) * interval_s);
    take_off_inner_parts(shares, snapshot, cpu);
    if (!share_out(share, snapshot, cpu, &work, command))
        return;
    report_parts(share, cpu);
    if (!values_flag(&cpu->values, METRIC_IN_TOTAL))
        cpu->corrections.count = 0;
    else if (!isnan(share->hidden_cpu_load))
        give_cpu_shares(shares, snapshot, &share->charges.member_list);
}

void shares_apply(struct shares *shares, struct erg_snapshot *snapshot,
                  const struct command_state *command)
{
    snapshot->arena.failed |= !follow_devices(shares, snapshot);
    ARRAY_EACH(struct erg_device, device, &snapshot->devices) {
        if (snapshot->arena.failed)
            return;
        /* A command may use a device that has no sensor, or whose sensor has yet to move. */
        bool has_shares = command || values_has(&device->values, METRIC_ENERGY);
        if (has_shares && device_is_accelerator(device))
            share_gpu(shares, snapshot, device, command);
        else if (has_shares && device->kind == DEVICE_KIND_CPU)
            share_cpu(shares, snapshot, device, command);
        else if (device_is_accelerator(device) && !work_is_anothers(snapshot, device))
            follow_unmeasured_gpu(shares, snapshot, device);
    }
}

void shares_restart(struct shares *shares)
{
    ARRAY_EACH(struct device_share, share, &shares->devices) {
        share->energy_j = share->open_s = share->waited_s = share->unmeasured_s = 0;
        share->clients.count = 0;
        charges_restart(&share->charges);
    }
}

void shares_release(struct shares *shares)
{
    ARRAY_EACH(struct device_share, share, &shares->devices)
        release_device(share);
    free(shares->devices.items);
    *shares = (struct shares){0};
}
