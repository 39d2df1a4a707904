/* Prints series in Prometheus's text format, under ergtop's own names; see docs/serve.md. */
#pragma once

#include "base/buffer.h"
#include "formats/write/series.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Prints what stands between the braces. Any bytes make a valid value. */
void prometheus_write_labels(struct buffer *out, const struct label *labels);

/* The name of a metric's series, for a kind that ends in _METRIC. */
struct short_text prometheus_metric_name(enum series_kind kind, enum metric metric);

/* Sorts the list, as the series of one name must stand together. */
void prometheus_write(struct buffer *out, struct series_list *list);
