#include "formats/charts/svg.h"

#include <math.h>
#include <stdlib.h>

#include "base/calendar.h"
#include "formats/charts/markup.h"
#include "formats/write/regions.h"
#include "model/kernel_names.h"

enum {
    SVG_WIDTH = 720,
    SVG_HEADER_HEIGHT = 58,
    RIGHT = SVG_WIDTH - 24
};

/* From `low` at the pixel `start` to `high` at `end`, with ticks at multiples of `step`. */
struct axis {
    double low;
    double high;
    double step;
    double start;
    double end;
};

/* Of a chart over time. */
enum {
    LEFT = 76,
    BOTTOM = SVG_HEADER_HEIGHT + 270,
    LEGEND_TOP = BOTTOM + 64,
    LEGEND_PITCH = 20,
    LETTER_WIDTH = 7,
    MARK_HEIGHT = 6,
    SWATCH_WIDTH = 22
};

struct frame {
    const struct time_chart *chart;
    struct axis_unit time_unit;
    struct axis across;
    struct axis upward;
};

/* Of the chart of regions. */
enum {
    MOST_BARS = 20,
    BARS_LEFT = 285,
    BARS_TOP = SVG_HEADER_HEIGHT + 6,
    BAR_PITCH = 24,
    NAME_WIDTH = 33
};

typedef ARRAY(const struct region_result *) region_list;

/* With `widens`, its ends are ticks too. */
static struct axis axis_make(double low, double high, bool widens, double start, double end)
{
    high = high > low ? high : low + 1;
    double rough = (high - low) / (fabs(end - start) > 400 ? 9 : 6);
    double decade = pow(10, floor(log10(rough)));
    static const double steps[] = {1, 2, 5, 10};
    size_t i = 0;
    while (i + 1 < COUNT_OF(steps) && steps[i] * decade < rough)
        i++;
    double step = steps[i] * decade;
    return (struct axis){widens ? floor(low / step) * step : low,
                         widens ? ceil(high / step - 1e-6) * step : high, step, start, end};
}

static double axis_place(const struct axis *axis, double value)
{
    return axis->start + (value - axis->low) / (axis->high - axis->low) * (axis->end - axis->start);
}

static void svg_add_text(struct buffer *out, double x, double y, const char *attributes,
                         const char *text, int most_width)
{
    buffer_format(out, "<text x=\"%.1f\" y=\"%.1f\"%s%s>", x, y, *attributes ? " " : "",
                  attributes);
    markup_add_within(out, text, most_width);
    buffer_add(out, "</text>\n");
}

static void svg_begin(struct buffer *out, int height, const char *title, const char *subtitle)
{
    buffer_format(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                  "viewBox=\"0 0 %d %d\" role=\"img\" font-family=\"Helvetica,Arial,sans-serif\" "
                  "font-size=\"13\" fill=\"#1a1a1a\">\n<title>",
                  SVG_WIDTH, height, SVG_WIDTH, height);
    markup_add(out, TEXT("%s: %s", title, subtitle));
    buffer_add(out, "</title>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n");
    svg_add_text(out, 16, 25, "font-size=\"16\" font-weight=\"bold\"", title, 70);
    svg_add_text(out, 16, 43, "fill=\"#555\"", subtitle, 100);
}

static void add_rule(struct buffer *out, bool is_upright, double along, double from, double to,
                     const char *colour)
{
    if (is_upright)
        buffer_format(out, "<path d=\"M%.1f %.1fV%.1f\" stroke=\"%s\"/>\n", along, from, to,
                      colour);
    else
        buffer_format(out, "<path d=\"M%.1f %.1fH%.1f\" stroke=\"%s\"/>\n", from, along, to,
                      colour);
}

/* Its ticks and title, and a grid line from each tick that reaches to the pixel `across`. */
static void svg_add_axis(struct buffer *out, const struct axis *axis, bool is_upright, double at,
                         double across, const char *title)
{
    enum {
        MOST_TICKS = 20
    };
    int decimals = (int)fmax(-floor(log10(axis->step) + 1e-9), 0);
    for (int i = 0; i < MOST_TICKS; i++) {
        double value = (ceil(axis->low / axis->step - 1e-6) + i) * axis->step + 0.0;
        if (value > axis->high + axis->step * 1e-6)
            break;
        double place = axis_place(axis, value);
        add_rule(out, !is_upright, place, at, across, "#e4e4e4");
        add_rule(out, !is_upright, place, at, at + (is_upright ? -5 : 5), "#1a1a1a");
        struct short_text label = short_text("%.*f", decimals, value);
        if (is_upright)
            svg_add_text(out, at - 8, place + 4.5, "text-anchor=\"end\"", label.text, 20);
        else
            svg_add_text(out, place, at + 19, "text-anchor=\"middle\"", label.text, 20);
    }
    add_rule(out, is_upright, at, axis->start, axis->end, "#1a1a1a");
    double middle = (axis->start + axis->end) / 2;
    if (is_upright)
        svg_add_text(out, -middle, 24, "text-anchor=\"middle\" transform=\"rotate(-90)\"", title,
                     90);
    else
        svg_add_text(out, middle, at + 39, "text-anchor=\"middle\"", title, 90);
}

static void add_stroke(struct buffer *out, const struct time_line *line, double width)
{
    buffer_format(out,
                  "\" fill=\"none\" stroke=\"%s\" stroke-width=\"%g\" stroke-linejoin=\"round\" "
                  "stroke-linecap=\"round\"%s/>\n",
                  line->colour, width, line->is_dashed ? " stroke-dasharray=\"5 5\"" : "");
}

static double place_time(const struct frame *frame, double time_s)
{
    return axis_place(&frame->across,
                      (time_s - frame->chart->timeline->origin_s) / frame->time_unit.scale);
}

static void add_swatch(struct buffer *out, double x, double y, double width, int height,
                       const char *colour)
{
    buffer_format(out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>\n",
                  x, y, width, height, colour);
}

static void add_marks(struct buffer *out, const struct frame *frame)
{
    ARRAY_EACH(const struct interval, mark, &frame->chart->marks->list) {
        double x = place_time(frame, mark->from_s);
        add_swatch(out, x, frame->upward.end - MARK_HEIGHT - 3,
                   fmax(place_time(frame, mark->to_s) - x, 1), MARK_HEIGHT, MARK_COLOUR);
    }
}

/* It reaches down to the axis, and the lower bands are drawn over it. */
static void add_band(struct buffer *out, const struct frame *frame, const struct time_line *line)
{
    buffer_format(out, "<path fill=\"%s\" d=\"", line->colour);
    ARRAY_EACH(const struct slot, slot, &line->series->slots) {
        bool is_first = slot == line->series->slots.items;
        if (is_first || slot->follows_gap)
            buffer_format(out, "%sM%.1f %d", is_first ? "" : TEXT("V%dz", BOTTOM),
                          place_time(frame, slot->times_s[0]), BOTTOM);
        buffer_format(out, "V%.1fH%.1f", axis_place(&frame->upward, slot->values[0]),
                      place_time(frame, slot->times_s[1]));
    }
    buffer_format(out, "V%dz\"/>\n", BOTTOM);
}

/* A point between two gaps is a dot. */
static void add_line(struct buffer *out, const struct frame *frame, const struct time_line *line,
                     double width)
{
    struct buffer dots = {0};
    struct chart_point point, next;
    bool has_begun = false;
    buffer_add(out, "<path d=\"");
    for (size_t cursor = 0; timeline_next_point(line->series, &cursor, &point);) {
        double x = place_time(frame, point.time_s);
        double y = axis_place(&frame->upward, point.value / frame->chart->unit.scale);
        if (!(x > LEFT - 0.1 && x < RIGHT + 0.1))
            continue;
        bool begins = point.follows_gap || !has_begun;
        if (begins &&
            (!timeline_next_point(line->series, &(size_t){cursor}, &next) || next.follows_gap))
            buffer_format(&dots, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2\" fill=\"%s\"/>", x, y,
                          line->colour);
        buffer_add(out, begins ? "M" : "L");
        buffer_add_number(out, x, 1);
        buffer_add(out, " ");
        buffer_add_number(out, y, 1);
        has_begun = true;
    }
    add_stroke(out, line, width);
    buffer_add(out, buffer_text(&dots));
    buffer_release(&dots);
}

struct legend {
    struct buffer text;
    int x; /* of the next entry */
    int rows;
};

/* Gives where its swatch begins, at the height of `y`. */
static int add_entry(struct legend *legend, const char *name, int *y)
{
    int width = SWATCH_WIDTH + 6 + LETTER_WIDTH * markup_measure(name);
    if (!legend->rows || legend->x + width > RIGHT) {
        legend->x = LEFT;
        legend->rows++;
    }
    int x = legend->x;
    *y = LEGEND_TOP + (legend->rows - 1) * LEGEND_PITCH - 4;
    svg_add_text(&legend->text, x + SWATCH_WIDTH + 6, *y + 4, "", name, 80);
    legend->x += width + 16;
    return x;
}

static void explain_reasons(struct legend *legend, const char *reasons)
{
    struct short_text words = short_text("%s", reasons ? reasons : "");
    for (char *cursor = words.text, *word; (word = text_next(&cursor, ' '));)
        svg_add_text(&legend->text, LEFT, LEGEND_TOP + legend->rows++ * LEGEND_PITCH,
                     "fill=\"#555\"", explain_driver_word(word, true).text, 88);
}

static struct legend make_legend(const struct time_chart *chart)
{
    struct legend legend = {0};
    bool names_lines = chart->line_count > 1 || chart->is_stacked ||
                       chart->lines[0].series->label || chart->lines[0].is_dashed;
    int y;
    for (size_t i = 0; names_lines && i < chart->line_count; i++) {
        int x = add_entry(&legend, chart->lines[i].name.text, &y);
        if (chart->is_stacked) {
            add_swatch(&legend.text, x, y - 6, SWATCH_WIDTH, 12, chart->lines[i].colour);
            continue;
        }
        buffer_format(&legend.text, "<path d=\"M%d %dh%d", x, y, SWATCH_WIDTH);
        add_stroke(&legend.text, &chart->lines[i], 2.5);
    }
    if (chart->left_out)
        add_entry(&legend, TEXT("and %zu more", chart->left_out), &y);
    if (time_chart_has_marks(chart)) {
        int x = add_entry(&legend, chart->marks_name.text, &y);
        add_swatch(&legend.text, x, y - 3, SWATCH_WIDTH, MARK_HEIGHT, MARK_COLOUR);
        explain_reasons(&legend, chart->reasons);
    }
    return legend;
}

static struct short_text title_time_axis(const struct timeline *timeline, const char *symbol)
{
    if (!timeline->has_dates ||
        !(timeline->origin_s > 0 && timeline->origin_s < LATEST_MONOTONIC_S))
        return short_text("Time (%s)", symbol);
    struct calendar_text start = timeline_date(timeline->origin_s);
    return short_text("Time (%s) since %.10s %.8s UTC", symbol, start.text, start.text + 11);
}

void svg_add_time_chart(struct buffer *out, const struct time_chart *chart)
{
    const struct timeline *timeline = chart->timeline;
    struct frame frame = {
        chart, .time_unit = axis_unit_for(UNIT_SECONDS, timeline->to_s - timeline->from_s)};
    frame.across = axis_make((timeline->from_s - timeline->origin_s) / frame.time_unit.scale,
                             (timeline->to_s - timeline->origin_s) / frame.time_unit.scale, false,
                             LEFT, RIGHT);
    frame.upward = axis_make(chart->lowest / chart->unit.scale, chart->highest / chart->unit.scale,
                             true, BOTTOM, SVG_HEADER_HEIGHT + 6);
    struct legend legend = make_legend(chart);
    svg_begin(out, LEGEND_TOP - 8 + legend.rows * LEGEND_PITCH, chart->kind->file_title,
              chart->subtitle.text);
    svg_add_axis(out, &frame.upward, true, LEFT, RIGHT,
                 TEXT("%s (%s)", chart->kind->file_title, chart->unit.symbol));
    svg_add_axis(out, &frame.across, false, BOTTOM, BOTTOM,
                 title_time_axis(timeline, frame.time_unit.symbol).text);
    for (size_t i = chart->line_count; chart->is_stacked && i--;)
        add_band(out, &frame, &chart->lines[i]);
    if (time_chart_has_marks(chart))
        add_marks(out, &frame);
    for (size_t i = 0; !chart->is_stacked && i < chart->line_count; i++)
        add_line(out, &frame, &chart->lines[i],
                 chart->line_count > 1 && chart->lines[i].series->metric == METRIC_BUSY ? 4.5
                                                                                        : 1.5);
    buffer_format(out, "%s</svg>\n", buffer_text(&legend.text));
    buffer_release(&legend.text);
}

static int by_own_energy(const void *a, const void *b)
{
    return ORDER_OF((*(const struct region_result *const *)b)->self.joules,
                    (*(const struct region_result *const *)a)->self.joules);
}

/* A share by time is pale, as it is no measurement. */
static void add_box(struct buffer *out, enum fit_method method, double x, double y, double width)
{
    const char *colours[FIT_METHOD_COUNT] = {[FIT_MEASURED] = chart_colour(5),
                                             [FIT_FITTED] = chart_colour(4),
                                             [FIT_APPORTIONED] = "#ccc"};
    add_swatch(out, x, y, width, 16, colours[method]);
}

static struct short_text name_region(const struct region_result *region)
{
    return region->is_kernel ? kernel_short_name(region->name) : short_text("%.400s", region->name);
}

/* A kernel mostly has one operator everywhere, so its module says more. */
static const char *name_place(const struct region_result *region)
{
    for (const struct region_result *outer = region->parent; outer; outer = outer->parent) {
        if (outer->kind != MARK_KIND_NAMES[MARK_OPERATOR])
            return outer->name;
    }
    return region->parent->name;
}

/* With its place, where another bar has the same name. */
static struct short_text name_bar(const region_list *bars, const struct region_result *region)
{
    ARRAY_EACH(const struct region_result *const, other, bars) {
        if (*other != region && region->parent && text_equal((*other)->name, region->name))
            return short_text("%.200s in %.200s", name_region(region).text, name_place(region));
    }
    return name_region(region);
}

/* Kokkos's names differ at their ends, and those of a GPU's kernels at their starts. */
static void add_name(struct buffer *out, const char *name, bool is_kernel, double y)
{
    const char *end = name;
    for (uint32_t character; !is_kernel && markup_measure(end) > NAME_WIDTH;)
        end += text_decode(end, &character);
    svg_add_text(out, BARS_LEFT - 8, y, "text-anchor=\"end\"",
                 TEXT("%s%s", end > name ? "…" : "", end), NAME_WIDTH + 2);
}

static void add_bar(struct buffer *out, const struct axis *axis, struct fit_energy energy,
                    double scale, int top)
{
    add_box(out, energy.method, BARS_LEFT, top + 4,
            axis_place(axis, fmax(energy.joules, 0) / scale) - BARS_LEFT);
    if (isnan(energy.uncertainty_j))
        return;
    double low = axis_place(axis, fmax(energy.joules - energy.uncertainty_j, 0) / scale);
    double high = axis_place(axis, fmax(energy.joules + energy.uncertainty_j, 0) / scale);
    buffer_format(out,
                  "<path d=\"M%.1f %dv10m0 -5H%.1fm0 -5v10\" stroke=\"#1a1a1a\" fill=\"none\"/>\n",
                  low, top + 7, high);
}

static void add_chart(struct buffer *out, const region_list *bars, size_t all_count,
                      bool is_simulated)
{
    double highest_j = 0;
    ARRAY_EACH(const struct region_result *const, bar, bars)
        highest_j = fmax(highest_j, (*bar)->self.joules + fmax((*bar)->self.uncertainty_j, 0));
    struct axis_unit unit = axis_unit_for(UNIT_JOULES, highest_j);
    struct axis axis = axis_make(0, highest_j / unit.scale, true, BARS_LEFT, RIGHT);
    int bottom = BARS_TOP + BAR_PITCH * (int)bars->count;
    struct short_text largest = all_count > bars->count
                                    ? short_text("; the largest %zu of %zu", bars->count, all_count)
                                    : short_text("%s", "");
    svg_begin(out, bottom + 80, "Energy by region",
              TEXT("Each without its children, with its 95%% interval%s%s", largest.text,
                   is_simulated ? " (simulated)" : ""));
    svg_add_axis(out, &axis, false, bottom, BARS_TOP, TEXT("Energy (%s)", unit.symbol));
    for (size_t i = 0; i < bars->count; i++) {
        add_name(out, name_bar(bars, bars->items[i]).text, bars->items[i]->is_kernel,
                 BARS_TOP + BAR_PITCH * (double)i + 16.5);
        add_bar(out, &axis, bars->items[i]->self, unit.scale, BARS_TOP + BAR_PITCH * (int)i);
    }
    for (enum fit_method method = 0; method < FIT_METHOD_COUNT; method++) {
        double x = BARS_LEFT + 120 * (double)method;
        add_box(out, method, x, bottom + 52, 16);
        svg_add_text(out, x + 22, bottom + 65, "", fit_method_name(method), 20);
    }
    buffer_add(out, "</svg>\n");
}

/* Each bar is a region without its children, so that no joule is drawn twice. */
bool svg_add_regions(struct buffer *out, const struct result *result)
{
    region_list bars = {0};
    ARRAY_EACH(struct region_result *const, row, &result->regions.rows) {
        bool only_launches = result->regions.is_timeline && !((*row)->self_time_s > 0);
        if (isfinite((*row)->self.joules) && !only_launches && !region_is_untraced(*row))
            ARRAY_APPEND(&bars, &(const struct region_result *){*row});
    }
    ARRAY_SORT(&bars, by_own_energy);
    size_t count = bars.count;
    bars.count = count < MOST_BARS ? count : MOST_BARS;
    if (count)
        add_chart(out, &bars, count, result->is_simulated);
    free(bars.items);
    return count;
}
