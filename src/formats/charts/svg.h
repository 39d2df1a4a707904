/* Charts as SVG, fit for a paper. */
#pragma once

#include "formats/charts/time_chart.h"

void svg_add_time_chart(struct buffer *out, const struct time_chart *chart);

/* False, with nothing added, unless some region has an energy. */
bool svg_add_regions(struct buffer *out, const struct result *result);
