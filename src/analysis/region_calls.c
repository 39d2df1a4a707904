#include "analysis/region_calls.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/internal.h"

/* The analysis keeps steps for as long, and a sensor that is later than this has a gap. */
static const int64_t LONGEST_WAIT_NS = 3 * NS_PER_S;
/* Less is the time between reading one sensor and the next. */
static const double LEAST_GAP_S = 0.005;
/* A limit holds for a mean. Without one, a burst can be far above anything that a step shows. */
static const double MOST_OF_LIMIT = 1.1;
static const double MOST_OF_HIGHEST = 5;
static const double LEAST_OF_LOWEST = 0.9;
/* A call that is surer than this, and ran alone, counts as measured. */
static const double MEASURED_RATIO = 0.1;
static const double Z_95 = 1.96;
static const int64_t LAG_STEP_NS = 20 * NS_PER_MS;
/* A lag is ruled out if the power jumps by less than this there, against the likeliest. */
static const double LEAST_OF_JUMPS = 0.5;

/* One device, as far as the samples have told of it. */
struct gauge {
    const energy_steps *steps;
    struct sensor sensor;
    double least_w;
    double most_w;
};

static struct gauge gauge_of(const struct run_device *device, const struct call_device *seen)
{
    const struct device_totals *totals = device->totals;
    double most_w = totals->limit_w > 0 ? MOST_OF_LIMIT * fmax(totals->limit_w, seen->highest_w)
                                        : MOST_OF_HIGHEST * seen->highest_w;
    return (struct gauge){&device->series.tail, device->series.sensor,
                          LEAST_OF_LOWEST * fmin(totals->idle_w, seen->lowest_w), most_w};
}

/* A count is seen up to twice this long after it was made. */
static int64_t lateness_ns(struct sensor sensor)
{
    return sensor_jitter_ns(sensor) / 2;
}

static size_t first_step_after(const struct gauge *gauge, int64_t time_ns)
{
    return ARRAY_LOWER_BOUND(gauge->steps, &time_ns, step_order_by_end);
}

static double variance_of(const struct gauge *gauge, const struct energy_step *step)
{
    double variance_j2 = sensor_noise_variance_j2(gauge->sensor, step);
    if (step > gauge->steps->items && step[-1].to_ns == step->from_ns)
        variance_j2 += sensor_change_variance_j2(gauge->sensor, step - 1, step);
    return variance_j2;
}

static void advance(const struct gauge *gauge, struct call_lane *lane, int64_t to_ns)
{
    int64_t from_ns = lane->until_ns, gap_ns = to_ns - from_ns;
    lane->until_ns = max_ns(from_ns, to_ns);
    double share = lane->ratio;
    if (share == 0 || gap_ns <= 0)
        return;
    lane->sums.time_s += share * seconds_of(to_ns - from_ns);
    from_ns += lateness_ns(gauge->sensor);
    to_ns += lateness_ns(gauge->sensor);
    for (size_t i = first_step_after(gauge, from_ns);
         i < gauge->steps->count && gauge->steps->items[i].from_ns < to_ns; i++) {
        const struct energy_step *step = &gauge->steps->items[i];
        struct energy_step part = step_clip(step, from_ns, to_ns);
        double ratio = (double)(part.to_ns - part.from_ns) / (double)(step->to_ns - step->from_ns);
        lane->sums.joules += share * part.joules;
        lane->sums.variance_j2 += share * share * ratio * variance_of(gauge, step);
        gap_ns -= part.to_ns - part.from_ns;
    }
    lane->sums.gap_s += seconds_of(gap_ns);
}

/* How far off the energy up to an instant of the steps can be. */
static double doubt_at(const struct gauge *gauge, int64_t time_ns)
{
    struct sensor sensor = gauge->sensor;
    size_t place = first_step_after(gauge, time_ns);
    if (place == gauge->steps->count)
        return 0;
    const struct energy_step *step = &gauge->steps->items[place];
    double watts = fmax(fmin(step_power_w(step), gauge->most_w), gauge->least_w);
    double above_w = gauge->most_w - watts, below_w = watts - gauge->least_w;
    /* The step's energy may lie on either side, as far as the device's powers allow. */
    int64_t blur_ns = sensor_blur_ns(sensor) + lateness_ns(sensor);
    double before_s = seconds_of(max_ns(time_ns - step->from_ns, 0) + blur_ns / 2);
    double after_s = seconds_of(step->to_ns - time_ns + blur_ns / 2);
    double within_j = fmax(fmin(above_w * before_s, below_w * after_s),
                           fmin(above_w * after_s, below_w * before_s));
    /* The steps' own times are unsure too, and the more so where the power changes. */
    double swing_w = 0;
    int64_t reach_ns = max_ns(sensor.period_ns, sensor.poll_ns) + blur_ns;
    for (size_t i = first_step_after(gauge, time_ns - reach_ns);
         i < gauge->steps->count && gauge->steps->items[i].from_ns < time_ns + reach_ns; i++)
        swing_w = fmax(swing_w, fabs(sensor_power_w(sensor, &gauge->steps->items[i]) -
                                     sensor_power_w(sensor, step)));
    return within_j + watts * seconds_of(lateness_ns(sensor)) + swing_w * seconds_of(reach_ns) / 4;
}

/* Over the part of that time that the steps cover; NaN if that is none. */
static double mean_power_w(const struct gauge *gauge, int64_t from_ns, int64_t to_ns)
{
    double joules = 0, time_s = 0;
    for (size_t i = first_step_after(gauge, from_ns);
         i < gauge->steps->count && gauge->steps->items[i].from_ns < to_ns; i++) {
        const struct energy_step *step = &gauge->steps->items[i];
        double part_s = seconds_of(min_ns(step->to_ns, to_ns) - max_ns(step->from_ns, from_ns));
        joules += sensor_power_w(gauge->sensor, step) * part_s;
        time_s += part_s;
    }
    return time_s > 0 ? joules / time_s : NAN;
}

/* What is unsure about an instant at which a part of the energy changes hands. */
struct instant {
    double doubt_j[CALL_LAG_COUNT];
    double after_j[CALL_LAG_COUNT]; /* from it until each lag later */
    double rises_w[CALL_LAG_COUNT];
};

static struct instant look_at(const struct gauge *gauge, int64_t time_ns)
{
    struct instant instant;
    time_ns += lateness_ns(gauge->sensor);
    double before_w = mean_power_w(gauge, time_ns - LAG_STEP_NS, time_ns), joules = 0;
    for (size_t i = 0; i < CALL_LAG_COUNT; i++, time_ns += LAG_STEP_NS) {
        double watts = mean_power_w(gauge, time_ns, time_ns + LAG_STEP_NS);
        before_w = isnan(before_w) ? fmax(watts, 0) : before_w;
        watts = isnan(watts) ? before_w : watts;
        instant.doubt_j[i] = doubt_at(gauge, time_ns);
        instant.after_j[i] = joules;
        instant.rises_w[i] = watts - before_w;
        joules += watts * seconds_of(LAG_STEP_NS);
        before_w = watts;
    }
    return instant;
}

static void add_change(struct call_sums *sums, const struct instant *instant, double gained_ratio)
{
    for (size_t i = 0; i < CALL_LAG_COUNT; i++) {
        sums->lagged_j[i] -= gained_ratio * instant->after_j[i];
        sums->doubt_j[i] += fabs(gained_ratio) * instant->doubt_j[i];
    }
}

static void add_sums(struct call_sums *to, const struct call_sums *from, double sign)
{
    to->joules += sign * from->joules;
    to->time_s += sign * from->time_s;
    to->variance_j2 += sign * from->variance_j2;
    to->gap_s += sign * from->gap_s;
    for (size_t i = 0; i < CALL_LAG_COUNT; i++) {
        to->lagged_j[i] += sign * from->lagged_j[i];
        to->doubt_j[i] += sign * from->doubt_j[i];
    }
}

static struct instant cross(const struct gauge *gauge, struct call_device *seen,
                            struct call_lane *lane, int64_t time_ns)
{
    advance(gauge, lane, time_ns);
    struct instant instant = look_at(gauge, lane->until_ns);
    for (size_t i = 0; i < CALL_LAG_COUNT; i++)
        seen->jumps_w[i] += fabs(instant.rises_w[i]);
    return instant;
}

static void change_ratio(const struct gauge *gauge, struct call_device *seen,
                         struct call_lane *lane, struct share_change change)
{
    if (change.ratio == lane->ratio)
        return;
    struct instant instant = cross(gauge, seen, lane, change.at_ns);
    add_change(&lane->sums, &instant, change.ratio - lane->ratio);
    lane->ratio = change.ratio;
}

/* The share of each other call changes at that instant, so they take some of its doubt too. */
static void cross_edge(const struct gauge *gauge, struct call_device *seen, struct call_edge edge,
                       struct call_sums *own)
{
    struct call_lane *lane = &seen->calls;
    struct instant instant = cross(gauge, seen, lane, edge.at_ns);
    double sign = edge.change == CALL_RUNS ? 1 : -1;
    for (size_t i = 0; i < CALL_LAG_COUNT; i++)
        seen->rises_w[i] += sign * instant.rises_w[i];
    if (edge.change == CALL_STOPS) {
        add_sums(own, &lane->sums, 1);
        seen->running_count -= seen->running_count > 0;
    }
    double others = (double)seen->running_count;
    add_change(own, &instant, sign / (others + 1));
    if (others > 0)
        add_change(&lane->sums, &instant, -sign / (others * (others + 1)));
    if (edge.change == CALL_RUNS) {
        add_sums(own, &lane->sums, -1);
        seen->running_count++;
    }
    lane->ratio = seen->running_count ? 1 / (double)seen->running_count : 0;
}

static void cross_lap(const struct gauge *gauge, struct call_device *seen, struct call_edge edge,
                      struct call_sums *own)
{
    change_ratio(gauge, seen, &seen->whole, (struct share_change){0, 1});
    struct instant instant = cross(gauge, seen, &seen->whole, edge.at_ns);
    double sign = edge.change == CALL_RUNS ? 1 : -1;
    add_sums(own, &seen->whole.sums, -sign);
    add_change(own, &instant, sign);
}

static double highest_of(const double watts[CALL_LAG_COUNT])
{
    double highest_w = 0;
    for (size_t i = 0; i < CALL_LAG_COUNT; i++)
        highest_w = fmax(highest_w, watts[i]);
    return highest_w;
}

/*
 * No driver tells its lag, but the power jumps where calls begin and end, which rules most lags
 * out. If calls draw more than their pauses, the jumps' directions rule out more.
 */
static double edge_doubt_j(const struct call_device *seen, const struct call_sums *sums)
{
    bool has_rises = highest_of(seen->rises_w) > LEAST_OF_JUMPS * highest_of(seen->jumps_w);
    const double *evidence_w = has_rises ? seen->rises_w : seen->jumps_w;
    double least_w = LEAST_OF_JUMPS * highest_of(evidence_w), doubt_j = 0;
    for (size_t i = 0; i < CALL_LAG_COUNT; i++) {
        double between_j = i ? fabs(sums->lagged_j[i] - sums->lagged_j[i - 1]) / 2 : 0;
        if (i == 0 || evidence_w[i] >= least_w)
            doubt_j = fmax(doubt_j, fabs(sums->lagged_j[i]) + between_j + sums->doubt_j[i]);
    }
    return doubt_j;
}

/* What the total is in doubt of as a whole, such as its interpolated part. */
static double bias_ratio(const struct run_device *device, const struct call_device *seen)
{
    double bias_j =
        (device->series.sensor.follows_power ? 0 : device->doubt_j) + device->bridged_j / 2;
    return seen->whole.sums.joules > 0 ? fmin(bias_j / seen->whole.sums.joules, 1) : 0;
}

static double uncertainty_of(const struct run_device *device, const struct call_device *seen,
                             const struct call_sums *sums)
{
    struct gauge gauge = gauge_of(device, seen);
    double doubt_j = edge_doubt_j(seen, sums) + Z_95 * sqrt(fmax(sums->variance_j2, 0)) +
                     sums->joules * bias_ratio(device, seen) + sums->gap_s * gauge.most_w;
    double widest_j = fmax(sums->joules - gauge.least_w * sums->time_s,
                           gauge.most_w * sums->time_s - sums->joules);
    /* The least and the most power are rounded too, so they do not bound this. */
    return fmax(fmin(doubt_j, widest_j), 0) +
           sensor_rounding_j(gauge.sensor, device->doubt_j, sums->time_s, seen->whole.sums.time_s);
}

static bool counts(const struct run_state *run, const struct run_device *device)
{
    return device->counts_in_samples && device->series.last.time_ns &&
           role_counts(device->role, run_state_gpu_role(run));
}

static void finish_call(struct call_follower *follower, const struct run_state *run,
                        struct erg_call *call)
{
    double shared_s = 0;
    bool has_gap = false;
    for (size_t i = 0; i < call->parts.count; i++) {
        const struct run_device *device = &run->devices.items[i];
        struct call_part *part = &call->parts.items[i];
        if (!part->is_charged || !counts(run, device))
            continue;
        bool lacks_time = part->sums.gap_s > fmin(LEAST_GAP_S, seconds_of(call->time_ns) / 2);
        part->id = device->totals->result.id;
        part->energy_j = lacks_time ? NAN : fmax(part->sums.joules, 0);
        part->uncertainty_j = uncertainty_of(device, &follower->devices.items[i], &part->sums);
        call->energy_j = add_known(call->energy_j, part->energy_j);
        call->uncertainty_j = add_known(call->uncertainty_j, part->uncertainty_j);
        shared_s = fmax(shared_s, part->sums.time_s);
        has_gap |= lacks_time;
    }
    call->start_s = seconds_of(call->from_ns - run->span.from_ns);
    call->concurrency = shared_s > 0 ? fmax(seconds_of(call->time_ns) / shared_s, 1) : NAN;
    if (has_gap)
        call->energy_j = call->uncertainty_j = NAN;
    bool is_measured = call->uncertainty_j <= MEASURED_RATIO * call->energy_j &&
                       call->concurrency < 1 + MEASURED_RATIO;
    if (!isnan(call->energy_j))
        call->method = is_measured ? FIT_MEASURED : FIT_APPORTIONED;
    follower->receive(follower->context, call);
}

/* A device that is found after a call began has no part in it. */
static void choose_devices(struct analysis *analysis, size_t count, struct erg_call *call)
{
    struct run_state *run = &analysis->run;
    const struct mark_path path = {.kind = MARK_REGION, .device = call->device};
    for (size_t i = 0; i < count; i++) {
        struct call_part part = {
            .is_charged = region_is_charged(run, &run->devices.items[i], &path), .energy_j = NAN};
        analysis->arena.failed |= !ARRAY_APPEND(&call->parts, &part);
    }
}

static void take_edge(struct call_follower *follower, struct analysis *analysis,
                      struct call_edge edge)
{
    struct erg_call *call = edge.call;
    if (edge.change == CALL_ENDS) {
        if (call->is_cut_short)
            call_free(call);
        else
            finish_call(follower, &analysis->run, call);
        return;
    }
    if (call && edge.change == CALL_RUNS && !call->parts.count)
        choose_devices(analysis, follower->devices.count, call);
    for (size_t i = 0; i < (call ? call->parts.count : follower->devices.count); i++) {
        struct call_part *part = call ? &call->parts.items[i] : &(struct call_part){0};
        struct call_device *seen = &follower->devices.items[i];
        struct gauge gauge = gauge_of(&analysis->run.devices.items[i], seen);
        if (call && call->is_lap)
            cross_lap(&gauge, seen, edge, &part->sums);
        else if (!call || part->is_charged)
            cross_edge(&gauge, seen, edge, &part->sums);
    }
}

static void see_devices(struct call_follower *follower, struct analysis *analysis)
{
    const struct run_state *run = &analysis->run;
    for (size_t i = 0; i < run->devices.count; i++) {
        struct call_device fresh = {.whole.until_ns = run->span.from_ns,
                                    .share.until_ns = run->span.from_ns,
                                    .lowest_w = INFINITY};
        if (i == follower->devices.count && !ARRAY_APPEND(&follower->devices, &fresh)) {
            analysis->arena.failed = true;
            return;
        }
        struct call_device *seen = &follower->devices.items[i];
        const struct energy_series *series = &run->devices.items[i].series;
        ARRAY_EACH(const struct energy_step, step, &series->tail) {
            seen->lowest_w = fmin(seen->lowest_w, sensor_power_w(series->sensor, step));
            seen->highest_w = fmax(seen->highest_w, sensor_power_w(series->sensor, step));
        }
    }
}

/* Up to when all devices in the total have shown their energy, and a step and a lag more. */
static int64_t shown_until_ns(const struct run_state *run)
{
    int64_t until_ns = run->span.to_ns;
    ARRAY_EACH(const struct run_device, device, &run->devices) {
        struct sensor sensor = device->series.sensor;
        int64_t margin_ns = max_ns(sensor.period_ns, sensor.poll_ns) + sensor_blur_ns(sensor) +
                            sensor_jitter_ns(sensor) + CALL_LAG_COUNT * LAG_STEP_NS;
        /* Another may yet turn out to be the one that is used. */
        if (device->counts_in_samples && device->role != ROLE_HIDDEN)
            until_ns = min_ns(until_ns, device->series.last.time_ns - margin_ns);
    }
    return max_ns(until_ns, run->span.to_ns - LONGEST_WAIT_NS);
}

/* Of changes that fall on one instant, only the last counts. */
static void take_changes(struct call_follower *follower, const struct run_state *run,
                         int64_t until_ns)
{
    share_changes *changes = &follower->changes;
    size_t count = 0;
    while (count < changes->count && changes->items[count].at_ns <= until_ns) {
        struct share_change change = changes->items[count++];
        if (count < changes->count && changes->items[count].at_ns == change.at_ns)
            continue;
        follower->share_ratio = change.ratio;
        for (size_t i = 0; i < follower->devices.count; i++) {
            struct call_device *seen = &follower->devices.items[i];
            struct gauge gauge = gauge_of(&run->devices.items[i], seen);
            change_ratio(&gauge, seen, &seen->share, change);
        }
    }
    ARRAY_REMOVE_FIRST(changes, count);
}

static void advance_lanes(struct call_follower *follower, const struct run_state *run,
                          int64_t until_ns)
{
    take_changes(follower, run, until_ns);
    for (size_t i = 0; i < follower->devices.count; i++) {
        struct call_device *seen = &follower->devices.items[i];
        struct gauge gauge = gauge_of(&run->devices.items[i], seen);
        /* These begin the lanes of a new device. */
        change_ratio(&gauge, seen, &seen->whole, (struct share_change){0, 1});
        change_ratio(&gauge, seen, &seen->share, (struct share_change){0, follower->share_ratio});
        advance(&gauge, &seen->calls, until_ns);
        advance(&gauge, &seen->whole, until_ns);
        advance(&gauge, &seen->share, until_ns);
    }
}

static double uncertainty_so_far(const struct run_device *device, const struct call_device *seen,
                                 struct call_lane lane)
{
    struct gauge gauge = gauge_of(device, seen);
    struct instant instant = look_at(&gauge, lane.until_ns);
    add_change(&lane.sums, &instant, -lane.ratio);
    return uncertainty_of(device, seen, &lane.sums);
}

static struct energy_so_far add_up(const struct call_follower *follower,
                                   const struct run_state *run, int64_t until_ns)
{
    struct energy_so_far sum = {seconds_of(until_ns - run->span.from_ns), .energy_j = NAN};
    for (size_t i = 0; i < follower->devices.count; i++) {
        const struct run_device *device = &run->devices.items[i];
        const struct call_device *seen = &follower->devices.items[i];
        if (!counts(run, device))
            continue;
        struct gauge gauge = gauge_of(device, seen);
        double watts = fmax(mean_power_w(&gauge, until_ns, INT64_MAX), 0);
        sum.energy_j = add_known(sum.energy_j, seen->whole.sums.joules);
        sum.uncertainty_j += uncertainty_so_far(device, seen, seen->whole);
        sum.share_j += seen->share.sums.joules;
        sum.share_uncertainty_j += uncertainty_so_far(device, seen, seen->share);
        sum.power_w += watts;
        bool is_seen = watts > 0 || sum.duration_s > 0;
        sum.doubt_w += is_seen ? fmax(gauge.most_w - watts, watts) : INFINITY;
    }
    return sum;
}

void call_follower_update(struct call_follower *follower, struct analysis *analysis, bool is_last)
{
    const struct run_state *run = &analysis->run;
    see_devices(follower, analysis);
    int64_t until_ns = is_last ? run->span.to_ns : shown_until_ns(run);
    call_edges *edges = &follower->edges;
    size_t count = 0;
    while (count < edges->count && (is_last || edges->items[count].at_ns <= until_ns))
        take_edge(follower, analysis, edges->items[count++]);
    ARRAY_REMOVE_FIRST(edges, count);
    follower->until_ns = max_ns(max_ns(follower->until_ns, until_ns), run->span.from_ns);
    if (follower->until_ns > run->span.from_ns)
        advance_lanes(follower, run, follower->until_ns);
    follower->so_far = add_up(follower, run, follower->until_ns);
}

void call_follower_release(struct call_follower *follower)
{
    ARRAY_EACH(struct call_edge, edge, &follower->edges)
        call_free(edge->change == CALL_ENDS ? edge->call : NULL);
    free(follower->edges.items);
    free(follower->changes.items);
    free(follower->devices.items);
}

struct erg_call *call_new(const char *name, const char *device, int64_t from_ns)
{
    struct erg_call *call = malloc(sizeof *call);
    if (!call)
        return NULL;
    *call = (struct erg_call){.name = strndup(name, MARK_NAME_MAX),
                              .device = device,
                              .from_ns = from_ns,
                              .energy_j = NAN,
                              .uncertainty_j = NAN,
                              .method = FIT_NO_METHOD};
    if (call->name)
        return call;
    free(call);
    return NULL;
}

void call_free(struct erg_call *call)
{
    if (!call)
        return;
    free(call->name);
    free(call->label);
    free(call->work.items);
    free(call->parts.items);
    free(call);
}
