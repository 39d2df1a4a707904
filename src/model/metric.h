/* The metric table. Its rows are in metrics.def. */
#pragma once

#include <stdbool.h>

enum metric {
#define METRIC(enumerator, ...) METRIC_##enumerator,
#include "model/metrics.def"
#undef METRIC
    METRIC_COUNT
};

enum scope {
    SCOPE_SAMPLE = 1,
    SCOPE_DEVICE = 2,
    SCOPE_CLIENT = 4
};

enum unit {
    UNIT_TEXT,
    UNIT_LIST, /* words, kept as one text with a space between them */
    UNIT_FLAG,
    UNIT_COUNT,
    UNIT_RATIO,
    UNIT_CORES,
    UNIT_SECONDS,
    UNIT_PER_SECOND,
    UNIT_BYTES,
    UNIT_BYTES_PER_SECOND,
    UNIT_HERTZ,
    UNIT_WATTS,
    UNIT_JOULES,
    UNIT_CELSIUS,
    UNIT_RPM,
    UNIT_VOLTS,
};

enum metric_kind {
    KIND_INFO,  /* describes, and seldom changes */
    KIND_GAUGE, /* of this interval */
    KIND_TOTAL, /* since monitoring began; never falls */
};

struct unit_info {
    const char *symbol;
    int decimals;
    /* A reading outside these bounds is garbage, not a measurement. */
    double lowest;
    double highest;
};

struct metric_info {
    const char *key;
    const char *title;
    const char *help;
    unsigned scopes;
    enum unit unit;
    enum metric_kind kind;
    bool per_name;
    const char *name_label; /* what its names are, such as "engine"; NULL unless it is per name */
    const char *word_label; /* what its words are, if each is a series of its own; else NULL */
};

const struct metric_info *metric_info(enum metric metric);
const struct unit_info *metric_unit(enum metric metric);

/* METRIC_COUNT for a key that is not in the table. */
enum metric metric_find(const char *key);

bool metric_is_plausible(enum metric metric, double number);
