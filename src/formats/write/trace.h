/* Records as a trace in Chrome's format, which Perfetto loads. */
#pragma once

#include "base/buffer.h"
#include "base/index.h"
#include "model/record.h"

struct trace_counter {
    const char *name;
    const char *unit;
    int64_t until_ns; /* the end of its latest value */
    int64_t slack_ns; /* a longer time without a value is a gap */
};

/* One of a path's tracks. Slices that crossed on a track would be lost to the viewer. */
struct trace_lane {
    int64_t track;
    int64_t free_ns;
};

typedef ARRAY(struct trace_lane) trace_lanes;

/* What is known of the run that the records are of. The trace shows it as a process. */
struct trace_run {
    bool has_begun;
    int64_t origin_ns; /* the monotonic time that the trace calls 0 */
    int64_t begin_ns;  /* of its first sample, in the trace's time */
    int64_t end_ns;    /* likewise, of its latest */
    int64_t poll_ns;   /* 0 if the samples have no steps of energy */
    bool has_calls;
    struct buffer title;
    struct mark_batch early;  /* the marks that came before the origin was known */
    struct index last_points; /* by device */
    struct index counters;    /* by name */
    ARRAY(trace_lanes) lanes; /* by path */
    int64_t lane_count;
    struct arena arena;
};

/* Set the first part, and leave the rest zero. */
struct trace {
    struct buffer *out;
    /* The records are being measured, with every call. Repetitions then share one process. */
    bool is_live;
    void (*before_end)(void *context); /* optional: may add to a run whose records have all come */
    void *context;

    int process; /* the number of the latest, as real PIDs repeat across nodes */
    struct trace_run run;
    mark_paths paths; /* by id */
    struct arena path_arena;
};

void trace_add(struct trace *trace, const struct record *record);

/* Call it at the end of a file, so that the next file's records begin a new process. */
void trace_end_run(struct trace *trace);

/* Begins a process that has no records. */
void trace_begin_run(struct trace *trace, const char *title, int64_t origin_ns);

/* Adds a track to the present run, and gives its number. */
int64_t trace_add_track(struct trace *trace, const char *name);

/* Begins an event, which the caller ends. The time is monotonic, and not before the origin. */
void trace_begin_slice(struct trace *trace, int64_t track, const char *name, enum mark_kind kind,
                       struct time_range time);

/* The first that is free by then, or a new one without a track. NULL past the limit on threads. */
struct trace_lane *trace_find_lane(struct arena *arena, trace_lanes *lanes, int64_t by_ns);

/* Writes the end of the trace, if it has begun, and releases it. */
void trace_finish(struct trace *trace);
