/* Energy and GPU time by process, user, job, pod and host, from the growth of the clients' sums. */
#include "analysis/internal.h"

enum usage_group {
    OF_USER,
    OF_JOB,
    OF_POD,
    OF_HOST,
    USAGE_GROUP_COUNT
};

/* Its time held is counted sample by sample. The rest is the sum over its processes. */
struct group_totals {
    enum usage_group kind;
    struct usage who;
    struct consumption used;
    struct held_once held;
};

struct process_totals {
    struct usage who;
    struct group_totals *groups[USAGE_GROUP_COUNT]; /* NULL where it is in none */
    struct consumption used;
    struct held_once held;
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
    double added_held_j;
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

static struct group_totals *find_group(struct analysis *analysis, enum usage_group kind,
                                       const char *name, struct usage who)
{
    if (!name)
        return NULL;
    const char *key = analysis_key(analysis, "%d %s", kind, name);
    struct index *groups = &analysis->usage.groups;
    struct group_totals *group = index_find(groups, key);
    if (!group && (group = index_add(groups, &analysis->arena, key, sizeof *group)))
        *group = (struct group_totals){kind, who, .used = UNKNOWN_CONSUMPTION};
    return group;
}

static void join_groups(struct analysis *analysis, struct process_totals *process)
{
    const struct usage *who = &process->who;
    process->groups[OF_USER] =
        find_group(analysis, OF_USER, who->user, (struct usage){.user = who->user});
    process->groups[OF_JOB] =
        find_group(analysis, OF_JOB, who->job, (struct usage){.job = who->job});
    process->groups[OF_POD] =
        find_group(analysis, OF_POD, who->pod, (struct usage){.pod = who->pod});
    process->groups[OF_HOST] =
        find_group(analysis, OF_HOST, or_empty(who->host), (struct usage){.host = who->host});
}

/* The node may tell them only after the process's first sample. */
static void name_pod(struct arena *arena, struct process_totals *process,
                     const struct erg_values *client)
{
    struct usage *who = &process->who;
    if (!process->groups[OF_POD] || who->pod_name || !values_has(client, METRIC_POD_NAME))
        return;
    struct usage *pod = &process->groups[OF_POD]->who;
    pod->pod_name = who->pod_name = arena_copy(arena, values_text(client, METRIC_POD_NAME));
    pod->pod_namespace = who->pod_namespace =
        arena_copy(arena, values_text(client, METRIC_POD_NAMESPACE));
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
    if (!process &&
        (process = index_add(&analysis->usage.processes, arena, key, sizeof *process))) {
        process->who = (struct usage){node->host,
                                      arena_copy(arena, name),
                                      arena_copy(arena, user),
                                      arena_copy(arena, job),
                                      .pid = pid,
                                      .pod = arena_copy(arena, values_text(client, METRIC_POD))};
        process->used = UNKNOWN_CONSUMPTION;
        join_groups(analysis, process);
    }
    if (process)
        name_pod(arena, process, client);
    return process;
}

static double total_before(const struct erg_values *client, enum metric total, enum metric rate,
                           double interval_s)
{
    return values_number(client, total) - fmax(values_number(client, rate), 0) * interval_s;
}

/* No rate is recorded for these sums, so their last gain follows from the watts. */
static void find_held_before(const struct erg_device *device, const struct erg_values *client,
                             double interval_s, struct consumption *used)
{
    double idle_w = fmax(values_number(&device->values, METRIC_IDLE_POWER), 0);
    double watts = fmax(values_number(client, METRIC_POWER), 0) +
                   idle_w / fmax((double)device->clients.count, 1);
    double gain_j = fmax(watts * interval_s, 0);
    double wasted_j = values_has(&device->values, METRIC_HELD_IDLE_TIME) ? gain_j : 0;
    used->held_s = fmax(values_number(client, METRIC_HELD_TIME) - fmax(interval_s, 0), 0);
    used->held_energy_j = fmax(values_number(client, METRIC_HELD_ENERGY) - gain_j, 0);
    used->wasted_energy_j = fmax(values_number(client, METRIC_WASTED_ENERGY) - wasted_j, 0);
}

/* What a client had gathered before the first record of a file is not that file's. */
static struct consumption used_before(const struct run_state *run, const struct erg_device *device,
                                      const struct erg_values *client, double interval_s)
{
    struct consumption used = {0};
    bool began_before = !run->has_sample && !run->began_with_monitoring;
    if (began_before) {
        used.energy_j = total_before(client, METRIC_ENERGY, METRIC_POWER, interval_s);
        used.cpu_energy_j = total_before(client, METRIC_CPU_ENERGY, METRIC_CPU_POWER, interval_s);
        find_held_before(device, client, interval_s, &used);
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
        state->counted = used_before(&analysis->run, device, client, interval_s);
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
    double held_j = gain.held_energy_j * weight;
    consumption_add(used, (struct consumption){joules, gain.cpu_energy_j * weight,
                                               gain.busy_s * weight, gain.held_s * weight, held_j,
                                               gain.wasted_energy_j * weight});
    if (used->energy_j < 0)
        used->energy_j = 0;
    if (used->cpu_energy_j < 0)
        used->cpu_energy_j = 0;
    if (isnan(joules) && isnan(held_j))
        return;
    if (client->process != process)
        client->added_j = client->added_held_j = 0;
    client->process = process;
    client->device = device;
    client->added_j = add_known(client->added_j, joules);
    client->added_held_j = add_known(client->added_held_j, held_j);
    device->clients_j = add_known(device->clients_j, joules);
    device->holders_j = add_known(device->holders_j, held_j);
}

/* Every rank sees all of a group's holders, so the first to cover a time counts for the group. */
static double count_time_held(struct analysis *analysis, struct process_totals *process,
                              double held_s, double fresh_ratio)
{
    uint64_t turn = analysis->usage.device_turn;
    for (enum usage_group kind = 0; kind < USAGE_GROUP_COUNT; kind++) {
        struct group_totals *group = process->groups[kind];
        if (group)
            group->used.held_s = add_known(group->used.held_s,
                                           held_once_s(&group->held, turn, held_s) * fresh_ratio);
    }
    return held_once_s(&process->held, turn, held_s);
}

void usage_add_clients(struct analysis *analysis, const struct erg_device *device,
                       struct device_totals *totals, double fresh_ratio, double interval_s)
{
    analysis->usage.device_turn++;
    ARRAY_EACH(const struct erg_client, client, &device->clients) {
        struct client_state *state = find_client(analysis, device, &client->values, interval_s);
        struct process_totals *process = find_process(analysis, &client->values);
        if (!state || !process)
            return;
        struct consumption gain = client_gain(&client->values, &state->counted);
        gain.held_s = count_time_held(analysis, process, gain.held_s, fresh_ratio);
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
        struct consumption gain = correction_gain(&correction->values);
        gain.held_s = count_time_held(analysis, process, gain.held_s, fresh_ratio);
        add_gain(state, process, totals, gain,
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
        struct consumption *used = &client->process->used;
        if (client->device->holders_j > drawn_j)
            used->held_energy_j -= client->added_held_j * (1 - drawn_j / client->device->holders_j);
        if (used->wasted_energy_j > used->held_energy_j)
            used->wasted_energy_j = used->held_energy_j;
    }
}

static void add_usage(usages *list, struct arena *arena, struct usage who, struct consumption used)
{
    who.energy_j = used.energy_j;
    who.cpu_energy_j = used.cpu_energy_j;
    who.gpu_time_s = used.busy_s;
    who.gpu_held_s = used.held_s;
    who.held_energy_j = used.held_energy_j;
    who.wasted_energy_j = used.wasted_energy_j;
    ARENA_APPEND(arena, list, &who);
}

static int compare_usages(const void *first, const void *second)
{
    const struct usage *a = first, *b = second;
    int order = ORDER_OF(fmax(b->energy_j, -1), fmax(a->energy_j, -1));
    if (!order)
        order = ORDER_OF(fmax(b->gpu_time_s, -1), fmax(a->gpu_time_s, -1));
    if (!order)
        order = ORDER_OF(fmax(b->held_energy_j, -1), fmax(a->held_energy_j, -1));
    return order ? order : ORDER_OF(a->pid, b->pid);
}

static void list_processes(struct analysis *analysis)
{
    const struct index *index = &analysis->usage.processes;
    for (size_t i = 0; i < index->slot_count; i++) {
        const struct process_totals *process = index->slots[i].value;
        if (!process)
            continue;
        add_usage(&analysis->result.processes, &analysis->arena, process->who, process->used);
        struct consumption part = process->used;
        part.held_s = NAN;
        for (enum usage_group kind = 0; kind < USAGE_GROUP_COUNT; kind++) {
            if (process->groups[kind])
                consumption_add(&process->groups[kind]->used, part);
        }
    }
    ARRAY_SORT(&analysis->result.processes, compare_usages);
}

void usage_finish(struct analysis *analysis)
{
    list_processes(analysis);
    struct result *result = &analysis->result;
    usages *lists[] = {[OF_USER] = &result->users,
                       [OF_JOB] = &result->jobs,
                       [OF_POD] = &result->pods,
                       [OF_HOST] = &result->hosts};
    const struct index *index = &analysis->usage.groups;
    for (size_t i = 0; i < index->slot_count; i++) {
        struct group_totals *group = index->slots[i].value;
        if (!group)
            continue;
        group->who.pid = NAN;
        add_usage(lists[group->kind], &analysis->arena, group->who, group->used);
    }
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        ARRAY_SORT(lists[i], compare_usages);
}
