#include "cli/tui/state/columns.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "sources/pools.h"

enum {
    MOST_TEXT_WIDTH = 16,
    MOST_POD_WIDTH = 28, /* pods' names differ at their ends */
    MOST_TITLE_WIDTH = 13,
    SUMMED_WIDTH = 7, /* of a percentage that adds up many cores or devices */
    /* An engine or a pool gains this once it has been used. */
    IMPORTANCE_OF_USE = 10,
    MAIN_POOL_IMPORTANCE = 23,
    LONGEST_COMMAND = 4096
};

/* clang-format off */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order of the table's columns */
static const struct column_row {
    enum metric metric;
    const char *title; /* NULL for a column for each name */
    int width;
    int importance;
    bool is_always_there;
} COLUMN_ROWS[] = {
    {METRIC_PID,             "PID",       5, 0,  true},
    {METRIC_USER,            "USER",      5, 19, true},
    {METRIC_JOB,             "JOB",       4, 16, false},
    {METRIC_POD_NAMESPACE,   "NAMESPACE", 4, 13, false},
    {METRIC_POD,             "POD",       4, 15, false},
    {METRIC_CONTAINER,       "CONTAINER", 4, 14, false},
    {METRIC_COUNT,           "OPENS",     6, 18, true},
    {METRIC_INDEX,           "GPU",       4, 20, true},
    {METRIC_MINOR,           "MINOR",     6, 3,  false},
    {METRIC_CLIENT_ID,       "ID",        3, 4,  false},
    {METRIC_BUSY,            "LOAD",      5, 0,  true},
    {METRIC_MEAN_BUSY,       "MEAN",      5, 5,  false},
    {METRIC_ENGINE_BUSY,     NULL,        5, 1,  false},
    {METRIC_MEMORY_RESIDENT, NULL,        8, 2,  false},
    {METRIC_CPU,             "CPU",       5, 17, true},
    {METRIC_POWER,           "POWER",     8, 22, true},
    {METRIC_ENERGY,          "ENERGY",    8, 21, true},
    {METRIC_COMMAND_LINE,    "COMMAND",   LONGEST_COMMAND, 0, true},
};
/* clang-format on */

int columns_find(const struct client_columns *columns, const struct column_id *id)
{
    for (size_t i = 0; i < columns->count; i++) {
        if (column_id_equal(&columns->items[i].id, id))
            return (int)i;
    }
    return -1;
}

enum grouping columns_next_grouping(const struct client_columns *columns, enum grouping grouping)
{
    enum grouping next = (grouping + 1) % GROUPING_COUNT;
    if (next == GROUP_POD && columns_find(columns, &(struct column_id){METRIC_POD, ""}) < 0)
        next = GROUP_CONTAINER;
    if (next == GROUP_CONTAINER &&
        columns_find(columns, &(struct column_id){METRIC_CONTAINER, ""}) < 0)
        next = GROUP_NONE;
    return next;
}

enum metric column_shown_metric(const struct erg_values *client, enum metric metric)
{
    if (metric == METRIC_POD && values_has(client, METRIC_POD_NAME))
        return METRIC_POD_NAME;
    if (metric == METRIC_CONTAINER && values_has(client, METRIC_CONTAINER_NAME))
        return METRIC_CONTAINER_NAME;
    return metric;
}

int columns_find_main_pool(const struct client_columns *columns)
{
    int found = -1;
    for (size_t i = 0; i < columns->count; i++) {
        const struct client_column *column = &columns->items[i];
        if (column->id.metric == METRIC_MEMORY_RESIDENT &&
            (found < 0 || column->importance > columns->items[found].importance))
            found = (int)i;
    }
    return found;
}

static void widen(struct client_column *column, int width)
{
    column->width = max_int(column->width, width);
}

static struct client_column make_column(const struct column_row *row, const char *label)
{
    struct client_column column = {.id = {row->metric, ""},
                                   .width = row->width,
                                   .importance = row->importance,
                                   .order = (int)(row - COLUMN_ROWS),
                                   .is_text = row->metric != METRIC_COUNT &&
                                              metric_info(row->metric)->unit == UNIT_TEXT};
    text_copy(column.id.label, sizeof column.id.label, label);
    text_copy(column.title, MOST_TITLE_WIDTH + 1, row->title ? row->title : label);
    for (char *letter = column.title; *letter; letter++)
        *letter = (char)(*letter & 0x80 ? *letter : toupper(*letter));
    widen(&column, canvas_measure(column.title) + 1); /* for the sign of the order */
    return column;
}

/* Engines never take the last places, which the other columns may yet need. */
static struct client_column *find_or_add(struct client_columns *columns,
                                         const struct column_row *row, const char *label)
{
    size_t place = 0;
    for (; place < columns->count && columns->items[place].order <= row - COLUMN_ROWS; place++) {
        const struct column_id *id = &columns->items[place].id;
        if (id->metric == row->metric && text_equal(id->label, label))
            return &columns->items[place];
    }
    size_t limit = TABLE_COLUMN_LIMIT - (row->metric == METRIC_ENGINE_BUSY ? 7 : 0);
    if (columns->count >= limit || strlen(label) >= LABEL_MAX)
        return NULL;
    struct client_column *column = &columns->items[place];
    memmove(column + 1, column, (columns->count++ - place) * sizeof *column);
    *column = make_column(row, label);
    return column;
}

/* A device that gives no figures of its memory has no main pool, though its clients name pools. */
static bool is_own_memory(const struct erg_device *device, const char *pool)
{
    if (device->traits & TRAIT_OWN_MEMORY)
        return text_equal(pool, device->main_pool);
    return !pool_is_host_memory(pool);
}

static void fit_value(struct client_columns *columns, const struct column_row *row,
                      const struct erg_device *device, const struct erg_value *value)
{
    struct client_column *column = find_or_add(columns, row, value->label ? value->label : "");
    if (!column)
        return;
    if (value->text)
        widen(column, min_int(canvas_measure(value->text),
                              value->metric == METRIC_POD_NAME ? MOST_POD_WIDTH : MOST_TEXT_WIDTH));
    else if (row->metric == METRIC_CPU)
        widen(column, value->number < 99 ? 0 : SUMMED_WIDTH);
    else if (row->title)
        widen(column, (int)log10(fmin(fmax(value->number, 1), 1e20)) + 1);
    else if (value->number > 0 && row->metric == METRIC_MEMORY_RESIDENT &&
             is_own_memory(device, value->label))
        column->importance = MAIN_POOL_IMPORTANCE;
    else if (value->number > 0)
        column->importance = max_int(column->importance, row->importance + IMPORTANCE_OF_USE);
}

static bool depends_on_values(const struct column_row *row)
{
    return !row->is_always_there || row->metric == METRIC_PID || row->metric == METRIC_USER ||
           row->metric == METRIC_CPU;
}

/* Where no client uses a device's own memory, the first pool that is used takes its place. */
static void favour_main_pool(struct client_columns *columns)
{
    int place = columns_find_main_pool(columns);
    if (place >= 0 && columns->items[place].importance > IMPORTANCE_OF_USE)
        columns->items[place].importance = MAIN_POOL_IMPORTANCE;
}

/* An only engine that is named for the device's kind would repeat the load, under "GPU" again. */
static bool is_whole_device(const struct erg_device *device, const struct value_range *engines)
{
    return engines->count == 1 &&
           text_equal(engines->items[0].label, device_kind_name(device->kind));
}

static void fit_client(struct client_columns *columns, const struct erg_device *device,
                       const struct erg_values *client)
{
    for (const struct column_row *row = COLUMN_ROWS; row < COLUMN_ROWS + COUNT_OF(COLUMN_ROWS);
         row++) {
        struct value_range range = depends_on_values(row)
                                       ? values_of(client, column_shown_metric(client, row->metric))
                                       : (struct value_range){0};
        if (row->metric == METRIC_ENGINE_BUSY && is_whole_device(device, &range))
            continue;
        ARRAY_EACH(const struct erg_value, value, &range)
            fit_value(columns, row, device, value);
    }
}

void columns_update(struct client_columns *columns, const struct erg_snapshot *snapshot)
{
    for (size_t i = 0; i < COUNT_OF(COLUMN_ROWS); i++) {
        if (COLUMN_ROWS[i].is_always_there)
            find_or_add(columns, &COLUMN_ROWS[i], "");
    }
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        ARRAY_EACH(const struct erg_client, client, &device->clients)
            fit_client(columns, device, &client->values);
    }
    favour_main_pool(columns);
}

struct client_columns columns_for(const struct client_columns *all, bool has_groups)
{
    struct client_columns chosen = {0};
    ARRAY_EACH(const struct client_column, column, all) {
        enum metric metric = column->id.metric;
        bool is_of_one_client =
            metric == METRIC_MINOR || metric == METRIC_CLIENT_ID || metric == METRIC_MEAN_BUSY;
        if (has_groups ? is_of_one_client : metric == METRIC_COUNT)
            continue;
        struct client_column *copy = &chosen.items[chosen.count++];
        *copy = *column;
        if (has_groups &&
            (metric == METRIC_BUSY || metric == METRIC_ENGINE_BUSY || metric == METRIC_CPU))
            widen(copy, SUMMED_WIDTH);
        else if (has_groups && (metric == METRIC_POWER || metric == METRIC_ENERGY))
            copy->width++; /* for a second mark */
    }
    return chosen;
}
