#include "formats/write/trace.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/edges.h"
#include "base/os/clock.h"
#include "formats/write/json.h"

/* Samples' times are rounded, and a sensor's last step comes some time after it was taken. */
static const int64_t SAMPLE_SLACK_NS = 2 * NS_PER_MS, STEP_SLACK_NS = 150 * NS_PER_MS;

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

static void add_value(struct trace *trace, const char *track, int64_t time_ns, const char *unit,
                      double value)
{
    buffer_add(trace->out, ",");
    begin_event(trace, "C", track);
    add_microseconds(trace->out, "ts", time_ns);
    json_begin_object_member(trace->out, "args");
    json_number_member(trace->out, unit, value, 3);
    buffer_add(trace->out, "}}");
}

/*
 * A viewer holds a counter's last value, and the format has none for "unknown". So the track falls
 * to 0, and one beside it says that this is no measurement. Gives whether there is such a gap.
 */
static bool add_gap_before(struct trace *trace, const struct trace_counter *counter,
                           int64_t time_ns)
{
    if (time_ns <= counter->until_ns + counter->slack_ns)
        return false;
    add_value(trace, counter->name, counter->until_ns, counter->unit, 0);
    add_value(trace, TEXT("%s unmeasured", counter->name), counter->until_ns, "flag", 1);
    return true;
}

/* The value holds from `from_ns` until the time that `next` gives. */
static void add_counter(struct trace *trace, struct trace_counter next, int64_t from_ns,
                        double value)
{
    struct trace_run *run = &trace->run;
    struct trace_counter *counter =
        isfinite(value) ? index_get(&run->counters, &run->arena, next.name, sizeof *counter) : NULL;
    if (!counter)
        return;
    if (counter->name && add_gap_before(trace, counter, from_ns))
        add_value(trace, TEXT("%s unmeasured", next.name), from_ns, "flag", 0);
    add_value(trace, next.name, from_ns, next.unit, value);
    next.name = counter->name ? counter->name : arena_copy(&run->arena, next.name);
    *counter = next;
}

static void end_counters(struct trace *trace)
{
    const struct index *counters = &trace->run.counters;
    for (size_t i = 0; i < counters->slot_count; i++) {
        const struct trace_counter *counter = counters->slots[i].value;
        if (counter && counter->name)
            add_gap_before(trace, counter, trace->run.end_ns);
    }
}

static void add_track_number(struct trace *trace, int64_t track)
{
    int64_t first_thread = (int64_t)trace->process * (MARK_TRACK_LIMIT + MARK_PATH_LIMIT + 1);
    json_number_member(trace->out, "tid", (double)(first_thread + track), 0);
}

static void end_with_name(struct trace *trace, const char *name)
{
    json_begin_object_member(trace->out, "args");
    json_text_member(trace->out, "name", name);
    buffer_add(trace->out, "}}");
}

int64_t trace_add_track(struct trace *trace, const char *name)
{
    int64_t track = MARK_TRACK_LIMIT + trace->run.lane_count++;
    buffer_add(trace->out, ",");
    begin_event(trace, "M", "thread_name");
    add_track_number(trace, track);
    end_with_name(trace, name);
    return track;
}

void trace_begin_slice(struct trace *trace, int64_t track, const char *name, enum mark_kind kind,
                       struct time_range time)
{
    buffer_add(trace->out, ",");
    begin_event(trace, "X", name);
    add_track_number(trace, track);
    json_text_member(trace->out, "cat", MARK_KIND_NAMES[kind]);
    add_microseconds(trace->out, "ts", time.from_ns - trace->run.origin_ns);
    add_microseconds(trace->out, "dur", time.to_ns - time.from_ns);
}

static void add_slice(struct trace *trace, int64_t track, uint32_t path_id, int64_t from_ns,
                      int64_t length_ns)
{
    const struct mark_path *path = mark_paths_find(&trace->paths, path_id);
    if (!path || from_ns < trace->run.origin_ns)
        return;
    trace_begin_slice(trace, track, path->name, path->kind,
                      (struct time_range){from_ns, from_ns + length_ns});
    buffer_add(trace->out, "}");
}

struct trace_lane *trace_find_lane(struct arena *arena, trace_lanes *lanes, int64_t by_ns)
{
    ARRAY_EACH(struct trace_lane, lane, lanes) {
        if (lane->free_ns <= by_ns)
            return lane;
    }
    return lanes->count < MARK_TRACK_LIMIT ? ARENA_PUSH(arena, lanes) : NULL;
}

static struct trace_lane *find_lane(struct trace_run *run, uint32_t path, int64_t by_ns)
{
    while (run->lanes.count <= path) {
        if (!ARENA_PUSH(&run->arena, &run->lanes))
            return NULL;
    }
    struct trace_lane *lane = trace_find_lane(&run->arena, &run->lanes.items[path], by_ns);
    if (lane && !lane->track)
        lane->track = MARK_TRACK_LIMIT + run->lane_count++;
    return lane;
}

/* Time that lies anywhere within a range. What several threads spent there may exceed it. */
struct loose_sum {
    struct time_range range;
    int64_t length_ns;
    uint32_t path;
};

static void add_sum(struct trace *trace, struct loose_sum sum)
{
    while (sum.length_ns > 0 && mark_paths_find(&trace->paths, sum.path)) {
        int64_t length_ns = min_ns(sum.length_ns, sum.range.to_ns - sum.range.from_ns);
        struct trace_lane *lane = find_lane(&trace->run, sum.path, sum.range.to_ns - length_ns);
        if (!lane)
            return;
        int64_t from_ns = max_ns(sum.range.from_ns, lane->free_ns);
        add_slice(trace, lane->track, sum.path, from_ns, length_ns);
        lane->free_ns = from_ns + length_ns;
        sum.length_ns -= length_ns;
    }
}

/* Each path has tracks of the time in it and in none of its children: one for each at a time. */
static void add_sums(struct trace *trace, const struct mark_batch *batch)
{
    ARRAY(struct loose_sum) sums = {0};
    for (size_t i = 0; i < batch->spans.count + batch->bins.count; i++) {
        bool is_bin = i < batch->bins.count;
        struct mark_sum sum =
            is_bin ? batch->bins.items[i] : batch->spans.items[i - batch->bins.count];
        struct time_range range = {sum.from_ns,
                                   sum.from_ns + (is_bin ? MARK_BIN_NS : sum.length_ns)};
        trace->out->failed |=
            !ARRAY_APPEND(&sums, &(struct loose_sum){range, sum.length_ns, sum.path});
    }
    ARRAY_SORT(&sums, order_i64s);
    ARRAY_EACH(const struct loose_sum, sum, &sums)
        add_sum(trace, *sum);
    free(sums.items);
}

static void add_marks(struct trace *trace, const struct mark_batch *batch)
{
    trace->run.has_calls |= trace->is_live || batch->events.count > 0;
    ARRAY_EACH(const struct mark_event, call, &batch->events)
        add_slice(trace, call->track, call->path, call->from_ns, call->length_ns);
    if (!trace->run.has_calls)
        add_sums(trace, batch);
}

static void add_steps(struct trace *trace, const struct erg_device *device, const char *track)
{
    struct trace_run *run = &trace->run;
    struct energy_point *last = index_get(&run->last_points, &run->arena, device->id, sizeof *last);
    struct sensor sensor = sensor_of(device, run->poll_ns);
    int64_t lag_ns = sensor.period_ns + sensor.window_ns + STEP_SLACK_NS + 2 * sensor.poll_ns;
    ARRAY_EACH(const struct energy_point, point, &device->points) {
        struct energy_step step;
        if (last && step_to_point(last, *point, &step) && step.to_ns > run->origin_ns)
            add_counter(trace,
                        (struct trace_counter){track, "W", step.to_ns - run->origin_ns, lag_ns},
                        max_ns(step.from_ns - run->origin_ns, 0), sensor_power_w(sensor, &step));
    }
}

static void add_devices(struct trace *trace, const struct erg_snapshot *snapshot, int64_t from_ns)
{
    if (!trace->run.end_ns)
        trace->run.begin_ns = from_ns;
    int64_t to_ns = trace->run.end_ns = from_ns + max_ns(snapshot->interval_ns, 0);
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        struct short_text track = short_text("%s power", device->id);
        if (trace->run.poll_ns)
            add_steps(trace, device, track.text);
        else
            add_counter(trace, (struct trace_counter){track.text, "W", to_ns, SAMPLE_SLACK_NS},
                        from_ns, values_number(&device->values, METRIC_POWER));
        track = short_text("%s load", device->id);
        add_counter(trace, (struct trace_counter){track.text, "%", to_ns, SAMPLE_SLACK_NS}, from_ns,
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
    end_with_name(trace, buffer_text(&run->title));
    add_marks(trace, &run->early);
}

void trace_begin_run(struct trace *trace, const char *title, int64_t origin_ns)
{
    trace_end_run(trace);
    begin_process(trace, trace->process + 1, origin_ns, title, false);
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
    if (run->has_begun && trace->before_end)
        trace->before_end(trace->context);
    end_counters(trace);
    forget_paths(trace);
    trace->out->failed |= run->arena.failed;
    buffer_release(&run->title);
    mark_batch_clear(&run->early);
    index_release(&run->last_points);
    index_release(&run->counters);
    arena_release(&run->arena);
    *run = (struct trace_run){0};
}

void trace_finish(struct trace *trace)
{
    trace_end_run(trace);
    if (trace->process)
        buffer_add(trace->out, "\n]}\n");
}
