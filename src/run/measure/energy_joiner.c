#include "run/measure/energy_joiner.h"

#include <math.h>

static const int64_t SHORTEST_FIRST_STEP_NS = 50 * NS_PER_MS;

void splice_note_new_reader(struct splice *splice)
{
    splice->follows_reader = splice->is_joined = false;
    splice->held = (struct energy_point){0};
}

/* Rounded as a recording has it, so that `report` finds exactly what `run` did. */
static bool emit(struct splice *splice, struct energy_point point)
{
    point.time_ns -= point.time_ns % NS_PER_US;
    point.joules = round(point.joules * 1e6) / 1e6;
    if (point.time_ns <= splice->last.time_ns)
        return true;
    struct energy_point *added = ARRAY_PUSH(&splice->points);
    if (added)
        *added = splice->last = point;
    return added;
}

/* `point` ends the new reader's first step. Gives the joules since our last point. */
static double bridge(struct splice *splice, const struct energy_point *point)
{
    struct energy_step first = {splice->held.time_ns, point->time_ns,
                                point->joules - splice->held.joules};
    int64_t gap_ns = first.from_ns - splice->last.time_ns;
    if (gap_ns <= 0)
        return step_clip(&first, splice->last.time_ns, first.to_ns).joules;
    double bridged_j = step_bridge_j(splice->power_w, gap_ns, step_power_w(&first));
    if (isnan(bridged_j)) {
        emit(splice, (struct energy_point){first.from_ns, splice->last.joules, true});
        return first.joules;
    }
    splice->bridged_j += bridged_j;
    splice->energy_j += bridged_j;
    return bridged_j + first.joules;
}

/* Gives whether `point` can now go on from our last. */
static bool join(struct splice *splice, const struct energy_point *point)
{
    if (!splice->last.time_ns) {
        splice->offset_j = -point->joules;
        return true;
    }
    if (!splice->held.time_ns || point->follows_gap || point->time_ns <= splice->last.time_ns)
        splice->held = *point;
    if (point->time_ns - splice->held.time_ns < SHORTEST_FIRST_STEP_NS)
        return false;
    double joules = bridge(splice, point);
    splice->offset_j = splice->last.joules + joules - point->joules;
    return true;
}

bool splice_add(struct splice *splice, struct erg_device *device)
{
    bool has_memory = true;
    ARRAY_EACH(const struct energy_point, point, &device->points) {
        splice->is_joined = splice->is_joined || join(splice, point);
        if (splice->is_joined)
            has_memory &=
                emit(splice, (struct energy_point){point->time_ns, point->joules + splice->offset_j,
                                                   point->follows_gap});
    }
    device->points.count = 0;

    struct erg_values *values = &device->values;
    double reader_j = fmax(values_number(values, METRIC_ENERGY), 0);
    splice->energy_j += splice->follows_reader ? fmax(reader_j - splice->reader_energy_j, 0) : 0;
    splice->reader_energy_j = reader_j;
    double bridged_j = fmax(values_number(values, METRIC_BRIDGED_ENERGY), 0);
    splice->bridged_j += splice->follows_reader ? fmax(bridged_j - splice->reader_bridged_j, 0) : 0;
    splice->reader_bridged_j = bridged_j;
    values_remove(values, METRIC_BRIDGED_ENERGY);
    splice->follows_reader = true;
    if (splice->is_joined)
        splice->power_w = values_number(values, METRIC_POWER);
    if (values_has(values, METRIC_ENERGY))
        values_set(values, METRIC_ENERGY, NULL, splice->energy_j);
    if (splice->bridged_j > 0)
        values_set(values, METRIC_BRIDGED_ENERGY, NULL, splice->bridged_j);
    return has_memory;
}

double splice_power_w(const struct splice *splice, int64_t age_ns, int64_t span_ns)
{
    int64_t to_ns = splice->last.time_ns - age_ns, covered_ns = 0;
    double joules = 0;
    struct energy_point last = {0};
    ARRAY_EACH(const struct energy_point, point, &splice->points) {
        struct energy_step step;
        if (!step_to_point(&last, *point, &step))
            continue;
        step = step_clip(&step, to_ns - span_ns, to_ns);
        joules += step.joules;
        covered_ns += step.to_ns - step.from_ns;
    }
    return covered_ns == span_ns ? joules / seconds_of(span_ns) : NAN;
}

struct energy_step splice_first_step(const struct splice *splice, int64_t time_ns, int64_t least_ns)
{
    const struct energy_point *first = NULL;
    ARRAY_EACH(const struct energy_point, point, &splice->points) {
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

void splice_forget_before(struct splice *splice, int64_t time_ns)
{
    size_t first = 0;
    energy_points *points = &splice->points;
    while (first + 1 < points->count && points->items[first + 1].time_ns <= time_ns)
        first++;
    ARRAY_REMOVE_FIRST(points, first);
}

void splice_copy_points(const struct splice *splice, struct erg_device *device)
{
    ARRAY_EACH(const struct energy_point, point, &splice->points)
        device_add_point(device, *point);
}
