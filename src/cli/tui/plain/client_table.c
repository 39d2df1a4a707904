/* All clients in one table, the busiest first. */
#include <math.h>
#include <stdlib.h>

#include "cli/tui/plain/overview.h"
#include "cli/tui/state/rows.h"
#include "formats/write/human.h"
#include "formats/write/table.h"

static const struct table_column COLUMNS[] = {
    {.title = "PID", .right = true},
    {.title = "USER", .importance = 5, .most_width = 12},
    {.title = "GPU", .right = true, .importance = 7},
    {.title = "MINOR", .right = true, .importance = 1},
    {.title = "ID", .right = true, .importance = 2},
    {.title = "LOAD", .right = true},
    {.title = "MEAN", .right = true, .importance = 7},
    {.title = "ENGINES", .importance = 3},
    {.title = "VRAM", .right = true, .importance = 8},
    {.title = "SYSMEM", .right = true, .importance = 6},
    {.title = "CPU", .right = true, .importance = 4},
    {.title = "~POWER", .right = true, .importance = 8},
    {.title = "~ENERGY", .right = true, .importance = 7},
    {.title = "COMMAND"},
};

/* An engine below this would be shown as 0%. */
static const double LEAST_SHOWN_RATIO = 0.005;

struct row {
    const struct erg_device *device;
    const struct erg_values *client;
    double load;
    double memory_bytes;
};

static int compare_rows(const void *first, const void *second)
{
    const struct row *a = first;
    const struct row *b = second;
    if (a->load != b->load)
        return ORDER_OF(b->load, a->load);
    if (a->memory_bytes != b->memory_bytes)
        return ORDER_OF(b->memory_bytes, a->memory_bytes);
    return a->device != b->device ? ORDER_OF(a->device, b->device) : ORDER_OF(a->client, b->client);
}

static void add_number(struct table *table, const struct erg_values *values, enum metric metric,
                       const char *label)
{
    table_add(table, human_metric(metric, values_get(values, metric, label)).text);
}

static void add_engines(struct table *table, const struct erg_values *client)
{
    struct buffer text = {0};
    struct value_range engines = values_of(client, METRIC_ENGINE_BUSY);
    ARRAY_EACH(const struct erg_value, engine, &engines) {
        if (engine->number >= LEAST_SHOWN_RATIO)
            buffer_format(&text, "%s%s %s", text.length ? " " : "", engine->label,
                          human_metric(METRIC_ENGINE_BUSY, engine->number).text);
    }
    table_add(table, engines.count ? buffer_text(&text) : NULL);
    buffer_release(&text);
}

/* GTT is system memory that the GPU has mapped. */
static double system_memory_bytes(const struct erg_values *client)
{
    double gtt = values_get(client, METRIC_MEMORY_RESIDENT, "gtt");
    double system = values_get(client, METRIC_MEMORY_RESIDENT, "system");
    return isnan(gtt) || isnan(system) ? fmax(gtt, system) : gtt + system;
}

static void add_row(struct table *table, const struct row *row)
{
    const struct erg_values *client = row->client;
    add_number(table, client, METRIC_PID, NULL);
    table_add(table, values_text(client, METRIC_USER));
    add_number(table, &row->device->values, METRIC_INDEX, NULL);
    add_number(table, client, METRIC_MINOR, NULL);
    add_number(table, client, METRIC_CLIENT_ID, NULL);
    add_number(table, client, METRIC_BUSY, NULL);
    add_number(table, client, METRIC_MEAN_BUSY, NULL);
    add_engines(table, client);
    add_number(table, client, METRIC_MEMORY_RESIDENT, "vram");
    table_add(table, human_number(UNIT_BYTES, system_memory_bytes(client)).text);
    add_number(table, client, METRIC_CPU, NULL);
    add_number(table, client, METRIC_POWER, NULL);
    add_number(table, client, METRIC_ENERGY, NULL);
    table_add(table, client_command(client, &(struct human_text){0}));
}

void overview_draw_clients(const struct erg_snapshot *snapshot, struct canvas *canvas)
{
    ARRAY(struct row) rows = {0};
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        ARRAY_EACH(const struct erg_client, client, &device->clients) {
            const struct erg_values *values = &client->values;
            struct row *row = ARRAY_PUSH(&rows);
            if (row)
                *row = (struct row){device, values, fmax(values_get(values, METRIC_BUSY, NULL), 0),
                                    fmax(values_sum(values, METRIC_MEMORY_RESIDENT), 0)};
        }
    }
    ARRAY_SORT(&rows, compare_rows);
    struct table table = {.columns = COLUMNS, .column_count = COUNT_OF(COLUMNS)};
    ARRAY_EACH(const struct row, row, &rows)
        add_row(&table, row);
    table_draw(&table, canvas);
    free(rows.items);
}
