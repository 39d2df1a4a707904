/* Draws a view as its layout says. Nothing here changes either. */
#pragma once

#include "cli/tui/layout/layout.h"
#include "cli/tui/state/input.h"

enum alphabet {
    ALPHABET_ASCII,
    ALPHABET_CONSOLE, /* what the Linux console's font has */
    ALPHABET_FULL
};

struct glyphs {
    const char *bar_full;
    const char *bar_half;
    const char *bar_empty;
    const char *axis;
    const char *tick;
    const char *corner;
    const char *baseline;
    const char *rising;
    const char *falling;
    const char *cut;
    const char *branch;
    const char *last_branch;
};

/* Past the canvas's styles, each is the colour of one line of a chart on that of an earlier one. */
enum {
    BLEND_END = STYLE_COUNT + CHART_LINE_LIMIT * (CHART_LINE_LIMIT - 1) / 2
};

enum style style_of_line(int line);
enum style style_of_blend(int line, int earlier_line);
enum style style_of_level(double ratio);

struct target {
    struct area area;
    enum target_kind kind;
    int argument;
};

struct painter {
    struct canvas screen;
    enum alphabet alphabet;
    bool has_colour;
    bool has_blends;
    const struct view *view;
    const struct layout *layout;
    ARRAY(struct target) targets; /* of the last frame; free the items at the end */
};

void draw_screen(struct painter *painter);

/* NULL if a click there means nothing. */
const struct target *painter_find_target(const struct painter *painter, int column, int row);

/* For the files that draw the parts: */
const struct glyphs *painter_glyphs(const struct painter *painter);
struct canvas painter_canvas(const struct painter *painter, struct area area);

/* The next `width` columns of the canvas's row can be clicked. */
void painter_add_target(struct painter *painter, const struct canvas *canvas, int width,
                        enum target_kind kind, int argument);

/* Each of these fills `width` columns. A text that is cut says so. */
void draw_bar(const struct painter *painter, struct canvas *canvas, enum style style, double ratio,
              int width);
void draw_text(const struct painter *painter, struct canvas *canvas, enum style style,
               const char *text, int width);

/* "61 of 64 hosts up", and "37 of 488 GPUs free". */
struct short_text describe_host_count(const struct host_rows *rows);
struct short_text describe_free_count(const struct host_rows *rows);

void draw_hosts(struct painter *painter);
void draw_devices(struct painter *painter);
void draw_clients(struct painter *painter);
void draw_panel(struct painter *painter);
void draw_charts(struct painter *painter);

/* A plot is the inside of a chart. The sign is that of one of its lines, for the legend. */
void draw_plot(const struct painter *painter, struct canvas *canvas, const struct chart *chart,
               const struct chart_scale *scale);
bool plot_has_dots(const struct painter *painter);
const char *plot_sign(const struct painter *painter, const struct chart *chart, int line);
int plot_column(const struct painter *painter, const struct chart_scale *scale, int64_t sample,
                int columns);
