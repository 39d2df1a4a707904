#include "cli/tui/state/columns.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum {
    MOST_TEXT_WIDTH = 16,
    MOST_TITLE_WIDTH = 13,
    SUMMED_WIDTH = 7, /* of a percentage that adds up many cores or devices */
    /* An engine or a pool gains this once it has been used. */
    IMPORTANCE_OF_USE = 10,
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
    {METRIC_PID,             "PID",     5, 0,  true},
    {METRIC_USER,            "USER",    5, 19, true},
    {METRIC_JOB,             "JOB",     4, 16, false},
    {METRIC_COUNT,           "CLIENTS", 8, 18, true},
    {METRIC_INDEX,           "GPU",     4, 20, true},
    {METRIC_MINOR,           "MINOR",   6, 3,  false},
    {METRIC_CLIENT_ID,       "ID",      3, 4,  false},
    {METRIC_BUSY,            "LOAD",    5, 0,  true},
    {METRIC_MEAN_BUSY,       "MEAN",    5, 5,  false},
    {METRIC_ENGINE_BUSY,     NULL,      5, 1,  false},
    {METRIC_MEMORY_RESIDENT, NULL,      8, 2,  false},
    {METRIC_CPU,             "CPU",     5, 17, true},
    {METRIC_POWER,           "POWER",   8, 22, true},
    {METRIC_ENERGY,          "ENERGY",  8, 21, true},
    {METRIC_COMMAND_LINE,    "COMMAND", LONGEST_COMMAND, 0, true},
};
/* clang-format on */

static const int MAIN_POOL_IMPORTANCE = 23;

int columns_find(const struct client_columns *columns, const struct column_id *id)
{
    for (size_t i = 0; i < columns->count; i++) {
        if (column_id_equal(&columns->items[i].id, id))
            return (int)i;
    }
    return -1;
}

static void widen(struct client_column *column, int width)
{
    column->width = width > column->width ? width : column->width;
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

static void fit_value(struct client_columns *columns, const struct column_row *row,
                      const struct erg_value *value)
{
    struct client_column *column = find_or_add(columns, row, value->label ? value->label : "");
    if (!column)
        return;
    if (value->text) {
        int width = canvas_measure(value->text);
        widen(column, width < MOST_TEXT_WIDTH ? width : MOST_TEXT_WIDTH);
    } else if (row->metric == METRIC_CPU) {
        widen(column, value->number < 99 ? 0 : SUMMED_WIDTH);
    } else if (row->title) {
        widen(column, (int)log10(fmin(fmax(value->number, 1), 1e20)) + 1);
    } else if (value->number > 0 && column->importance == row->importance) {
        column->importance += IMPORTANCE_OF_USE;
    }
}

static bool depends_on_values(const struct column_row *row)
{
    return !row->is_always_there || row->metric == METRIC_PID || row->metric == METRIC_USER ||
           row->metric == METRIC_CPU;
}

/* VRAM; on an integrated GPU, the first pool that is used. */
static void favour_main_pool(struct client_columns *columns)
{
    struct client_column *main = NULL;
    ARRAY_EACH(struct client_column, column, columns) {
        if (column->id.metric == METRIC_MEMORY_RESIDENT && column->importance > IMPORTANCE_OF_USE &&
            (!main || text_equal(column->id.label, "vram")))
            main = column;
    }
    if (main)
        main->importance = MAIN_POOL_IMPORTANCE;
}

/* On a Mac or an Adreno. Its column would repeat the load, under the title of the GPU's number. */
static bool is_whole_gpu(const struct value_range *range)
{
    return range->count == 1 && text_equal(range->items[0].label, "gpu");
}

static void fit_client(struct client_columns *columns, const struct erg_values *client)
{
    for (const struct column_row *row = COLUMN_ROWS; row < COLUMN_ROWS + COUNT_OF(COLUMN_ROWS);
         row++) {
        struct value_range range =
            depends_on_values(row) ? values_of(client, row->metric) : (struct value_range){0};
        if (row->metric == METRIC_ENGINE_BUSY && is_whole_gpu(&range))
            continue;
        ARRAY_EACH(const struct erg_value, value, &range)
            fit_value(columns, row, value);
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
            fit_client(columns, &client->values);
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
