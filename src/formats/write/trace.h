/* Chrome's trace format, which Perfetto loads. Times are from the start of the trace. */
#pragma once

#include "base/buffer.h"
#include "model/marks.h"

/* `process` numbers the rank, as real PIDs repeat across nodes. */
void trace_json_begin(struct buffer *out, int process, const char *title);
void trace_json_add_process(struct buffer *out, int process, const char *title); /* a further one */
void trace_json_add_slice(struct buffer *out, int process, int64_t thread,
                          const struct mark_path *path, struct mark_event call);
void trace_json_add_counter(struct buffer *out, int process, const char *track, int64_t time_ns,
                            const char *unit, double value);
void trace_json_end(struct buffer *out);
