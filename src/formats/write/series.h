/* All that `serve` says, as numbers with labels. A dialect, such as prometheus.c, names them. */
#pragma once

#include "model/values.h"

/* A list of labels ends with one that has no name. NULL is the empty list. */
struct label {
    const char *name;
    const char *text;
};

/* The kinds that end in _METRIC are of a row of the metric table. The others are serve's own. */
enum series_kind {
    SERIES_NODE_INFO,
    SERIES_SAMPLES,
    SERIES_MISSED_SAMPLES,
    SERIES_NODE_MISSING_READINGS,
    SERIES_NODE_METRIC,
    SERIES_DEVICE_INFO,
    SERIES_DEVICE_STATE,
    SERIES_DEVICE_METRIC,
    SERIES_DEVICE_HOLDER,
    SERIES_ALL_SAMPLED,
    SERIES_ALL_DRAWN,
    SERIES_ALL_UNMEASURED,
    SERIES_ALL_METRIC,
    SERIES_COUNTERS_INFO,
    SERIES_USER_METRIC,
    SERIES_JOB_METRIC,
    SERIES_POD_METRIC,
    SERIES_CONTAINER_METRIC,
    SERIES_PROCESS_METRIC,
    SERIES_READ_ERRORS,
    SERIES_MISSING_READINGS,
    SERIES_SAMPLE_AGE
};

struct metric_series {
    enum series_kind kind;
    enum metric metric; /* METRIC_COUNT for one of serve's own */
    const struct label *labels;
    double number;
    size_t place; /* in the order in which they were added */
};

/* The arena fails if memory runs out. */
struct series_list {
    struct arena *arena;
    ARRAY(struct metric_series) all;
};

/* Gives a new list that is one longer, with a copy of the text. A NULL text adds nothing. */
const struct label *labels_add(struct arena *arena, const struct label *labels, const char *name,
                               const char *text);
const struct label *labels_copy(struct arena *arena, const struct label *labels);

/* Adds a label for each value that says what the node or the device is. */
const struct label *labels_add_facts(struct arena *arena, const struct label *labels,
                                     const struct erg_values *values);

void series_list_add(struct series_list *list, enum series_kind kind, const struct label *labels,
                     double number);

/* Adds a series for a number, or one for each word of a text whose metric has a label for words. */
void series_list_add_value(struct series_list *list, enum series_kind kind,
                           const struct label *labels, const struct erg_value *value);
