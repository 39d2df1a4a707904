#include "run/measure/energy_joiner.h"

#include <math.h>

static const int64_t SHORTEST_FIRST_STEP_NS = 50 * NS_PER_MS;

void joiner_note_new_sampler(struct energy_joiner *joiner)
{
    joiner->follows_sampler = joiner->is_joined = false;
    joiner->held = (struct energy_point){0};
}

/* Rounded as a recording has it, so that `report` finds exactly what `run` did. */
static bool emit(struct energy_joiner *joiner, struct energy_point point)
{
    point.time_ns -= point.time_ns % NS_PER_US;
    point.joules = round(point.joules * 1e6) / 1e6;
    if (point.time_ns <= joiner->last.time_ns)
        return true;
    if (!ARRAY_APPEND(&joiner->points, &point))
        return false;
    joiner->last = point;
    return true;
}

/* `point` ends the new sampler's first step. Gives the joules since our last point. */
static double bridge(struct energy_joiner *joiner, const struct energy_point *point)
{
    struct energy_step first = {joiner->held.time_ns, point->time_ns,
                                point->joules - joiner->held.joules};
    int64_t gap_ns = first.from_ns - joiner->last.time_ns;
    if (gap_ns <= 0)
        return step_clip(&first, joiner->last.time_ns, first.to_ns).joules;
    double bridged_j = step_bridge_j(joiner->power_w, gap_ns, step_power_w(&first));
    if (isnan(bridged_j)) {
        emit(joiner, (struct energy_point){first.from_ns, joiner->last.joules, true});
        return first.joules;
    }
    joiner->sums_j[SUM_BRIDGED] += bridged_j;
    joiner->sums_j[SUM_ENERGY] += bridged_j;
    return bridged_j + first.joules;
}

/* Gives whether `point` can now go on from our last. */
static bool join(struct energy_joiner *joiner, const struct energy_point *point)
{
    if (!joiner->last.time_ns) {
        joiner->offset_j = -point->joules;
        return true;
    }
    if (!joiner->held.time_ns || point->follows_gap || point->time_ns <= joiner->last.time_ns)
        joiner->held = *point;
    if (point->time_ns - joiner->held.time_ns < SHORTEST_FIRST_STEP_NS)
        return false;
    double joules = bridge(joiner, point);
    joiner->offset_j = joiner->last.joules + joules - point->joules;
    return true;
}

static void follow_sums(struct energy_joiner *joiner, struct erg_values *values)
{
    static const enum metric metrics[SUM_COUNT] = {METRIC_ENERGY, METRIC_BRIDGED_ENERGY,
                                                   METRIC_ENERGY_ADJUSTMENT, METRIC_ENERGY_DOUBT};
    for (enum followed_sum sum = 0; sum < SUM_COUNT; sum++) {
        double sampler_j = fmax(values_number(values, metrics[sum]), 0);
        double gain_j = sampler_j - joiner->sampler_sums_j[sum];
        bool may_fall = sum == SUM_ADJUSTMENT || sum == SUM_DOUBT;
        if (joiner->follows_sampler && (gain_j > 0 || may_fall))
            joiner->sums_j[sum] += gain_j;
        joiner->sampler_sums_j[sum] = sampler_j;
        if (values_has(values, metrics[sum]))
            values_set(values, metrics[sum], NULL, fabs(joiner->sums_j[sum]));
    }
    joiner->follows_sampler = true;
    values_remove(values, METRIC_BRIDGED_ENERGY);
    if (joiner->sums_j[SUM_BRIDGED] > 0)
        values_set(values, METRIC_BRIDGED_ENERGY, NULL, joiner->sums_j[SUM_BRIDGED]);
}

bool joiner_add(struct energy_joiner *joiner, struct erg_device *device)
{
    bool has_memory = true;
    ARRAY_EACH(const struct energy_point, point, &device->points) {
        joiner->is_joined = joiner->is_joined || join(joiner, point);
        if (joiner->is_joined)
            has_memory &=
                emit(joiner, (struct energy_point){point->time_ns, point->joules + joiner->offset_j,
                                                   point->follows_gap});
    }
    device->points.count = 0;
    follow_sums(joiner, &device->values);
    if (joiner->is_joined)
        joiner->power_w = values_number(&device->values, METRIC_POWER);
    return has_memory;
}

double joiner_power_w(const struct energy_joiner *joiner, int64_t age_ns, int64_t span_ns)
{
    int64_t to_ns = joiner->last.time_ns - age_ns, covered_ns = 0;
    double joules = 0;
    struct energy_point last = {0};
    ARRAY_EACH(const struct energy_point, point, &joiner->points) {
        struct energy_step step;
        if (!step_to_point(&last, *point, &step))
            continue;
        step = step_clip(&step, to_ns - span_ns, to_ns);
        joules += step.joules;
        covered_ns += step.to_ns - step.from_ns;
    }
    return covered_ns == span_ns ? joules / seconds_of(span_ns) : NAN;
}

struct energy_step joiner_first_step(const struct energy_joiner *joiner, int64_t time_ns,
                                     int64_t least_ns)
{
    const struct energy_point *first = NULL;
    ARRAY_EACH(const struct energy_point, point, &joiner->points) {
        if (point->time_ns <= time_ns)
            first = point;
        else if (!first || point->follows_gap)
            break;
        else if (point->time_ns - first->time_ns >= least_ns)
            return (struct energy_step){first->time_ns, point->time_ns,
                                        point->joules - first->joules};
    }
    return (struct energy_step){0};
}

void joiner_forget_before(struct energy_joiner *joiner, int64_t time_ns)
{
    size_t first = 0;
    energy_points *points = &joiner->points;
    while (first + 1 < points->count && points->items[first + 1].time_ns <= time_ns)
        first++;
    ARRAY_REMOVE_FIRST(points, first);
}
