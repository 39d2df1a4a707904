#include "cli/tui/state/groups.h"

#include <math.h>

#include "cli/tui/state/figures.h"

enum {
    MOST_NAMES = 16
};

/* In place of a value in which the members differ. */
static const char SEVERAL[] = "*";

struct members {
    const struct client_row *items;
    size_t count;
};

static double process_of(const struct client_row *client)
{
    double pid = values_number(client->values, METRIC_PID);
    return isnan(pid) ? fmin(-values_number(client->values, METRIC_HOST_PID), 0) : pid;
}

uint64_t group_identity(const struct client_row *client, enum grouping grouping)
{
    if (grouping == GROUP_PROCESS)
        return process_of(client) != 0
                   ? text_hash(human_number(UNIT_COUNT, process_of(client)).text)
                   : client->client;
    const char *name =
        values_text(client->values, grouping == GROUP_USER ? METRIC_USER : METRIC_JOB);
    return text_hash(name ? name : "");
}

static int by_group_and_process(const void *first, const void *second)
{
    const struct client_row *a = first, *b = second;
    if (a->identity != b->identity)
        return ORDER_OF(a->identity, b->identity);
    return a->number != b->number ? ORDER_OF(a->number, b->number) : ORDER_OF(a->client, b->client);
}

static int by_device(const void *first, const void *second)
{
    const struct client_row *a = first, *b = second;
    return ORDER_OF(a->device, b->device);
}

static void keep_if_common(struct erg_values *sum, struct members members, enum metric metric)
{
    const struct erg_values *first = NULL;
    ARRAY_EACH(const struct client_row, member, &members) {
        const struct erg_values *own =
            metric == METRIC_INDEX ? &member->device->values : member->values;
        first = first ? first : own;
        if (fmax(values_number(own, metric), -1) != fmax(values_number(first, metric), -1) ||
            !text_equal(values_text(own, metric), values_text(first, metric))) {
            values_set_text(sum, metric, SEVERAL);
            return;
        }
    }
    values_set(sum, metric, NULL, first ? values_number(first, metric) : NAN);
    values_set_text(sum, metric, first ? values_text(first, metric) : NULL);
}

static void list_names(struct erg_values *sum, struct members members)
{
    values_remove(sum, METRIC_COMMAND_LINE);
    for (size_t i = 0; i < members.count && i < MOST_NAMES; i++)
        values_add_word(sum, METRIC_COMMAND_LINE, NULL,
                        values_text(members.items[i].values, METRIC_NAME));
    if (members.count > MOST_NAMES)
        values_add_word(sum, METRIC_COMMAND_LINE, NULL, "...");
}

static void add_named(struct erg_values *sum, struct members members, enum metric metric)
{
    ARRAY_EACH(const struct client_row, member, &members) {
        struct value_range range = values_of(member->values, metric);
        ARRAY_EACH(const struct erg_value, value, &range)
            values_add(sum, metric, value->label, value->number);
    }
}

/* A process's CPU use is repeated on each of its clients, which stand together here. */
static void add_cpu(struct erg_values *sum, struct members members)
{
    for (size_t i = 0; i < members.count; i++) {
        if (!i || members.items[i].number != members.items[i - 1].number)
            values_add(sum, METRIC_CPU, NULL, values_number(members.items[i].values, METRIC_CPU));
    }
}

/* Clients on different engines of one device work side by side, so their loads do not add. */
static double load_on_device(struct arena *arena, struct members members)
{
    struct erg_values engines = {.arena = arena};
    add_named(&engines, members, METRIC_ENGINE_BUSY);
    add_named(&engines, members, METRIC_BUSY);
    double busiest = values_highest(&engines, METRIC_ENGINE_BUSY);
    double load = isnan(busiest) ? values_number(&engines, METRIC_BUSY) : busiest;
    return load > 1 ? 1 : load;
}

static void add_loads(struct erg_values *sum, struct client_row *rows, size_t count)
{
    array_sort(rows, count, sizeof *rows, by_device);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && rows[end].device == rows[start].device)
            end++;
        values_add(sum, METRIC_BUSY, NULL,
                   load_on_device(sum->arena, (struct members){rows + start, end - start}));
    }
}

/* The number stays beside the text, to sort by. */
static void mark_if_partial(struct erg_values *sum, struct members members, enum metric metric)
{
    bool is_partial = false;
    ARRAY_EACH(const struct client_row, member, &members)
        is_partial |= !values_has(member->values, metric);
    if (is_partial && values_has(sum, metric))
        values_set_text(sum, metric,
                        arena_format(sum->arena, ">%s", figure_of(sum, metric, NULL).text));
}

static void merge(struct erg_values *sum, struct client_row *rows, size_t count)
{
    static const enum metric common[] = {METRIC_INDEX,     METRIC_PID, METRIC_COMMAND_LINE,
                                         METRIC_USER,      METRIC_JOB, METRIC_MINOR,
                                         METRIC_CLIENT_ID, METRIC_NAME};
    static const enum metric added[] = {METRIC_ENGINE_BUSY, METRIC_BUSY_UNCERTAINTY,
                                        METRIC_MEMORY_RESIDENT, METRIC_POWER, METRIC_ENERGY};
    static const enum metric whole[] = {METRIC_BUSY, METRIC_CPU, METRIC_POWER, METRIC_ENERGY};
    struct members members = {rows, count};
    for (size_t i = 0; i < COUNT_OF(common); i++)
        keep_if_common(sum, members, common[i]);
    if (text_equal(values_text(sum, METRIC_COMMAND_LINE), SEVERAL))
        list_names(sum, members);
    for (size_t i = 0; i < COUNT_OF(added); i++)
        add_named(sum, members, added[i]);
    add_cpu(sum, members);
    add_loads(sum, rows, count);
    for (size_t i = 0; i < COUNT_OF(whole); i++)
        mark_if_partial(sum, members, whole[i]);
}

void groups_merge(struct client_rows *rows, enum grouping grouping)
{
    ARRAY_EACH(struct client_row, row, &rows->list) {
        row->identity = group_identity(row, grouping);
        row->number = process_of(row);
    }
    ARRAY_SORT(&rows->list, by_group_and_process);
    struct client_row *list = rows->list.items;
    size_t group_count = 0;
    for (size_t start = 0, end = 0; start < rows->list.count; start = end) {
        while (end < rows->list.count && list[end].identity == list[start].identity)
            end++;
        struct client_row group = list[start];
        if (end - start > 1) {
            struct erg_values *sum = arena_alloc(&rows->arena, sizeof *sum);
            if (!sum)
                break;
            sum->arena = &rows->arena;
            merge(sum, list + start, end - start);
            group = (struct client_row){group.identity, sum, .client_count = end - start};
        }
        list[group_count++] = group;
    }
    rows->list.count = group_count;
}
