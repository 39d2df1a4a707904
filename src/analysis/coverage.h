/* The time that has been counted: the union of spans, each with the edges of its two ends. */
#pragma once

#include "analysis/edges.h"

struct span {
    int64_t from_ns;
    int64_t to_ns;
    struct edge start;
    struct edge end;
};

/* In order, and apart. All zeroes is empty. */
typedef ARRAY(struct span) coverage;

/* Spans that meet become one, which keeps only the outer edges. False without memory. */
bool coverage_add(coverage *spans, struct arena *arena, struct span span);

/* How much of the time from `from_ns` to `to_ns` is not covered yet. */
int64_t coverage_fresh_ns(const coverage *spans, int64_t from_ns, int64_t to_ns);

/* The whole length, and the sum of all edges. */
double coverage_length_s(const coverage *spans);
struct edge coverage_edges(const coverage *spans);
