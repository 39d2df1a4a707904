#include "model/snapshot.h"

#include <math.h>
#include <stdlib.h>

#include "base/calendar.h"
#include "base/powers.h"

/* Nanoseconds since 1970 fit in 64 bits until the year 2262. */
static const double LATEST_WALL_S = 9e9;

struct erg_snapshot *snapshot_new(void)
{
    struct erg_snapshot *snapshot = malloc(sizeof *snapshot);
    if (snapshot)
        *snapshot = (struct erg_snapshot){NO_TIME, NO_TIME, NO_TIME, NO_TIME,
                                          .values.arena = &snapshot->arena};
    return snapshot;
}

struct erg_device *snapshot_add_device(struct erg_snapshot *snapshot)
{
    return ARENA_APPEND(&snapshot->arena, &snapshot->devices,
                        &(struct erg_device){.state = STATE_UNKNOWN,
                                             .role = ROLE_ALWAYS,
                                             .values.arena = &snapshot->arena});
}

void snapshot_free(struct erg_snapshot *snapshot)
{
    if (snapshot)
        arena_release(&snapshot->arena);
    free(snapshot);
}

void snapshot_set_times(struct erg_snapshot *snapshot, int64_t monotonic_ns, int64_t elapsed_ns,
                        int64_t interval_ns)
{
    snapshot->monotonic_ns = monotonic_ns;
    snapshot->elapsed_ns = elapsed_ns;
    snapshot->interval_ns = interval_ns;
    values_set(&snapshot->values, METRIC_MONOTONIC, NULL, seconds_if_known(monotonic_ns));
    values_set(&snapshot->values, METRIC_ELAPSED, NULL, seconds_if_known(elapsed_ns));
    values_set(&snapshot->values, METRIC_INTERVAL, NULL, seconds_if_known(interval_ns));
}

void snapshot_set_wall_time(struct erg_snapshot *snapshot, int64_t wall_ns)
{
    snapshot->wall_ns = wall_ns - wall_ns % NS_PER_US;
    values_set_text(&snapshot->values, METRIC_TIME, calendar_text(wall_ns).text);
}

void snapshot_set_simulated(struct erg_snapshot *snapshot)
{
    snapshot->is_simulated = true;
    values_set(&snapshot->values, METRIC_SIMULATED, NULL, true);
}

static int64_t time_of(double time_s, double latest_s)
{
    return time_s >= 0 ? ns_of_written(fmin(time_s, latest_s)) : NO_TIME;
}

static void parse_times(struct erg_snapshot *snapshot)
{
    const struct erg_values *values = &snapshot->values;
    snapshot->monotonic_ns = time_of(values_number(values, METRIC_MONOTONIC), LATEST_MONOTONIC_S);
    snapshot->elapsed_ns = time_of(values_number(values, METRIC_ELAPSED), LATEST_MONOTONIC_S);
    snapshot->interval_ns = time_of(values_number(values, METRIC_INTERVAL), LATEST_MONOTONIC_S);
}

void snapshot_parse_values(struct erg_snapshot *snapshot)
{
    parse_times(snapshot);
    snapshot->wall_ns =
        time_of(calendar_parse_s(values_text(&snapshot->values, METRIC_TIME)), LATEST_WALL_S);
    snapshot->is_simulated = values_flag(&snapshot->values, METRIC_SIMULATED);
    ARRAY_EACH(struct erg_device, device, &snapshot->devices)
        device_parse_values(device);
}

static void round_values(struct erg_values *values)
{
    ARRAY_EACH(struct erg_value, value, &values->list) {
        double scale = power_of(10, metric_unit(value->metric)->decimals);
        value->number = round(value->number * scale) / scale;
    }
}

void snapshot_round(struct erg_snapshot *snapshot)
{
    round_values(&snapshot->values);
    parse_times(snapshot);
    ARRAY_EACH(struct erg_device, device, &snapshot->devices)
        round_values(&device->values);
}

double seconds_if_known(int64_t time_ns)
{
    return time_ns == NO_TIME ? NAN : seconds_of(time_ns);
}

const struct erg_device *snapshot_find_device(const struct erg_snapshot *snapshot, const char *id)
{
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (id && text_equal(device->id, id))
            return device;
    }
    return NULL;
}

bool snapshot_has_accelerator(const struct erg_snapshot *snapshot)
{
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (device_is_accelerator(device))
            return true;
    }
    return snapshot->omits_accelerator;
}
