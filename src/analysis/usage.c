/* Energy and GPU time by process, user and job, from the growth of the clients' sums. */
#include <stdlib.h>

#include "analysis/internal.h"

struct process_totals {
    struct usage usage;
    bool is_a_ranks;
    size_t run_number; /* that last added to it */
    uint64_t cpu_line; /* its CPU energy is repeated on each client, and counts once for a line */
};

/* A client's sums as last seen. */
struct client_sums {
    double energy_j;
    double cpu_energy_j;
    double busy_s;
    /* What it has added to a process in this run. */
    struct process_totals *process;
    struct device_totals *device;
    double added_j;
    bool is_own; /* of the rank that is being read */
};

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static struct process_totals *find_process(struct analysis *analysis,
                                           const struct erg_values *client)
{
    const struct node_totals *node = analysis->page.node;
    struct usage usage = {
        .host = node->host,
        .name = values_text(client, METRIC_NAME),
        .user = values_text(client, METRIC_USER),
        .job = values_text(client, METRIC_JOB),
        .pid = fmax(values_number(client, METRIC_PID), values_number(client, METRIC_HOST_PID)),
        .energy_j = NAN,
        .cpu_energy_j = NAN,
        .gpu_time_s = NAN};
    if (!usage.job)
        usage.job =
            values_text(client, values_has(client, METRIC_POD) ? METRIC_POD : METRIC_CONTAINER);
    const char *key = analysis_key(analysis, "%zu %.0f\n%s\n%s\n%s", node->number, usage.pid,
                                   or_empty(usage.name), or_empty(usage.user), or_empty(usage.job));
    struct arena *arena = &analysis->arena;
    struct process_totals *totals = index_find(&analysis->usage.processes, key);
    if (!totals && (totals = index_add(&analysis->usage.processes, arena, key, sizeof *totals))) {
        totals->usage = usage;
        totals->usage.name = arena_copy(arena, usage.name);
        totals->usage.user = arena_copy(arena, usage.user);
        totals->usage.job = arena_copy(arena, usage.job);
    }
    return totals;
}

/* What a client had gathered before the first line of a file is not that file's. */
static struct client_sums sums_before(const struct run_state *page, const struct erg_values *client,
                                      double interval_s)
{
    struct client_sums sums = {0};
    bool began_before = !page->has_line && !page->began_with_monitoring;
    if (began_before) {
        sums.energy_j = values_number(client, METRIC_ENERGY) -
                        fmax(values_number(client, METRIC_POWER), 0) * interval_s;
        sums.cpu_energy_j = values_number(client, METRIC_CPU_ENERGY) -
                            fmax(values_number(client, METRIC_CPU_POWER), 0) * interval_s;
    }
    /* A reader that ranks share has counted busy time since before this run. */
    if (began_before || page->header.energy_period_ns)
        sums.busy_s = values_number(client, METRIC_BUSY_TIME) -
                      fmax(values_number(client, METRIC_BUSY), 0) * interval_s;
    return sums;
}

static struct client_sums *find_sums(struct analysis *analysis, const struct erg_device *device,
                                     const struct erg_values *client, double interval_s)
{
    struct usage_totals *all_totals = &analysis->usage;
    /* A DRM client keeps its id when it passes to another process. */
    enum metric name = values_has(client, METRIC_CLIENT_ID) ? METRIC_CLIENT_ID
                       : values_has(client, METRIC_PID)     ? METRIC_PID
                                                            : METRIC_HOST_PID;
    const char *key =
        analysis_key(analysis, "%d %.0f %s", name, values_number(client, name), device->id);
    struct client_sums *sums = index_find(&all_totals->clients, key);
    if (!sums &&
        (sums = index_add(&all_totals->clients, &all_totals->clients_arena, key, sizeof *sums)))
        *sums = sums_before(&analysis->page, client, interval_s);
    analysis->arena.failed |= !sums;
    return sums;
}

/* A sum that has fallen is of a new client under the same name. */
static double growth(double *last, double now)
{
    double grown = now >= *last ? now - *last : now;
    *last = isnan(now) ? *last : now;
    return grown;
}

/*
 * Each rank has a view of every process, and that of its own is the best. For the other processes,
 * the first rank to cover a time counts.
 */
static double weight_of_view(const struct analysis *analysis, const struct erg_device *device,
                             struct client_sums *sums, struct process_totals *process,
                             double fresh_ratio)
{
    if (analysis->page.header.rank >= 0 && !sums->is_own &&
        values_has(&device->values, METRIC_COMMAND_PIDS))
        sums->is_own =
            values_lists(&device->values, METRIC_COMMAND_PIDS, TEXT("%.0f", process->usage.pid));
    if (sums->is_own && !process->is_a_ranks && process->run_number != analysis->result.runs.count)
        process->usage.energy_j = process->usage.cpu_energy_j = process->usage.gpu_time_s = NAN;
    process->is_a_ranks |= sums->is_own;
    if (process->is_a_ranks && !sums->is_own && process->run_number != analysis->result.runs.count)
        return 0;
    process->run_number = analysis->result.runs.count;
    return process->is_a_ranks ? 1 : fresh_ratio;
}

static void add_energy(struct client_sums *sums, struct process_totals *process,
                       struct device_totals *totals, double joules)
{
    if (isnan(joules))
        return;
    process->usage.energy_j = fmax(add_known(process->usage.energy_j, joules), 0);
    sums->added_j = joules + (sums->process == process ? sums->added_j : 0);
    sums->process = process;
    sums->device = totals;
    totals->clients_j += joules;
}

void usage_add_clients(struct analysis *analysis, const struct erg_device *device,
                       struct device_totals *totals, double fresh_ratio,
                       const struct erg_values *line)
{
    ARRAY_EACH(const struct erg_client, client, &device->clients) {
        const struct erg_values *values = &client->values;
        struct client_sums *sums =
            find_sums(analysis, device, values, values_number(line, METRIC_INTERVAL));
        struct process_totals *process = sums ? find_process(analysis, values) : NULL;
        if (!process)
            return;
        double weight = weight_of_view(analysis, device, sums, process, fresh_ratio);
        struct usage *usage = &process->usage;
        double energy_j = growth(&sums->energy_j, values_number(values, METRIC_ENERGY));
        double cpu_j = growth(&sums->cpu_energy_j, values_number(values, METRIC_CPU_ENERGY));
        double busy_s = values_flag(values, METRIC_ENDED)
                            ? values_number(values, METRIC_LIFETIME_BUSY) *
                                  values_number(values, METRIC_RUN_TIME)
                            : growth(&sums->busy_s, values_number(values, METRIC_BUSY_TIME));
        add_energy(sums, process, totals, energy_j * weight);
        usage->gpu_time_s = add_known(usage->gpu_time_s, busy_s * weight);
        if (process->cpu_line != analysis->usage.line_count && !isnan(cpu_j)) {
            usage->cpu_energy_j = add_known(usage->cpu_energy_j, cpu_j * weight);
            process->cpu_line = analysis->usage.line_count;
        }
    }
}

/* They are for the run's time so far, of which another rank may have covered some. */
void usage_add_corrections(struct analysis *analysis, const struct erg_device *device,
                           struct device_totals *totals, double fresh_ratio)
{
    ARRAY_EACH(const struct erg_client, correction, &device->corrections) {
        const struct erg_values *values = &correction->values;
        struct client_sums *sums = find_sums(analysis, device, values, 0);
        struct process_totals *process = sums ? find_process(analysis, values) : NULL;
        if (!process)
            return;
        double weight = weight_of_view(analysis, device, sums, process, fresh_ratio);
        double cpu_j = values_number(values, METRIC_CPU_ENERGY_CORRECTION) * weight;
        if (!isnan(cpu_j))
            process->usage.cpu_energy_j = fmax(add_known(process->usage.cpu_energy_j, cpu_j), 0);
        add_energy(sums, process, totals, values_number(values, METRIC_ENERGY_CORRECTION) * weight);
    }
}

void usage_cap_clients(struct analysis *analysis)
{
    const struct index *clients = &analysis->usage.clients;
    for (size_t i = 0; i < clients->slot_count; i++) {
        const struct client_sums *sums = clients->slots[i].key ? clients->slots[i].value : NULL;
        if (!sums || !sums->process)
            continue;
        double drawn_j = analysis->page.devices.items[sums->device->page_index].drawn_j;
        if (sums->device->clients_j > drawn_j)
            sums->process->usage.energy_j -=
                sums->added_j * (1 - drawn_j / sums->device->clients_j);
    }
}

void usage_end_run(struct usage_totals *all_totals)
{
    index_release(&all_totals->clients);
    arena_release(&all_totals->clients_arena);
}

static void add_to_group(struct analysis *analysis, struct index *groups, struct usage group,
                         const struct usage *process)
{
    const char *key = group.user ? group.user : group.job;
    struct usage *sum = key ? index_find(groups, key) : NULL;
    if (key && !sum && (sum = index_add(groups, &analysis->arena, key, sizeof *sum))) {
        *sum = group;
        sum->pid = sum->energy_j = sum->cpu_energy_j = sum->gpu_time_s = NAN;
    }
    if (!sum)
        return;
    sum->energy_j = add_known(sum->energy_j, process->energy_j);
    sum->cpu_energy_j = add_known(sum->cpu_energy_j, process->cpu_energy_j);
    sum->gpu_time_s = add_known(sum->gpu_time_s, process->gpu_time_s);
}

static int compare_usages(const void *first, const void *second)
{
    const struct usage *a = first, *b = second;
    int order = ORDER_OF(fmax(b->energy_j, -1), fmax(a->energy_j, -1));
    order = order ? order : ORDER_OF(fmax(b->gpu_time_s, -1), fmax(a->gpu_time_s, -1));
    return order ? order : ORDER_OF(a->pid, b->pid);
}

/* A process's book begins with its usage. */
static void list_by_energy(struct analysis *analysis, const struct index *index, usages *list)
{
    for (size_t i = 0; i < index->slot_count; i++) {
        struct usage *added = index->slots[i].key ? ARENA_PUSH(&analysis->arena, list) : NULL;
        if (added)
            *added = *(const struct usage *)index->slots[i].value;
    }
    ARRAY_SORT(list, compare_usages);
}

void usage_finish(struct analysis *analysis)
{
    struct usage_totals *all_totals = &analysis->usage;
    struct result *result = &analysis->result;
    list_by_energy(analysis, &all_totals->processes, &result->processes);
    ARRAY_EACH(const struct usage, process, &result->processes) {
        add_to_group(analysis, &all_totals->users, (struct usage){.user = process->user}, process);
        add_to_group(analysis, &all_totals->jobs, (struct usage){.job = process->job}, process);
    }
    list_by_energy(analysis, &all_totals->users, &result->users);
    list_by_energy(analysis, &all_totals->jobs, &result->jobs);
}

void usage_release(struct usage_totals *all_totals)
{
    usage_end_run(all_totals);
    index_release(&all_totals->processes);
    index_release(&all_totals->users);
    index_release(&all_totals->jobs);
}
