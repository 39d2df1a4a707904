/* Which charts a screen has, and their scales. */
#pragma once

#include "cli/tui/state/figures.h"
#include "cli/tui/state/stacks.h"
#include "cli/tui/state/view.h"

enum {
    CHART_LINE_LIMIT = BAND_COUNT
};

struct chart_line {
    const char *name;
    const struct series *series;
    struct holder latest;
};

struct chart {
    const char *title;
    enum unit unit;
    double limit;                  /* that the axis reaches at least; NaN for none */
    const struct series *throttle; /* or NULL */
    struct chart_line lines[CHART_LINE_LIMIT];
    int line_count;
    int left_out;
    bool is_stack;       /* its lines are bands, of which the last is the lowest */
    bool is_lower_bound; /* of a stack: some GPU is missing from it */
    bool has_figures;    /* in its legend */
};

typedef ARRAY(struct chart) chart_list;

/* Whether the overview leads with the power of each part of one chip, as on a Mac. */
bool charts_show_chip(const struct view *view);

void charts_choose(chart_list *charts, struct arena *arena, const struct view *view);

/* The time that all these charts show, where each is `columns` dots wide. */
double charts_span_s(const chart_list *charts, const struct view *view, int columns);

/* The part of the history that a chart shows. */
struct chart_scale {
    int64_t first;
    int64_t end;
    double end_s;
    double span_s;
    double top;
    bool is_hidden[CHART_LINE_LIMIT]; /* as it never leaves 0 */
};

struct chart_scale chart_scale(const struct chart *chart, const struct view *view, double span_s);

double stack_sum_w(const struct chart *chart, int64_t sample); /* NaN if unknown */
