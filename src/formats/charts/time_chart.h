/* One chart of a device: its title, its lines and its units. SVG and the page both draw these. */
#pragma once

#include "formats/charts/kinds.h"
#include "formats/charts/timeline.h"

enum {
    TIME_CHART_MOST_LINES = 16
};

struct time_line {
    const struct timeline_series *series;
    struct os_name name;
    const char *colour;
    bool is_dashed;
    const char *meaning; /* a sentence about its name, or NULL */
};

/* A figure on an axis is the value over its scale. */
struct axis_unit {
    const char *symbol;
    double scale;
};

struct time_chart {
    const struct timeline *timeline;
    const struct chart_kind *kind;
    struct short_text subtitle; /* the device, and what a reader must know */
    struct axis_unit unit;
    double lowest;
    double highest;
    struct time_line lines[TIME_CHART_MOST_LINES];
    size_t line_count;
    size_t left_out;
    bool is_stacked;               /* each line is the top of a band, from the lowest */
    const struct stretches *marks; /* along the top; may be NULL */
    struct short_text marks_name;
    const char *reasons; /* for throttling, in the driver's words between spaces; may be NULL */
};

#define MARK_COLOUR "#b2182b"

static inline bool time_chart_has_marks(const struct time_chart *chart)
{
    return chart->marks && chart->marks->list.count;
}

/* False if the device has nothing for it. `only_label` may be NULL. */
bool time_chart_make(struct time_chart *chart, const struct timeline *timeline,
                     const struct timeline_device *device, size_t kind, const char *only_label);

/* "pl1: the limit of sustained power". Empty for an unknown word, unless it is a reason. */
struct short_text explain_driver_word(const char *word, bool is_reason);

struct axis_unit axis_unit_for(enum unit unit, double highest);

/* Okabe and Ito's colours, which the colour-blind can tell apart; without their pale yellow. */
const char *chart_colour(size_t place);
