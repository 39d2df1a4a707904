#include "formats/charts/time_chart.h"

#include <math.h>
#include <string.h>

#include "sources/words.h"

enum {
    COLOUR_COUNT = 7
};

const char *chart_colour(size_t place)
{
    static const char *const colours[COLOUR_COUNT] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                                      "#e69f00", "#56b4e9", "#000000"};
    return colours[place % COLOUR_COUNT];
}

struct axis_unit axis_unit_for(enum unit unit, double highest)
{
    static const struct {
        enum unit unit;
        double from; /* the least top at which it is used */
        struct axis_unit axis;
    } units[] = {
        {UNIT_RATIO, 0, {"%", 0.01}},
        {UNIT_WATTS, 0, {"W", 1}},
        {UNIT_JOULES, 3.6e6, {"kWh", 3.6e6}},
        {UNIT_JOULES, 1e4, {"kJ", 1e3}},
        {UNIT_JOULES, 0.01, {"J", 1}},
        {UNIT_JOULES, 0, {"mJ", 1e-3}},
        {UNIT_BYTES, 0x1p30, {"GiB", 0x1p30}},
        {UNIT_BYTES, 0, {"MiB", 0x1p20}},
        {UNIT_HERTZ, 0, {"MHz", 1e6}},
        {UNIT_CELSIUS, 0, {"°C", 1}},
        {UNIT_RPM, 0, {"rpm", 1}},
        {UNIT_SECONDS, 345600, {"days", 86400}},
        {UNIT_SECONDS, 14400, {"h", 3600}},
        {UNIT_SECONDS, 600, {"min", 60}},
        {UNIT_SECONDS, 0, {"s", 1}},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (units[i].unit == unit && fabs(highest) >= units[i].from)
            return units[i].axis;
    }
    return (struct axis_unit){"", 1};
}

/* An only domain would be drawn over the total. */
static bool belongs(const struct time_chart *chart, const struct timeline_device *device,
                    const struct timeline_series *series, const char *only_label)
{
    if (!series->slots.count || (only_label && !text_equal(series->label, only_label)) ||
        (series->metric == METRIC_DOMAIN_POWER &&
         text_equal(series->label, device->energy_domains)))
        return false;
    return !chart->line_count ||
           metric_info(series->metric)->unit == metric_info(chart->lines[0].series->metric)->unit;
}

static void add_line(struct time_chart *chart, const struct timeline_series *series,
                     const struct chart_part *part)
{
    if (chart->line_count == TIME_CHART_MOST_LINES) {
        chart->left_out++;
        return;
    }
    struct time_line *line = &chart->lines[chart->line_count];
    /* The device's load is often that of one engine, and is drawn in grey beneath. */
    bool has_engines = chart->line_count && chart->lines[0].series->metric == METRIC_BUSY;
    size_t place = chart->line_count - has_engines;
    if (has_engines)
        chart->lines[0].colour = "#bbbbbb";
    *line = (struct time_line){series, .colour = chart_colour(place),
                               .is_dashed = part->is_dashed || place >= COLOUR_COUNT};
    struct short_text label = short_text("%.32s", series->label ? series->label : "");
    text_copy(line->name.text, sizeof line->name.text,
              label_with_word(label.text, part->file_word).text);
    chart->line_count++;
    ARRAY_EACH(const struct slot, slot, &series->slots) {
        chart->lowest = fmin(chart->lowest, fminf(slot->values[0], slot->values[1]));
        chart->highest = fmax(chart->highest, fmaxf(slot->values[0], slot->values[1]));
    }
}

static struct short_text describe_device(const struct timeline *timeline,
                                         const struct timeline_device *device, enum unit unit)
{
    struct short_text text = short_text("%.40s", device->id);
    if (device->name)
        text = short_text("%.60s, %s", device->name, text.text);
    if (*device->host && !timeline->is_simulated)
        text = short_text("%s on %.40s", text.text, device->host);
    if (unit == UNIT_JOULES && device->is_integrated)
        text = short_text("%s, from readings of power", text.text);
    return short_text("%s%s", text.text, timeline->is_simulated ? " (simulated)" : "");
}

static void space_words(char *text)
{
    while ((text = strchr(text, '_')))
        *text = ' ';
}

/* The reasons are the driver's words. */
static void mark_throttling(struct time_chart *chart, const struct timeline_device *device)
{
    const char *reasons = values_text(&device->reasons, METRIC_THROTTLE);
    struct short_text words = short_text("%s", reasons ? reasons : "");
    const char *separator = ": ";
    chart->reasons = reasons;
    chart->marks = &device->throttled;
    chart->marks_name = short_text("throttled");
    for (char *cursor = words.text, *word; (word = text_next(&cursor, ' ')); separator = ", ")
        chart->marks_name = short_text("%s%s%s", chart->marks_name.text, separator, word);
    space_words(chart->marks_name.text);
}

struct short_text explain_driver_word(const char *word, bool is_reason)
{
    const char *meaning = words_explain(word);
    struct short_text text = {""};
    if (meaning || is_reason)
        text = short_text("%.40s: %s", word,
                          meaning ? meaning : "the driver's own word for why it slowed");
    if (is_reason)
        space_words(text.text);
    return text;
}

bool time_chart_make(struct time_chart *chart, const struct timeline *timeline,
                     const struct timeline_device *device, size_t kind, const char *only_label)
{
    *chart = (struct time_chart){.timeline = timeline, .kind = &CHART_KINDS[kind]};
    for (const struct chart_part *part = chart->kind->parts; part->file_word; part++) {
        ARRAY_EACH(const struct timeline_series, series, &device->series) {
            if (series->metric == part->metric && belongs(chart, device, series, only_label))
                add_line(chart, series, part);
        }
    }
    if (!chart->line_count)
        return false;
    enum unit unit = metric_info(chart->lines[0].series->metric)->unit;
    chart->highest = unit == UNIT_RATIO ? 1 : chart->highest;
    chart->unit = axis_unit_for(unit, chart->highest);
    chart->subtitle = describe_device(timeline, device, unit);
    if (kind == CHART_POWER || kind == CHART_FREQUENCY || kind == CHART_TEMPERATURE)
        mark_throttling(chart, device);
    return true;
}
