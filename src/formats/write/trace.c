#include "formats/write/trace.h"

#include <math.h>

#include "analysis/edges.h"
#include "base/os/clock.h"
#include "formats/write/json.h"

/* Times are written from whole numbers, as rounding could let a call outlast the one around it. */
static void add_microseconds(struct buffer *out, const char *key, int64_t time_ns)
{
    json_key(out, key);
    buffer_format(out, "%lld.%03d", (long long)(time_ns / NS_PER_US), (int)(time_ns % NS_PER_US));
}

static void begin_event(struct trace *trace, const char *phase, const char *name)
{
    buffer_add(trace->out, "\n{");
    json_text_member(trace->out, "ph", phase);
    json_text_member(trace->out, "name", name);
    json_number_member(trace->out, "pid", trace->process, 0);
}

static void add_counter(struct trace *trace, const char *track, int64_t time_ns, const char *unit,
                        double value)
{
    if (!isfinite(value))
        return;
    buffer_add(trace->out, ",");
    begin_event(trace, "C", track);
    add_microseconds(trace->out, "ts", time_ns);
    json_begin_object_member(trace->out, "args");
    json_number_member(trace->out, unit, value, 3);
    buffer_add(trace->out, "}}");
}

static void add_slice(struct trace *trace, int64_t track, uint32_t path_id, int64_t from_ns,
                      int64_t length_ns)
{
    const struct mark_path *path = mark_paths_find(&trace->paths, path_id);
    if (!path || from_ns < trace->run.origin_ns)
        return;
    int64_t first_thread = (int64_t)trace->process * (MARK_TRACK_LIMIT + MARK_PATH_LIMIT + 1);
    buffer_add(trace->out, ",");
    begin_event(trace, "X", path->name);
    json_number_member(trace->out, "tid", (double)(first_thread + track), 0);
    json_text_member(trace->out, "cat", MARK_KIND_NAMES[path->kind]);
    add_microseconds(trace->out, "ts", from_ns - trace->run.origin_ns);
    add_microseconds(trace->out, "dur", length_ns);
    buffer_add(trace->out, "}");
}

/* Without single calls, each path has a track of the time in it and in none of its children. */
static void add_marks(struct trace *trace, const struct mark_batch *batch)
{
    trace->run.has_calls |= trace->is_live || batch->events.count > 0;
    ARRAY_EACH(const struct mark_event, call, &batch->events)
        add_slice(trace, call->track, call->path, call->from_ns, call->length_ns);
    if (trace->run.has_calls)
        return;
    ARRAY_EACH(const struct mark_sum, span, &batch->spans)
        add_slice(trace, MARK_TRACK_LIMIT + span->path, span->path, span->from_ns, span->length_ns);
    ARRAY_EACH(const struct mark_sum, bin, &batch->bins)
        add_slice(trace, MARK_TRACK_LIMIT + bin->path, bin->path, bin->from_ns,
                  min_ns(bin->length_ns, MARK_BIN_NS));
}

static void add_steps(struct trace *trace, const struct erg_device *device, const char *track)
{
    struct trace_run *run = &trace->run;
    struct energy_point *last = index_get(&run->last_points, &run->arena, device->id, sizeof *last);
    struct sensor sensor = sensor_of(device, run->poll_ns);
    ARRAY_EACH(const struct energy_point, point, &device->points) {
        struct energy_step step;
        if (last && step_to_point(last, *point, &step) && step.to_ns > run->origin_ns)
            add_counter(trace, track, max_ns(step.from_ns - run->origin_ns, 0), "W",
                        sensor_power_w(sensor, &step));
    }
}

static void add_devices(struct trace *trace, const struct erg_snapshot *snapshot, int64_t from_ns)
{
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        struct short_text track = short_text("%s power", device->id);
        if (trace->run.poll_ns)
            add_steps(trace, device, track.text);
        else
            add_counter(trace, track.text, from_ns, "W",
                        values_number(&device->values, METRIC_POWER));
        add_counter(trace, TEXT("%s load", device->id), from_ns, "%",
                    100 * values_number(&device->values, METRIC_BUSY));
    }
}

/* `fallback` is the title of a run that has no command. */
static void begin_process(struct trace *trace, int number, int64_t origin_ns, const char *fallback,
                          bool is_simulated)
{
    struct trace_run *run = &trace->run;
    run->has_begun = true;
    run->origin_ns = origin_ns;
    if (!run->title.length)
        buffer_add(&run->title, fallback);
    buffer_add(&run->title, is_simulated ? " [SIMULATED]" : "");
    buffer_add(trace->out, trace->process ? "," : "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    trace->process = number;
    begin_event(trace, "M", "process_name");
    json_begin_object_member(trace->out, "args");
    json_text_member(trace->out, "name", buffer_text(&run->title));
    buffer_add(trace->out, "}}");
    add_marks(trace, &run->early);
}

/* A recording's origin is known only from its first sample. */
static void add_recorded_sample(struct trace *trace, const struct erg_snapshot *snapshot)
{
    double elapsed_s = seconds_if_known(snapshot->elapsed_ns);
    double from_s = elapsed_s - seconds_if_known(snapshot->interval_ns);
    if (trace->run.has_begun && from_s == 0)
        trace_end_run(trace);
    if (!trace->run.has_begun) {
        const char *host = values_text(&snapshot->values, METRIC_HOST);
        double origin_s = fmax(seconds_if_known(snapshot->monotonic_ns) - elapsed_s, 0);
        begin_process(trace, trace->process + 1, ns_of_written(fmin(origin_s, LATEST_MONOTONIC_S)),
                      host ? host : "recording", snapshot->is_simulated);
    }
    if (from_s >= 0 && from_s < LATEST_MONOTONIC_S)
        add_devices(trace, snapshot, ns_of_written(from_s));
}

static void add_live_sample(struct trace *trace, const struct erg_snapshot *snapshot)
{
    int64_t from_ns = snapshot->monotonic_ns - snapshot->interval_ns;
    add_devices(trace, snapshot, max_ns(from_ns - trace->run.origin_ns, 0));
}

static void forget_paths(struct trace *trace)
{
    trace->out->failed |= trace->path_arena.failed;
    arena_release(&trace->path_arena);
    trace->paths = (mark_paths){0};
}

static void add_start(struct trace *trace, const struct run_header *header)
{
    if (trace->is_live && trace->run.has_begun) {
        forget_paths(trace);
        return;
    }
    trace_end_run(trace);
    struct buffer *title = &trace->run.title;
    trace->run.poll_ns = header->energy_period_ns;
    if (header->word_count)
        buffer_add(title, text_base_name(header->command[0]));
    if (header->rank >= 0)
        buffer_format(title, "%srank %d", title->length ? ", " : "", header->rank);
    /* Each rank writes its own trace, and they can be joined as their numbers differ. */
    if (trace->is_live)
        begin_process(trace, header->rank > 0 ? header->rank + 1 : 1, clock_monotonic_ns(),
                      "process", header->is_simulated);
}

void trace_add(struct trace *trace, const struct record *record)
{
    if (record->type == RECORD_START) {
        add_start(trace, &record->header);
    } else if (record->type == RECORD_SAMPLE && trace->is_live) {
        add_live_sample(trace, record->snapshot);
    } else if (record->type == RECORD_SAMPLE) {
        add_recorded_sample(trace, record->snapshot);
    } else if (record->type == RECORD_REGIONS) {
        mark_paths_keep(&trace->paths, &trace->path_arena, &record->marks);
        if (trace->run.has_begun)
            add_marks(trace, &record->marks);
        else
            mark_batch_add_all(&trace->run.early, &record->marks);
    } else if (!trace->is_live) {
        trace_end_run(trace);
    }
}

void trace_end_run(struct trace *trace)
{
    struct trace_run *run = &trace->run;
    forget_paths(trace);
    trace->out->failed |= run->arena.failed;
    buffer_release(&run->title);
    mark_batch_clear(&run->early);
    index_release(&run->last_points);
    arena_release(&run->arena);
    *run = (struct trace_run){0};
}

void trace_finish(struct trace *trace)
{
    trace_end_run(trace);
    if (trace->process)
        buffer_add(trace->out, "\n]}\n");
}
