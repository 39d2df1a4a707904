#include "formats/write/trace.h"

#include <math.h>

#include "formats/write/json.h"

/* From whole numbers, as rounding could let a call reach past the one around it. */
static void add_microseconds(struct buffer *out, const char *key, int64_t time_ns)
{
    json_key(out, key);
    buffer_format(out, "%lld.%03d", (long long)(time_ns / NS_PER_US), (int)(time_ns % NS_PER_US));
}

static void begin_event(struct buffer *out, const char *phase, int process, const char *name)
{
    buffer_add(out, "\n{");
    json_text_member(out, "ph", phase);
    json_text_member(out, "name", name);
    json_number_member(out, "pid", process, 0);
}

static void name_process(struct buffer *out, int process, const char *title)
{
    begin_event(out, "M", process, "process_name");
    buffer_add(out, ",\"args\":{");
    json_text_member(out, "name", title);
    buffer_add(out, "}}");
}

void trace_json_begin(struct buffer *out, int process, const char *title)
{
    buffer_add(out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    name_process(out, process, title);
}

void trace_json_add_process(struct buffer *out, int process, const char *title)
{
    buffer_add(out, ",");
    name_process(out, process, title);
}

void trace_json_add_slice(struct buffer *out, int process, int64_t thread,
                          const struct mark_path *path, struct mark_event call)
{
    buffer_add(out, ",");
    begin_event(out, "X", process, path->name);
    json_number_member(out, "tid", (double)thread, 0);
    json_text_member(out, "cat", MARK_KIND_NAMES[path->kind]);
    add_microseconds(out, "ts", call.from_ns);
    add_microseconds(out, "dur", call.length_ns);
    buffer_add(out, "}");
}

void trace_json_add_counter(struct buffer *out, int process, const char *track, int64_t time_ns,
                            const char *unit, double value)
{
    if (!isfinite(value))
        return;
    buffer_add(out, ",");
    begin_event(out, "C", process, track);
    add_microseconds(out, "ts", time_ns);
    buffer_add(out, ",\"args\":{");
    json_number_member(out, unit, value, 3);
    buffer_add(out, "}}");
}

void trace_json_end(struct buffer *out)
{
    buffer_add(out, "\n]}\n");
}
