/* Charts in a grid, each with its lines, its legend and its axes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/tui/draw/draw.h"

struct plot_cell {
    uint8_t dots; /* as in a braille character; 0 for an empty cell */
    uint8_t line;
};

struct plot {
    struct plot_cell *cells;
    int width;
    int dots_across; /* in a cell */
    int dots_down;
};

enum {
    CHART_SPACING = 2,
    LEGEND_SPACING = 2
};

struct legend {
    struct canvas canvas;
    int left_out;
};

/* The lines of a chart are braille dots in their colours, or else each has a sign of its own. */
static bool plot_has_dots(const struct painter *painter)
{
    return painter->alphabet == ALPHABET_FULL && painter->has_colour;
}

static const char *plot_sign(const struct painter *painter, int line)
{
    static const char *const signs[CHART_LINE_LIMIT] = {"*", "o", "x", "#", "=", "@", "%"};
    return plot_has_dots(painter) ? "━" : signs[line];
}

static int plot_column(const struct painter *painter, const struct chart_scale *scale,
                       int64_t sample, int columns)
{
    double age_s = scale->end_s - history_moment(&painter->view->history, sample)->time_s;
    return (int)lround(fmax(1 - age_s / scale->span_s, 0) * (columns - 1));
}

static void set_dot(struct plot *plot, int x, int y, int line)
{
    static const uint8_t bits[4][2] = {{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}};
    struct plot_cell *cell =
        &plot->cells[y / plot->dots_down * plot->width + x / plot->dots_across];
    cell->dots |= bits[y % plot->dots_down][x % plot->dots_across];
    cell->line = (uint8_t)line;
}

struct dot {
    int x;
    int y;
};

static void connect(struct plot *plot, struct dot from, struct dot to, int line)
{
    int across = to.x - from.x, down = to.y - from.y;
    int steps = max_int(abs(across), abs(down));
    for (int step = 1; step < steps; step++)
        set_dot(plot, (2 * (from.x * steps + across * step) + steps) / (2 * steps),
                (2 * (from.y * steps + down * step) + steps) / (2 * steps), line);
    set_dot(plot, to.x, to.y, line);
}

/* An unknown value, or time that no sample covers, leaves a gap. */
static void plot_line(const struct painter *painter, struct plot *plot, int height,
                      const struct series *series, const struct chart_scale *scale, int line)
{
    struct dot last = {0};
    double last_s = NAN;
    for (int64_t sample = scale->first; sample < scale->end; sample++) {
        const struct moment *moment = history_moment(&painter->view->history, sample);
        double ratio = series_at(series, sample) / scale->top;
        if (!isfinite(ratio)) {
            last_s = NAN;
            continue;
        }
        struct dot dot = {
            plot_column(painter, scale, sample, plot->width * plot->dots_across),
            (int)lround((1 - fmin(fmax(ratio, 0), 1)) * (height * plot->dots_down - 1))};
        connect(plot, moment->time_s - last_s < 1.5 * moment->interval_s ? last : dot, dot, line);
        last = dot;
        last_s = moment->time_s;
    }
}

static void draw_cell(const struct painter *painter, struct canvas *canvas, struct plot_cell cell)
{
    const char braille[] = {'\xE2', (char)(0xA0 | cell.dots >> 6),
                            (char)(0x80 | (cell.dots & 0x3F)), '\0'};
    if (cell.dots)
        canvas_put(canvas, STYLE_SERIES + cell.line,
                   plot_has_dots(painter) ? braille : plot_sign(painter, cell.line));
}

static void plot_draw(const struct painter *painter, struct canvas *canvas,
                      const struct chart *chart, const struct chart_scale *scale)
{
    bool has_dots = plot_has_dots(painter);
    struct plot plot = {calloc((size_t)canvas->width * (size_t)canvas->height, sizeof *plot.cells),
                        canvas->width, has_dots ? 2 : 1, has_dots ? 4 : 1};
    if (!plot.cells)
        return;
    for (int line = chart->line_count; line--;) {
        if (!scale->is_hidden[line])
            plot_line(painter, &plot, canvas->height, chart->lines[line].series, scale, line);
    }
    for (int i = 0; i < canvas->width * canvas->height; i++) {
        canvas->row = i / canvas->width;
        canvas->column = i % canvas->width;
        draw_cell(painter, canvas, plot.cells[i]);
    }
    free(plot.cells);
}

/* An entry is whole, or else left out and counted. */
static void add_entry(struct legend *legend, enum style style, const char *sign, const char *text)
{
    struct canvas *canvas = &legend->canvas;
    int width = canvas_measure(sign) + (*sign != '\0') + canvas_measure(text);
    if (canvas->column && canvas->column + width > canvas->width &&
        canvas->row + 1 < canvas->height)
        canvas_end_line(canvas);
    if (canvas->column + width > canvas->width) {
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

/* Gives its height. */
static int draw_legend(const struct painter *painter, struct area area, const struct chart *chart,
                       const struct chart_scale *scale)
{
    area.height = 1 + (area.height >= 7) + (area.height >= 12);
    struct legend legend = {painter_canvas(painter, area), chart->left_out};
    const char *reason = latest_reason(painter, chart, scale);
    add_entry(&legend, STYLE_STRONG, "", chart->title);
    if (reason)
        add_entry(&legend, STYLE_NOTICE, painter_glyphs(painter)->rising,
                  TEXT("throttled: %s", reason));
    for (int i = 0; i < chart->line_count; i++) {
        const struct chart_line *line = &chart->lines[i];
        if (scale->is_hidden[i])
            continue;
        /* As wide as the axis's top, so that the entries stay on their lines as figures change. */
        int width = *line->name ? (int)strlen(human_number(chart->unit, scale->top).text) : 0;
        add_entry(
            &legend, STYLE_SERIES + i, *line->name ? plot_sign(painter, i) : "",
            TEXT("%s%s%-*s", line->name, *line->name ? " " : "", width,
                 figure_in(chart->latest, line->series->metric, line->series->label, NAN).text));
    }
    if (chart->lines[0].series->metric == METRIC_POWER)
        add_mean_and_peak(&legend, painter, chart, scale);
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

static void draw_chart(const struct painter *painter, struct area area, const struct chart *chart)
{
    int axis_width = 9;
    if (chart->unit == UNIT_RATIO || chart->unit == UNIT_CORES)
        axis_width = 6;
    else if (chart->unit == UNIT_WATTS || chart->unit == UNIT_CELSIUS)
        axis_width = 7;
    int plot_width = area.width - axis_width;
    if (plot_width < 12)
        return;
    struct chart_scale scale =
        chart_scale(chart, painter->view, plot_width * (plot_has_dots(painter) ? 2 : 1));
    int legend_height = draw_legend(painter, area, chart, &scale);
    int top = area.top + legend_height, height = area.height - legend_height - 1;
    struct canvas canvas =
        painter_canvas(painter, (struct area){area.left, top, axis_width, height});
    draw_value_axis(painter, &canvas, chart->unit, scale.top);
    canvas =
        painter_canvas(painter, (struct area){area.left + axis_width, top, plot_width, height});
    plot_draw(painter, &canvas, chart, &scale);
    canvas = painter_canvas(
        painter, (struct area){area.left + axis_width - 1, top + height, plot_width + 1, 1});
    draw_time_axis(painter, &canvas, chart, &scale);
}

void draw_charts(struct painter *painter)
{
    const struct chart_grid *grid = &painter->layout->chart_grid;
    int height = grid->area.height / grid->rows;
    for (int i = 0; i < grid->shown; i++) {
        int row = i / grid->columns, rest = grid->shown - row * grid->columns;
        int pitch = (grid->area.width + CHART_SPACING) / min_int(rest, grid->columns);
        struct area area = {grid->area.left + i % grid->columns * pitch,
                            grid->area.top + row * height, pitch - CHART_SPACING, height};
        draw_chart(
            painter, area,
            &grid->charts.items[(size_t)(painter->view->first_chart + i) % grid->charts.count]);
    }
}
