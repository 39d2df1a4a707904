/* One device on the overview: a title, its main gauges, and then everything else that it gives. */
#include <math.h>

#include "base/os/files.h"
#include "cli/tui/plain/overview.h"
#include "formats/write/human.h"

enum {
    INDENT = 2,
    ITEM_GAP = 2,
    BAR_WIDTH = 12,
    ROW_LABEL_WIDTH = 9
};

/* Each row lists some metrics under all their names, with a second metric as the limit. */
static const struct row {
    const char *title;
    struct row_part {
        enum metric metric;
        enum metric limit;
        const char *prefix;
    } parts[6];
} ROWS[] = {
    {"engines", {{METRIC_ENGINE_BUSY, METRIC_COUNT, ""}}},
    {"clocks",
     {{METRIC_FREQUENCY, METRIC_FREQUENCY_MAX, ""},
      {METRIC_IDLE, METRIC_COUNT, "idle "},
      {METRIC_INTERRUPTS, METRIC_COUNT, "irq"},
      {METRIC_THROTTLE, METRIC_COUNT, "throttled by"}}},
    {"sensors",
     {{METRIC_DOMAIN_POWER, METRIC_COUNT, ""},
      {METRIC_TEMPERATURE, METRIC_COUNT, ""},
      {METRIC_FAN, METRIC_COUNT, ""},
      {METRIC_WARNINGS, METRIC_COUNT, "warning"}}},
};

/* What would be cut goes on a new line instead, as part of a number is another number. */
static void make_room(struct canvas *canvas, int width, int indent)
{
    if (canvas->column > indent && canvas->column + ITEM_GAP + width > canvas->width)
        canvas_end_line(canvas);
    canvas_pad_to(canvas, STYLE_PLAIN,
                  canvas->column > indent ? canvas->column + ITEM_GAP : indent);
}

static void draw_item(struct canvas *canvas, int indent, const char *label, enum style style,
                      const char *text)
{
    make_room(canvas, canvas_measure(label) + 1 + canvas_measure(text), indent);
    if (*label)
        canvas_format(canvas, STYLE_LABEL, "%s ", label);
    canvas_put(canvas, style, text);
}

static struct short_text against_limit(enum metric metric, double number, double limit)
{
    if (isnan(limit))
        return short_text("%s", human_metric(metric, number).text);
    return short_text("%s / %s", human_metric(metric, number).text,
                      human_metric(metric, limit).text);
}

static void draw_gauge(struct canvas *canvas, const char *label, double ratio, const char *text)
{
    make_room(canvas, canvas_measure(label) + BAR_WIDTH + 2 + canvas_measure(text), INDENT);
    canvas_format(canvas, STYLE_LABEL, "%s ", label);
    canvas_bar(canvas, ratio, BAR_WIDTH);
    canvas_format(canvas, STYLE_STRONG, " %s", text);
}

/* A sum over only the clients that could be read is a lower bound. */
static struct short_text describe_load(const struct erg_values *values)
{
    bool is_partial = text_equal(values_text(values, METRIC_BUSY_METHOD), "visible_clients");
    return short_text("%s%s", human_metric(METRIC_BUSY, values_get(values, METRIC_BUSY, NULL)).text,
                      is_partial ? " (visible clients)" : "");
}

static void draw_memory(const struct erg_values *values, bool first_pool_only,
                        struct canvas *canvas)
{
    static const char *const pools[] = {"vram", "gtt", "system"};
    for (size_t i = 0; i < COUNT_OF(pools); i++) {
        double used = values_get(values, METRIC_MEMORY_USED, pools[i]);
        double total = values_get(values, METRIC_MEMORY_TOTAL, pools[i]);
        if (isnan(used) && (i > 0 || isnan(total)))
            continue;
        struct short_text text = against_limit(METRIC_MEMORY_USED, used, total);
        if (first_pool_only) {
            draw_item(canvas, INDENT, "memory", STYLE_STRONG, text.text);
            return;
        }
        draw_gauge(canvas, pools[i], used / total, text.text);
    }
}

static void draw_energy(const struct erg_values *values, struct canvas *canvas)
{
    double power_w = values_get(values, METRIC_POWER, NULL);
    double limit_w = values_get(values, METRIC_POWER_LIMIT, NULL);
    bool integrated = text_equal(values_text(values, METRIC_ENERGY_METHOD), "integrated");
    draw_item(canvas, INDENT, "power", STYLE_STRONG,
              against_limit(METRIC_POWER, power_w, limit_w).text);
    draw_item(canvas, INDENT, "energy", STYLE_STRONG,
              TEXT("%s%s", integrated ? "~" : "",
                   human_metric(METRIC_ENERGY, values_get(values, METRIC_ENERGY, NULL)).text));
}

static struct value_range values_to_show(const struct erg_values *values, enum metric metric)
{
    struct value_range range = values_of(values, metric);
    /* A lone domain only repeats the device's power. */
    if (metric == METRIC_DOMAIN_POWER && range.count == 1)
        range.count = 0;
    return range;
}

static void draw_part(const struct erg_values *values, const struct row_part *part, int indent,
                      struct canvas *canvas)
{
    struct value_range range = values_to_show(values, part->metric);
    ARRAY_EACH(const struct erg_value, value, &range) {
        struct short_text label =
            short_text("%s%s", part->prefix, value->label ? value->label : "");
        double limit = values_get(values, part->limit, value->label);
        if (!value->text)
            draw_item(canvas, indent, label.text, STYLE_PLAIN,
                      against_limit(part->metric, value->number, limit).text);
        else if (*value->text)
            draw_item(canvas, indent, label.text, STYLE_NOTICE, value->text);
    }
}

static void draw_row(const struct erg_values *values, const struct row *row, struct canvas *canvas)
{
    bool has_any = false;
    for (const struct row_part *part = row->parts; part->prefix; part++) {
        struct value_range range = values_to_show(values, part->metric);
        ARRAY_EACH(const struct erg_value, value, &range)
            has_any |= !value->text || *value->text;
    }
    if (!has_any)
        return;
    canvas_format(canvas, STYLE_LABEL, "%*s%s", INDENT, "", row->title);
    for (const struct row_part *part = row->parts; part->prefix; part++)
        draw_part(values, part, INDENT + ROW_LABEL_WIDTH, canvas);
    canvas_end_line(canvas);
}

static void draw_name(const struct erg_values *values, struct canvas *canvas)
{
    double index = values_get(values, METRIC_INDEX, NULL);
    const char *name = values_text(values, METRIC_NAME);
    const char *state = values_text(values, METRIC_STATE);
    if (isnan(index))
        canvas_put(canvas, STYLE_STRONG, values_text(values, METRIC_ID));
    else
        canvas_format(canvas, STYLE_STRONG, "%.0f %s", index, name ? name : "");
    if (state && !text_equal(state, "active"))
        draw_item(canvas, INDENT, "", STYLE_NOTICE, state);
}

static void draw_identity(const struct erg_values *values, struct canvas *canvas)
{
    static const enum metric facts[] = {METRIC_ID, METRIC_DRIVER, METRIC_FORM, METRIC_SRIOV_ROLE};
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        if (values_has(values, facts[i]))
            draw_item(canvas, INDENT, "", STYLE_PLAIN, values_text(values, facts[i]));
    }
    double speed = values_get(values, METRIC_PCIE_SPEED, NULL);
    double lanes = values_get(values, METRIC_PCIE_LANES, NULL);
    if (!isnan(speed + lanes))
        draw_item(canvas, INDENT, "", STYLE_PLAIN, PATH("%g GT/s x%.0f", speed / 1e9, lanes));
    if (values_flag(values, METRIC_DISPLAY_ONLY))
        draw_item(canvas, INDENT, "", STYLE_PLAIN, "display only");
}

/* For the host's devices. */
static void draw_summary(const struct erg_device *device, struct canvas *canvas)
{
    static const struct row_part extras[] = {{METRIC_SWAP_USED, METRIC_SWAP_TOTAL, "swap"},
                                             {METRIC_MEMORY_TRAFFIC, METRIC_COUNT, ""},
                                             {METRIC_TEMPERATURE, METRIC_COUNT, ""}};
    const struct erg_values *values = &device->values;
    bool is_system = device->kind == DEVICE_KIND_SYSTEM;
    if (!is_system)
        draw_item(canvas, INDENT, "load", STYLE_STRONG, describe_load(values).text);
    if (!is_system || values_has(values, METRIC_ENERGY))
        draw_energy(values, canvas);
    draw_memory(values, true, canvas);
    for (size_t i = 0; i < COUNT_OF(extras); i++)
        draw_part(values, &extras[i], INDENT, canvas);
}

void overview_draw_device(const struct erg_device *device, struct canvas *canvas)
{
    const struct erg_values *values = &device->values;
    bool has_block = device_is_accelerator(device);
    draw_name(values, canvas);
    if (has_block || values_flag(values, METRIC_DISPLAY_ONLY))
        draw_identity(values, canvas);
    else
        draw_summary(device, canvas);
    canvas_end_line(canvas);
    if (!has_block)
        return;

    draw_gauge(canvas, "load", values_get(values, METRIC_BUSY, NULL), describe_load(values).text);
    draw_energy(values, canvas);
    draw_memory(values, false, canvas);
    canvas_end_line(canvas);
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        draw_row(values, &ROWS[i], canvas);
}
