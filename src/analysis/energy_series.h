/*
 * One device's steps in one run, as a stream. The last few seconds wait in the tail, as the run may
 * end there, and as the sensor's period is better known by the time they leave it.
 */
#pragma once

#include "analysis/edges.h"

/* The time that has been counted: the union of spans, each with the edges of its two ends. */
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

struct series_sum {
    double joules;
    int64_t measured_ns;
    double variance_j2; /* of integrating readings of power */
};

/* All zeroes has seen nothing. */
struct energy_series {
    struct sensor sensor;
    struct energy_point last;
    energy_steps head;
    energy_steps tail;
    size_t counted_steps;            /* of the tail's steps */
    struct energy_step last_counted; /* the latest that was */
    double first_inner_w;            /* of the first step that lies wholly in the run */
    bool has_fractions;              /* some sensors count whole joules */

    struct series_sum own;
    struct series_sum fresh; /* in the time that no earlier run covers */
};

/* These give false without memory. A point that is out of order is dropped. */
bool series_add_point(struct energy_series *series, struct energy_point point);
bool series_add_step(struct energy_series *series, struct energy_step step);

/* A run's steps should go on past its end. If they do not, the sensor has stalled. */
void series_end_at(struct energy_series *series, int64_t end_ns);

/* Counts the steps that begin before `until_ns`, as far as they lie within `run`. */
bool series_count_steps(struct energy_series *series, struct span run, int64_t until_ns,
                        const coverage *counted);

/* Of counted steps that the tail still has; NaN unless they tell the run's power all that time. */
double series_mean_power_w(const struct energy_series *series, struct span run, int64_t from_ns,
                           int64_t to_ns);

void series_forget_before(struct energy_series *series, int64_t time_ns);

/* Once all is counted: gives `run` its edges. */
void series_find_edges(const struct energy_series *series, bool was_running, bool is_excerpt,
                       struct span *run);

void series_release(struct energy_series *series);
