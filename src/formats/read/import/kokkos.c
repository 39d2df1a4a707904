/* A folder in the Kokkos "v1" trace format, as the recording of a run. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/calendar.h"
#include "formats/read/import/import.h"
#include "formats/read/import/kokkos_marks.h"
#include "monitor/energy/totals.h"

static const int64_t LINE_NS = NS_PER_S;
static const int64_t LONGEST_TRACE_NS = NS_PER_S * 3600 * 24 * 31;
/* Readings that are this many polls apart have a gap between them. */
static const int64_t GAP_POLLS = 25;

struct sensor_progress {
    int64_t poll_ns;
    int64_t period_ns; /* with which its value changes */
    int64_t lag_ns;    /* 0 unless it is polled faster than that */
    size_t next;
    double joules;
};

struct state {
    struct kokkos_tables tables;
    struct kokkos_marks marks;
    struct sensor_progress *sensors;
    enum record_type next_type;
    int64_t from_ns;
    int64_t done_ns;
    int64_t to_ns;
};

static int by_time(const void *a, const void *b)
{
    return ORDER_OF(*(const int64_t *)a, *(const int64_t *)b);
}

/* The lower quartile of the times between readings, or between changes; else 0. */
static int64_t usual_gap_ns(const struct kokkos_sensor *sensor, bool of_changes)
{
    enum {
        MOST_GAPS = 1000
    };
    int64_t gaps_ns[MOST_GAPS], last_ns = 0;
    size_t count = 0;
    for (size_t i = 1; i < sensor->readings.count && count < MOST_GAPS; i++) {
        const struct kokkos_reading *reading = &sensor->readings.items[i];
        if (of_changes && reading->watts == reading[-1].watts)
            continue;
        if (last_ns && reading->time_ns > last_ns)
            gaps_ns[count++] = reading->time_ns - last_ns;
        last_ns = reading->time_ns;
    }
    array_sort(gaps_ns, count, sizeof *gaps_ns, by_time);
    return count > 3 ? gaps_ns[count / 4] : count && !of_changes ? gaps_ns[0] : 0;
}

/*
 * The file does not say what a reading is the mean of, so a sensor that repeats its value is taken
 * to average over its period. As under `run`, such readings are dated back to their middle.
 */
static struct sensor_progress study(struct kokkos_sensor *sensor)
{
    ARRAY_SORT(&sensor->readings, by_time);
    struct sensor_progress progress = {.poll_ns = usual_gap_ns(sensor, false)};
    int64_t change_ns = min_ns(usual_gap_ns(sensor, true), NS_PER_S);
    bool repeats = change_ns > 2 * progress.poll_ns;
    progress.period_ns = repeats ? change_ns : progress.poll_ns;
    progress.lag_ns = repeats ? change_ns - progress.poll_ns / 2 : 0;
    return progress;
}

static void include_time(struct state *state, int64_t from_ns, int64_t to_ns)
{
    state->from_ns = min_ns(state->from_ns, from_ns / NS_PER_US * NS_PER_US);
    state->to_ns = max_ns(state->to_ns, (to_ns + NS_PER_US - 1) / NS_PER_US * NS_PER_US);
}

static bool prepare(struct reader *reader, struct state *state)
{
    struct kokkos_tables *tables = &state->tables;
    if (!kokkos_tables_read(tables, reader))
        return false;
    state->sensors =
        arena_alloc(&tables->arena, (tables->sensors.count + 1) * sizeof *state->sensors);
    if (!state->sensors || !kokkos_marks_make(&state->marks, tables))
        return reader_fail(reader, ENOMEM);
    state->from_ns = INT64_MAX;
    for (size_t i = 0; i < tables->sensors.count; i++) {
        struct kokkos_sensor *sensor = &tables->sensors.items[i];
        state->sensors[i] = study(sensor);
        include_time(state, sensor->readings.items[0].time_ns - state->sensors[i].lag_ns,
                     sensor->readings.items[sensor->readings.count - 1].time_ns -
                         state->sensors[i].lag_ns);
    }
    ARRAY_EACH(const struct kokkos_event, event, &tables->events)
        include_time(state, event->from_ns, event->to_ns);
    state->done_ns = state->from_ns;
    if (state->to_ns <= state->from_ns || state->from_ns <= 0 ||
        state->to_ns - state->from_ns > LONGEST_TRACE_NS)
        buffer_format(&reader->error, "the trace in '%s' %s", reader->path,
                      state->to_ns <= state->from_ns ? "is empty"
                                                     : "has times more than 31 days apart");
    return !reader_failed(reader);
}

static void start(struct record *line, struct state *state, const char *folder)
{
    struct kokkos_tables *tables = &state->tables;
    tables->program = tables->program ? tables->program : folder;
    int64_t poll_ns = tables->sensors.count ? state->sensors[0].poll_ns : 0;
    line->header = (struct run_header){
        .kind = RECORDING_RUN,
        .host = tables->host,
        .imported_from = "kokkos",
        .command = &tables->program,
        .word_count = 1,
        .rank = strstr(folder, "rank_") || tables->rank > 0 ? tables->rank : -1,
        .energy_period_ns = min_ns(max_ns(poll_ns / NS_PER_US * NS_PER_US, NS_PER_MS), NS_PER_S),
        .is_simulated = tables->is_simulated,
        .is_excerpt = true};
}

/* Gives the mean power of the steps that it has added. */
static double add_points(struct erg_device *device, const struct kokkos_sensor *sensor,
                         struct sensor_progress *progress, int64_t until_ns)
{
    double joules_before = progress->joules, measured_s = 0;
    for (; progress->next < sensor->readings.count; progress->next++) {
        const struct kokkos_reading *reading = &sensor->readings.items[progress->next];
        int64_t gap_ns = progress->next ? reading->time_ns - reading[-1].time_ns : 0;
        int64_t time_ns = (reading->time_ns - progress->lag_ns) / NS_PER_US * NS_PER_US;
        bool follows_gap = gap_ns > max_ns(GAP_POLLS * progress->poll_ns, 2 * progress->period_ns);
        if (time_ns > until_ns)
            break;
        if (gap_ns && !follows_gap) {
            double watts =
                progress->lag_ns ? reading->watts : (reading->watts + reading[-1].watts) / 2;
            progress->joules += watts * seconds_of(gap_ns);
            measured_s += seconds_of(gap_ns);
        }
        device_add_point(device, (struct energy_point){time_ns, progress->joules, follows_gap});
    }
    return (progress->joules - joules_before) / measured_s;
}

static void add_sensor(struct erg_snapshot *snapshot, struct state *state, size_t place)
{
    const struct kokkos_sensor *sensor = &state->tables.sensors.items[place];
    struct sensor_progress *progress = &state->sensors[place];
    struct erg_values *values = import_device(snapshot, sensor->id, sensor->kind);
    if (snapshot->arena.failed)
        return;
    import_set(values, METRIC_POWER, NULL,
               add_points(&snapshot->devices.items[place], sensor, progress, state->done_ns));
    values_set(values, METRIC_ENERGY, NULL, progress->joules);
    values_set_text(values, METRIC_ENERGY_METHOD, "integrated");
    values_set_text(values, METRIC_COMMAND_ROLE,
                    text_equal(sensor->kind, "gpu") ? "used" : "always");
    values_set(values, METRIC_SENSOR_PERIOD, NULL, seconds_of(progress->period_ns));
    values_set(values, METRIC_SENSOR_WINDOW, NULL,
               progress->lag_ns ? seconds_of(progress->period_ns) : 0);
}

static struct erg_snapshot *make_sample(struct state *state, int64_t until_ns)
{
    struct erg_snapshot *snapshot = snapshot_new();
    if (!snapshot)
        return NULL;
    struct erg_values *values = &snapshot->values;
    values_set_text(values, METRIC_TIME, calendar_text(until_ns).text);
    values_set(values, METRIC_MONOTONIC, NULL, seconds_of(until_ns));
    values_set(values, METRIC_ELAPSED, NULL, seconds_of(until_ns - state->from_ns));
    values_set(values, METRIC_INTERVAL, NULL, seconds_of(until_ns - state->done_ns));
    values_set_text(values, METRIC_HOST, state->tables.host);
    values_set(values, METRIC_SIMULATED, NULL, state->tables.is_simulated ? 1 : NAN);
    state->done_ns = until_ns;
    for (size_t i = 0; i < state->tables.sensors.count; i++)
        add_sensor(snapshot, state, i);
    snapshot_parse_values(snapshot);
    totals_add_up(snapshot);
    return snapshot;
}

static bool next(struct reader *reader)
{
    struct state *state = reader->state;
    struct record *line = &reader->line;
    line->type = state->next_type;
    if (line->type == RECORD_TYPE_COUNT || (line->type == RECORD_START && !prepare(reader, state)))
        return false;
    int64_t until_ns = min_ns(state->done_ns + LINE_NS, state->to_ns);
    if (line->type == RECORD_START)
        start(line, state, reader->path);
    else if (line->type == RECORD_REGIONS)
        kokkos_marks_take(&state->marks, &state->tables, until_ns, &line->marks);
    else if (line->type == RECORD_SAMPLE)
        line->snapshot = make_sample(state, until_ns);
    state->next_type = line->type == RECORD_END         ? RECORD_TYPE_COUNT
                       : line->type == RECORD_REGIONS   ? RECORD_SAMPLE
                       : state->done_ns == state->to_ns ? RECORD_END
                                                        : RECORD_REGIONS;
    return line->type != RECORD_SAMPLE || reader_accepts(reader, line->snapshot);
}

static void release(void *opaque)
{
    struct state *state = opaque;
    kokkos_marks_release(&state->marks);
    kokkos_tables_release(&state->tables);
}

const struct format KOKKOS_FORMAT = {"kokkos", NULL, next, sizeof(struct state), release};
