/* Which charts a screen has, and their scales. */
#pragma once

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
    const struct erg_values *latest;
    const struct series *throttle; /* or NULL */
    bool gives_mean_and_peak;
    struct chart_line lines[CHART_LINE_LIMIT];
    int line_count;
    int left_out;
};

typedef ARRAY(struct chart) chart_list;

/* On a Mac the overview leads with the power of the CPU, the GPU and the ANE. */
bool charts_are_macmons(const struct view *view);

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
