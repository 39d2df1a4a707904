#include "cli/serve/groups.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/files.h"

/* Prometheus gives its targets the labels `job` and, under Kubernetes, `pod`. */
static const struct {
    const char *name;
    const char *label;
    enum metric metric;
} GROUPINGS[GROUPING_COUNT] = {
    [BY_USER] = {"user", "user", METRIC_USER},
    [BY_JOB] = {"job", "slurm_job", METRIC_JOB},
    [BY_POD] = {"pod", "pod_uid", METRIC_POD},
    [BY_PROCESS] = {"process", "pid", METRIC_PID},
};

const char *grouping_name(enum grouping grouping)
{
    return GROUPINGS[grouping].name;
}

/* Adds nothing for a client that is in no such group. */
static void add_labels(struct buffer *labels, enum grouping grouping,
                       const struct erg_values *client)
{
    const struct erg_value *value = values_find(client, GROUPINGS[grouping].metric, NULL);
    if (!value)
        return;
    prometheus_add_label(labels, GROUPINGS[grouping].label,
                         value->text ? value->text : TEXT("%.0f", value->number));
    if (grouping == BY_PROCESS) {
        prometheus_add_label(labels, "name", values_text(client, METRIC_NAME));
        prometheus_add_label(labels, "user", values_text(client, METRIC_USER));
    }
}

static void release_group(struct group *group)
{
    free(group->labels);
    free(group->counter_labels);
}

/*
 * The label `since` makes a group that comes back, or that outlives a restart, a new series. So no
 * series ever falls, and their last values add up to the whole. `since` is NULL for no series.
 */
static bool init_group(struct group *group, const char *labels, const char *since,
                       struct arena *scratch)
{
    const char *dated = since ? arena_format(scratch, "%s,since=\"%s\"", labels, since) : NULL;
    struct group made = {.labels = strdup(labels),
                         .counter_labels = dated ? strdup(dated) : NULL,
                         .energy_j = NAN,
                         .cpu_energy_j = NAN,
                         .busy_s = NAN,
                         .values.arena = scratch};
    if (!made.labels || (since && !made.counter_labels)) {
        release_group(&made);
        scratch->failed = true;
        return false;
    }
    *group = made;
    return true;
}

static int compare_labels(const void *group, const void *labels)
{
    return strcmp(((const struct group *)group)->labels, labels);
}

/* One that finds no room stays in "other", as a series that began late would look complete. */
static struct group *find_or_add(struct groups *groups, const char *labels, const char *time,
                                 struct arena *scratch)
{
    size_t index = ARRAY_LOWER_BOUND(&groups->list, labels, compare_labels);
    if (index < groups->list.count && text_equal(groups->list.items[index].labels, labels))
        return &groups->list.items[index];
    bool has_room = groups->named_count < groups->limits.most_named;
    struct group made;
    if (!init_group(&made, labels, has_room ? time : NULL, scratch))
        return NULL;
    struct group *group = ARRAY_INSERT(&groups->list, index);
    if (!group) {
        release_group(&made);
        scratch->failed = true;
        return NULL;
    }
    groups->named_count += has_room;
    *group = made;
    return group;
}

/* `overflow` tells it from a user who is called "other". */
static struct group *find_other(struct groups *groups, const char *time, struct arena *scratch)
{
    const char *label = GROUPINGS[groups->grouping].label;
    bool exists =
        groups->other.labels ||
        init_group(&groups->other, PATH("%s=\"other\",overflow=\"true\"", label), time, scratch);
    return exists ? &groups->other : NULL;
}

static void add_known(double *sum, double gain)
{
    /* A correction can be negative, and a counter must not fall. */
    if (gain >= 0)
        *sum = fmax(*sum, 0) + gain;
}

static void credit(struct group *group, const struct client_gain *gain)
{
    add_known(&group->energy_j, gain->energy_j);
    add_known(&group->cpu_energy_j, gain->cpu_energy_j);
    add_known(&group->busy_s, gain->busy_s);
    values_add(&group->values, METRIC_POWER, NULL, values_number(gain->client, METRIC_POWER));
    struct value_range pools = values_of(gain->client, METRIC_MEMORY_RESIDENT);
    ARRAY_EACH(const struct erg_value, pool, &pools)
        values_add(&group->values, METRIC_MEMORY_RESIDENT, pool->label, pool->number);
}

/* Processes come and go too fast to remember those that have no series. */
static void drop_ended(struct groups *groups, double now_s)
{
    size_t kept = 0;
    ARRAY_EACH(struct group, group, &groups->list) {
        bool is_named = group->counter_labels;
        double keep_s = is_named || groups->grouping != BY_PROCESS ? groups->limits.keep_s : 0;
        if (now_s - group->seen_s <= keep_s) {
            groups->list.items[kept++] = *group;
            continue;
        }
        groups->named_count -= is_named;
        release_group(group);
    }
    groups->list.count = kept;
}

void groups_add(struct groups *groups, const struct erg_values *sample, const client_gains *gains,
                struct arena *scratch)
{
    const char *time = values_text(sample, METRIC_TIME);
    double now_s = values_number(sample, METRIC_ELAPSED);
    struct buffer labels = {0};
    groups->other.values = (struct erg_values){.arena = scratch};
    ARRAY_EACH(struct group, group, &groups->list)
        group->values = (struct erg_values){.arena = scratch};
    ARRAY_EACH(const struct client_gain, gain, gains) {
        buffer_clear(&labels);
        add_labels(&labels, groups->grouping, gain->client);
        scratch->failed |= labels.failed;
        struct group *group =
            labels.length ? find_or_add(groups, labels.bytes, time, scratch) : NULL;
        if (!group)
            continue;
        group->seen_s = now_s;
        if (group->counter_labels || (group = find_other(groups, time, scratch)))
            credit(group, gain);
    }
    buffer_release(&labels);
    drop_ended(groups, now_s);
}

static void add_row(struct prometheus_table *table, struct group *group, struct arena *scratch)
{
    struct prometheus_row *row = group->counter_labels ? ARENA_PUSH(scratch, &table->rows) : NULL;
    if (!row)
        return;
    values_set(&group->values, METRIC_ENERGY, NULL, group->energy_j);
    values_set(&group->values, METRIC_CPU_ENERGY, NULL, group->cpu_energy_j);
    values_set(&group->values, METRIC_BUSY_TIME, NULL, group->busy_s);
    *row = (struct prometheus_row){.labels = group->labels,
                                   .counter_labels = group->counter_labels,
                                   .gauges = &group->values,
                                   .counters = &group->values};
}

void groups_write(struct groups *groups, struct arena *scratch, struct buffer *out)
{
    const char *name = grouping_name(groups->grouping);
    struct short_text prefix = short_text("ergtop_%s_", name);
    struct short_text note =
        short_text("The sum over the GPU clients of a %s. Watts and joules are estimates.", name);
    struct prometheus_table table = {.prefix = prefix.text, .note = note.text};
    ARRAY_EACH(struct group, group, &groups->list)
        add_row(&table, group, scratch);
    add_row(&table, &groups->other, scratch);
    prometheus_add_table(out, &table);
}

void groups_release(struct groups *groups)
{
    ARRAY_EACH(struct group, group, &groups->list)
        release_group(group);
    free(groups->list.items);
    release_group(&groups->other);
}
