#include "run/measure/measurement.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/edges.h"
#include "monitor/energy/totals.h"
#include "run/measure/describe.h"

/* The command's first clients, and the idle power before its work, are seen by these samples. */
static const int64_t EARLY_SAMPLES_NS[] = {50 * NS_PER_MS, 150 * NS_PER_MS, 400 * NS_PER_MS};
/* Requests fall on a grid, so that those of many ranks come to the same samples. */
static const int64_t REQUEST_GRID_NS = 50 * NS_PER_MS;
static const int64_t LONGEST_CLOSING_NS = 3 * NS_PER_S;
static const int64_t FIRST_MOMENTS_NS = 15 * NS_PER_MS;
static const int64_t KEPT_BEFORE_START_NS = 1500 * NS_PER_MS;
/* What a device draws after the end is watched for a part of the command's time, within bounds. */
static const int64_t AFTERMATH_DIVISOR = 4;
static const int64_t SHORTEST_AFTERMATH_NS = 100 * NS_PER_MS;
static const int64_t LONGEST_AFTERMATH_NS = 800 * NS_PER_MS;

static struct measured_device *find(const struct measurement *measurement,
                                    const struct erg_device *device)
{
    return device->id ? ARRAY_FIND(&measurement->devices, device->id, order_names) : NULL;
}

/* The sampler works apart, so a snapshot from before the start can arrive after it. */
static bool is_sampled_before_start(const struct measurement *measurement)
{
    return measurement->phase == PHASE_BEFORE || measurement->sampled_ns <= measurement->start_ns;
}

static bool join_devices(struct measurement *measurement, struct erg_snapshot *snapshot)
{
    ARRAY_EACH(struct erg_device, device, &snapshot->devices) {
        struct measured_device *measured = find(measurement, device);
        if (!measured && (measured = ARRAY_PUSH(&measurement->devices))) {
            text_copy(measured->id, sizeof measured->id, device->id);
            measured->baseline_w = NAN;
        }
        if (!measured)
            return false;
        describe_follow_sampler(measured, device, is_sampled_before_start(measurement));
        if (!joiner_add(&measured->joiner, device))
            return false;
    }
    return true;
}

void measurement_note_new_sampler(struct measurement *measurement)
{
    ARRAY_EACH(struct measured_device, measured, &measurement->devices) {
        joiner_note_new_sampler(&measured->joiner);
        if (!*measured->cause)
            text_copy(measured->cause, sizeof measured->cause, "the reader of the sensors ended");
    }
}

/* The mean power is that of the last stretch without a gap. */
static void follow_baseline(struct measured_device *measured)
{
    struct energy_point *origin = &measured->baseline_origin;
    ARRAY_EACH(const struct energy_point, point, &measured->joiner.points) {
        if (point->time_ns > origin->time_ns && (point->follows_gap || !origin->time_ns))
            *origin = *point;
    }
    const struct energy_point *last = &measured->joiner.last;
    struct energy_step whole = {origin->time_ns, last->time_ns, last->joules - origin->joules};
    measured->baseline_w = whole.to_ns > whole.from_ns ? step_power_w(&whole) : NAN;
}

static void add_before_start(struct measurement *measurement)
{
    ARRAY_EACH(struct measured_device, measured, &measurement->devices) {
        if (measurement->is_in_baseline)
            follow_baseline(measured);
        joiner_forget_before(&measured->joiner, measurement->sampled_ns - KEPT_BEFORE_START_NS);
    }
}

void measurement_begin_baseline(struct measurement *measurement)
{
    measurement->is_in_baseline = true;
    ARRAY_EACH(struct measured_device, measured, &measurement->devices)
        measured->baseline_origin = measured->joiner.last;
}

static void restart_sums(struct measurement *measurement)
{
    shares_restart(&measurement->shares);
    /* Until now its own work has passed for that of others. */
    ARRAY_EACH(struct device_share, share, &measurement->shares.devices) {
        if (measurement->process_set->was_running)
            model_forget_parties(&share->charges.model);
    }
    ARRAY_EACH(struct measured_device, measured, &measurement->devices) {
        memset(measured->joiner.sums_j, 0, sizeof measured->joiner.sums_j);
        *measured->cause = '\0';
    }
}

void measurement_begin(struct measurement *measurement, struct process_set *process_set,
                       int64_t start_ns)
{
    measurement->phase = PHASE_RUNNING;
    measurement->is_in_baseline = false;
    measurement->process_set = process_set;
    measurement->start_ns = measurement->record_ns = start_ns - start_ns % NS_PER_US;
    measurement->cpu_s = 0;
    restart_sums(measurement);
}

void measurement_end(struct measurement *measurement, int64_t end_ns, double cpu_s)
{
    measurement->phase = PHASE_CLOSING;
    measurement->end_ns = max_ns(end_ns - end_ns % NS_PER_US, measurement->record_ns + NS_PER_US);
    measurement->final_cpu_s = cpu_s;
}

/* Gives the command's CPU time since that was last known, or NaN. */
static double follow_command(struct measurement *measurement, const struct erg_snapshot *snapshot,
                             bool is_last)
{
    double cpu_s = measurement->process_set->refresh(measurement->process_set, snapshot);
    cpu_s = is_last ? fmax(cpu_s, measurement->final_cpu_s) : cpu_s;
    measurement->has_cpu_time = !isnan(cpu_s);
    double gained_s = cpu_s - measurement->cpu_s;
    measurement->cpu_s = fmax(cpu_s, measurement->cpu_s);
    return gained_s;
}

/* The shares go by the sampler's intervals, as its energy does, and not by those of the records. */
static void share_out(struct measurement *measurement, struct erg_snapshot *snapshot,
                      int64_t from_ns, bool is_record)
{
    int64_t to_ns = measurement->sampled_ns, end_ns = measurement->end_ns;
    bool has_ended = measurement->phase == PHASE_CLOSING && to_ns >= end_ns;
    struct command_state command = {
        .cpu_s = NAN, .duration_s = NAN, .since_end_s = -1, .within_ratio = 1};
    snapshot_set_times(snapshot, snapshot->monotonic_ns, snapshot->elapsed_ns, to_ns - from_ns);
    if (is_record || measurement->last_record) {
        int64_t within_ns = (has_ended ? end_ns : to_ns) - max_ns(from_ns, measurement->start_ns);
        command.process_set = measurement->process_set;
        command.within_ratio = fmax((double)within_ns / (double)(to_ns - from_ns), 0);
    }
    if (is_record)
        command.cpu_s = follow_command(measurement, snapshot, has_ended);
    if (has_ended)
        command.duration_s = seconds_of(end_ns - measurement->start_ns);
    if (measurement->last_record)
        command.since_end_s = fmax(seconds_of(from_ns - end_ns), 0);
    shares_apply(&measurement->shares, snapshot, &command);
}

/*
 * A sampler's first snapshot has no interval. A driver that keeps a history of power gives the
 * moments before it at no cost, and those count as two intervals if the power was steady.
 */
static void share_out_history(struct measurement *measurement, struct erg_snapshot *snapshot)
{
    static const int64_t HALF_NS = 150 * NS_PER_MS;
    static const double STEADY_RATIO = 0.1;
    for (int half = 0; half < 2; half++) {
        ARRAY_EACH(struct erg_device, device, &snapshot->devices) {
            const struct energy_joiner *joiner = &find(measurement, device)->joiner;
            double watts[] = {joiner_power_w(joiner, HALF_NS, HALF_NS),
                              joiner_power_w(joiner, 0, HALF_NS)};
            values_remove(&device->values, METRIC_POWER);
            if (fabs(watts[0] - watts[1]) < STEADY_RATIO * watts[1])
                values_set(&device->values, METRIC_POWER, NULL, watts[half]);
        }
        share_out(measurement, snapshot, measurement->sampled_ns - HALF_NS, false);
    }
}

/* Most commands need a moment to reach a device, and that is all that shows how it was before. */
static void note_first_moments(struct measurement *measurement)
{
    ARRAY_EACH(const struct measured_device, measured, &measurement->devices) {
        struct device_share *share = shares_find(&measurement->shares, measured->id);
        struct energy_step first =
            joiner_first_step(&measured->joiner, measurement->start_ns, FIRST_MOMENTS_NS);
        if (share && first.to_ns > first.from_ns)
            model_bound_idle(&share->charges.model, step_power_w(&first),
                             seconds_of(first.to_ns - first.from_ns));
    }
}

/* The date moves too, as profilers' timelines are placed by the distance between the two clocks. */
static void set_times(struct measurement *measurement, struct erg_snapshot *snapshot,
                      int64_t time_ns)
{
    if (snapshot->wall_ns > 0)
        snapshot_set_wall_time(snapshot, snapshot->wall_ns + time_ns - snapshot->monotonic_ns);
    snapshot_set_times(snapshot, time_ns, time_ns - measurement->start_ns,
                       time_ns - measurement->record_ns);
    measurement->record_ns = time_ns;
}

static struct erg_snapshot *make_record(struct measurement *measurement,
                                        struct erg_snapshot *record)
{
    bool is_last = measurement->phase == PHASE_BEFORE;
    ARRAY_EACH(struct erg_device, device, &record->devices) {
        struct measured_device *measured = find(measurement, device);
        ARRAY_EACH(const struct energy_point, point, &measured->joiner.points)
            device_add_point(device, *point);
        /* Those of a last record are also the time before the next repetition. */
        if (!is_last)
            measured->joiner.points.count = 0;
        describe_device(measured, device);
        struct device_share *share = shares_find(&measurement->shares, measured->id);
        if (share)
            command_share_describe(share, measurement->has_cpu_time, is_last, device);
    }
    roles_assign(record, measurement->takes_all_devices);
    values_remove(&record->values, METRIC_POWER);
    values_remove(&record->values, METRIC_ENERGY);
    totals_add_up(record);
    snapshot_round(record);
    record->arena.failed |= measurement->has_lost_work;
    return record;
}

/* What the device draws without the command is the best guide to the command's share. */
static int64_t aftermath_ns(const struct measurement *measurement, const struct erg_device *device)
{
    const struct device_share *share = shares_find(&measurement->shares, device->id);
    int64_t span_ns = (measurement->end_ns - measurement->start_ns) / AFTERMATH_DIVISOR;
    span_ns = min_ns(max_ns(span_ns, SHORTEST_AFTERMATH_NS), LONGEST_AFTERMATH_NS);
    return ns_of(command_share_wait_s(share, device, seconds_of(span_ns)));
}

static void plan_wait(struct measurement *measurement, const struct erg_snapshot *snapshot)
{
    measurement->watched_until_ns = 0;
    ARRAY_EACH(struct measured_device, measured, &measurement->devices)
        measured->awaited_ns = 0;
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        struct measured_device *measured = find(measurement, device);
        if (!describe_is_worth_waiting_for(measured, device,
                                           measurement->sampled_ns - measurement->start_ns))
            continue;
        measured->awaited_ns = measurement->end_ns + edge_reach_ns(sensor_of(device, 0));
        measurement->watched_until_ns = max_ns(
            measurement->watched_until_ns, measurement->end_ns + aftermath_ns(measurement, device));
    }
}

struct erg_snapshot *measurement_add(struct measurement *measurement, struct erg_snapshot *snapshot)
{
    int64_t time_ns = snapshot->monotonic_ns;
    time_ns -= time_ns % NS_PER_US;
    int64_t earlier_ns = measurement->sampled_ns;
    measurement->sampled_ns = time_ns;
    bool is_sound = join_devices(measurement, snapshot);
    bool is_record = measurement->phase != PHASE_BEFORE && !measurement->last_record &&
                     time_ns > measurement->record_ns;
    bool is_last =
        is_record && measurement->phase == PHASE_CLOSING && time_ns >= measurement->end_ns;
    if (is_record && measurement->record_ns == measurement->start_ns)
        note_first_moments(measurement);
    if (is_sound && !earlier_ns && !is_record)
        share_out_history(measurement, snapshot);
    else if (is_sound && time_ns > earlier_ns)
        share_out(measurement, snapshot, earlier_ns ? earlier_ns : measurement->record_ns,
                  is_record);
    if (is_record)
        set_times(measurement, snapshot, is_last ? measurement->end_ns : time_ns);
    is_sound &= !snapshot->arena.failed;
    measurement->has_lost_work |= is_record && !is_sound;

    if (is_sound && measurement->last_record) {
        ARRAY_EACH(const struct erg_device, device, &snapshot->devices)
            describe_sensor(device, measurement->last_record);
    } else if (measurement->phase == PHASE_BEFORE) {
        add_before_start(measurement);
    } else if (is_sampled_before_start(measurement)) {
        restart_sums(measurement);
    }
    if (is_sound && (is_last || measurement->last_record))
        plan_wait(measurement, snapshot);

    if (is_sound && is_last)
        measurement->last_record = snapshot;
    else if (is_sound && is_record)
        return make_record(measurement, snapshot);
    else
        snapshot_free(snapshot);
    return NULL;
}

static int64_t on_grid_ns(int64_t time_ns)
{
    return (time_ns + REQUEST_GRID_NS - 1) / REQUEST_GRID_NS * REQUEST_GRID_NS;
}

int64_t measurement_next_sample_ns(const struct measurement *measurement)
{
    int64_t next_ns = on_grid_ns(measurement->sampled_ns + REQUEST_GRID_NS * 9 / 10);
    if (measurement->phase == PHASE_CLOSING)
        return measurement->last_record ? next_ns : measurement->end_ns;
    for (size_t i = 0; measurement->phase == PHASE_RUNNING && i < COUNT_OF(EARLY_SAMPLES_NS); i++) {
        int64_t requested_ns = on_grid_ns(measurement->start_ns + EARLY_SAMPLES_NS[i]);
        if (requested_ns > measurement->sampled_ns)
            return requested_ns;
    }
    return INT64_MAX;
}

int64_t measurement_deadline_ns(const struct measurement *measurement)
{
    return measurement->end_ns + LONGEST_CLOSING_NS;
}

bool measurement_is_settled(const struct measurement *measurement, int64_t now_ns)
{
    bool is_settled =
        measurement->last_record && measurement->sampled_ns >= measurement->watched_until_ns;
    ARRAY_EACH(const struct measured_device, measured, &measurement->devices)
        is_settled &= measured->joiner.last.time_ns >= measured->awaited_ns;
    return is_settled || now_ns >= measurement_deadline_ns(measurement);
}

struct erg_snapshot *measurement_finish(struct measurement *measurement)
{
    struct erg_snapshot *record = measurement->last_record;
    measurement->last_record = NULL;
    measurement->phase = PHASE_BEFORE;
    if (record)
        return make_record(measurement, record);
    /* No sample came, and the time is all that is known. */
    record = snapshot_new();
    if (record)
        set_times(measurement, record, measurement->end_ns);
    return record;
}

void measurement_release(struct measurement *measurement)
{
    ARRAY_EACH(struct measured_device, measured, &measurement->devices)
        free(measured->joiner.points.items);
    free(measurement->devices.items);
    shares_release(&measurement->shares);
    snapshot_free(measurement->last_record);
    *measurement = (struct measurement){0};
}
