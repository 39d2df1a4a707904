/* The inside of a chart: its lines, or its bands. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/tui/draw/draw.h"

enum {
    EIGHTHS = 8
};

struct plot_cell {
    uint8_t dots; /* as in a braille character, or a band's eighths; 0 for an empty cell */
    uint8_t line;
    uint8_t style;
};

struct plot {
    struct plot_cell *cells;
    int width;
    int height;
    int dots_across; /* in a cell */
    int dots_down;
};

static const uint8_t DOT_BITS[4][2] = {{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}};

/* The lines of a chart are braille dots in their colours, or else each has a sign of its own. */
bool plot_has_dots(const struct painter *painter)
{
    return painter->alphabet == ALPHABET_FULL && painter->has_colour;
}

static bool has_signs(const struct painter *painter, const struct chart *chart)
{
    return !plot_has_dots(painter) || (chart->is_stack && !painter->has_blends);
}

const char *plot_sign(const struct painter *painter, const struct chart *chart, int line)
{
    static const char *const signs[CHART_LINE_LIMIT] = {"*", "o", "x", "#", "=", "%", ":", "."};
    if (has_signs(painter, chart))
        return signs[line];
    return chart->is_stack ? "■" : "━";
}

int plot_column(const struct painter *painter, const struct chart_scale *scale, int64_t sample,
                int columns)
{
    double age_s = scale->end_s - history_moment(&painter->view->history, sample)->time_s;
    return (int)lround(fmax(1 - age_s / scale->span_s, 0) * (columns - 1));
}

static void set_dot(struct plot *plot, int x, int y, int line)
{
    struct plot_cell *cell =
        &plot->cells[y / plot->dots_down * plot->width + x / plot->dots_across];
    cell->dots |= DOT_BITS[y % plot->dots_down][x % plot->dots_across];
    cell->line = (uint8_t)line;
    cell->style = (uint8_t)style_of_line(line);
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
static void plot_line(const struct painter *painter, struct plot *plot, const struct series *series,
                      const struct chart_scale *scale, int line)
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
            (int)lround((1 - fmin(fmax(ratio, 0), 1)) * (plot->height * plot->dots_down - 1))};
        connect(plot, moment->time_s - last_s < 1.5 * moment->interval_s ? last : dot, dot, line);
        last = dot;
        last_s = moment->time_s;
    }
}

/* A share that is filled takes the colour of each level that it passes, as a bar does. */
static void fill_under_line(struct plot *plot, int line, bool is_share)
{
    for (int i = 0; i < plot->width * plot->height; i++) {
        struct plot_cell *cell = &plot->cells[i];
        int row = i / plot->width, above = row ? plot->cells[i - plot->width].dots : 0;
        for (int side = 0; side < 2 && (above || cell->dots); side++) {
            bool is_under = above & DOT_BITS[3][side];
            for (int down = 0; down < 4; down++) {
                is_under |= (cell->dots & DOT_BITS[down][side]) != 0;
                cell->dots |= is_under ? DOT_BITS[down][side] : 0;
            }
        }
        cell->style = (uint8_t)(is_share ? style_of_level(1 - (row + 0.5) / plot->height)
                                         : style_of_line(line));
    }
}

static void plot_lines(const struct painter *painter, struct plot *plot, const struct chart *chart,
                       const struct chart_scale *scale)
{
    int shown_count = 0, first = 0;
    for (int line = chart->line_count; line--;) {
        if (scale->is_hidden[line])
            continue;
        plot_line(painter, plot, chart->lines[line].series, scale, line);
        shown_count++;
        first = line;
    }
    if (shown_count == 1 && plot_has_dots(painter))
        fill_under_line(plot, first, chart->unit == UNIT_RATIO && !*chart->lines[first].name);
}

/* Gives each band's mean over some time, or false if no sample covers any of it. */
static bool average_bands(const struct history *history, const struct chart *chart, int64_t first,
                          int64_t end, double from_s, double to_s, double *means_w)
{
    double known_s = 0;
    for (int64_t sample = first; sample < end; sample++) {
        const struct moment *moment = history_moment(history, sample);
        double start_s = moment->time_s - (moment->interval_s > 0 ? moment->interval_s : 1);
        double overlap_s = fmin(moment->time_s, to_s) - fmax(start_s, from_s);
        if (overlap_s <= 0)
            break;
        if (isnan(series_at(chart->lines[0].series, sample)))
            continue;
        known_s += overlap_s;
        for (int band = 0; band < chart->line_count; band++)
            means_w[band] += overlap_s * series_at(chart->lines[band].series, sample);
    }
    for (int band = 0; band < chart->line_count && known_s > 0; band++)
        means_w[band] /= known_s;
    return known_s > 0;
}

/* A cell has two colours, so it shows the two bands that fill most of it, or the stack's top. */
static struct plot_cell blend_bands(const int *tops, int count, int floor)
{
    int most = 0, second = 0, fills[CHART_LINE_LIMIT] = {0};
    for (int band = 0; band < count; band++) {
        fills[band] = clamp_int(tops[band] - floor, 0, EIGHTHS) -
                      clamp_int(tops[band + 1] - floor, 0, EIGHTHS);
        if (fills[band] > fills[most]) {
            second = most;
            most = band;
        } else if (second == most || fills[band] > fills[second]) {
            second = band;
        }
    }
    struct plot_cell cell = {(uint8_t)min_int(tops[0] - floor, EIGHTHS), (uint8_t)most,
                             (uint8_t)style_of_line(most)};
    int both = fills[most] + fills[second];
    if (cell.dots < EIGHTHS || second == most || !fills[second] || !both)
        return cell;
    int lower = max_int(most, second), upper = min_int(most, second);
    cell.dots = (uint8_t)(EIGHTHS * fills[lower] / both);
    cell.style = (uint8_t)style_of_blend(lower, upper);
    return cell;
}

static void plot_bands(const struct history *history, struct plot *plot, const struct chart *chart,
                       const struct chart_scale *scale)
{
    int64_t first = scale->first;
    double step_s = scale->span_s / plot->width;
    for (int column = 0; column < plot->width; column++) {
        double from_s = scale->end_s - scale->span_s + column * step_s, sum_w = 0;
        double means_w[CHART_LINE_LIMIT] = {0};
        while (first < scale->end && history_moment(history, first)->time_s <= from_s)
            first++;
        if (!average_bands(history, chart, first, scale->end, from_s, from_s + step_s, means_w))
            continue;
        int tops[CHART_LINE_LIMIT + 1] = {0};
        for (int band = chart->line_count; band--;) {
            sum_w += means_w[band];
            tops[band] = (int)lround(fmin(sum_w / scale->top, 1) * plot->height * EIGHTHS);
        }
        for (int row = 0; row * EIGHTHS < tops[0]; row++)
            plot->cells[(plot->height - 1 - row) * plot->width + column] =
                blend_bands(tops, chart->line_count, row * EIGHTHS);
    }
}

/* Gives the cell's style. A block of N eighths is U+2580 + N, and braille begins at U+2800. */
static enum style choose_glyph(const struct painter *painter, const struct chart *chart,
                               struct plot_cell cell, char glyph[4])
{
    if (has_signs(painter, chart)) {
        bool is_sliver = chart->is_stack && cell.style < STYLE_COUNT && cell.dots < EIGHTHS / 2;
        text_copy(glyph, 4, is_sliver ? "_" : plot_sign(painter, chart, cell.line));
        return style_of_line(cell.line);
    }
    glyph[0] = '\xE2';
    glyph[1] = (char)(chart->is_stack ? 0x96 : 0xA0 | cell.dots >> 6);
    glyph[2] = (char)(0x80 | (cell.dots & 0x3F));
    glyph[3] = '\0';
    return cell.style;
}

/* Equal cells are put together, as each call of the terminal's library has its cost. */
static void draw_row(const struct painter *painter, struct canvas *canvas,
                     const struct chart *chart, const struct plot_cell *cells)
{
    for (int start = 0, end = 0; start < canvas->width; start = end) {
        while (end < canvas->width && !memcmp(&cells[end], &cells[start], sizeof *cells))
            end++;
        if (!cells[start].dots)
            continue;
        char glyph[4];
        enum style style = choose_glyph(painter, chart, cells[start], glyph);
        canvas->column = start;
        canvas_repeat(canvas, style, glyph, end - start);
    }
}

void draw_plot(const struct painter *painter, struct canvas *canvas, const struct chart *chart,
               const struct chart_scale *scale)
{
    bool has_dots = plot_has_dots(painter);
    struct plot plot = {calloc((size_t)canvas->width * (size_t)canvas->height, sizeof *plot.cells),
                        canvas->width, canvas->height, has_dots ? 2 : 1, has_dots ? 4 : 1};
    if (!plot.cells)
        return;
    if (chart->is_stack)
        plot_bands(&painter->view->history, &plot, chart, scale);
    else
        plot_lines(painter, &plot, chart, scale);
    for (; canvas->row < canvas->height; canvas->row++)
        draw_row(painter, canvas, chart, &plot.cells[canvas->row * plot.width]);
    free(plot.cells);
}
