/*
 * A timeline is mostly of a few steps of a long run, and tells nothing of the rest. So a device's
 * fit takes only the readings near it, and the untraced time among those has powers of its own.
 */
#include "analysis/internal.h"

/* How late a sensor may be, beyond its period and its window. */
static const int64_t LATENESS_NS = 100 * NS_PER_MS;
/* On each side, to tell what the device drew there. */
static const int READINGS_BESIDE = 3;
/* With fewer, some wrong lag of the sensor matches them as well as the right one. */
static const int FEWEST_READINGS_WITHIN = 20;
/* A desktop's compositor stays below this. */
static const double LEAST_OTHERS_LOAD = 0.02;

void region_traced_begin(struct run_state *run, struct run_device *device)
{
    struct traced_time *traced = &device->fit.traced;
    for (size_t i = 0; i < run->header.traced_count; i++) {
        const struct traced_range *each = &run->header.traced[i];
        bool is_own = text_equal(each->device, MARK_ON_HOST)
                          ? region_device_holds_cpu(device->totals)
                          : region_work_is_on(run, device, each->device);
        if (is_own && ARENA_APPEND(&run->marks.arena, &traced->ranges, &each->range))
            traced->whole = time_range_join(traced->whole, each->range);
    }
    ARRAY_SORT(&traced->ranges, order_i64s);
}

double region_traced_s(const struct traced_time *traced)
{
    int64_t traced_ns = 0, until_ns = 0;
    ARRAY_EACH(const struct time_range, range, &traced->ranges) {
        traced_ns += max_ns(range->to_ns - max_ns(range->from_ns, until_ns), 0);
        until_ns = max_ns(until_ns, range->to_ns);
    }
    return seconds_of(traced_ns);
}

bool region_traced_has_rival_gpus(const struct run_state *run)
{
    const struct traced_range *traced = run->header.traced;
    for (size_t i = 0; i < run->header.traced_count; i++) {
        for (size_t j = 0; j < i && text_equal(traced[i].device, MARK_ON_SOME_GPU); j++) {
            if (text_equal(traced[j].device, MARK_ON_SOME_GPU) &&
                time_range_overlap_ns(traced[i].range, traced[j].range) > 0)
                return true;
        }
    }
    return false;
}

static bool has_timeline(const struct run_state *run, double pid)
{
    for (size_t i = 0; i < run->header.traced_count; i++) {
        if (run->header.traced[i].pid == pid)
            return true;
    }
    return false;
}

/* In a container or under MPS, the timeline's own work may be listed under another PID. */
static double find_others_load(const struct run_state *run, struct traced_time *traced,
                               const struct erg_device *sampled)
{
    double named_load = values_lists(&sampled->values, METRIC_SHARED_WITH, "unknown");
    double unnamed_load = 0;
    ARRAY_EACH(const struct erg_client, client, &sampled->clients) {
        double pid = values_number(&client->values, METRIC_PID);
        double load = values_number(&client->values, METRIC_BUSY);
        if (has_timeline(run, pid))
            traced->has_own_load |= load > 0;
        else if (values_lists(&sampled->values, METRIC_SHARED_WITH, TEXT("%.0f", pid)))
            named_load += isnan(load) ? 1 : load;
        else
            unnamed_load += fmax(load, 0);
    }
    return fmin(named_load + (traced->has_own_load ? unnamed_load : 0), 1);
}

void region_traced_add_clients(const struct run_state *run, struct run_device *device,
                               const struct erg_device *sampled, struct span interval)
{
    int64_t traced_ns = 0;
    for (size_t i = 0; i < run->header.traced_count && sampled->kind == DEVICE_KIND_GPU; i++) {
        const struct traced_range *each = &run->header.traced[i];
        int64_t within_ns = time_range_overlap_ns(
            each->range, (struct time_range){interval.from_ns, interval.to_ns});
        if (within_ns > 0 && !text_equal(each->device, MARK_ON_HOST) &&
            region_work_is_on(run, device, each->device))
            traced_ns = min_ns(traced_ns + within_ns, interval.to_ns - interval.from_ns);
    }
    struct traced_time *traced = &device->fit.traced;
    if (traced_ns)
        traced->others_s += seconds_of(traced_ns) * find_others_load(run, traced, sampled);
}

double region_traced_others_j(const struct run_device *device)
{
    const struct traced_time *traced = &device->fit.traced;
    if (!(traced->others_s > LEAST_OTHERS_LOAD * region_traced_s(traced)))
        return 0;
    return device->totals->limit_w > 0 ? traced->others_s * device->totals->limit_w : INFINITY;
}

/* A sensor may be read less often than it moves. */
static int64_t period_of(const struct run_device *device)
{
    const struct traced_time *traced = &device->fit.traced;
    return max_ns(device->series.sensor.period_ns,
                  traced->stepped_ns / max_ns(traced->step_count, 1));
}

static int64_t reach_of(const struct run_device *device)
{
    return period_of(device) + device->series.sensor.window_ns + LATENESS_NS;
}

int64_t region_traced_doubt_ns(const struct run_device *device)
{
    double traced_s = region_traced_s(&device->fit.traced);
    bool is_short = traced_s < FEWEST_READINGS_WITHIN * seconds_of(period_of(device));
    return traced_s > 0 && is_short ? reach_of(device) : 0;
}

/*
 * The work goes on past the ends of an excerpt, and may past those of a timeline's recording, but
 * the marks do not. A fit would take what a reading tells of that time for the idle draw.
 */
bool region_step_lacks_marks(const struct run_state *run, const struct run_device *device,
                             const struct energy_step *step)
{
    int64_t earliest_ns = step->from_ns - device->series.sensor.window_ns - LATENESS_NS;
    return (run->header.is_excerpt || run->header.traced_count) &&
           (earliest_ns < run->span.from_ns || step->to_ns > run->span.to_ns);
}

static void mark_within(struct fit *fit, uint32_t id, struct time_range time,
                        struct time_range within)
{
    fit_add_span(fit, id, max_ns(time.from_ns, within.from_ns), min_ns(time.to_ns, within.to_ns),
                 0);
}

/* A program tends to work until a timeline begins, and then to wait while that is written. */
static void mark_gap(struct fit *fit, struct time_range gap, int64_t edge_ns,
                     struct time_range within)
{
    edge_ns = min_ns(edge_ns, (gap.to_ns - gap.from_ns) / 2);
    int64_t after_ns = gap.from_ns + edge_ns, before_ns = gap.to_ns - edge_ns;
    mark_within(fit, MARK_AFTER_TIMELINE, (struct time_range){gap.from_ns, after_ns}, within);
    mark_within(fit, MARK_BETWEEN_TIMELINES, (struct time_range){after_ns, before_ns}, within);
    mark_within(fit, MARK_BEFORE_TIMELINE, (struct time_range){before_ns, gap.to_ns}, within);
}

static void mark_untraced_until(struct device_fit *fit, int64_t until_ns, int64_t edge_ns)
{
    struct traced_time *traced = &fit->traced;
    struct time_range fresh = {traced->fitted.to_ns, until_ns};
    int64_t from_ns = traced->whole.from_ns;
    mark_within(fit->fit, MARK_BEFORE_TIMELINE, (struct time_range){0, from_ns}, fresh);
    ARRAY_EACH(const struct time_range, range, &traced->ranges) {
        if (from_ns < range->from_ns)
            mark_gap(fit->fit, (struct time_range){from_ns, range->from_ns}, edge_ns, fresh);
        from_ns = max_ns(from_ns, range->to_ns);
    }
    mark_within(fit->fit, MARK_AFTER_TIMELINE, (struct time_range){from_ns, until_ns}, fresh);
    traced->fitted.to_ns = max_ns(traced->fitted.to_ns, until_ns);
}

static bool is_near(struct time_range range, int64_t margin_ns, const struct energy_step *step)
{
    return step->to_ns > range.from_ns - margin_ns && step->from_ns < range.to_ns + margin_ns;
}

/* A reading tells of the time before its step too, so the marks reach further than the readings. */
bool region_traced_takes(const struct run_state *run, struct run_device *device,
                         const struct energy_step *step)
{
    struct traced_time *traced = &device->fit.traced;
    if (!traced->ranges.count || traced->has_ended)
        return false;
    traced->stepped_ns += step->to_ns - step->from_ns;
    traced->step_count++;
    int64_t margin_ns = reach_of(device) + READINGS_BESIDE * period_of(device);
    if (!is_near(traced->whole, margin_ns + reach_of(device), step)) {
        traced->has_ended = step->from_ns > traced->whole.to_ns;
        return false;
    }
    int64_t from_ns = max_ns(step->from_ns, run->span.from_ns);
    int64_t to_ns = min_ns(step->to_ns, run->span.to_ns);
    if (from_ns < to_ns) {
        if (!traced->fitted.to_ns)
            traced->fitted = (struct time_range){from_ns, from_ns};
        traced->joules += step_power_w(step) * seconds_of(to_ns - from_ns);
        mark_untraced_until(&device->fit, to_ns, margin_ns + reach_of(device));
    }
    ARRAY_EACH(const struct time_range, range, &traced->ranges) {
        if (is_near(*range, margin_ns, step))
            return true;
    }
    return false;
}
