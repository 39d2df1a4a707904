#include "cli/serve/group_counts.h"

#include "formats/write/prometheus.h"

/* Prometheus gives its targets the labels `job` and, under Kubernetes, `pod`. */
static const struct {
    const char *label;
    enum series_kind kind;
} GROUPINGS[GROUPING_COUNT] = {
    [GROUP_PROCESS] = {"pid", SERIES_PROCESS_METRIC},
    [GROUP_USER] = {"user", SERIES_USER_METRIC},
    [GROUP_JOB] = {"slurm_job", SERIES_JOB_METRIC},
    [GROUP_POD] = {"pod_uid", SERIES_POD_METRIC},
};

/* Gives NULL for clients that are in no such group. */
static const struct label *labels_of(const struct client_group *group, enum grouping grouping,
                                     struct arena *arena)
{
    const struct label *labels = labels_add(arena, NULL, GROUPINGS[grouping].label, group->key);
    if (grouping != GROUP_PROCESS)
        return labels;
    /* A client that only accounting has seen has no name, though its process may have one. */
    const struct erg_values *process = group->members.items[0].values;
    for (size_t i = 1; i < group->members.count && !values_has(process, METRIC_NAME); i++)
        process = group->members.items[i].values;
    labels = labels_add(arena, labels, "name", values_text(process, METRIC_NAME));
    labels = labels_add(arena, labels, "user", values_text(process, METRIC_USER));
    return values_has(process, METRIC_PID) ? labels : NULL;
}

/* One that finds no room stays in "other", as a series that began late would look complete. */
static struct group_count *find_or_add(struct group_counts *counts, const struct label *labels,
                                       const char *time, struct arena *arena)
{
    struct buffer printed = {0};
    prometheus_write_labels(&printed, labels);
    const char *key = arena_copy(arena, buffer_text(&printed));
    arena->failed |= printed.failed;
    buffer_release(&printed);
    if (arena->failed)
        return NULL;

    size_t index = ARRAY_LOWER_BOUND(&counts->list, &key, order_texts);
    if (index < counts->list.count && text_equal(counts->list.items[index].key, key))
        return &counts->list.items[index];
    struct group_count *count = ARENA_INSERT(arena, &counts->list, index);
    if (!count)
        return NULL;
    bool has_room = counts->named_count < counts->limits.most_named;
    counts->named_count += has_room;
    *count = (struct group_count){key, labels, has_room ? time : NULL, .used = UNKNOWN_CONSUMPTION};
    return count;
}

/* `overflow` tells it from a user who is called "other". */
static struct group_count *find_other(struct group_counts *counts, const char *time,
                                      struct arena *arena)
{
    if (!counts->other.labels) {
        const struct label *name =
            labels_add(arena, NULL, GROUPINGS[counts->grouping].label, "other");
        counts->other = (struct group_count){.labels = labels_add(arena, name, "overflow", "true"),
                                             .since = time,
                                             .used = UNKNOWN_CONSUMPTION};
    }
    return &counts->other;
}

static void add_group(struct group_counts *counts, const struct erg_snapshot *snapshot,
                      struct client_group *group, struct arena *arena)
{
    const char *time = values_text(&snapshot->values, METRIC_TIME);
    const struct label *labels = labels_of(group, counts->grouping, arena);
    struct group_count *count = labels ? find_or_add(counts, labels, time, arena) : NULL;
    if (!count)
        return;
    count->seen_ns = snapshot->elapsed_ns;
    if (!count->since)
        count = find_other(counts, time, arena);
    consumption_add(&count->used, client_group_gain(group));
    client_group_add_up(group, METRIC_POWER);
    client_group_add_up(group, METRIC_MEMORY_RESIDENT);
    count->gauges.arena = arena;
    ARRAY_EACH(const struct erg_value, sum, &group->sums.list)
        values_add(&count->gauges, sum->metric, sum->label, sum->number);
}

static void move_to_arena(struct group_count *count, struct arena *arena)
{
    count->key = arena_copy(arena, count->key);
    count->labels = labels_copy(arena, count->labels);
    count->since = arena_copy(arena, count->since);
}

/* The groups that stay move to a new arena, so that the others leave nothing behind. */
static void drop_ended(struct group_counts *counts, int64_t now_ns)
{
    struct group_counts old = *counts;
    *counts = (struct group_counts){old.grouping, old.limits, .other = old.other};
    move_to_arena(&counts->other, &counts->arena);
    ARRAY_EACH(const struct group_count, count, &old.list) {
        /* Processes come and go too fast to remember those that have no series. */
        double keep_s = count->since || old.grouping != GROUP_PROCESS ? old.limits.keep_s : 0;
        if (seconds_of(now_ns - count->seen_ns) > keep_s)
            continue;
        struct group_count *kept = ARENA_APPEND(&counts->arena, &counts->list, count);
        if (!kept)
            break;
        move_to_arena(kept, &counts->arena);
        counts->named_count += kept->since != NULL;
    }
    arena_release(&old.arena);
}

/*
 * The label `since` makes a group that comes back, or that outlives a restart, a new series. So no
 * series ever falls, and their last values add up to the whole.
 */
static void add_series(struct group_count *count, enum series_kind kind, struct series_list *series)
{
    if (!count->since)
        return;
    struct erg_values values = count->gauges;
    count->gauges = (struct erg_values){0};
    values.arena = series->arena;
    values_set(&values, METRIC_ENERGY, NULL, count->used.energy_j);
    values_set(&values, METRIC_CPU_ENERGY, NULL, count->used.cpu_energy_j);
    values_set(&values, METRIC_BUSY_TIME, NULL, count->used.busy_s);
    const struct label *dated = labels_add(series->arena, count->labels, "since", count->since);
    ARRAY_EACH(const struct erg_value, value, &values.list) {
        bool is_counter = metric_info(value->metric)->kind == KIND_TOTAL;
        series_list_add_value(series, kind, is_counter ? dated : count->labels, value);
    }
}

void group_counts_add(struct group_counts *counts, const struct erg_snapshot *snapshot,
                      const group_members *clients, struct series_list *series)
{
    client_groups groups = group_clients(clients, counts->grouping, series->arena);
    ARRAY_EACH(struct client_group, group, &groups)
        add_group(counts, snapshot, group, series->arena);
    drop_ended(counts, snapshot->elapsed_ns);
    series->arena->failed |= counts->arena.failed;
    ARRAY_EACH(struct group_count, count, &counts->list)
        add_series(count, GROUPINGS[counts->grouping].kind, series);
    add_series(&counts->other, GROUPINGS[counts->grouping].kind, series);
}
