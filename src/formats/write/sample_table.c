#include "formats/write/sample_table.h"

#include <string.h>

#include "base/os/files.h"
#include "base/parse.h"
#include "formats/write/csv.h"

struct sample_column {
    const char *title;
    const struct erg_value *value; /* in the row that is being made */
};

static struct sample_column *find_column(struct sample_table *table, const char *prefix,
                                         enum metric metric, const char *label)
{
    char title[2 * OS_NAME_MAX + 80],
        *end = stpcpy(stpcpy(title, prefix), metric_info(metric)->key);
    if (label)
        text_copy(stpcpy(end, "."), OS_NAME_MAX, label);
    struct sample_column *column = index_find(&table->by_title, title);
    if (column)
        return column;
    if (table->is_fixed || table->columns.count == SAMPLE_TABLE_MOST_COLUMNS) {
        if (!table->first_dropped)
            table->first_dropped = arena_copy(&table->arena, title);
        return NULL;
    }
    column = index_add(&table->by_title, &table->arena, title, sizeof *column);
    if (!column || !ARENA_APPEND(&table->arena, &table->columns, &column))
        return NULL;
    column->title = arena_copy(&table->arena, title);
    return column;
}

/* These come first in every table, whether they are known or not. */
static void put_leading(struct sample_table *table, const char *prefix,
                        const struct erg_values *values, const enum metric *metrics)
{
    for (; *metrics != METRIC_COUNT; metrics++) {
        struct sample_column *column = find_column(table, prefix, *metrics, NULL);
        if (column)
            column->value = values_find(values, *metrics, NULL);
    }
}

static const enum metric TIMES[] = {METRIC_TIME, METRIC_ELAPSED,   METRIC_INTERVAL,
                                    METRIC_HOST, METRIC_SIMULATED, METRIC_COUNT};
static const enum metric TOTALS[] = {METRIC_MONOTONIC, METRIC_POWER, METRIC_ENERGY,
                                     METRIC_UNMEASURED, METRIC_COUNT};
static const enum metric OF_DEVICE[] = {
    METRIC_ID,     METRIC_NAME,          METRIC_STATE,    METRIC_BUSY, METRIC_POWER,
    METRIC_ENERGY, METRIC_ENERGY_METHOD, METRIC_IN_TOTAL, METRIC_COUNT};
static const enum metric OF_HOLDER[] = {METRIC_ID, METRIC_INDEX, METRIC_COUNT};
static const enum metric OF_CLIENT[] = {METRIC_PID,   METRIC_NAME,   METRIC_USER, METRIC_BUSY,
                                        METRIC_POWER, METRIC_ENERGY, METRIC_COUNT};

static const struct {
    const enum metric *leading;
    unsigned scope; /* of the metrics that a row may come to have */
} LAYOUTS[] = {[ROW_PER_SAMPLE] = {TOTALS, 0},
               [ROW_PER_DEVICE] = {OF_DEVICE, SCOPE_DEVICE},
               [ROW_PER_CLIENT] = {OF_CLIENT, SCOPE_CLIENT}};

/* Gives the start of a device's titles, such as "gpu0.". */
static struct os_name prefix_of(const struct erg_device *device)
{
    struct os_name prefix;
    const char *kind = values_text(&device->values, METRIC_KIND);
    /* A Mac's "npu0" has the index 1, as GPUs and NPUs are counted together. */
    bool is_named_so = kind && parse_numbered(device->id, kind, "") >= 0;
    if (kind && !is_named_so && values_has(&device->values, METRIC_INDEX))
        text_format(prefix.text, sizeof prefix.text, "%.8s%.0f.", kind,
                    values_number(&device->values, METRIC_INDEX));
    else
        text_format(prefix.text, sizeof prefix.text, "%.40s.", device->id);
    return prefix;
}

static void put_values(struct sample_table *table, const char *prefix,
                       const struct erg_values *values)
{
    ARRAY_EACH(const struct erg_value, value, &values->list) {
        if (table->rows == ROW_PER_SAMPLE && metric_info(value->metric)->kind == KIND_INFO)
            continue;
        struct sample_column *column = find_column(table, prefix, value->metric, value->label);
        if (column)
            column->value = value;
    }
}

static void end_row(struct sample_table *table, struct buffer *out)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct erg_value *value = table->columns.items[i]->value;
        table->columns.items[i]->value = NULL;
        if (!value || (value->text && !*value->text))
            buffer_add(out, i ? "," : "\"\"");
        else if (value->text)
            csv_text(out, value->text);
        else if (metric_info(value->metric)->unit == UNIT_FLAG)
            buffer_add(out, value->number > 0 ? ",true" : ",false");
        else
            csv_number(out, value->number, metric_unit(value->metric)->decimals);
    }
    csv_end_row(out);
    out->failed |= table->arena.failed;
}

static void add_leading_columns(struct sample_table *table)
{
    const struct erg_values none = {0};
    if (table->columns.count)
        return;
    put_leading(table, "", &none, TIMES);
    if (table->rows == ROW_PER_CLIENT)
        put_leading(table, "device_", &none, OF_HOLDER);
    put_leading(table, "", &none, LAYOUTS[table->rows].leading);
}

static void add_wide_row(struct sample_table *table, const struct erg_snapshot *snapshot,
                         struct buffer *out)
{
    put_leading(table, "", &snapshot->values, TIMES);
    put_leading(table, "", &snapshot->values, TOTALS);
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        struct os_name prefix = prefix_of(device);
        put_leading(table, prefix.text, &device->values, OF_DEVICE);
        put_values(table, prefix.text, &device->values);
    }
    end_row(table, out);
}

void sample_table_add_rows(struct sample_table *table, const struct erg_snapshot *snapshot,
                           struct buffer *out)
{
    add_leading_columns(table);
    if (table->rows == ROW_PER_SAMPLE) {
        add_wide_row(table, snapshot, out);
        return;
    }
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (table->rows == ROW_PER_DEVICE) {
            put_leading(table, "", &snapshot->values, TIMES);
            put_values(table, "", &device->values);
            end_row(table, out);
            continue;
        }
        ARRAY_EACH(const struct erg_client, client, &device->clients) {
            put_leading(table, "", &snapshot->values, TIMES);
            put_leading(table, "device_", &device->values, OF_HOLDER);
            put_values(table, "", &client->values);
            end_row(table, out);
        }
    }
}

static void add_named_columns(struct sample_table *table, enum metric metric,
                              struct value_range names)
{
    ARRAY_EACH(const struct erg_value, name, &names)
        find_column(table, "", metric, name->label);
}

static void foresee_clients(struct sample_table *table, const struct erg_device *device)
{
    add_named_columns(table, METRIC_ENGINE_BUSY, values_of(&device->values, METRIC_ENGINE_BUSY));
    for (enum metric metric = METRIC_MEMORY_RESIDENT; metric <= METRIC_MEMORY_PEAK; metric++) {
        add_named_columns(table, metric, values_of(&device->values, METRIC_MEMORY_TOTAL));
        find_column(table, "", metric, "system");
    }
}

void sample_table_fix(struct sample_table *table, const struct erg_snapshot *first)
{
    struct buffer unused = {0};
    sample_table_add_rows(table, first, &unused);
    buffer_release(&unused);
    unsigned scope = LAYOUTS[table->rows].scope;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (metric_info(metric)->scopes & scope && !metric_info(metric)->per_name)
            find_column(table, "", metric, NULL);
    }
    ARRAY_EACH(const struct erg_device, device, &first->devices) {
        if (table->rows == ROW_PER_CLIENT && device_is_accelerator(device))
            foresee_clients(table, device);
        if (table->rows == ROW_PER_SAMPLE)
            find_column(table, prefix_of(device).text, METRIC_UNMEASURED_TIME, NULL);
    }
    table->is_fixed = true;
}

void sample_table_pad_row(const struct sample_table *table, const char *row, struct buffer *out)
{
    size_t count = 1;
    for (bool is_quoted = false; *row; row++) {
        is_quoted ^= *row == '"';
        count += *row == ',' && !is_quoted;
    }
    for (; count < table->columns.count; count++)
        buffer_add(out, ",");
}

void sample_table_add_header(struct sample_table *table, struct buffer *out)
{
    add_leading_columns(table);
    ARRAY_EACH(struct sample_column *const, column, &table->columns)
        csv_text(out, (*column)->title);
    csv_end_row(out);
}

void sample_table_release(struct sample_table *table)
{
    index_release(&table->by_title);
    arena_release(&table->arena);
}
