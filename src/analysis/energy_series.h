/*
 * One device's steps in one run, as a stream. The last few seconds wait in the tail, as the run may
 * end there, and as the sensor's period is better known by the time they leave it.
 */
#pragma once

#include "analysis/coverage.h"

struct trace_sum {
    double joules;
    int64_t measured_ns;
    double variance_j2; /* of integrating readings of power */
};

/* All zeroes has seen nothing. */
struct trace {
    struct sensor sensor;
    struct energy_point last;
    energy_steps head;
    energy_steps tail;
    size_t booked_count;       /* of the tail's steps */
    struct energy_step booked; /* the latest that was */
    double first_inner_w;      /* of the first step that lies wholly in the run */
    bool has_fractions;        /* some sensors count whole joules */

    struct trace_sum own;
    struct trace_sum fresh; /* in the time that no earlier run covers */
};

/* These give false without memory. A point that is out of order is dropped. */
bool trace_add_point(struct trace *trace, struct energy_point point);
bool trace_add_step(struct trace *trace, struct energy_step step);

/* A run's record should go on past its end. If it does not, the sensor has stalled. */
void trace_end_at(struct trace *trace, int64_t end_ns);

/* Books the steps that begin before `until_ns`, as far as they lie within `run`. */
bool trace_book(struct trace *trace, struct span run, int64_t until_ns, const coverage *counted);

/* Of booked steps that the tail still has; NaN unless they cover all that time. */
double trace_mean_power_w(const struct trace *trace, int64_t from_ns, int64_t to_ns);

void trace_forget_before(struct trace *trace, int64_t time_ns);

/* Once all is booked: gives `run` its edges. */
void trace_find_edges(const struct trace *trace, bool was_running, bool is_excerpt,
                      struct span *run);

void trace_release(struct trace *trace);
