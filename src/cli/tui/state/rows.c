#include "cli/tui/state/rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/tui/state/figures.h"
#include "cli/tui/state/view.h"

enum {
    MOST_NAMES = 16
};

/* This stands in place of a value in which the members differ. */
static const char SEVERAL[] = "*";

static uint64_t group_identity(const struct client_row *client, enum grouping grouping)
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
    static const enum metric common[] = {
        METRIC_INDEX,          METRIC_PID,        METRIC_COMMAND_LINE,
        METRIC_USER,           METRIC_JOB,        METRIC_MINOR,
        METRIC_CLIENT_ID,      METRIC_NAME,       METRIC_POD,
        METRIC_POD_NAMESPACE,  METRIC_POD_NAME,   METRIC_CONTAINER,
        METRIC_CONTAINER_NAME, METRIC_PARENT_PID, METRIC_PARENT_NAME,
        METRIC_ANCESTORS};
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

/* Replaces the rows, which are single clients, with one for each group. */
static void groups_merge(struct client_rows *rows, enum grouping grouping)
{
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

const char *client_command(const struct erg_values *client, struct human_text *room)
{
    const char *command = values_text(client, METRIC_COMMAND_LINE);
    if (!command || !*command)
        command = values_text(client, METRIC_NAME);
    if (command)
        return command;
    if (!values_has(client, METRIC_HOST_PID))
        return values_flag(client, METRIC_ENDED) ? "(ended)" : "-";
    text_format(room->text, sizeof room->text, "(PID %.0f on the host)",
                values_number(client, METRIC_HOST_PID));
    return room->text;
}

static const struct erg_values *values_for(const struct client_row *row, enum metric metric)
{
    return metric == METRIC_INDEX && row->device ? &row->device->values : row->values;
}

static const struct erg_value *find_value(const struct client_row *row,
                                          const struct column_id *column)
{
    return values_find(values_for(row, column->metric),
                       column_shown_metric(row->values, column->metric),
                       *column->label ? column->label : NULL);
}

const char *row_cell(const struct client_row *row, const struct column_id *column,
                     struct human_text *room)
{
    if (column->metric == METRIC_COMMAND_LINE)
        return client_command(row->values, room);
    if (!row->client_count && column->metric != METRIC_PID)
        return "";
    const struct erg_value *value = find_value(row, column);
    if (column->metric == METRIC_COUNT)
        *room = human_number(UNIT_COUNT, (double)row->client_count);
    else if (!value || value->text)
        return value ? value->text : "-";
    else
        *room = figure_of(values_for(row, column->metric), column->metric, column->label);
    return room->text;
}

static bool is_idle(const struct erg_values *client)
{
    return values_number(client, METRIC_BUSY) == 0 &&
           !(values_highest(client, METRIC_MEMORY_RESIDENT) > 0) &&
           !(values_highest(client, METRIC_MEMORY_TOTAL) > 0);
}

static bool matches(const struct erg_values *client, const char *filter)
{
    static const enum metric texts[] = {
        METRIC_COMMAND_LINE,  METRIC_NAME,     METRIC_USER,
        METRIC_JOB,           METRIC_POD,      METRIC_CONTAINER,
        METRIC_POD_NAMESPACE, METRIC_POD_NAME, METRIC_CONTAINER_NAME};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *text = values_text(client, texts[i]);
        /* Any short filter would be found somewhere in 64 hexadecimal digits. */
        bool is_id = texts[i] == METRIC_POD || texts[i] == METRIC_CONTAINER;
        if (text && (is_id ? strlen(filter) >= 8 && text_after(text, filter)
                           : strcasestr(text, filter) != NULL))
            return true;
    }
    return values_has(client, METRIC_PID) &&
           text_after(figure_of(client, METRIC_PID, NULL).text, filter);
}

static void add_clients(struct client_rows *rows, const struct erg_device *device,
                        const struct view *view)
{
    uint64_t of_device = device_identity(device);
    ARRAY_EACH(const struct erg_client, client, &device->clients) {
        const struct erg_values *values = &client->values;
        uint64_t identity = client_identity(of_device, values);
        struct client_row row = {identity, values, device, identity, .client_count = 1};
        if ((!view->preferences.shows_idle && is_idle(values)) ||
            (view->within_group &&
             group_identity(&row, view->preferences.grouping) != view->within_group))
            continue;
        row.number = client_process(values);
        ARRAY_APPEND(&rows->list, &row);
    }
}

/* The rows are single clients, in the order of their processes. Each of no known one counts. */
static size_t count_processes(const struct client_rows *rows)
{
    size_t count = 0;
    ARRAY_EACH(const struct client_row, row, &rows->list)
        count += row == rows->list.items || row->number == 0 || row->number != row[-1].number;
    return count;
}

static void take_sort_key(struct client_row *row, const struct column_id *column)
{
    const struct erg_value *value = find_value(row, column);
    if (!value && column->metric == METRIC_COMMAND_LINE)
        value = values_find(row->values, METRIC_NAME, NULL);
    row->number = value ? value->number : NAN;
    if (column->metric == METRIC_COUNT)
        row->number = (double)row->client_count;
    row->text = value && isnan(row->number) ? value->text : NULL;
    row->memory_bytes = fmax(values_sum(row->values, METRIC_MEMORY_RESIDENT), 0);
}

/* The unknown comes last in both directions, and equal rows keep their places between samples. */
static int compare_rows(const struct client_row *a, const struct client_row *b, int direction)
{
    if (isnan(a->number) != isnan(b->number))
        return isnan(a->number) ? 1 : -1;
    if (!a->text != !b->text)
        return a->text ? -1 : 1;
    int order = a->text && b->text ? text_compare_naturally(a->text, b->text)
                                   : ORDER_OF(a->number, b->number);
    if (order)
        return direction * ORDER_OF(order, 0);
    return a->memory_bytes != b->memory_bytes ? ORDER_OF(b->memory_bytes, a->memory_bytes)
                                              : ORDER_OF(a->identity, b->identity);
}

static int ascending(const void *a, const void *b)
{
    return compare_rows(a, b, 1);
}

static int descending(const void *a, const void *b)
{
    return compare_rows(a, b, -1);
}

/* A GPU that is cut into slices has its processes in them. */
static bool is_within(const struct erg_device *device, const struct erg_device *whole)
{
    return whole && (device == whole ||
                     (device->kind == whole->kind && text_equal(device->part_of, whole->id)));
}

void rows_build(struct client_rows *rows, const struct view *view)
{
    rows->list.count = 0;
    arena_reset(&rows->arena);
    ARRAY_EACH(const struct erg_device, device, &view->shown->devices) {
        if (!*view->device_id || is_within(device, view_device(view)))
            add_clients(rows, device, view);
    }
    /* This order also keeps a group's list of names the same from one sample to the next. */
    ARRAY_SORT(&rows->list, by_process);
    rows->process_count = count_processes(rows);
    if (*view->filter)
        ARRAY_KEEP(const struct client_row, row, &rows->list, matches(row->values, view->filter));
    rows->matching_count = count_processes(rows);
    if (view_has_groups(view))
        groups_merge(rows, view->preferences.grouping);
    ARRAY_EACH(struct client_row, row, &rows->list)
        take_sort_key(row, &view->sort);
    ARRAY_SORT(&rows->list, view->preferences.is_descending ? descending : ascending);
    if (view_has_tree(view))
        rows_make_tree(rows);
}

void rows_release(struct client_rows *rows)
{
    free(rows->list.items);
    arena_release(&rows->arena);
}
