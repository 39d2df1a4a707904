/* Which charts a screen has, and their scales. */
#pragma once

#include "cli/tui/state/figures.h"
#include "cli/tui/state/view.h"

enum {
    CHART_LINE_LIMIT = STYLE_COUNT - STYLE_SERIES
};

struct chart_line {
    const char *name;
    const struct series *series;
};

struct chart {
    const char *title;
    enum unit unit;
    double limit; /* that the axis reaches at least; NaN for none */
    struct holder latest;
    const struct series *throttle; /* or NULL */
    struct chart_line lines[CHART_LINE_LIMIT];
    int line_count;
    int left_out;
};

typedef ARRAY(struct chart) chart_list;

/* Whether the overview leads with the power of each part of one chip, as on a Mac. */
bool charts_show_chip(const struct view *view);

void charts_choose(chart_list *charts, struct arena *arena, const struct view *view);

/* The part of the history that a chart of `columns` dots shows. */
struct chart_scale {
    int64_t first;
    int64_t end;
    double end_s;
    double span_s;
    double top;
    bool is_hidden[CHART_LINE_LIMIT]; /* as it never leaves 0 */
};

struct chart_scale chart_scale(const struct chart *chart, const struct view *view, int columns);
