/* Prometheus's text format, with names and types from the metric table; see docs/serve.md. */
#pragma once

#include "base/buffer.h"
#include "model/snapshot.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* A device or a group of clients. Any member but `labels` may be NULL. */
struct prometheus_row {
    const char *labels;
    const char *energy_labels;  /* in their place, on watts and joules that can be added up */
    const char *counter_labels; /* in their place, on counters */
    const struct erg_values *gauges;
    const struct erg_values *counters; /* the caller sees to it that they never fall */
};

struct prometheus_table {
    const char *prefix;
    const char *note; /* in place of each metric's help */
    ARRAY(struct prometheus_row) rows;
};

/* Adds to a list of labels, unless the text is NULL. Any bytes make a valid value. */
void prometheus_add_label(struct buffer *labels, const char *name, const char *text);

/* Adds a label for each text that says what the subject is. */
void prometheus_add_facts(struct buffer *labels, const struct erg_values *values);

/* Moves a list into the arena. Without memory that fails, and the list is empty. */
const char *prometheus_keep_labels(struct arena *arena, struct buffer *labels);

/* Whether a series of this metric has the `energy_labels`. */
bool prometheus_adds_up(enum metric metric);

/* A name that ends in `_total` is a counter's. */
void prometheus_begin_family(struct buffer *out, const char *name, const char *help);
void prometheus_add_series(struct buffer *out, const char *name, const char *labels, double number,
                           int decimals);

/* A family for each metric that some row knows. */
void prometheus_add_table(struct buffer *out, const struct prometheus_table *table);
