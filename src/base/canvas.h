/*
 * Lines of text for a terminal or a file. Whatever is put here stays text: a control character, or
 * one that the locale cannot show, becomes a question mark.
 */
#pragma once

#include "base/buffer.h"

enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_LABEL,
    STYLE_HEADER,
    STYLE_BAR,
    STYLE_NOTICE,
    STYLE_FAINT,
    STYLE_SELECTED,
    STYLE_SERIES, /* and the ones after it, for the lines of a chart */
    STYLE_COUNT = STYLE_SERIES + 7
};

enum {
    CANVAS_UNLIMITED = 1 << 20
};

struct table;

struct canvas {
    int width; /* what lies beyond is cut off */
    int height;
    /* Where lines may wrap, tables still drop columns to fit this; 0 for `width`. */
    int table_width;
    int column;
    int row;
    /* On a screen, which starts blank, and where `row` and `column` may be set at will: */
    bool is_screen;
    int left;
    int top;
    /* Receives text in the locale's encoding, for `row` and `column`; NULL bytes end a line. */
    void (*emit)(struct canvas *canvas, enum style style, const char *bytes, size_t length);
    /* Markup has its own encoding and layout, so it takes only whole lines and tables: */
    void (*emit_line)(struct canvas *canvas, const char *text);
    void (*emit_table)(struct canvas *canvas, const struct table *table);
    struct buffer *text;
};

/* A canvas that adds plain text to `text`. */
struct canvas canvas_for_text(struct buffer *text, int width, int height);

void canvas_put(struct canvas *canvas, enum style style, const char *text);
void canvas_format(struct canvas *canvas, enum style style, const char *format, ...)
    PRINTF_LIKE(3, 4);
void canvas_end_line(struct canvas *canvas);
void canvas_put_line(struct canvas *canvas, enum style style, const char *text); /* and ends it */

/* Fills exactly `width` columns, with the text at the right or the left, cut if need be. */
void canvas_cell(struct canvas *canvas, enum style style, const char *text, int width, bool right);
void canvas_pad_to(struct canvas *canvas, enum style style, int column);

void canvas_repeat(struct canvas *canvas, enum style style, const char *glyph, int count);

/* How many columns the text takes. */
int canvas_measure(const char *text);

/* How many of its bytes fit in `width` columns. */
size_t canvas_fit(const char *text, int width);

/* The same, but up to and with a space where there is one to break at, and never nothing. */
size_t canvas_wrap(const char *text, int width);

/* For sizes and places on a canvas. Where the bounds cross, clamp_int() gives `least`. */
static inline int min_int(int a, int b)
{
    return a < b ? a : b;
}

static inline int max_int(int a, int b)
{
    return a > b ? a : b;
}

static inline int clamp_int(int number, int least, int most)
{
    return max_int(least, min_int(number, most));
}
