/* A trace of the Kokkos energy tools, as the recording of a run. */
#include <string.h>

#include "formats/read/import/import.h"
#include "formats/read/import/kokkos_tables.h"
#include "monitor/energy/totals.h"

static const int64_t RECORD_NS = NS_PER_S;
static const int64_t LONGEST_RUN_NS = NS_PER_S * 3600 * 24 * 31;
/* Readings that are this many polls apart have a gap between them. */
static const int64_t GAP_POLLS = 25;

struct state {
    struct kokkos_tables tables;
    enum record_type next_type;
    int64_t from_ns;
    int64_t done_ns;
    int64_t to_ns;
};

/* The lower quartile of the times between readings, or between changes; else 0. */
static int64_t usual_step_ns(const struct kokkos_sensor *sensor, bool of_changes)
{
    enum {
        MOST_STEPS = 1000
    };
    int64_t steps_ns[MOST_STEPS], last_ns = 0;
    size_t count = 0;
    for (size_t i = 1; i < sensor->readings.count && count < MOST_STEPS; i++) {
        const struct kokkos_reading *reading = &sensor->readings.items[i];
        if (of_changes && reading->watts == reading[-1].watts)
            continue;
        if (last_ns && reading->time_ns > last_ns)
            steps_ns[count++] = reading->time_ns - last_ns;
        last_ns = reading->time_ns;
    }
    array_sort(steps_ns, count, sizeof *steps_ns, order_i64s);
    return count > (of_changes ? 3 : 0) ? steps_ns[count / 4] : 0;
}

/*
 * The file does not say what a reading is the mean of, so a sensor that repeats its value is taken
 * to average over its period. As under `run`, such readings are dated back to their middle.
 */
static void study(struct kokkos_sensor *sensor)
{
    ARRAY_SORT(&sensor->readings, order_i64s);
    sensor->poll_ns = usual_step_ns(sensor, false);
    int64_t change_ns = min_ns(usual_step_ns(sensor, true), NS_PER_S);
    bool repeats = change_ns > 2 * sensor->poll_ns;
    sensor->period_ns = repeats ? change_ns : sensor->poll_ns;
    sensor->lag_ns = repeats ? change_ns - sensor->poll_ns / 2 : 0;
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
    state->from_ns = INT64_MAX;
    ARRAY_EACH(struct kokkos_sensor, sensor, &tables->sensors) {
        study(sensor);
        include_time(state, sensor->readings.items[0].time_ns - sensor->lag_ns,
                     sensor->readings.items[sensor->readings.count - 1].time_ns - sensor->lag_ns);
    }
    ARRAY_EACH(const struct call, call, &tables->calls.list)
        include_time(state, call->from_ns, call->to_ns);
    state->done_ns = state->from_ns;
    if (state->to_ns <= state->from_ns)
        buffer_format(&reader->error, "the trace in '%s' is empty", reader->path);
    else if (state->from_ns <= 0 || state->to_ns - state->from_ns > LONGEST_RUN_NS)
        buffer_format(&reader->error, "the trace in '%s' has times more than 31 days apart",
                      reader->path);
    return !reader_failed(reader);
}

static void start(struct record *record, struct state *state, const char *folder)
{
    struct kokkos_tables *tables = &state->tables;
    tables->program = tables->program ? tables->program : folder;
    int64_t poll_ns = tables->sensors.count ? tables->sensors.items->poll_ns : 0;
    record->header = (struct run_header){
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
static double add_points(struct erg_device *device, struct kokkos_sensor *sensor, int64_t until_ns)
{
    double joules_before = sensor->joules, measured_s = 0;
    for (; sensor->next < sensor->readings.count; sensor->next++) {
        const struct kokkos_reading *reading = &sensor->readings.items[sensor->next];
        int64_t step_ns = sensor->next ? reading->time_ns - reading[-1].time_ns : 0;
        int64_t time_ns = (reading->time_ns - sensor->lag_ns) / NS_PER_US * NS_PER_US;
        bool follows_gap = step_ns > max_ns(GAP_POLLS * sensor->poll_ns, 2 * sensor->period_ns);
        if (time_ns > until_ns)
            break;
        if (step_ns && !follows_gap) {
            double watts =
                sensor->lag_ns ? reading->watts : (reading->watts + reading[-1].watts) / 2;
            sensor->joules += watts * seconds_of(step_ns);
            measured_s += seconds_of(step_ns);
        }
        device_add_point(device, (struct energy_point){time_ns, sensor->joules, follows_gap});
    }
    return (sensor->joules - joules_before) / measured_s;
}

static void add_sensor(struct erg_snapshot *snapshot, struct kokkos_sensor *sensor,
                       int64_t until_ns)
{
    struct erg_device *device = import_device(snapshot, sensor->id, sensor->kind);
    if (!device)
        return;
    struct erg_values *values = &device->values;
    import_set(values, METRIC_POWER, NULL, add_points(device, sensor, until_ns));
    values_set(values, METRIC_ENERGY, NULL, sensor->joules);
    device_set_energy_method(device, ENERGY_INTEGRATED);
    device_set_role(device, sensor->kind == DEVICE_KIND_GPU ? ROLE_USED : ROLE_ALWAYS);
    values_set(values, METRIC_SENSOR_PERIOD, NULL, seconds_of(sensor->period_ns));
    values_set(values, METRIC_SENSOR_WINDOW, NULL,
               sensor->lag_ns ? seconds_of(sensor->period_ns) : 0);
}

static struct erg_snapshot *make_sample(struct state *state, int64_t until_ns)
{
    struct erg_snapshot *snapshot = snapshot_new();
    if (!snapshot)
        return NULL;
    snapshot_set_wall_time(snapshot, until_ns);
    snapshot_set_times(snapshot, until_ns, until_ns - state->from_ns, until_ns - state->done_ns);
    values_set_text(&snapshot->values, METRIC_HOST, state->tables.host);
    if (state->tables.is_simulated)
        snapshot_set_simulated(snapshot);
    state->done_ns = until_ns;
    ARRAY_EACH(struct kokkos_sensor, sensor, &state->tables.sensors)
        add_sensor(snapshot, sensor, until_ns);
    totals_add_up(snapshot);
    return snapshot;
}

/* Between the start and the end, each second gives its marks and then its sample. */
static bool next(struct reader *reader)
{
    struct state *state = reader->state;
    struct record *record = &reader->record;
    int64_t until_ns = min_ns(state->done_ns + RECORD_NS, state->to_ns);
    record->type = state->next_type;
    switch (record->type) {
    case RECORD_START:
        state->next_type = RECORD_REGIONS;
        if (!prepare(reader, state))
            return false;
        start(record, state, reader->path);
        return true;
    case RECORD_REGIONS:
        state->next_type = RECORD_SAMPLE;
        calls_take(&state->tables.calls, until_ns, &record->marks);
        return true;
    case RECORD_SAMPLE:
        state->next_type = until_ns == state->to_ns ? RECORD_END : RECORD_REGIONS;
        record->snapshot = make_sample(state, until_ns);
        return reader_accepts(reader, record->snapshot);
    default:
        state->next_type = RECORD_TYPE_COUNT;
        return record->type == RECORD_END;
    }
}

static void release(void *state)
{
    kokkos_tables_release(&((struct state *)state)->tables);
}

const struct format KOKKOS_FORMAT = {"kokkos", NULL, next, sizeof(struct state),
                                     .release = release};

static bool recognises_connector(const char *start)
{
    return strcasestr(start, "time_epoch_ns") && strcasestr(start, "power_w");
}

const struct format KOKKOS_NVML_FORMAT = {"kokkos", recognises_connector, next,
                                          sizeof(struct state), .release = release};
