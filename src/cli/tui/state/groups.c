/* Clients added up by process, user or job. */
#include "cli/tui/state/figures.h"
#include "cli/tui/state/rows.h"

enum {
    MOST_NAMES = 16
};

/* This stands in place of a value in which the members differ. */
static const char SEVERAL[] = "*";

uint64_t group_identity(const struct client_row *client, enum grouping grouping)
{
    struct short_text room;
    const char *key = client_group_key(client->values, grouping, &room);
    if (key)
        return text_hash(key);
    return grouping == GROUP_PROCESS ? client->client : text_hash("");
}

static int by_process(const void *first, const void *second)
{
    const struct client_row *a = first, *b = second;
    return a->number != b->number ? ORDER_OF(a->number, b->number) : ORDER_OF(a->client, b->client);
}

static const struct erg_values *holder_of(const struct group_member *member, enum metric metric)
{
    return metric == METRIC_INDEX ? &member->device->values : member->values;
}

static void keep_if_common(struct client_group *group, enum metric metric)
{
    const struct erg_values *first = holder_of(group->members.items, metric);
    ARRAY_EACH(const struct group_member, member, &group->members) {
        const struct erg_values *own = holder_of(member, metric);
        if (fmax(values_number(own, metric), -1) != fmax(values_number(first, metric), -1) ||
            !text_equal(values_text(own, metric), values_text(first, metric))) {
            values_set_text(&group->sums, metric, SEVERAL);
            return;
        }
    }
    values_set(&group->sums, metric, NULL, values_number(first, metric));
    values_set_text(&group->sums, metric, values_text(first, metric));
}

static void list_names(struct client_group *group)
{
    values_remove(&group->sums, METRIC_COMMAND_LINE);
    for (size_t i = 0; i < group->members.count && i < MOST_NAMES; i++)
        values_add_word(&group->sums, METRIC_COMMAND_LINE, NULL,
                        values_text(group->members.items[i].values, METRIC_NAME));
    if (group->members.count > MOST_NAMES)
        values_add_word(&group->sums, METRIC_COMMAND_LINE, NULL, "...");
}

/* A sum that lacks some member is shown as a lower bound. Its number stays, to sort by. */
static void mark_if_partial(struct client_group *group, enum metric metric)
{
    struct erg_values *sums = &group->sums;
    bool is_partial = false;
    ARRAY_EACH(const struct group_member, member, &group->members)
        is_partial |= !values_has(member->values, metric);
    if (is_partial && values_has(sums, metric))
        values_set_text(sums, metric, TEXT(">%s", figure_of(sums, metric, NULL).text));
}

static void fill_columns(struct client_group *group)
{
    static const enum metric common[] = {METRIC_INDEX,     METRIC_PID, METRIC_COMMAND_LINE,
                                         METRIC_USER,      METRIC_JOB, METRIC_MINOR,
                                         METRIC_CLIENT_ID, METRIC_NAME};
    static const enum metric whole[] = {METRIC_CPU, METRIC_POWER, METRIC_ENERGY, METRIC_BUSY};
    for (size_t i = 0; i < COUNT_OF(common); i++)
        keep_if_common(group, common[i]);
    if (text_equal(values_text(&group->sums, METRIC_COMMAND_LINE), SEVERAL))
        list_names(group);
    client_group_add_up(group, METRIC_ENGINE_BUSY);
    client_group_add_up(group, METRIC_BUSY_UNCERTAINTY);
    client_group_add_up(group, METRIC_MEMORY_RESIDENT);
    for (size_t i = 0; i < COUNT_OF(whole); i++) {
        client_group_add_up(group, whole[i]);
        mark_if_partial(group, whole[i]);
    }
}

void groups_merge(struct client_rows *rows, enum grouping grouping)
{
    /* The order keeps a group's list of names the same from one sample to the next. */
    ARRAY_EACH(struct client_row, row, &rows->list)
        row->number = client_process(row->values);
    ARRAY_SORT(&rows->list, by_process);
    group_members clients = {0};
    ARRAY_EACH(const struct client_row, row, &rows->list)
        ARENA_APPEND(&rows->arena, &clients,
                     &(struct group_member){row->values, .device = row->device});

    client_groups groups = group_clients(&clients, grouping, &rows->arena);
    rows->list.count = 0;
    if (rows->arena.failed)
        return;
    ARRAY_EACH(struct client_group, group, &groups) {
        struct client_row row = rows->list.items[group->first];
        row.identity = group_identity(&row, grouping);
        if (group->members.count > 1) {
            fill_columns(group);
            row = (struct client_row){row.identity, &group->sums,
                                      .client_count = group->members.count};
        }
        rows->list.items[rows->list.count++] = row;
    }
}
