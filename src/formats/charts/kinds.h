/* The charts that there are, in the live view and in files, and the metrics that each one draws. */
#pragma once

#include "base/text.h"
#include "model/metric.h"

enum chart_id {
    CHART_POWER,
    CHART_ENERGY,
    CHART_LOAD,
    CHART_MEMORY,
    CHART_FREQUENCY,
    CHART_TEMPERATURE,
    CHART_FANS,
    CHART_KIND_COUNT, /* Files have the charts up to here. The rest are the live view's alone. */
    CHART_FAN_DUTY = CHART_KIND_COUNT,
    CHART_CLIENT_MEMORY,
    CHART_PLAIN_POWER,
    CHART_PLAIN_LOAD,
    CHART_CPU,
    CHART_NONE
};

/* Each engine, sensor or pool of a metric is a line, named by its label and then a word. */
struct chart_part {
    enum metric metric;
    const char *view_word; /* NULL if the live view does not draw it */
    const char *file_word; /* NULL if files do not */
    bool is_dashed;
};

struct chart_kind {
    const char *view_title;
    enum metric limit;          /* that the live view's axis reaches; METRIC_COUNT for none */
    struct chart_part parts[4]; /* those that are drawn come first, and the last is empty */
    const char *file_title;
    const char *name;        /* for --charts, and in the file's name */
    const char *qmassa_name; /* or NULL */
};

extern const struct chart_kind CHART_KINDS[CHART_NONE];

/* Joins a label, which may be NULL or empty, and a word: "gt0 requested". */
struct short_text label_with_word(const char *label, const char *word);
