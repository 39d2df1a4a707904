#include "cli/tui/layout/charts.h"

#include <ctype.h>
#include <math.h>

enum {
    LEAST_SAMPLES = 30 /* that an axis has room for */
};

/* Whose charts are being made, and where they go. */
struct chart_maker {
    chart_list *charts;
    struct arena *arena;
    const struct history *history;
    const struct track *track; /* or NULL */
    struct holder holder;
};

static void add_line(struct chart *chart, const struct chart_maker *maker, enum metric limit,
                     const struct series *series, const char *name)
{
    name = arena_copy(maker->arena, name);
    if (!name || chart->line_count == CHART_LINE_LIMIT) {
        chart->left_out++;
        return;
    }
    chart->lines[chart->line_count++] = (struct chart_line){name, series, maker->holder};
    const char *label = *series->label ? series->label : NULL;
    chart->limit = fmax(chart->limit, values_get(maker->holder.values, limit, label));
}

/* A chart that has no line is left out. */
static void keep_chart(const struct chart_maker *maker, struct chart *chart, const char *title)
{
    chart->title = arena_copy(maker->arena, title);
    if (chart->line_count && chart->title)
        ARENA_APPEND(maker->arena, maker->charts, chart);
}

/* The busiest engine, or the outermost domain, would only be drawn twice. */
static bool repeats_another(const struct series *series, enum chart_id id,
                            const struct erg_values *values)
{
    if (series->metric == METRIC_BUSY)
        return id == CHART_LOAD && values_has(values, METRIC_ENGINE_BUSY);
    return series->metric == METRIC_DOMAIN_POWER &&
           text_equal(values_text(values, METRIC_ENERGY_DOMAINS), series->label);
}

static void add_chart(const struct chart_maker *maker, enum chart_id id, const char *title)
{
    const struct chart_kind *kind = &CHART_KINDS[id];
    struct chart chart = {NULL, metric_info(kind->parts[0].metric)->unit, NAN, .has_figures = true};
    for (const struct chart_part *part = kind->parts; part->view_word && maker->track; part++) {
        ARRAY_EACH(const struct series, series, &maker->track->series) {
            if (series->metric == part->metric &&
                !repeats_another(series, id, maker->holder.values))
                add_line(&chart, maker, kind->limit, series,
                         label_with_word(series->label, part->view_word).text);
            if (series->metric == METRIC_THROTTLE && id == CHART_FREQUENCY)
                chart.throttle = series;
        }
    }
    keep_chart(maker, &chart, title);
}

/* Of the open device, or else of all GPUs. */
static void add_stack(const struct chart_maker *maker, const struct view *view)
{
    const struct erg_device *device = view_device(view);
    bool is_by_user = view->preferences.grouping >= GROUP_USER;
    const struct track *stack =
        stacks_find(maker->history, device ? device_identity(device) : TOTAL_IDENTITY, is_by_user);
    if (!stack)
        return;
    struct chart chart = {NULL, UNIT_WATTS, NAN, .is_stack = true};
    ARRAY_EACH(const struct series, band, &stack->series)
        add_line(&chart, maker, METRIC_COUNT, band, band->label);
    ARRAY_EACH(const struct erg_device, gpu, &view->shown->devices)
        chart.is_lower_bound |=
            !device && gpu->kind == DEVICE_KIND_GPU && device_misses_energy(view->shown, gpu);
    keep_chart(maker, &chart,
               TEXT("%s power by %s", device && device->kind == DEVICE_KIND_NPU ? "NPU" : "GPU",
                    is_by_user ? "user" : "process"));
}

static void turn_to_device(struct chart_maker *maker, const struct erg_device *device)
{
    maker->track = history_find(&maker->history->devices, device_identity(device));
    maker->holder = device_holder(device);
}

bool charts_show_chip(const struct view *view)
{
    ARRAY_EACH(const struct erg_device, device, &view->shown->devices) {
        if (device_has_tiers(device))
            return true;
    }
    return false;
}

static void add_power_of_kind(struct chart_maker *maker, const struct erg_snapshot *snapshot,
                              enum device_kind kind, const char *title)
{
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        turn_to_device(maker, device);
        if (device->kind == kind)
            add_chart(maker, CHART_PLAIN_POWER, title);
    }
}

/* With a line for each GPU. The table above has their figures. */
static void add_across_gpus(struct chart_maker *maker, const struct erg_snapshot *snapshot,
                            enum metric metric, enum metric limit, const char *title)
{
    struct chart chart = {NULL, metric_info(metric)->unit, .limit = NAN};
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        turn_to_device(maker, device);
        if (!maker->track || !device_is_accelerator(device))
            continue;
        ARRAY_EACH(const struct series, series, &maker->track->series) {
            if (series->metric == metric &&
                (!*series->label || text_equal(series->label, device->main_pool)))
                add_line(&chart, maker, limit, series, figure_device_label(device).text);
        }
    }
    if (chart.line_count != 1) {
        keep_chart(maker, &chart, TEXT("%c%s by GPU", toupper(*title), title + 1));
        return;
    }
    chart.has_figures = true;
    chart.lines[0].name = "";
    keep_chart(maker, &chart,
               TEXT("%s %s", figure_device_title(chart.lines[0].latest.device).text, title));
}

static void choose_for_overview(struct chart_maker *maker, const struct view *view)
{
    if (charts_show_chip(view)) {
        add_power_of_kind(maker, view->shown, DEVICE_KIND_CPU, "CPU");
        add_power_of_kind(maker, view->shown, DEVICE_KIND_GPU, "GPU");
        add_power_of_kind(maker, view->shown, DEVICE_KIND_NPU, "ANE");
    }
    struct chart_maker total = *maker;
    total.track = history_find(&view->history.devices, TOTAL_IDENTITY);
    total.holder = (struct holder){.values = &view->shown->values};
    add_stack(&total, view);
    add_across_gpus(maker, view->shown, METRIC_BUSY, METRIC_COUNT, "load");
    add_across_gpus(maker, view->shown, METRIC_MEMORY_USED, METRIC_MEMORY_TOTAL, "memory");
    add_chart(&total, CHART_PLAIN_POWER, "Total power");
}

void charts_choose(chart_list *charts, struct arena *arena, const struct view *view)
{
    struct chart_maker maker = {charts, arena, .history = &view->history};
    const enum chart_id *id = DEVICE_CHARTS;
    if (view->client.identity) {
        id = CLIENT_CHARTS;
        maker.track = history_find(&view->history.clients, view->client.identity);
        maker.holder = (struct holder){&view->client.values, .is_client = true};
    } else if (view_device(view)) {
        turn_to_device(&maker, view_device(view));
        add_stack(&maker, view);
    } else {
        choose_for_overview(&maker, view);
        return;
    }
    for (; *id != CHART_NONE; id++)
        add_chart(&maker, *id, CHART_KINDS[*id].view_title);
}

/* Gives the longest round time that so many samples cover. */
static double choose_span_s(double interval_s, int samples)
{
    static const double spans_s[] = {1,   2,   5,   10,  20,   30,   45,   60,    90,    120,  180,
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
        if (number <= power * 0.625)
            return power * 0.625;
        return number <= power * 0.75 ? power * 0.75 : power;
    }
    static const double least[] = {
        [UNIT_CELSIUS] = 100, [UNIT_WATTS] = 2, [UNIT_HERTZ] = 1e8, [UNIT_RPM] = 1000};
    number = fmax(number, unit < COUNT_OF(least) && least[unit] > 0 ? least[unit] : 1);
    double decade = pow(10, floor(log10(number)));
    size_t i = 0;
    while (i + 1 < COUNT_OF(steps) && steps[i] * decade < number)
        i++;
    return steps[i] * decade;
}

double charts_span_s(const chart_list *charts, const struct view *view, int columns)
{
    int samples = columns * 4 / 3; /* few enough for nearly each to have a dot of its own */
    /* The axis grows with the history, so that a wide chart is not empty for its first minutes. */
    samples = min_int(samples,
                      max_int(2 * (int)(view->history.end - view->history.first), LEAST_SAMPLES));
    ARRAY_EACH(const struct chart, chart, charts)
        samples = min_int(samples, chart->lines[0].series->length);
    double interval_s =
        view->playback.is_replay ? seconds_if_known(view->shown->interval_ns) : view->interval_s;
    return choose_span_s(interval_s > 0 ? interval_s : 1, samples);
}

double stack_sum_w(const struct chart *chart, int64_t sample)
{
    double sum_w = 0;
    for (int band = 0; band < chart->line_count; band++)
        sum_w += series_at(chart->lines[band].series, sample);
    return sum_w;
}

struct chart_scale chart_scale(const struct chart *chart, const struct view *view, double span_s)
{
    const struct history *history = &view->history;
    struct chart_scale scale = {
        .end = history->end, .end_s = seconds_if_known(view->shown->elapsed_ns), .span_s = span_s};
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
    for (int64_t sample = scale.first; chart->is_stack && sample < scale.end; sample++)
        peak = fmax(peak, stack_sum_w(chart, sample));
    scale.is_hidden[0] &= peak > 0 || chart->is_stack;
    scale.top = round_up(fmax(peak, chart->limit), chart->unit);
    return scale;
}
