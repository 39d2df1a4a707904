#include "cli/tui/layout/charts.h"

#include <math.h>

#include "cli/tui/state/figures.h"

struct chart_row {
    const char *title; /* NULL ends a list */
    enum metric limit; /* METRIC_COUNT for none */
    struct chart_part {
        enum metric metric;
        const char *word; /* after the series' name; NULL for no part */
    } parts[3];
};

static const struct chart_row DEVICE_CHARTS[] = {
    {"Engines", METRIC_COUNT, {{METRIC_BUSY, "load"}, {METRIC_ENGINE_BUSY, ""}}},
    {"Power", METRIC_POWER_LIMIT, {{METRIC_POWER, "total"}, {METRIC_DOMAIN_POWER, ""}}},
    {"Memory", METRIC_MEMORY_TOTAL, {{METRIC_MEMORY_USED, ""}}},
    {"Frequency",
     METRIC_FREQUENCY_MAX,
     {{METRIC_FREQUENCY, ""}, {METRIC_FREQUENCY_REQUESTED, "requested"}}},
    {"Temperature", METRIC_COUNT, {{METRIC_TEMPERATURE, ""}}},
    {"Fans", METRIC_COUNT, {{METRIC_FAN, ""}}},
    {"Fan duty", METRIC_COUNT, {{METRIC_FAN_DUTY, ""}}},
    {0}};

static const struct chart_row CLIENT_CHARTS[] = {
    {"Engines", METRIC_COUNT, {{METRIC_BUSY, "load"}, {METRIC_ENGINE_BUSY, ""}}},
    {"Memory",
     METRIC_COUNT,
     {{METRIC_MEMORY_RESIDENT, "resident"}, {METRIC_MEMORY_TOTAL, "total"}}},
    {"Power", METRIC_COUNT, {{METRIC_POWER, ""}}},
    {"CPU", METRIC_COUNT, {{METRIC_CPU, ""}}},
    {0}};

static const struct chart_row TOTAL_CHART = {"Total power", METRIC_COUNT, {{METRIC_POWER, ""}}};
static const struct chart_row LOAD_CHART = {"", METRIC_COUNT, {{METRIC_BUSY, ""}}};

struct subject {
    struct arena *arena;
    const struct track *track; /* or NULL */
    const struct erg_values *values;
};

static void add_line(struct chart *chart, struct arena *arena, const struct series *series,
                     const char *word)
{
    const char *name = *series->label && *word ? arena_format(arena, "%s %s", series->label, word)
                       : *word                 ? word
                                               : series->label;
    if (name && chart->line_count < CHART_LINE_LIMIT)
        chart->lines[chart->line_count++] = (struct chart_line){name, series};
    else
        chart->left_out++;
}

/* The busiest engine, or the outermost domain, would only be drawn twice. */
static bool repeats_another(const struct series *series, const struct chart_row *row,
                            const struct erg_values *values)
{
    if (series->metric == METRIC_BUSY)
        return row->parts[1].word && values_has(values, METRIC_ENGINE_BUSY);
    return series->metric == METRIC_DOMAIN_POWER &&
           text_equal(values_text(values, METRIC_ENERGY_DOMAINS), series->label);
}

static struct chart *add_chart(chart_list *charts, const struct subject *subject,
                               const struct chart_row *row)
{
    enum metric metric = row->parts[0].metric;
    struct chart chart = {row->title, metric_info(metric)->unit, NAN, subject->values,
                          .gives_mean_and_peak = metric == METRIC_POWER};
    for (const struct chart_part *part = row->parts; part->word && subject->track; part++) {
        ARRAY_EACH(const struct series, series, &subject->track->series) {
            if (series->metric == part->metric && !repeats_another(series, row, subject->values))
                add_line(&chart, subject->arena, series, part->word);
            if (series->metric == METRIC_THROTTLE && metric == METRIC_FREQUENCY)
                chart.throttle = series;
        }
    }
    for (int i = 0; i < chart.line_count; i++) {
        const char *label = chart.lines[i].series->label;
        chart.limit =
            fmax(chart.limit, values_get(subject->values, row->limit, *label ? label : NULL));
    }
    struct chart *added = chart.line_count ? ARENA_PUSH(subject->arena, charts) : NULL;
    if (added)
        *added = chart;
    return added;
}

static struct subject device_subject(struct arena *arena, const struct view *view,
                                     const struct erg_device *device)
{
    return (struct subject){arena, history_find(&view->history.devices, device_identity(device)),
                            &device->values};
}

bool charts_are_macmons(const struct view *view)
{
    return device_has_tiers(snapshot_find_device(view->shown, "cpu0"));
}

static void choose_for_mac(chart_list *charts, struct arena *arena, const struct view *view)
{
    static const char *const parts[][2] = {{"cpu0", "CPU"}, {"gpu0", "GPU"}, {"npu0", "ANE"}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const struct erg_device *device = snapshot_find_device(view->shown, parts[i][0]);
        struct chart_row row = {parts[i][1], METRIC_COUNT, {{METRIC_POWER, ""}}};
        struct subject subject = device ? device_subject(arena, view, device) : (struct subject){0};
        add_chart(charts, &subject, &row);
    }
}

static void choose_for_overview(chart_list *charts, struct arena *arena, const struct view *view)
{
    if (charts_are_macmons(view))
        choose_for_mac(charts, arena, view);
    struct subject total = {arena, history_find(&view->history.devices, TOTAL_IDENTITY),
                            &view->shown->values};
    add_chart(charts, &total, &TOTAL_CHART);
    ARRAY_EACH(const struct erg_device, device, &view->shown->devices) {
        struct subject subject = device_subject(arena, view, device);
        const char *title =
            arena_format(arena, "%s %s load", device->kind == DEVICE_KIND_NPU ? "NPU" : "GPU",
                         figure_device_label(&device->values).text);
        struct chart *chart = title && device_is_accelerator(device)
                                  ? add_chart(charts, &subject, &LOAD_CHART)
                                  : NULL;
        if (chart)
            chart->title = title;
    }
}

void charts_choose(chart_list *charts, struct arena *arena, const struct view *view)
{
    const struct erg_device *device = view_device(view);
    const struct page *page = &view->page;
    if (!device && !page->identity) {
        choose_for_overview(charts, arena, view);
        return;
    }
    struct subject subject =
        page->identity
            ? (struct subject){arena, history_find(&view->history.clients, page->identity),
                               &page->values}
            : device_subject(arena, view, device);
    for (const struct chart_row *row = page->identity ? CLIENT_CHARTS : DEVICE_CHARTS; row->title;
         row++)
        add_chart(charts, &subject, row);
}

/* The longest round time that has a dot for each sample. */
static double choose_span_s(double interval_s, int samples)
{
    static const double spans_s[] = {1,   2,   5,   10,  20,   30,   60,   90,    120,   180,
                                     240, 300, 480, 600, 1200, 1800, 3600, 10800, 21600, 86400};
    size_t i = COUNT_OF(spans_s) - 1;
    while (i && spans_s[i] > interval_s * samples * 1.05)
        i--;
    return spans_s[i];
}

/* Each of these is round when halved, too. */
static double round_up(double number, enum unit unit)
{
    static const double steps[] = {1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8, 10};
    if (unit == UNIT_RATIO || unit == UNIT_CORES)
        return fmax(ceil(number - 0.005), 1);
    if (unit == UNIT_BYTES) {
        double power = exp2(ceil(log2(fmax(number, 1 << 20))));
        return number <= power * 0.625  ? power * 0.625
               : number <= power * 0.75 ? power * 0.75
                                        : power;
    }
    number = fmax(number, unit == UNIT_CELSIUS ? 100
                          : unit == UNIT_WATTS ? 2
                          : unit == UNIT_HERTZ ? 1e8
                                               : 1000);
    double decade = pow(10, floor(log10(number)));
    size_t i = 0;
    while (i + 1 < COUNT_OF(steps) && steps[i] * decade < number)
        i++;
    return steps[i] * decade;
}

struct chart_scale chart_scale(const struct chart *chart, const struct view *view, int columns)
{
    const struct history *history = &view->history;
    int length = chart->lines[0].series->length;
    double interval_s =
        view->playback.is_replay ? seconds_if_known(view->shown->interval_ns) : view->interval_s;
    struct chart_scale scale = {.end = history->end,
                                .end_s = seconds_if_known(view->shown->elapsed_ns),
                                .span_s = choose_span_s(interval_s > 0 ? interval_s : 1,
                                                        columns < length ? columns : length)};
    while (scale.end > history->first &&
           history_moment(history, scale.end - 1)->time_s > scale.end_s)
        scale.end--;
    for (scale.first = scale.end;
         scale.first > history->first &&
         history_moment(history, scale.first - 1)->time_s >= scale.end_s - scale.span_s;)
        scale.first--;
    double peak = 0;
    for (int line = 0; line < chart->line_count; line++) {
        double line_peak = 0;
        for (int64_t sample = scale.first; sample < scale.end; sample++)
            line_peak = fmax(line_peak, series_at(chart->lines[line].series, sample));
        scale.is_hidden[line] = line_peak == 0;
        peak = fmax(peak, line_peak);
    }
    scale.is_hidden[0] &= peak > 0;
    scale.top = round_up(fmax(peak, chart->limit), chart->unit);
    return scale;
}
