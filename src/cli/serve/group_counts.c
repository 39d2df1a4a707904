#include "cli/serve/group_counts.h"

#include "formats/write/prometheus.h"

/* Prometheus gives its targets the label `job`, and under Kubernetes `pod` and `container`. */
static const struct {
    const char *label;
    enum series_kind kind;
    enum metric name;
} GROUPINGS[GROUPING_COUNT] = {
    [GROUP_PROCESS] = {"pid", SERIES_PROCESS_METRIC, METRIC_NAME},
    [GROUP_USER] = {"user", SERIES_USER_METRIC, METRIC_USER},
    [GROUP_JOB] = {"slurm_job", SERIES_JOB_METRIC, METRIC_JOB},
    [GROUP_POD] = {"pod_uid", SERIES_POD_METRIC, METRIC_POD_NAME},
    [GROUP_CONTAINER] = {"container_id", SERIES_CONTAINER_METRIC, METRIC_CONTAINER_NAME},
};

static const struct label *add_text(struct arena *arena, const struct label *labels,
                                    const struct erg_values *client, enum metric metric)
{
    return labels_add(arena, labels, metric_info(metric)->key, values_text(client, metric));
}

const struct label *group_labels_add(struct arena *arena, const struct label *labels,
                                     const struct erg_values *client, enum grouping grouping)
{
    struct short_text room;
    const char *key = client_group_key(client, grouping, &room);
    if (!key)
        return labels;
    labels = labels_add(arena, labels, GROUPINGS[grouping].label, key);
    if (grouping == GROUP_CONTAINER)
        labels = add_text(arena, labels, client, METRIC_CONTAINER_NAME);
    if (grouping != GROUP_POD)
        return labels;
    labels = add_text(arena, labels, client, METRIC_POD_NAMESPACE);
    return add_text(arena, labels, client, METRIC_POD_NAME);
}

/* Gives NULL for clients that are in no such group. */
static const struct label *labels_of(const struct client_group *group, enum grouping grouping,
                                     struct arena *arena)
{
    if (!group->key)
        return NULL;
    const struct erg_values *client = client_group_best_named(group, GROUPINGS[grouping].name);
    const struct label *labels = group_labels_add(arena, NULL, client, grouping);
    if (grouping == GROUP_CONTAINER)
        return group_labels_add(arena, labels, client, GROUP_POD);
    if (grouping != GROUP_PROCESS)
        return labels;
    labels = add_text(arena, add_text(arena, labels, client, METRIC_NAME), client, METRIC_USER);
    return values_has(client, METRIC_PID) ? labels : NULL;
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
    if (counts->names_owners && !count->owner)
        count->owner = values_text(client_group_best_named(group, METRIC_USER), METRIC_USER);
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
    count->owner = arena_copy(arena, count->owner);
}

/* While the scrapes have stopped, its last joules wait for them, unless its room is needed. */
static bool has_ended(const struct group_counts *counts, const struct group_count *count,
                      int64_t now_ns)
{
    /* Processes come and go too fast to remember those that have no series. */
    double keep_s = count->since || counts->grouping != GROUP_PROCESS ? counts->limits.keep_s : 0;
    bool awaits_scrape = count->since && counts->scraped_ns < count->seen_ns &&
                         counts->named_count < counts->limits.most_named;
    return seconds_of(now_ns - count->seen_ns) > keep_s && !awaits_scrape;
}

/* The groups that stay move to a new arena, so that the others leave nothing behind. */
static void drop_ended(struct group_counts *counts, int64_t now_ns)
{
    struct group_counts old = *counts;
    *counts = (struct group_counts){old.grouping, old.limits, old.names_owners,
                                    .scraped_ns = old.scraped_ns, .other = old.other};
    move_to_arena(&counts->other, &counts->arena);
    ARRAY_EACH(const struct group_count, count, &old.list) {
        if (has_ended(&old, count, now_ns))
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
static void add_series(struct group_count *count, enum grouping grouping, const char *serve_id,
                       struct series_list *series)
{
    if (!count->since)
        return;
    struct erg_values values = count->gauges;
    count->gauges = (struct erg_values){0};
    values.arena = series->arena;
    consumption_describe(count->used, &values);
    const struct label *dated = labels_add(series->arena, count->labels, "since", count->since);
    ARRAY_EACH(const struct erg_value, value, &values.list) {
        bool is_counter = metric_info(value->metric)->kind == KIND_TOTAL;
        series_list_add_value(series, GROUPINGS[grouping].kind, is_counter ? dated : count->labels,
                              value);
    }
    if (grouping == GROUP_PROCESS)
        return;
    /* On the counters, these labels would split what a query adds up `without (since)`. */
    const struct label *info = labels_add(series->arena, dated, "user", count->owner);
    info = labels_add(series->arena, info, "group", GROUPING_NAMES[grouping]);
    info = labels_add(series->arena, info, "serve_id", serve_id);
    series_list_add(series, SERIES_COUNTERS_INFO, info, 1);
}

void group_counts_add(struct group_counts *counts, const struct erg_snapshot *snapshot,
                      const group_members *clients, const char *serve_id,
                      struct series_list *series)
{
    client_groups groups = group_clients(clients, counts->grouping, series->arena);
    ARRAY_EACH(struct client_group, group, &groups)
        add_group(counts, snapshot, group, series->arena);
    drop_ended(counts, snapshot->elapsed_ns);
    series->arena->failed |= counts->arena.failed;
    ARRAY_EACH(struct group_count, count, &counts->list)
        add_series(count, counts->grouping, serve_id, series);
    add_series(&counts->other, counts->grouping, serve_id, series);
}
