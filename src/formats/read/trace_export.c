#include "formats/read/trace_export.h"

#include <math.h>
#include <string.h>

#include "analysis/edges.h"
#include "formats/write/trace.h"

static void add_call(struct trace_export *trace, struct mark_event call, int64_t thread)
{
    const struct mark_path *path = mark_paths_find(&trace->paths, call.path);
    call.from_ns -= trace->origin_ns;
    if (path && call.from_ns >= 0)
        trace_json_add_slice(&trace->text, trace->process, thread, path, call);
}

/* Without single calls, each path has a track of the time in it and in none of its children. */
static void add_marks(struct trace_export *trace, const struct mark_batch *batch)
{
    int64_t first_thread = (int64_t)trace->process * (MARK_TRACK_LIMIT + MARK_PATH_LIMIT + 1);
    trace->has_calls |= batch->events.count > 0;
    ARRAY_EACH(const struct mark_event, call, &batch->events)
        add_call(trace, *call, first_thread + call->track);
    for (int is_bin = 0; is_bin < 2 && !trace->has_calls; is_bin++) {
        ARRAY_EACH(const struct mark_sum, sum, is_bin ? &batch->bins : &batch->spans)
            add_call(
                trace,
                (struct mark_event){sum->from_ns,
                                    is_bin ? min_ns(sum->length_ns, MARK_BIN_NS) : sum->length_ns,
                                    sum->path, 0, 0},
                first_thread + MARK_TRACK_LIMIT + sum->path);
    }
}

static void add_steps(struct trace_export *trace, const struct erg_device *device,
                      const char *track)
{
    struct energy_point *last = index_find(&trace->last_points, device->id);
    last = last ? last : index_add(&trace->last_points, &trace->arena, device->id, sizeof *last);
    struct sensor sensor = sensor_of(device, trace->poll_ns);
    ARRAY_EACH(const struct energy_point, point, &device->points) {
        struct energy_step step;
        if (last && step_to_point(last, *point, &step) && step.to_ns > trace->origin_ns)
            trace_json_add_counter(&trace->text, trace->process, track,
                                   max_ns(step.from_ns - trace->origin_ns, 0), "W",
                                   sensor_power_w(sensor, &step));
    }
}

static void add_device(struct trace_export *trace, const struct erg_device *device, int64_t from_ns)
{
    struct short_text track = short_text("%s power", device->id);
    if (trace->poll_ns)
        add_steps(trace, device, track.text);
    else
        trace_json_add_counter(&trace->text, trace->process, track.text, from_ns, "W",
                               values_number(&device->values, METRIC_POWER));
    trace_json_add_counter(&trace->text, trace->process, TEXT("%s load", device->id), from_ns, "%",
                           100 * values_number(&device->values, METRIC_BUSY));
}

static void begin_process(struct trace_export *trace, const struct erg_values *sample)
{
    const char *host = values_text(sample, METRIC_HOST);
    double origin_s =
        values_number(sample, METRIC_MONOTONIC) - values_number(sample, METRIC_ELAPSED);
    trace->origin_ns = ns_of_written(fmin(fmax(origin_s, 0), LATEST_MONOTONIC_S));
    trace->is_in_run = true;
    if (!trace->title.length)
        buffer_add(&trace->title, host ? host : "recording");
    buffer_add(&trace->title, values_flag(sample, METRIC_SIMULATED) ? " [SIMULATED]" : "");
    if (trace->process++)
        trace_json_add_process(&trace->text, trace->process, buffer_text(&trace->title));
    else
        trace_json_begin(&trace->text, trace->process, buffer_text(&trace->title));
    add_marks(trace, &trace->early);
}

static void add_sample(struct trace_export *trace, const struct erg_snapshot *snapshot)
{
    double from_s =
        seconds_if_known(snapshot->elapsed_ns) - seconds_if_known(snapshot->interval_ns);
    if (trace->is_in_run && from_s == 0)
        trace_export_end_run(trace);
    if (!trace->is_in_run)
        begin_process(trace, &snapshot->values);
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (from_s >= 0 && from_s < LATEST_MONOTONIC_S)
            add_device(trace, device, ns_of_written(from_s));
    }
}

static void start(struct trace_export *trace, const struct run_header *header)
{
    trace->poll_ns = header->energy_period_ns;
    if (header->word_count)
        buffer_add(&trace->title, text_base_name(header->command[0]));
    if (header->rank >= 0)
        buffer_format(&trace->title, "%srank %d", trace->title.length ? ", " : "", header->rank);
}

void trace_export_add(struct trace_export *trace, const struct record *line)
{
    if (line->type == RECORD_START || line->type == RECORD_END)
        trace_export_end_run(trace);
    if (line->type == RECORD_START)
        start(trace, &line->header);
    if (line->type == RECORD_SAMPLE)
        add_sample(trace, line->snapshot);
    if (line->type != RECORD_REGIONS)
        return;
    mark_paths_keep(&trace->paths, &trace->arena, &line->marks);
    if (trace->is_in_run)
        add_marks(trace, &line->marks);
    else
        mark_batch_add_all(&trace->early, &line->marks);
}

void trace_export_end_run(struct trace_export *trace)
{
    trace->text.failed |= trace->arena.failed;
    buffer_release(&trace->title);
    mark_batch_clear(&trace->early);
    index_release(&trace->last_points);
    arena_release(&trace->arena);
    *trace = (struct trace_export){.text = trace->text, .process = trace->process};
}

void trace_export_finish(struct trace_export *trace)
{
    if (trace->process)
        trace_json_end(&trace->text);
}

void trace_export_release(struct trace_export *trace)
{
    trace_export_end_run(trace);
    buffer_release(&trace->text);
}
