/* The lines of a chart: in braille dots of their colours, or else each in a sign of its own. */
#pragma once

#include "cli/tui/draw/draw.h"

bool plot_has_dots(const struct painter *painter);

/* The sign of that line, for the legend. */
const char *plot_sign(const struct painter *painter, int line);

/* The column of a sample, among `columns`. */
int plot_column(const struct painter *painter, const struct chart_scale *scale, int64_t sample,
                int columns);

/* Fills the canvas. */
void plot_draw(const struct painter *painter, struct canvas *canvas, const struct chart *chart,
               const struct chart_scale *scale);
