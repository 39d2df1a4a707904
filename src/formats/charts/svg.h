/* Charts as SVG, fit for a paper. */
#pragma once

#include "formats/charts/time_chart.h"

void svg_add_time_chart(struct buffer *out, const struct time_chart *chart);

/* False, with nothing added, unless some region has an energy. */
bool svg_add_regions(struct buffer *out, const struct result *result);

/* For those two: */
enum {
    SVG_WIDTH = 720,
    SVG_HEADER_HEIGHT = 58
};

/* From `low` at the pixel `start` to `high` at `end`, with ticks at multiples of `step`. */
struct axis {
    double low;
    double high;
    double step;
    double start;
    double end;
};

/* With `widens`, its ends are ticks too. */
struct axis axis_make(double low, double high, bool widens, double start, double end);
double axis_place(const struct axis *axis, double value);

void svg_begin(struct buffer *out, int height, const char *title, const char *subtitle);
void svg_add_text(struct buffer *out, double x, double y, const char *attributes, const char *text,
                  int most_width);

/* Its ticks and title, and a grid line from each tick that reaches to the pixel `across`. */
void svg_add_axis(struct buffer *out, const struct axis *axis, bool is_upright, double at,
                  double across, const char *title);
