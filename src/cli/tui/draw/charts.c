/* Charts in a grid, each with its legend and its axes. They all show the same time. */
#include <math.h>
#include <string.h>

#include "cli/tui/draw/draw.h"

enum {
    CHART_SPACING = 2,
    LEGEND_SPACING = 2,
    LEAST_PLOT_WIDTH = 12
};

struct legend {
    struct canvas canvas;
    int left_out;
};

static bool make_room(struct canvas *canvas, int width)
{
    if (canvas->column && canvas->column + width > canvas->width &&
        canvas->row + 1 < canvas->height) {
        canvas->row++;
        canvas->column = 0;
    }
    return canvas->column + width <= canvas->width;
}

/* An entry is whole, or else left out and counted. */
static void add_entry(struct legend *legend, enum style style, const char *sign, const char *text)
{
    struct canvas *canvas = &legend->canvas;
    if (!make_room(canvas, canvas_measure(sign) + (*sign != '\0') + canvas_measure(text))) {
        legend->left_out++;
        return;
    }
    canvas_put(canvas, style, sign);
    canvas->column += *sign != '\0';
    canvas_put(canvas, *sign ? STYLE_PLAIN : style, text);
    canvas->column += LEGEND_SPACING;
}

static void add_mean_and_peak(struct legend *legend, const struct painter *painter,
                              const struct chart *chart, const struct chart_scale *scale)
{
    double sum = 0, known_s = 0, peak = NAN;
    for (int64_t sample = scale->first; sample < scale->end; sample++) {
        double number = series_at(chart->lines[0].series, sample);
        double interval_s = history_moment(&painter->view->history, sample)->interval_s;
        sum += isnan(number) ? 0 : number * interval_s;
        known_s += isnan(number) ? 0 : interval_s;
        peak = fmax(peak, number);
    }
    struct short_text text =
        short_text("mean %s  peak %s", human_number(chart->unit, sum / known_s).text,
                   human_number(chart->unit, peak).text);
    const struct canvas *canvas = &legend->canvas;
    int column = chart->line_count == 1 && canvas->row + 1 < canvas->height ? 0 : canvas->column;
    if (column + (int)strlen(text.text) <= canvas->width)
        add_entry(legend, STYLE_FAINT, "", text.text);
}

static const char *latest_reason(const struct painter *painter, const struct chart *chart,
                                 const struct chart_scale *scale)
{
    for (int64_t sample = scale->end; chart->throttle && sample-- > scale->first;) {
        double place = series_at(chart->throttle, sample);
        if (place > 0)
            return painter->view->history.reasons.items[(int)place - 1];
    }
    return NULL;
}

static void add_lines(struct legend *legend, const struct painter *painter,
                      const struct chart *chart, const struct chart_scale *scale)
{
    for (int i = 0; i < chart->line_count; i++) {
        const struct chart_line *line = &chart->lines[i];
        if (scale->is_hidden[i])
            continue;
        /* As wide as the axis's top, so that the entries stay on their lines as figures change. */
        int width = *line->name ? (int)strlen(human_number(chart->unit, scale->top).text) : 0;
        struct human_text figure =
            figure_in(line->latest, line->series->metric, line->series->label, NAN);
        add_entry(legend, style_of_line(i), *line->name ? plot_sign(painter, chart, i) : "",
                  chart->has_figures
                      ? TEXT("%s%s%-*s", line->name, *line->name ? " " : "", width, figure.text)
                      : line->name);
    }
    if (chart->lines[0].series->metric == METRIC_POWER)
        add_mean_and_peak(legend, painter, chart, scale);
}

static struct short_text mark_power(const char *mark, double power_w)
{
    return short_text("%s%s", isnan(power_w) ? "" : mark, human_number(UNIT_WATTS, power_w).text);
}

static struct short_text label_band(const struct chart *chart, const struct chart_scale *scale,
                                    int band)
{
    return mark_power("~", series_at(chart->lines[band].series, scale->end - 1));
}

static int find_least_band(const struct chart *chart, const struct chart_scale *scale)
{
    int least = 0;
    for (int i = 1; i < chart->line_count; i++) {
        if (!scale->is_hidden[i] &&
            (scale->is_hidden[least] || series_at(chart->lines[i].series, scale->end - 1) <
                                            series_at(chart->lines[least].series, scale->end - 1)))
            least = i;
    }
    return least;
}

static struct short_text name_band(const struct chart *chart, const struct chart_scale *scale,
                                   int band)
{
    return short_text("%s %-8s", chart->lines[band].name, label_band(chart, scale, band).text);
}

static bool has_room_for_bands(struct legend legend, const struct chart *chart,
                               const struct chart_scale *scale)
{
    bool fits = true, has_any = false;
    for (int i = 0; i < chart->line_count; i++) {
        if (scale->is_hidden[i])
            continue;
        int width = 2 + canvas_measure(name_band(chart, scale, i).text);
        fits &= make_room(&legend.canvas, width);
        legend.canvas.column += width + LEGEND_SPACING;
        has_any = true;
    }
    return !has_any || (fits && (!legend.left_out || make_room(&legend.canvas, 2)));
}

/* Where there are too many, the least are only counted. */
static void add_bands(struct legend *legend, const struct painter *painter,
                      const struct chart *chart, struct chart_scale scale)
{
    for (; !has_room_for_bands(*legend, chart, &scale); legend->left_out++)
        scale.is_hidden[find_least_band(chart, &scale)] = true;
    for (int i = 0; i < chart->line_count; i++) {
        if (!scale.is_hidden[i])
            add_entry(legend, style_of_line(i), plot_sign(painter, chart, i),
                      name_band(chart, &scale, i).text);
    }
}

/* They stand in the order of the stack. Where there are too many, the least are only counted. */
static void list_bands(const struct painter *painter, struct area area, const struct chart *chart,
                       struct chart_scale scale)
{
    struct canvas canvas = painter_canvas(painter, area);
    int count = 0;
    for (int i = 0; i < chart->line_count; i++)
        count += !scale.is_hidden[i];
    int left_out = count > area.height ? count - area.height + 1 : 0;
    for (int i = 0; i < left_out; i++)
        scale.is_hidden[find_least_band(chart, &scale)] = true;
    canvas.row = max_int(area.height - 1 - count, 0);
    if (left_out)
        canvas_put_line(&canvas, STYLE_FAINT, TEXT("and %d smaller", left_out));
    for (int i = 0; i < chart->line_count; i++) {
        if (scale.is_hidden[i])
            continue;
        struct short_text figure = label_band(chart, &scale, i);
        canvas_put(&canvas, style_of_line(i), plot_sign(painter, chart, i));
        canvas.column++;
        draw_text(painter, &canvas, STYLE_PLAIN, chart->lines[i].name,
                  area.width - 3 - (int)strlen(figure.text));
        canvas.column++;
        canvas_put_line(&canvas, STYLE_PLAIN, figure.text);
    }
}

/* Gives its height. */
static int draw_legend(const struct painter *painter, struct area area, const struct chart *chart,
                       const struct chart_scale *scale, bool has_side)
{
    area.height =
        chart->is_stack ? area.height * 2 / 5 : 1 + (area.height >= 6) + (area.height >= 12);
    struct legend legend = {painter_canvas(painter, area), chart->left_out};
    const char *reason = latest_reason(painter, chart, scale);
    add_entry(&legend, STYLE_STRONG, "", chart->title);
    if (reason)
        add_entry(&legend, STYLE_NOTICE, painter_glyphs(painter)->rising,
                  TEXT("throttled: %s", reason));
    if (chart->is_stack)
        add_entry(
            &legend, STYLE_PLAIN, "",
            mark_power(chart->is_lower_bound ? ">" : "", stack_sum_w(chart, scale->end - 1)).text);
    else
        add_lines(&legend, painter, chart, scale);
    if (chart->is_stack && !has_side)
        add_bands(&legend, painter, chart, *scale);
    if (legend.left_out)
        add_entry(&legend, STYLE_FAINT, "", TEXT("+%d", legend.left_out));
    return legend.canvas.row + 1;
}

/* "400 W" for "400.0 W". */
static struct human_text label_tick(enum unit unit, double number)
{
    struct human_text label = human_number(unit, number);
    char *point = strstr(label.text, ".0 ");
    if (point)
        memmove(point, point + 2, strlen(point + 2) + 1);
    return label;
}

static void draw_value_axis(const struct painter *painter, struct canvas *canvas, enum unit unit,
                            double top)
{
    const struct glyphs *glyphs = painter_glyphs(painter);
    int last = canvas->height - 1;
    for (; canvas->row <= last; canvas_end_line(canvas)) {
        /* Only with an odd height does half the top lie within a row. */
        bool is_middle = last >= 4 && 2 * canvas->row == last;
        bool has_tick = !canvas->row || canvas->row == last || is_middle;
        struct human_text label = label_tick(unit, is_middle ? top / 2 : top);
        const char *text = canvas->row == last ? "0" : label.text;
        canvas_cell(canvas, STYLE_FAINT, has_tick ? text : "", canvas->width - 1, true);
        canvas_put(canvas, STYLE_FAINT, has_tick ? glyphs->tick : glyphs->axis);
    }
}

static struct short_text label_age(double age_s)
{
    if (age_s >= 3600)
        return short_text("-%g h ", age_s / 3600);
    return age_s >= 120 ? short_text("-%g min ", age_s / 60) : short_text("-%g s ", age_s);
}

/* The canvas begins under the value axis's line. Throttling is marked on this axis. */
static void draw_time_axis(const struct painter *painter, struct canvas *canvas,
                           const struct chart *chart, const struct chart_scale *scale)
{
    const struct glyphs *glyphs = painter_glyphs(painter);
    canvas_put(canvas, STYLE_FAINT, glyphs->corner);
    canvas_put(canvas, STYLE_FAINT, label_age(scale->span_s).text);
    int label_end = canvas->column;
    canvas_repeat(canvas, STYLE_FAINT, glyphs->baseline, canvas->width - label_end - 4);
    canvas_put(canvas, STYLE_FAINT, " now");
    bool has_now = true;
    for (int64_t sample = scale->first; chart->throttle && sample < scale->end; sample++) {
        if (!(series_at(chart->throttle, sample) > 0))
            continue;
        canvas->column = 1 + plot_column(painter, scale, sample, canvas->width - 1);
        if (has_now && canvas->column >= canvas->width - 4) {
            struct canvas over_now = *canvas;
            over_now.column = canvas->width - 4;
            canvas_repeat(&over_now, STYLE_FAINT, glyphs->baseline, 4);
            has_now = false;
        }
        if (canvas->column >= label_end)
            canvas_put(canvas, STYLE_NOTICE, glyphs->rising);
    }
}

static int widest_axis(const struct chart_grid *grid)
{
    int widest = 0;
    ARRAY_EACH(const struct chart, chart, &grid->charts) {
        bool is_long = chart->unit == UNIT_HERTZ || chart->unit == UNIT_RPM;
        widest = max_int(widest, is_long ? 9 : 7 + (chart->unit == UNIT_BYTES));
    }
    return widest;
}

/* The area is what the legend has left. */
static void draw_chart(const struct painter *painter, struct area area, int axis_width,
                       const struct chart *chart, const struct chart_scale *scale)
{
    int plot_width = area.width - axis_width, height = area.height - 1;
    struct canvas canvas =
        painter_canvas(painter, (struct area){area.left, area.top, axis_width, height});
    draw_value_axis(painter, &canvas, chart->unit, scale->top);
    canvas = painter_canvas(painter,
                            (struct area){area.left + axis_width, area.top, plot_width, height});
    draw_plot(painter, &canvas, chart, scale);
    canvas = painter_canvas(
        painter, (struct area){area.left + axis_width - 1, area.top + height, plot_width + 1, 1});
    draw_time_axis(painter, &canvas, chart, scale);
}

/* The legends come first, as every plot of a row begins under the longest. */
static void draw_chart_row(const struct painter *painter, struct area row, int first, int count)
{
    const struct chart_grid *grid = &painter->layout->chart_grid;
    int pitch = (row.width - grid->side_width + CHART_SPACING) / grid->columns;
    int axis_width = widest_axis(grid), plot_width = pitch - CHART_SPACING - axis_width;
    if (plot_width < LEAST_PLOT_WIDTH)
        return;
    double span_s =
        charts_span_s(&grid->charts, painter->view, plot_width * (plot_has_dots(painter) ? 2 : 1));
    struct chart_scale scales[MOST_CHART_COLUMNS];
    struct area areas[MOST_CHART_COLUMNS];
    int legend_height = 0;
    for (int i = 0; i < count; i++) {
        const struct chart *chart = &grid->charts.items[(size_t)(first + i) % grid->charts.count];
        int side_width = i ? 0 : grid->side_width;
        scales[i] = chart_scale(chart, painter->view, span_s);
        areas[i] = (struct area){row.left + i * pitch + grid->side_width - side_width, row.top,
                                 pitch - CHART_SPACING, row.height};
        struct area legend = areas[i];
        legend.width += side_width;
        legend_height =
            max_int(legend_height, draw_legend(painter, legend, chart, &scales[i], side_width));
        if (side_width)
            list_bands(painter,
                       (struct area){row.left + pitch, row.top + 1, side_width - CHART_SPACING,
                                     row.height - 1},
                       chart, scales[i]);
    }
    for (int i = 0; i < count; i++) {
        areas[i].top += legend_height;
        areas[i].height -= legend_height;
        draw_chart(painter, areas[i], axis_width,
                   &grid->charts.items[(size_t)(first + i) % grid->charts.count], &scales[i]);
    }
}

void draw_charts(struct painter *painter)
{
    const struct chart_grid *grid = &painter->layout->chart_grid;
    struct area row = grid->area;
    row.height /= grid->rows;
    for (int done = 0; done < grid->shown; done += grid->columns, row.top += row.height)
        draw_chart_row(painter, row, painter->view->first_chart + done,
                       min_int(grid->columns, grid->shown - done));
}
