/* Energy and GPU time by process, user and job, from the growth of the clients' sums. */
#include "analysis/internal.h"

struct process_totals {
    struct usage who;
    struct erg_values owners; /* its user and its job, to group it by */
    struct consumption used;
    bool belongs_to_rank;
    size_t run_number;   /* that last added to it */
    uint64_t cpu_sample; /* its CPU energy is repeated on each client, and counts once a sample */
};

/* One client in one run. */
struct client_state {
    struct consumption counted;
    bool is_own; /* it belongs to the rank that made the run */
    /* What it has added to a process. */
    struct process_totals *process;
    struct device_totals *device;
    double added_j;
};

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

/* Outside Slurm, a pod or else a container stands for the job. */
static const char *job_of(const struct erg_values *client)
{
    if (values_has(client, METRIC_JOB))
        return values_text(client, METRIC_JOB);
    return values_text(client, values_has(client, METRIC_POD) ? METRIC_POD : METRIC_CONTAINER);
}

static struct process_totals *find_process(struct analysis *analysis,
                                           const struct erg_values *client)
{
    const struct node_totals *node = analysis->run.node;
    struct arena *arena = &analysis->arena;
    double pid = fmax(values_number(client, METRIC_PID), values_number(client, METRIC_HOST_PID));
    const char *name = values_text(client, METRIC_NAME), *user = values_text(client, METRIC_USER);
    const char *job = job_of(client);
    const char *key = analysis_key(analysis, "%zu %.0f\n%s\n%s\n%s", node->number, pid,
                                   or_empty(name), or_empty(user), or_empty(job));
    struct process_totals *process = index_find(&analysis->usage.processes, key);
    if (process || !(process = index_add(&analysis->usage.processes, arena, key, sizeof *process)))
        return process;
    process->who = (struct usage){node->host, arena_copy(arena, name), arena_copy(arena, user),
                                  arena_copy(arena, job), .pid = pid};
    process->owners.arena = arena;
    values_set_text(&process->owners, METRIC_USER, user);
    values_set_text(&process->owners, METRIC_JOB, job);
    process->used = UNKNOWN_CONSUMPTION;
    return process;
}

static double total_before(const struct erg_values *client, enum metric total, enum metric rate,
                           double interval_s)
{
    return values_number(client, total) - fmax(values_number(client, rate), 0) * interval_s;
}

/* What a client had gathered before the first record of a file is not that file's. */
static struct consumption used_before(const struct run_state *run, const struct erg_values *client,
                                      double interval_s)
{
    struct consumption used = {0};
    bool began_before = !run->has_sample && !run->began_with_monitoring;
    if (began_before) {
        used.energy_j = total_before(client, METRIC_ENERGY, METRIC_POWER, interval_s);
        used.cpu_energy_j = total_before(client, METRIC_CPU_ENERGY, METRIC_CPU_POWER, interval_s);
    }
    /* A sampler that ranks share has counted busy time since before this run. */
    if (began_before || run->header.energy_period_ns)
        used.busy_s = total_before(client, METRIC_BUSY_TIME, METRIC_BUSY, interval_s);
    return used;
}

static struct client_state *find_client(struct analysis *analysis, const struct erg_device *device,
                                        const struct erg_values *client, double interval_s)
{
    struct usage_totals *usage = &analysis->usage;
    /* A DRM client keeps its id when it passes to another process. */
    bool has_id = values_has(client, METRIC_CLIENT_ID);
    double number = has_id ? values_number(client, METRIC_CLIENT_ID) : client_process(client);
    const char *key = analysis_key(analysis, "%d %.0f %s", has_id, number, device->id);
    struct client_state *state = index_find(&usage->clients, key);
    if (!state && (state = index_add(&usage->clients, &usage->clients_arena, key, sizeof *state)))
        state->counted = used_before(&analysis->run, client, interval_s);
    analysis->arena.failed |= !state;
    return state;
}

/*
 * Each rank has a view of every process, and that of its own is the best. For the other processes,
 * the first rank to cover a time counts.
 */
static double weight_of_view(const struct analysis *analysis, const struct erg_device *device,
                             struct client_state *client, struct process_totals *process,
                             double fresh_ratio)
{
    if (analysis->run.header.rank >= 0 && !client->is_own)
        client->is_own =
            values_lists(&device->values, METRIC_COMMAND_PIDS, TEXT("%.0f", process->who.pid));
    bool is_from_other_run = process->run_number != analysis->result.runs.count;
    if (is_from_other_run && process->belongs_to_rank && !client->is_own)
        return 0;
    if (is_from_other_run && !process->belongs_to_rank && client->is_own)
        process->used = UNKNOWN_CONSUMPTION;
    process->belongs_to_rank |= client->is_own;
    process->run_number = analysis->result.runs.count;
    return process->belongs_to_rank ? 1 : fresh_ratio;
}

/* A correction can be negative, but it cannot take a sum below 0. */
static void add_gain(struct client_state *client, struct process_totals *process,
                     struct device_totals *device, struct consumption gain, double weight)
{
    struct consumption *used = &process->used;
    double joules = gain.energy_j * weight;
    consumption_add(used,
                    (struct consumption){joules, gain.cpu_energy_j * weight, gain.busy_s * weight});
    if (used->energy_j < 0)
        used->energy_j = 0;
    if (used->cpu_energy_j < 0)
        used->cpu_energy_j = 0;
    if (isnan(joules))
        return;
    client->added_j = joules + (client->process == process ? client->added_j : 0);
    client->process = process;
    client->device = device;
    device->clients_j += joules;
}

void usage_add_clients(struct analysis *analysis, const struct erg_device *device,
                       struct device_totals *totals, double fresh_ratio, double interval_s)
{
    ARRAY_EACH(const struct erg_client, client, &device->clients) {
        struct client_state *state = find_client(analysis, device, &client->values, interval_s);
        struct process_totals *process = find_process(analysis, &client->values);
        if (!state || !process)
            return;
        struct consumption gain = client_gain(&client->values, &state->counted);
        if (process->cpu_sample == analysis->usage.sample_count)
            gain.cpu_energy_j = NAN;
        else if (!isnan(gain.cpu_energy_j))
            process->cpu_sample = analysis->usage.sample_count;
        add_gain(state, process, totals, gain,
                 weight_of_view(analysis, device, state, process, fresh_ratio));
    }
}

/* They are for the run's time so far, of which another rank may have covered some. */
void usage_add_corrections(struct analysis *analysis, const struct erg_device *device,
                           struct device_totals *totals, double fresh_ratio)
{
    ARRAY_EACH(const struct erg_client, correction, &device->corrections) {
        struct client_state *state = find_client(analysis, device, &correction->values, 0);
        struct process_totals *process = find_process(analysis, &correction->values);
        if (!state || !process)
            return;
        add_gain(state, process, totals, correction_gain(&correction->values),
                 weight_of_view(analysis, device, state, process, fresh_ratio));
    }
}

void usage_cap_clients(struct analysis *analysis)
{
    const struct index *clients = &analysis->usage.clients;
    for (size_t i = 0; i < clients->slot_count; i++) {
        const struct client_state *client = clients->slots[i].value;
        if (!client || !client->process)
            continue;
        double drawn_j = analysis->run.devices.items[client->device->run_index].drawn_j;
        if (client->device->clients_j > drawn_j)
            client->process->used.energy_j -=
                client->added_j * (1 - drawn_j / client->device->clients_j);
    }
}

static void add_usage(usages *list, struct arena *arena, struct usage who, struct consumption used)
{
    who.energy_j = used.energy_j;
    who.cpu_energy_j = used.cpu_energy_j;
    who.gpu_time_s = used.busy_s;
    ARENA_APPEND(arena, list, &who);
}

static int compare_usages(const void *first, const void *second)
{
    const struct usage *a = first, *b = second;
    int order = ORDER_OF(fmax(b->energy_j, -1), fmax(a->energy_j, -1));
    if (!order)
        order = ORDER_OF(fmax(b->gpu_time_s, -1), fmax(a->gpu_time_s, -1));
    return order ? order : ORDER_OF(a->pid, b->pid);
}

static void list_groups(usages *list, struct arena *arena, const group_members *processes,
                        enum grouping grouping)
{
    client_groups groups = group_clients(processes, grouping, arena);
    ARRAY_EACH(const struct client_group, group, &groups) {
        struct usage who = {.user = grouping == GROUP_USER ? group->key : NULL,
                            .job = grouping == GROUP_JOB ? group->key : NULL,
                            .pid = NAN};
        if (group->key)
            add_usage(list, arena, who, client_group_gain(group));
    }
    ARRAY_SORT(list, compare_usages);
}

void usage_finish(struct analysis *analysis)
{
    const struct index *index = &analysis->usage.processes;
    struct result *result = &analysis->result;
    struct arena *arena = &analysis->arena;
    group_members processes = {0};
    for (size_t i = 0; i < index->slot_count; i++) {
        const struct process_totals *process = index->slots[i].value;
        if (!process)
            continue;
        add_usage(&result->processes, arena, process->who, process->used);
        ARENA_APPEND(arena, &processes,
                     &(struct group_member){&process->owners, .gain = process->used});
    }
    ARRAY_SORT(&result->processes, compare_usages);
    list_groups(&result->users, arena, &processes, GROUP_USER);
    list_groups(&result->jobs, arena, &processes, GROUP_JOB);
}
