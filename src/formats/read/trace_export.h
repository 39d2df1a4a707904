/* The lines of recordings as a trace for Perfetto. Each run is a process in it. */
#pragma once

#include "formats/read/reader.h"

/* All zeroes has written nothing. */
struct trace_export {
    struct buffer text; /* for the caller to write and clear */
    int process;
    bool is_in_run;
    int64_t origin_ns; /* of the run, once a sample has told it */
    int64_t poll_ns;
    bool has_calls;
    struct buffer title;
    struct mark_batch early; /* that came before that sample */
    struct arena arena;
    struct index last_points; /* by device */
    mark_paths paths;
};

void trace_export_add(struct trace_export *trace, const struct record *line);
void trace_export_end_run(struct trace_export *trace);
void trace_export_finish(struct trace_export *trace);
void trace_export_release(struct trace_export *trace);
