#include "cli/tui/layout/device_table.h"

#include <math.h>

#include "cli/tui/state/figures.h"
#include "monitor/energy/totals.h"
#include "monitor/shares/holding.h"
#include "sources/brands.h"
#include "sources/words.h"

enum {
    ROOMY_WIDTH = 110,
    MOST_LABEL_WIDTH = 8,
    MOST_NAME_WIDTH = 28,
    MOST_BAR_WIDTH = 32,
    MOST_HOLDER_WIDTH = 48
};

/* A shorter pause is a part of the work. */
static const double LEAST_MARKED_IDLE_S = 5;

const struct table_column DEVICE_COLUMNS[DEVICE_COLUMN_COUNT] = {
    [DEVICE_LABEL] = {.title = "GPU"},
    [DEVICE_NAME] = {"NAME", .importance = 7},
    [DEVICE_LOAD] = {"LOAD", .right = true},
    [DEVICE_LOAD_BAR] = {"", .importance = 6},
    [DEVICE_MEMORY] = {"MEMORY", .right = true, .importance = 8},
    [DEVICE_MEMORY_BAR] = {"", .importance = 4},
    [DEVICE_POWER] = {"POWER", .right = true},
    [DEVICE_POWER_BAR] = {"", .importance = 3},
    [DEVICE_ENERGY] = {"ENERGY", .right = true, .importance = 9},
    [DEVICE_CLOCK] = {"CLOCK", .right = true, .importance = 2},
    [DEVICE_TEMPERATURE] = {"TEMP", .right = true, .importance = 5},
    [DEVICE_FAN] = {"FAN", .right = true, .importance = 1},
    [DEVICE_HELD_IDLE] = {.title = "HELD BUT IDLE"},
};

/* Wide enough for the usual figures, so that the table stands still. */
static const int LEAST_WIDTHS[DEVICE_COLUMN_COUNT] = {3, 10, 4, 4, 6, 4, 8, 4, 8, 8, 5, 3};

bool device_column_is_bar(enum device_column column)
{
    return !*DEVICE_COLUMNS[column].title;
}

struct row_maker {
    struct arena *arena;
    struct holder holder;
    struct device_row *row;
};

static void put(const struct row_maker *maker, enum device_column column, const char *text)
{
    maker->row->cells[column].text = arena_copy(maker->arena, text);
}

/* Where the next column is a bar, it shows a load, or else the figure's share of its limit. */
static void put_figure(const struct row_maker *maker, enum device_column column, enum metric metric,
                       const char *label, enum metric limit_metric)
{
    double number = values_get(maker->holder.values, metric, label);
    double limit = values_get(maker->holder.values, limit_metric, label);
    put(maker, column, figure_in(maker->holder, metric, label, limit).text);
    maker->row->cells[column + 1].ratio = column == DEVICE_LOAD ? number : number / limit;
}

/* What the total does not add stands in brackets. */
static void put_energy(const struct row_maker *maker)
{
    const struct erg_values *values = maker->holder.values;
    put_figure(maker, DEVICE_POWER, METRIC_POWER, NULL, METRIC_POWER_LIMIT);
    put_figure(maker, DEVICE_ENERGY, METRIC_ENERGY, NULL, METRIC_COUNT);
    if (values_number(values, METRIC_IN_TOTAL) != 0 || !values_has(values, METRIC_POWER))
        return;
    for (enum device_column column = DEVICE_POWER; column <= DEVICE_ENERGY; column++) {
        if (maker->row->cells[column].text)
            put(maker, column, TEXT("(%s)", maker->row->cells[column].text));
    }
}

const char *device_named_sensor(const struct erg_device *device)
{
    if (!device_is_accelerator(device) || words_find_own_temperature(&device->values))
        return NULL;
    const struct erg_value *hottest = words_find_hottest(&device->values);
    return hottest ? hottest->label : NULL;
}

/* That of the chip itself, or else the highest, under its sensor's name. */
static struct short_text describe_temperature(const struct erg_device *device)
{
    const struct erg_value *own = words_find_own_temperature(&device->values);
    const char *sensor = device_named_sensor(device);
    struct human_text figure = human_number(
        UNIT_CELSIUS, own ? own->number : values_highest(&device->values, METRIC_TEMPERATURE));
    return short_text("%.12s%s%s", sensor ? sensor : "", sensor ? " " : "", figure.text);
}

static void put_sensors(const struct row_maker *maker)
{
    const struct erg_values *values = maker->holder.values;
    struct value_range clocks = values_of(values, METRIC_FREQUENCY);
    const char *throttle = values_text(values, METRIC_THROTTLE);
    bool is_throttled = throttle && *throttle;
    maker->row->cells[DEVICE_CLOCK] = (struct device_cell){
        arena_format(maker->arena, "%s%s", is_throttled ? "!" : "",
                     human_number(UNIT_HERTZ, clocks.count ? clocks.items->number : NAN).text),
        NAN, is_throttled ? STYLE_NOTICE : STYLE_PLAIN};
    put(maker, DEVICE_TEMPERATURE, describe_temperature(maker->holder.device).text);
}

static void put_load(const struct row_maker *maker)
{
    const char *state = figure_state(maker->holder.device);
    maker->row->is_unread = state;
    if (state)
        put(maker, DEVICE_LOAD, state);
    else
        put_figure(maker, DEVICE_LOAD, METRIC_BUSY, NULL, METRIC_COUNT);
    maker->row->cells[DEVICE_LOAD].style = state ? STYLE_NOTICE : STYLE_STRONG;
}

static void fill_device(const struct row_maker *maker, const struct erg_device *device)
{
    const struct erg_values *values = &device->values;
    const char *name = values_text(values, METRIC_NAME);
    bool is_system = device->kind == DEVICE_KIND_SYSTEM;
    put(maker, DEVICE_LABEL, is_system ? "sys" : figure_device_label(device).text);
    put(maker, DEVICE_NAME, name ? name_without_brand(name) : "-");
    maker->row->cells[DEVICE_LABEL].style = STYLE_STRONG;
    if (!is_system) {
        put_load(maker);
        put_sensors(maker);
    }
    enum metric fan = values_has(values, METRIC_FAN) ? METRIC_FAN : METRIC_FAN_DUTY;
    if (!is_system || fan == METRIC_FAN)
        put(maker, DEVICE_FAN,
            human_number(metric_info(fan)->unit, values_highest(values, fan)).text);
    if (device_has_tiers(device))
        maker->row->cells[DEVICE_CLOCK].text = NULL;
    if (device->kind != DEVICE_KIND_CPU)
        put_figure(maker, DEVICE_MEMORY, METRIC_MEMORY_USED, device->main_pool,
                   METRIC_MEMORY_TOTAL);
    if (!is_system || values_has(values, METRIC_ENERGY))
        put_energy(maker);
}

/* A slice's name repeats that of its GPU, which would leave no room for what tells it apart. */
static void shorten_slice_name(const struct row_maker *maker, const struct erg_snapshot *snapshot)
{
    const struct erg_device *whole = snapshot_find_device(snapshot, maker->holder.device->part_of);
    const char *start = whole ? values_text(&whole->values, METRIC_NAME) : NULL;
    const char *name = values_text(maker->holder.values, METRIC_NAME);
    const char *rest = start && name ? text_after(name, start) : NULL;
    if (rest && *rest == ' ')
        put(maker, DEVICE_NAME, rest + 1);
}

static struct short_text name_holder(const struct erg_values *client)
{
    const char *user = values_text(client, METRIC_USER), *job = values_text(client, METRIC_JOB);
    const char *space = values_text(client, METRIC_POD_NAMESPACE);
    const char *pod = values_text(client, METRIC_POD_NAME),
               *name = values_text(client, METRIC_NAME);
    if (space && pod)
        return short_text("%s/%s", space, pod);
    struct short_text what = job ? short_text("job %s", job) : short_text("%s", name ? name : "?");
    return user ? short_text("%s (%s)", user, what.text) : what;
}

/* Names the holder that has the most memory, and says whether there are others. */
static struct short_text name_holders(const struct erg_snapshot *snapshot,
                                      const struct erg_device *gpu)
{
    struct short_text chosen = {""};
    double most_bytes = -1;
    bool has_others = false;
    ARRAY_EACH(const struct erg_device, lister, &snapshot->devices) {
        if (lister != gpu && !totals_encloses(snapshot, gpu, lister))
            continue;
        ARRAY_EACH(const struct erg_client, client, &lister->clients) {
            if (!client_holds(&client->values))
                continue;
            struct short_text name = name_holder(&client->values);
            double bytes = fmax(values_sum(&client->values, METRIC_MEMORY_RESIDENT), 0);
            has_others |= most_bytes >= 0 && !text_equal(name.text, chosen.text);
            chosen = bytes > most_bytes ? name : chosen;
            most_bytes = fmax(most_bytes, bytes);
        }
    }
    return short_text("%s%s", chosen.text, has_others ? " and others" : "");
}

/* One that was idle when monitoring began has been so for longer. */
static void put_held_idle(const struct row_maker *maker, const struct erg_snapshot *snapshot)
{
    double idle_s = values_number(maker->holder.values, METRIC_HELD_IDLE_TIME);
    if (!(idle_s >= LEAST_MARKED_IDLE_S))
        return;
    bool is_longer =
        idle_s > seconds_if_known(snapshot->elapsed_ns - snapshot->interval_ns * 3 / 2);
    put(maker, DEVICE_HELD_IDLE,
        TEXT("%s%s %s", is_longer ? ">" : "", human_duration(idle_s).text,
             name_holders(snapshot, maker->holder.device).text));
    maker->row->cells[DEVICE_HELD_IDLE].style = maker->row->cells[DEVICE_LOAD].style = STYLE_NOTICE;
}

static void fill_tier(const struct row_maker *maker, const struct erg_value *cores)
{
    const char *tier = cores->label;
    put(maker, DEVICE_NAME, TEXT("%.0f %s-cores", cores->number, tier));
    put_figure(maker, DEVICE_LOAD, METRIC_ENGINE_BUSY, tier, METRIC_COUNT);
    put_figure(maker, DEVICE_CLOCK, METRIC_FREQUENCY, tier, METRIC_COUNT);
    put(maker, DEVICE_LABEL, TEXT(" %s", tier));
}

static void fill_total(const struct row_maker *maker)
{
    put(maker, DEVICE_LABEL, "total");
    put_energy(maker);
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
                       const struct erg_snapshot *snapshot, int place, bool is_file)
{
    const struct erg_device *device = &snapshot->devices.items[place];
    struct value_range tiers = values_of(&device->values, METRIC_CORE_COUNT);
    size_t row_count = 1 + (device_has_tiers(device) ? tiers.count : 0);
    struct device_row *row;
    for (size_t i = 0; i < row_count && (row = add_row(table, arena)); i++) {
        struct row_maker maker = {arena, device_holder(device), row};
        row->device = place;
        if (i) {
            fill_tier(&maker, &tiers.items[i - 1]);
            continue;
        }
        fill_device(&maker, device);
        if (!is_file)
            shorten_slice_name(&maker, snapshot);
        put_held_idle(&maker, snapshot);
    }
}

static int widest_cell(const struct device_table *table, enum device_column column)
{
    int widest = LEAST_WIDTHS[column];
    ARRAY_EACH(const struct device_row, row, &table->rows) {
        if (row->cells[column].text)
            widest = max_int(widest, canvas_measure(row->cells[column].text));
    }
    return widest;
}

/* A device that sleeps has no figures for now, and must not make the columns move. */
static bool has_bars(const struct device_table *table, enum device_column column)
{
    ARRAY_EACH(const struct device_row, row, &table->rows) {
        if (isfinite(row->cells[column].ratio) || row->cells[DEVICE_LOAD].style == STYLE_NOTICE)
            return true;
    }
    return false;
}

static bool has_fans(const struct device_table *table)
{
    ARRAY_EACH(const struct device_row, row, &table->rows) {
        const char *text = row->cells[DEVICE_FAN].text;
        if ((text && !text_equal(text, "-")) || row->is_unread)
            return true;
    }
    return false;
}

/* At 80 columns, this makes room for a sensor's name beside all three bars. */
static void squeeze(struct device_table *table)
{
    table->widths[DEVICE_NAME] = 8;
    for (enum device_column column = 0; column < DEVICE_COLUMN_COUNT; column++)
        table->widths[column] -= device_column_is_bar(column) && table->widths[column];
}

/* The room that is left goes to the names, and then to the bars in turn. */
static void spread(struct device_table *table, int width)
{
    int *widths = table->widths, spare = width + table->spacing;
    for (enum device_column column = 0; column < DEVICE_COLUMN_COUNT; column++)
        spare -= widths[column] ? widths[column] + table->spacing : 0;
    int name_width = min_int(widest_cell(table, DEVICE_NAME), MOST_NAME_WIDTH);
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

/* Where the clocks have given way, their mark of throttling stands by the power. */
static void move_throttle_marks(struct device_table *table, struct arena *arena)
{
    ARRAY_EACH(struct device_row, row, &table->rows) {
        struct device_cell *power = &row->cells[DEVICE_POWER];
        if (row->cells[DEVICE_CLOCK].style == STYLE_NOTICE && power->text)
            *power =
                (struct device_cell){arena_format(arena, "!%s", power->text), NAN, STYLE_NOTICE};
    }
}

void device_table_make(struct device_table *table, struct arena *arena,
                       const struct erg_snapshot *snapshot, int width)
{
    bool is_file = width == CANVAS_UNLIMITED; /* which needs whole texts, and no bars */
    for (size_t i = 0; i < snapshot->devices.count; i++)
        add_device(table, arena, snapshot, (int)i, is_file);
    struct device_row *row = add_row(table, arena);
    if (row)
        fill_total(&(struct row_maker){arena, {.values = &snapshot->values}, row});

    table->spacing = width < ROOMY_WIDTH ? 1 : 2;
    int *widths = table->widths;
    for (enum device_column column = 0; column < DEVICE_COLUMN_COUNT; column++)
        widths[column] = device_column_is_bar(column) && (is_file || !has_bars(table, column))
                             ? 0
                             : widest_cell(table, column);
    if (widths[DEVICE_HELD_IDLE])
        widths[DEVICE_HELD_IDLE] = max_int(widths[DEVICE_HELD_IDLE],
                                           canvas_measure(DEVICE_COLUMNS[DEVICE_HELD_IDLE].title));
    if (is_file)
        return;
    widths[DEVICE_HELD_IDLE] =
        min_int(widths[DEVICE_HELD_IDLE], min_int(width / 3, MOST_HOLDER_WIDTH));
    widths[DEVICE_LABEL] = min_int(widths[DEVICE_LABEL], MOST_LABEL_WIDTH);
    widths[DEVICE_NAME] = min_int(widths[DEVICE_NAME], width < ROOMY_WIDTH ? 11 : 16);
    widths[DEVICE_FAN] = has_fans(table) ? widths[DEVICE_FAN] : 0;
    widths[DEVICE_POWER]++; /* for that mark */
    if (width < ROOMY_WIDTH && widths[DEVICE_TEMPERATURE] > LEAST_WIDTHS[DEVICE_TEMPERATURE])
        squeeze(table);
    int held_width = widths[DEVICE_HELD_IDLE] ? widths[DEVICE_HELD_IDLE] + table->spacing : 0;
    table_fit(DEVICE_COLUMNS, DEVICE_HELD_IDLE, table->spacing, width - held_width, widths);
    if (!widths[DEVICE_CLOCK])
        move_throttle_marks(table, arena);
    spread(table, width);
}
