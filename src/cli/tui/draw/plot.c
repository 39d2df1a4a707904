/* The lines of a chart. */
#include <math.h>
#include <stdlib.h>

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

bool plot_has_dots(const struct painter *painter)
{
    return painter->alphabet == ALPHABET_FULL && painter->has_colour;
}

const char *plot_sign(const struct painter *painter, int line)
{
    static const char *const signs[CHART_LINE_LIMIT] = {"*", "o", "x", "#", "=", "@", "%"};
    return plot_has_dots(painter) ? "━" : signs[line];
}

int plot_column(const struct painter *painter, const struct chart_scale *scale, int64_t sample,
                int columns)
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

void plot_draw(const struct painter *painter, struct canvas *canvas, const struct chart *chart,
               const struct chart_scale *scale)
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
