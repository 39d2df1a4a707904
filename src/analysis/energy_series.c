#include "analysis/energy_series.h"

#include <math.h>
#include <stdlib.h>

static const int64_t HEAD_REACH_NS = 2 * NS_PER_S;
static const int64_t STALL_NS = 150 * NS_PER_MS;
static const double LOWEST_PART_OF_FLOOR = 0.9;
static const double HIGHEST_PART_OF_LIMIT = 1.1;

static int compare_span_ends(const void *span, const void *time_ns)
{
    return ORDER_OF(((const struct span *)span)->to_ns, *(const int64_t *)time_ns);
}

bool coverage_add(coverage *spans, struct arena *arena, struct span span)
{
    size_t index = ARRAY_LOWER_BOUND(spans, &span.from_ns, compare_span_ends);
    while (index < spans->count && spans->items[index].from_ns <= span.to_ns) {
        const struct span *known = &spans->items[index];
        if (known->from_ns <= span.from_ns) {
            span.from_ns = known->from_ns;
            span.start = known->start;
        }
        if (known->to_ns >= span.to_ns) {
            span.to_ns = known->to_ns;
            span.end = known->end;
        }
        ARRAY_REMOVE(spans, index);
    }
    struct span *added = ARENA_INSERT(arena, spans, index);
    if (added)
        *added = span;
    return added;
}

int64_t coverage_fresh_ns(const coverage *spans, int64_t from_ns, int64_t to_ns)
{
    int64_t fresh_ns = to_ns - from_ns;
    for (size_t i = ARRAY_LOWER_BOUND(spans, &from_ns, compare_span_ends);
         i < spans->count && spans->items[i].from_ns < to_ns; i++)
        fresh_ns -= min_ns(spans->items[i].to_ns, to_ns) - max_ns(spans->items[i].from_ns, from_ns);
    return fresh_ns;
}

double coverage_length_s(const coverage *spans)
{
    int64_t length_ns = 0;
    ARRAY_EACH(const struct span, span, spans)
        length_ns += span->to_ns - span->from_ns;
    return seconds_of(length_ns);
}

struct edge coverage_edges(const coverage *spans)
{
    struct edge sum = {0};
    ARRAY_EACH(const struct span, span, spans) {
        sum.joules += span->start.joules + span->end.joules;
        sum.variance_j2 += span->start.variance_j2 + span->end.variance_j2;
    }
    return sum;
}

bool series_add_step(struct energy_series *series, struct energy_step step)
{
    if (step.to_ns <= step.from_ns || step.from_ns < series->last.time_ns || !(step.joules >= 0))
        return true;
    series->last.time_ns = step.to_ns;
    series->has_fractions |= step.joules != round(step.joules);
    return ARRAY_APPEND(&series->tail, &step);
}

/* A counter that stalls may do so within a step, which then seems to have had little power. */
static void drop_stalled_step(struct energy_series *series)
{
    energy_steps *tail = &series->tail;
    if (series->sensor.follows_power || tail->count < 2 || tail->count == series->counted_steps)
        return;
    const struct energy_step *last = &tail->items[tail->count - 1];
    if (!sensor_is_slow(series->sensor) && step_power_w(last) < step_power_w(last - 1) / 2)
        tail->count--;
}

void series_end_at(struct energy_series *series, int64_t end_ns)
{
    if (series->last.time_ns < end_ns + series->sensor.poll_ns)
        drop_stalled_step(series);
}

bool series_add_point(struct energy_series *series, struct energy_point point)
{
    struct energy_point last = series->last;
    if (point.time_ns <= last.time_ns)
        return true;
    struct energy_step step = {last.time_ns, point.time_ns, point.joules - last.joules};
    if (point.follows_gap || step.to_ns - step.from_ns > STALL_NS + 2 * series->sensor.poll_ns)
        drop_stalled_step(series);
    bool has_memory = !last.time_ns || point.follows_gap || series_add_step(series, step);
    series->last = point;
    return has_memory;
}

static void add(struct series_sum *sum, struct series_sum part, double ratio)
{
    sum->joules += part.joules * ratio;
    sum->measured_ns += llround((double)part.measured_ns * ratio);
    sum->variance_j2 += part.variance_j2 * ratio;
}

/* The edges answer for the changes at the two ends, unless the sensor blurs those. */
static double change_variance_j2(const struct energy_series *series, const struct energy_step *step,
                                 struct span run)
{
    const struct energy_step *before = &series->last_counted;
    int64_t blur_ns = sensor_blur_ns(series->sensor);
    bool is_within =
        before->from_ns >= run.from_ns - 2 * blur_ns && step->to_ns <= run.to_ns + 2 * blur_ns;
    return is_within && before->to_ns == step->from_ns
               ? sensor_change_variance_j2(series->sensor, before, step)
               : 0;
}

static bool count_step(struct energy_series *series, struct energy_step *step, struct span run,
                       const coverage *counted)
{
    /* The first count was already up to a period old when it was read. */
    if (sensor_holds_whole_periods(series->sensor) && series->last_counted.to_ns != step->from_ns)
        step->from_ns = max_ns(min_ns(step->from_ns, step->to_ns - series->sensor.period_ns),
                               series->last_counted.to_ns);
    struct energy_step inside = step_clip(step, run.from_ns, run.to_ns);
    struct series_sum part = {inside.joules, inside.to_ns - inside.from_ns,
                              change_variance_j2(series, step, run) +
                                  sensor_noise_variance_j2(series->sensor, &inside)};
    int64_t fresh_ns = coverage_fresh_ns(counted, inside.from_ns, inside.to_ns);
    add(&series->own, part, 1);
    add(&series->fresh, part, part.measured_ns ? (double)fresh_ns / (double)part.measured_ns : 1);
    series->last_counted = *step;
    if (series->first_inner_w == 0 && step->from_ns >= run.from_ns && step->to_ns <= run.to_ns)
        series->first_inner_w = sensor_power_w(series->sensor, step);
    bool is_at_start = step->from_ns <= run.from_ns && step->to_ns > run.from_ns - HEAD_REACH_NS;
    return !is_at_start || ARRAY_APPEND(&series->head, step);
}

bool series_count_steps(struct energy_series *series, struct span run, int64_t until_ns,
                        const coverage *counted)
{
    bool has_memory = true;
    while (series->counted_steps < series->tail.count &&
           series->tail.items[series->counted_steps].from_ns < until_ns)
        has_memory &=
            count_step(series, &series->tail.items[series->counted_steps++], run, counted);
    return has_memory;
}

/* A long step at an end of the run mixes its power with that outside. */
static bool tells_power(struct sensor sensor, const struct energy_step *step, struct span run)
{
    int64_t step_ns = step->to_ns - step->from_ns;
    if (sensor.follows_power || sensor_is_batched(sensor))
        return true;
    if (!sensor_is_slow(sensor) && !sensor_is_late(sensor, step_ns))
        return true;
    return !sensor_is_unsure_of_periods(sensor, step_ns) && step->to_ns <= run.to_ns &&
           step->from_ns - sensor_jitter_ns(sensor) >= run.from_ns;
}

double series_mean_power_w(const struct energy_series *series, struct span run, int64_t from_ns,
                           int64_t to_ns)
{
    double joules = 0;
    int64_t covered_ns = 0;
    for (size_t i = ARRAY_LOWER_BOUND(&series->tail, &from_ns, step_order_by_end);
         i < series->counted_steps && series->tail.items[i].from_ns < to_ns; i++) {
        const struct energy_step *step = &series->tail.items[i];
        int64_t span_ns = min_ns(step->to_ns, to_ns) - max_ns(step->from_ns, from_ns);
        if (!tells_power(series->sensor, step, run))
            return NAN;
        double watts = sensor_beats_with_polls(series->sensor)
                           ? step_power_w(step)
                           : sensor_power_w(series->sensor, step);
        joules += watts * seconds_of(span_ns);
        covered_ns += span_ns;
    }
    return covered_ns == to_ns - from_ns ? joules / seconds_of(covered_ns) : NAN;
}

void series_forget_before(struct energy_series *series, int64_t time_ns)
{
    size_t count = ARRAY_LOWER_BOUND(&series->tail, &time_ns, step_order_by_end);
    count = count < series->counted_steps ? count : series->counted_steps;
    ARRAY_REMOVE_FIRST(&series->tail, count);
    series->counted_steps -= count;
}

/* Where the device has no limit, only a sensor that resolves the run gives a bound. */
static double highest_power_w(const struct energy_series *series, int64_t duration_ns)
{
    if (series->sensor.limit_w > 0)
        return series->sensor.limit_w * HIGHEST_PART_OF_LIMIT;
    if (duration_ns < max_ns(series->sensor.window_ns, series->sensor.poll_ns))
        return INFINITY;
    double peak_w = 0;
    ARRAY_EACH(const struct energy_step, step, &series->tail)
        peak_w = fmax(peak_w, step_power_w(step));
    return duration_ns < HEAD_REACH_NS ? 2 * peak_w : INFINITY;
}

/* In a short run the edges are most of the energy, and their errors can make it impossible. */
static void keep_possible(const struct energy_series *series, struct span *run)
{
    double measured_s = seconds_of(series->own.measured_ns),
           plain_w = series->own.joules / measured_s;
    double least_w = plain_w, most_w = highest_power_w(series, run->to_ns - run->from_ns);
    /* Without a period, even the steps' own times may be wrong. */
    if (series->sensor.period_ns || series->sensor.limit_w == 0)
        most_w = fmax(most_w, plain_w);
    least_w = run->start.floor_w > 0 ? fmin(least_w, run->start.floor_w) : least_w;
    least_w = run->end.floor_w > 0 ? fmin(least_w, run->end.floor_w) : least_w;
    double joules = series->own.joules + run->start.joules + run->end.joules;
    double excess_j = joules - fmin(fmax(joules, least_w * LOWEST_PART_OF_FLOOR * measured_s),
                                    most_w * measured_s);
    run->end.joules -= excess_j;
    run->end.variance_j2 += excess_j * excess_j;
}

void series_find_edges(const struct energy_series *series, bool was_running, bool is_excerpt,
                       struct span *run)
{
    if (is_excerpt) {
        run->start = edge_of_cut(series->sensor, series->head.count
                                                     ? &series->head.items[series->head.count - 1]
                                                     : &series->last_counted);
        run->end = edge_of_cut(series->sensor, &series->last_counted);
        return;
    }
    struct edge_evidence evidence = {.sensor = series->sensor,
                                     .head = &series->head,
                                     .tail = &series->tail,
                                     .start_ns = run->from_ns,
                                     .end_ns = run->to_ns,
                                     .was_running = was_running,
                                     .first_inner_w = series->first_inner_w};
    /* A CPU's energy is the sum of two such counts. */
    evidence.sensor.rounding_j2 =
        series->has_fractions || series->sensor.follows_power ? 0 : 2.0 / 12;
    run->start = edge_at_start(&evidence);
    run->end = edge_at_end(&evidence);
    keep_possible(series, run);
}

void series_release(struct energy_series *series)
{
    free(series->head.items);
    free(series->tail.items);
}
