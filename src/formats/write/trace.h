/* Records as a trace in Chrome's format, which Perfetto loads. */
#pragma once

#include "base/buffer.h"
#include "base/index.h"
#include "model/record.h"

/* What is known of the run that the records are of. The trace shows it as a process. */
struct trace_run {
    bool has_begun;
    int64_t origin_ns; /* the monotonic time that the trace calls 0 */
    int64_t poll_ns;   /* 0 if the samples have no steps of energy */
    bool has_calls;
    struct buffer title;
    struct mark_batch early;  /* the marks that came before the origin was known */
    struct index last_points; /* by device */
    struct arena arena;
};

/* Set the first part, and leave the rest zero. */
struct trace {
    struct buffer *out;
    /* The records are being measured, with every call. Repetitions then share one process. */
    bool is_live;

    int process; /* the number of the latest, as real PIDs repeat across nodes */
    struct trace_run run;
    mark_paths paths; /* by id */
    struct arena path_arena;
};

void trace_add(struct trace *trace, const struct record *record);

/* Call it at the end of a file, so that the next file's records begin a new process. */
void trace_end_run(struct trace *trace);

/* Writes the end of the trace, if it has begun, and releases it. */
void trace_finish(struct trace *trace);
