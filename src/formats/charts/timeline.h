/* The series that charts are drawn from. Long ones are thinned, and keep their peaks and gaps. */
#pragma once

#include "analysis/result.h"
#include "base/buffer.h"
#include "base/calendar.h"
#include "base/index.h"

enum {
    TIMELINE_MOST_SLOTS = 2048, /* of a series */
    TIMELINE_MOST_SERIES = 2048
};

struct interval {
    double from_s;
    double to_s;
};

/* Times that a chart marks. Where they are too many, those that are close together are joined. */
struct stretches {
    ARRAY(struct interval) list;
    double slack_s;
};

void stretches_add(struct stretches *stretches, struct interval interval);
void stretches_join(struct stretches *stretches); /* and sorts them; call it at the end */

/* The lowest and the highest of some values that follow each other, in the order of their times. */
struct slot {
    double times_s[2];
    float values[2];
    uint32_t count;
    bool follows_gap;
    bool holds_gap;
};

struct timeline_series {
    enum metric metric;
    const char *label; /* or NULL */
    uint32_t per_slot;
    double first_s;
    double last_s;
    double next_from_s; /* where the next value's interval must begin, or there is a gap */
    ARRAY(struct slot) slots;
};

struct timeline_device {
    const char *host;
    const char *id;
    const char *name;
    const char *energy_domains;
    bool is_accelerator;
    bool is_integrated; /* its energy, from readings of power */
    struct energy_point last_point;
    struct stack_device *in_stack;
    struct stretches throttled;
    struct erg_values reasons; /* for that, as METRIC_THROTTLE */
    ARRAY(struct timeline_series) series;
};

/* All zeroes is empty. */
struct timeline {
    struct arena arena;
    struct index by_key;
    ARRAY(struct timeline_device *) devices;
    struct stack *stack;
    size_t series_count;
    bool is_incomplete;
    bool is_simulated;
    bool has_several_hosts;
    bool has_dates; /* so that times are seconds since 1970 */
    bool has_sample;
    double origin_s; /* when the first recording began */
    double from_s;
    double to_s;
    /* Of the present run: */
    double run_origin_s;
    double elapsed_s;
    int64_t poll_ns;
    bool is_in_run;
};

/* A record_receiver, whose context is the timeline. */
void timeline_add_record(void *context, struct record *record);
void timeline_finish(struct timeline *timeline);

/* NULL if there is none. `host` may be NULL. */
struct timeline_device *timeline_find_device(const struct timeline *timeline, const char *host,
                                             const char *id);

/* Halves the number of slots. */
void timeline_thin(struct timeline_series *series);
void timeline_release(struct timeline *timeline);

struct chart_point {
    double time_s;
    double value;
    bool follows_gap;
};

/* The points of a series, one after another. Start with *cursor at 0. False at the end. */
bool timeline_next_point(const struct timeline_series *series, size_t *cursor,
                         struct chart_point *point);

/* To be shown in whole seconds. A log's first row is given the microsecond before its time. */
static inline struct calendar_text timeline_date(double time_s)
{
    return calendar_text(ns_of(time_s + 1e-5));
}
