#include "cli/tui/layout/device_table.h"

#include <math.h>

#include "base/text.h"
#include "cli/tui/state/figures.h"

enum {
    ROOMY_WIDTH = 110,
    MOST_NAME_WIDTH = 28,
    MOST_BAR_WIDTH = 24
};

const struct table_column DEVICE_COLUMNS[DEVICE_COLUMN_COUNT] = {
    [DEVICE_LABEL] = {"GPU", .most_width = 8},
    [DEVICE_NAME] = {"NAME", .importance = 7},
    [DEVICE_LOAD] = {"LOAD", .right = true},
    [DEVICE_LOAD_BAR] = {"", .importance = 3},
    [DEVICE_MEMORY] = {"MEMORY", .right = true, .importance = 8},
    [DEVICE_MEMORY_BAR] = {"", .importance = 2},
    [DEVICE_POWER] = {"POWER", .right = true},
    [DEVICE_POWER_BAR] = {"", .importance = 1},
    [DEVICE_ENERGY] = {"ENERGY", .right = true, .importance = 9},
    [DEVICE_CLOCK] = {"CLOCK", .right = true, .importance = 5},
    [DEVICE_TEMPERATURE] = {"TEMP", .right = true, .importance = 6},
    [DEVICE_FAN] = {"FAN", .right = true, .importance = 4},
};

/* Wide enough for the usual figures, so that the table stands still. */
static const int LEAST_WIDTHS[DEVICE_COLUMN_COUNT] = {3, 10, 4, 6, 6, 8, 9, 8, 8, 8, 5, 3};

bool device_column_is_bar(enum device_column column)
{
    return !*DEVICE_COLUMNS[column].title;
}

static const char *short_name(const char *name)
{
    static const char *const makers[] = {"NVIDIA ", "GeForce ", "AMD ",
                                         "Radeon ", "Intel ",   "Apple "};
    for (size_t i = 0; name && i < COUNT_OF(makers); i++) {
        const char *rest = text_after(name, makers[i]);
        name = rest && !text_after(rest, "Graphics") ? rest : name;
    }
    return name ? name : "-";
}

struct row_maker {
    struct arena *arena;
    const struct erg_values *values;
    struct device_row *row;
};

static void put(const struct row_maker *maker, enum device_column column, const char *text)
{
    maker->row->cells[column].text = arena_copy(maker->arena, text);
}

/* With the bar in the next column. */
static void put_gauge(const struct row_maker *maker, enum device_column column, enum metric metric,
                      const char *label, double limit)
{
    put(maker, column, figure_against(maker->values, metric, label, limit).text);
    maker->row->cells[column + 1].ratio = values_get(maker->values, metric, label) / limit;
}

static void put_memory(const struct row_maker *maker)
{
    static const char *const pools[] = {"vram", "gtt", "system"};
    const char *pool = NULL;
    for (size_t i = 0; i < COUNT_OF(pools) && !pool; i++) {
        if (values_find(maker->values, METRIC_MEMORY_USED, pools[i]) ||
            values_find(maker->values, METRIC_MEMORY_TOTAL, pools[i]))
            pool = pools[i];
    }
    put_gauge(maker, DEVICE_MEMORY, METRIC_MEMORY_USED, pool,
              values_get(maker->values, METRIC_MEMORY_TOTAL, pool));
}

/* What the total does not add stands in brackets. */
static void put_energy(const struct row_maker *maker)
{
    put_gauge(maker, DEVICE_POWER, METRIC_POWER, NULL,
              values_number(maker->values, METRIC_POWER_LIMIT));
    put(maker, DEVICE_ENERGY, figure_of(maker->values, METRIC_ENERGY, NULL).text);
    if (values_number(maker->values, METRIC_IN_TOTAL) != 0 ||
        !values_has(maker->values, METRIC_POWER))
        return;
    for (enum device_column column = DEVICE_POWER; column <= DEVICE_ENERGY; column++) {
        struct device_cell *cell = &maker->row->cells[column];
        if (cell->text)
            cell->text = arena_format(maker->arena, "(%s)", cell->text);
    }
}

static void put_sensors(const struct row_maker *maker)
{
    const struct erg_values *values = maker->values;
    struct value_range clocks = values_of(values, METRIC_FREQUENCY);
    const char *throttle = values_text(values, METRIC_THROTTLE);
    bool is_throttled = throttle && *throttle;
    maker->row->cells[DEVICE_CLOCK] = (struct device_cell){
        arena_format(maker->arena, "%s%s", is_throttled ? "!" : "",
                     human_number(UNIT_HERTZ, clocks.count ? clocks.items->number : NAN).text),
        NAN, is_throttled ? STYLE_NOTICE : STYLE_PLAIN};
    put(maker, DEVICE_TEMPERATURE,
        human_number(UNIT_CELSIUS, values_highest(values, METRIC_TEMPERATURE)).text);
}

static void put_fan(const struct row_maker *maker)
{
    enum metric fan = values_has(maker->values, METRIC_FAN) ? METRIC_FAN : METRIC_FAN_DUTY;
    put(maker, DEVICE_FAN, human_metric(fan, values_highest(maker->values, fan)).text);
}

static void put_load(const struct row_maker *maker)
{
    const char *state = figure_state(maker->values);
    put(maker, DEVICE_LOAD, state ? state : figure_of(maker->values, METRIC_BUSY, NULL).text);
    maker->row->cells[DEVICE_LOAD].style = state ? STYLE_NOTICE : STYLE_STRONG;
    maker->row->cells[DEVICE_LOAD_BAR].ratio =
        state ? NAN : values_number(maker->values, METRIC_BUSY);
}

static void fill_device(const struct row_maker *maker, const struct erg_device *device)
{
    bool is_system = device->kind == DEVICE_KIND_SYSTEM;
    put(maker, DEVICE_LABEL, is_system ? "sys" : figure_device_label(maker->values).text);
    put(maker, DEVICE_NAME, short_name(values_text(maker->values, METRIC_NAME)));
    maker->row->cells[DEVICE_LABEL].style = STYLE_STRONG;
    if (!is_system) {
        put_load(maker);
        put_sensors(maker);
    }
    if (!is_system || values_has(maker->values, METRIC_FAN))
        put_fan(maker);
    if (device_has_tiers(device))
        maker->row->cells[DEVICE_CLOCK].text = NULL;
    if (device->kind != DEVICE_KIND_CPU)
        put_memory(maker);
    if (!is_system || values_has(maker->values, METRIC_ENERGY))
        put_energy(maker);
}

static void fill_tier(const struct row_maker *maker, const struct erg_value *cores)
{
    const char *tier = cores->label;
    put(maker, DEVICE_NAME, TEXT("%.0f %s-cores", cores->number, tier));
    put(maker, DEVICE_LOAD, figure_of(maker->values, METRIC_ENGINE_BUSY, tier).text);
    maker->row->cells[DEVICE_LOAD_BAR].ratio = values_get(maker->values, METRIC_ENGINE_BUSY, tier);
    put(maker, DEVICE_CLOCK, figure_of(maker->values, METRIC_FREQUENCY, tier).text);
    put(maker, DEVICE_LABEL, TEXT(" %s", tier));
}

static void fill_total(const struct row_maker *maker)
{
    put(maker, DEVICE_LABEL, "total");
    put(maker, DEVICE_POWER, figure_of(maker->values, METRIC_POWER, NULL).text);
    put(maker, DEVICE_ENERGY, figure_of(maker->values, METRIC_ENERGY, NULL).text);
    for (enum device_column column = 0; column < DEVICE_COLUMN_COUNT; column++)
        maker->row->cells[column].style = STYLE_STRONG;
}

static struct device_row *add_row(struct device_table *table, struct arena *arena)
{
    struct device_row *row = ARENA_PUSH(arena, &table->rows);
    for (enum device_column column = 0; row && column < DEVICE_COLUMN_COUNT; column++)
        row->cells[column].ratio = NAN;
    return row;
}

static void add_device(struct device_table *table, struct arena *arena,
                       const struct erg_device *device, int place)
{
    struct value_range tiers = values_of(&device->values, METRIC_CORE_COUNT);
    size_t row_count = 1 + (device_has_tiers(device) ? tiers.count : 0);
    struct device_row *row;
    for (size_t i = 0; i < row_count && (row = add_row(table, arena)); i++) {
        struct row_maker maker = {arena, &device->values, row};
        row->device = place;
        if (i)
            fill_tier(&maker, &tiers.items[i - 1]);
        else
            fill_device(&maker, device);
    }
}

static int widest_cell(const struct device_table *table, enum device_column column, int most)
{
    int widest = LEAST_WIDTHS[column];
    ARRAY_EACH(const struct device_row, row, &table->rows) {
        int width = row->cells[column].text ? canvas_measure(row->cells[column].text) : 0;
        widest = width > widest ? width : widest;
    }
    return most && widest > most ? most : widest;
}

/* The room that is left goes to the names, and then to the bars in turn. */
static void spread(struct device_table *table, int width)
{
    int *widths = table->widths, spare = width + table->gap;
    for (enum device_column column = 0; column < DEVICE_COLUMN_COUNT; column++)
        spare -= widths[column] ? widths[column] + table->gap : 0;
    int name_width = widest_cell(table, DEVICE_NAME, MOST_NAME_WIDTH);
    for (; widths[DEVICE_NAME] && widths[DEVICE_NAME] < name_width && spare > 0; spare--)
        widths[DEVICE_NAME]++;
    for (int turn = 0; turn < DEVICE_COLUMN_COUNT * MOST_BAR_WIDTH && spare > 0; turn++) {
        enum device_column column = (enum device_column)(turn % DEVICE_COLUMN_COUNT);
        bool grows =
            device_column_is_bar(column) && widths[column] && widths[column] < MOST_BAR_WIDTH;
        widths[column] += grows;
        spare -= grows;
    }
}

void device_table_make(struct device_table *table, struct arena *arena,
                       const struct erg_snapshot *snapshot, int width)
{
    for (size_t i = 0; i < snapshot->devices.count; i++)
        add_device(table, arena, &snapshot->devices.items[i], (int)i);
    struct device_row *row = add_row(table, arena);
    if (row)
        fill_total(&(struct row_maker){arena, &snapshot->values, row});

    table->gap = width < ROOMY_WIDTH ? 1 : 2;
    for (enum device_column column = 0; column < DEVICE_COLUMN_COUNT; column++)
        table->widths[column] = widest_cell(table, column, DEVICE_COLUMNS[column].most_width);
    table->widths[DEVICE_NAME] = widest_cell(table, DEVICE_NAME, width < ROOMY_WIDTH ? 11 : 20);
    table_fit(DEVICE_COLUMNS, DEVICE_COLUMN_COUNT, table->gap, width, table->widths);
    spread(table, width);
}
