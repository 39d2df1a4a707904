#include "analysis/edges.h"

#include <math.h>

#include "monitor/sampler.h"

static const int64_t FLOOR_SPAN_NS = 80 * NS_PER_MS;
/* How far the floor on one side of a run may be from that on the other. */
static const double FLOOR_DOUBT = 0.05;
/* Of one reading of power. An A100's scatter by 0.14% under a steady load. */
static const double READING_NOISE = 0.002;
/* Of the most that a device draws, in time that no reading saw. */
static const double BURST_DOUBT = 0.25;
/* Of the difference between the floor from one end and the power at the other. */
static const double BORROWING_DOUBT = 0.1;

/* An INA3221's mean of 512 samples. */
static const double USUAL_FILTER_S = 0.43;

/* A variance that is taken from three or four steps needs Student's t, not the normal's 1.96. */
static const double FEW_STEPS_FACTOR = 2.1;

struct sensor sensor_of(const struct erg_device *device, int64_t poll_ns)
{
    const struct erg_values *values = &device->values;
    return (struct sensor){
        .period_ns = ns_of(fmin(fmax(values_number(values, METRIC_SENSOR_PERIOD), 0), 60)),
        .window_ns = ns_of(fmin(fmax(values_number(values, METRIC_SENSOR_WINDOW), 0), 60)),
        .poll_ns = poll_ns ? poll_ns : DEFAULT_ENERGY_PERIOD_NS,
        .limit_w = fmax(values_number(values, METRIC_POWER_LIMIT), 0),
        .step_j = fmax(values_number(values, METRIC_SENSOR_STEP), 0),
        .follows_power = device_energy_follows_power(device)};
}

double sensor_rounding_j(struct sensor sensor, double doubt_j, double part_s, double whole_s)
{
    if (!sensor.follows_power || part_s <= 0)
        return 0;
    /* A step at the part's ends is given out over the filter's time, so a brief part has less. */
    double ends_j = fmin(sensor.step_j, doubt_j) * fmin(part_s / USUAL_FILTER_S, 1);
    return ends_j + fmax(doubt_j - sensor.step_j, 0) * fmin(part_s / whole_s, 1);
}

/* The sampler stretches a poll by up to half, to meet the time of a sample. */
static int64_t longest_poll_ns(struct sensor sensor)
{
    return sensor.poll_ns * 3 / 2;
}

/* Read more often than it moves. */
static bool is_polled(struct sensor sensor)
{
    return sensor.period_ns > longest_poll_ns(sensor);
}

/* Readings of an instant, with straight lines between them. */
static bool is_glimpsed(struct sensor sensor)
{
    return sensor.follows_power && !sensor.window_ns;
}

bool sensor_is_batched(struct sensor sensor)
{
    return !sensor.follows_power && sensor.window_ns > sensor.period_ns;
}

bool sensor_holds_whole_periods(struct sensor sensor)
{
    return !sensor.follows_power && !sensor_is_batched(sensor) && is_polled(sensor);
}

bool sensor_is_slow(struct sensor sensor)
{
    return sensor_is_batched(sensor) || sensor_holds_whole_periods(sensor);
}

double sensor_power_w(struct sensor sensor, const struct energy_step *step)
{
    if (!sensor_holds_whole_periods(sensor))
        return step_power_w(step);
    double periods =
        fmax(round((double)(step->to_ns - step->from_ns) / (double)sensor.period_ns), 1);
    return step->joules / (periods * seconds_of(sensor.period_ns));
}

bool sensor_is_unsure_of_periods(struct sensor sensor, int64_t step_ns)
{
    return sensor_holds_whole_periods(sensor) &&
           step_ns > sensor.period_ns + longest_poll_ns(sensor);
}

bool sensor_is_late(struct sensor sensor, int64_t span_ns)
{
    return span_ns > max_ns(sensor.period_ns, sensor.poll_ns) * 5 / 2;
}

/* Readings of power say nothing of a burst between them. */
static double blind_variance_j2(struct sensor sensor, double watts, int64_t span_ns)
{
    if (!sensor.follows_power || !sensor_is_late(sensor, span_ns - sensor.window_ns))
        return 0;
    return pow(BURST_DOUBT * fmax(watts, sensor.limit_w) * seconds_of(span_ns), 2);
}

double sensor_change_variance_j2(struct sensor sensor, const struct energy_step *before,
                                 const struct energy_step *step)
{
    double change_w2 = pow(step_power_w(step) - step_power_w(before), 2);
    double step_s = seconds_of(step->to_ns - step->from_ns);
    double before_s = seconds_of(before->to_ns - before->from_ns);
    double blind_j2 = blind_variance_j2(sensor, step_power_w(step), step->to_ns - step->from_ns);
    if (blind_j2 > 0)
        return blind_j2;
    if (is_glimpsed(sensor))
        return change_w2 * (step_s * step_s + before_s * before_s) / 2;
    if (!sensor.follows_power || !is_polled(sensor))
        return 0;
    /* A new reading is seen up to a step late, and the sensor is blind between its windows. */
    double blind_s = seconds_of(max_ns(sensor.period_ns - sensor.window_ns, 0));
    return change_w2 * (step_s * step_s + blind_s * blind_s) / 6;
}

double sensor_noise_variance_j2(struct sensor sensor, const struct energy_step *step)
{
    double reading_s = seconds_of(max_ns(sensor.period_ns, sensor.poll_ns));
    return sensor.follows_power && sensor.window_ns <= sensor.period_ns &&
                   step->to_ns > step->from_ns
               ? pow(READING_NOISE * step_power_w(step), 2) * reading_s *
                     seconds_of(step->to_ns - step->from_ns)
               : 0;
}

int64_t sensor_jitter_ns(struct sensor sensor)
{
    if (sensor.follows_power || sensor_is_batched(sensor))
        return 0;
    return sensor.period_ns ? min_ns(sensor.period_ns, sensor.poll_ns) : sensor.poll_ns;
}

bool sensor_beats_with_polls(struct sensor sensor)
{
    return sensor.period_ns && sensor.period_ns <= 2 * longest_poll_ns(sensor);
}

/* Counts of unknown age are within 5% over 20 times that age. Slower ones hold whole periods. */
int64_t sensor_shortest_mean_ns(struct sensor sensor)
{
    return max_ns(sensor.period_ns,
                  sensor_beats_with_polls(sensor) ? 20 * sensor_jitter_ns(sensor) : 0);
}

/* A reading of power is blurred over its window, and is up to one period old. */
int64_t sensor_blur_ns(struct sensor sensor)
{
    if (!sensor.follows_power || is_glimpsed(sensor))
        return 0;
    return sensor.window_ns / 2 + (is_polled(sensor) ? sensor.period_ns : 0);
}

/* Long enough to show a drift that a long window smooths. */
static int64_t floor_span_ns(struct sensor sensor)
{
    return max_ns(FLOOR_SPAN_NS, sensor.follows_power ? sensor.window_ns / 4 : 0);
}

int64_t edge_reach_ns(struct sensor sensor)
{
    if (sensor_is_batched(sensor))
        return sensor.window_ns;
    int64_t period_ns = sensor.period_ns ? sensor.period_ns : 5 * sensor.poll_ns;
    return sensor_blur_ns(sensor) + sensor_jitter_ns(sensor) + period_ns +
           max_ns(floor_span_ns(sensor), period_ns);
}

/* Steps as seen from an end, going outwards; times are distances from that end. */
struct outwards {
    const energy_steps *steps;
    int64_t end_ns;
    bool goes_back;
};

static struct energy_step step_at(struct outwards view, size_t place)
{
    const energy_steps *steps = view.steps;
    struct energy_step step = steps->items[view.goes_back ? steps->count - 1 - place : place];
    if (view.goes_back)
        return (struct energy_step){view.end_ns - step.to_ns, view.end_ns - step.from_ns,
                                    step.joules};
    return (struct energy_step){step.from_ns - view.end_ns, step.to_ns - view.end_ns, step.joules};
}

/* What lies outside one end without a gap: up to the margin, and then the floor. */
struct outside {
    struct energy_step near;
    struct energy_step floor;
    double straddling_w;
    double inside_s;              /* of that step */
    struct energy_step outermost; /* of the near ones */
    int64_t longest_ns;           /* likewise */
    double square_sum;            /* of the floor's powers, by time */
    size_t floor_count;
    size_t unsure_count; /* of those steps, which may hold a period more or less */
};

static void extend(struct energy_step *sum, struct energy_step step)
{
    sum->to_ns = step.to_ns;
    sum->joules += step.joules;
}

static struct outside look_outside(struct outwards view, struct sensor sensor, int64_t margin_ns)
{
    struct outside outside = {.straddling_w = NAN};
    for (size_t i = 0; i < view.steps->count; i++) {
        struct energy_step step = step_at(view, i);
        struct energy_step *floor = &outside.floor;
        if (step.from_ns < 0) {
            outside.straddling_w = step_power_w(&step);
            outside.inside_s = step.to_ns > 0 ? seconds_of(-step.from_ns) : 0;
        }
        if (step.to_ns <= 0)
            continue;
        if (step.from_ns > floor->to_ns || floor->to_ns - floor->from_ns >= floor_span_ns(sensor))
            break;
        if (step.from_ns < margin_ns) {
            extend(&outside.near, step_clip(&step, 0, step.to_ns));
            floor->from_ns = floor->to_ns = step.to_ns;
            outside.outermost = step;
            outside.longest_ns = max_ns(outside.longest_ns, step.to_ns - step.from_ns);
        } else {
            step.joules = sensor_power_w(sensor, &step) * seconds_of(step.to_ns - step.from_ns);
            extend(floor, step);
            outside.square_sum += step.joules * step_power_w(&step);
            outside.floor_count++;
            outside.unsure_count += sensor_is_unsure_of_periods(sensor, step.to_ns - step.from_ns);
        }
    }
    return outside;
}

struct floor {
    double watts; /* NaN if unknown */
    double variance_w2;
    double covariance_jw; /* of its error with those in the rest of the run's energy */
};

/* Its doubt is that of two means: the floor's own, and that of the time outside. */
static struct floor floor_of(const struct outside *outside, double outside_s, struct sensor sensor)
{
    double span_s = seconds_of(outside->floor.to_ns - outside->floor.from_ns);
    double count = (double)outside->floor_count;
    double watts = count ? outside->floor.joules / span_s : NAN;
    double periods_j2 =
        (double)outside->unsure_count * pow(watts * seconds_of(sensor.period_ns), 2);
    double rounding_w2 = (2 * sensor.rounding_j2 + periods_j2 / 2) / (span_s * span_s);
    /* The count at which the floor begins is also the run's outermost. */
    double covariance_jw = sensor.rounding_j2 / span_s;
    if (count < 2)
        return (struct floor){watts, pow(watts * FLOOR_DOUBT, 2) + rounding_w2, covariance_jw};
    double scatter_w2 = fmax(outside->square_sum / span_s - watts * watts, 0);
    double mean_w2 = scatter_w2 / (count - 1);
    double outside_w2 = mean_w2 * span_s / fmax(outside_s, span_s / count);
    /* Through a long window, a change nearer to the run shows here as a slope. */
    double drift_w2 =
        sensor.follows_power ? scatter_w2 * pow(seconds_of(sensor.window_ns) / span_s, 2) : 0;
    return (struct floor){watts, FEW_STEPS_FACTOR * (mean_w2 + outside_w2) + drift_w2 + rounding_w2,
                          covariance_jw};
}

/*
 * The width of the range in which the outermost count's age lies. A slow counter that was read late
 * can be a period older than at the run's other end, and so its range is that wide to each side.
 */
static int64_t age_range_ns(const struct outside *outside, struct sensor sensor)
{
    if (sensor.follows_power || sensor_is_batched(sensor))
        return 0;
    if (!sensor_is_slow(sensor))
        return sensor_is_late(sensor, outside->longest_ns) ? sensor.period_ns
                                                           : sensor_jitter_ns(sensor);
    return sensor_is_unsure_of_periods(sensor, outside->longest_ns) ? 2 * sensor.period_ns
                                                                    : longest_poll_ns(sensor);
}

static struct edge estimate(const struct outside *outside, struct floor floor, struct sensor sensor)
{
    double outside_s = seconds_of(outside->near.to_ns);
    bool was_late = sensor_is_late(sensor, outside->longest_ns) && !sensor_is_batched(sensor);
    double jitter_s = seconds_of(age_range_ns(outside, sensor));
    double blind_j2 =
        blind_variance_j2(sensor, outside->straddling_w, outside->longest_ns) > 0
            ? pow(BURST_DOUBT * fmax(outside->straddling_w, sensor.limit_w) * outside->inside_s, 2)
            : 0;
    if (isnan(floor.watts)) {
        double unsure_s = was_late || sensor_is_batched(sensor)
                              ? outside->inside_s * 3
                              : fmin(outside_s, seconds_of(sensor.poll_ns));
        double doubt_j = outside->straddling_w * (unsure_s + jitter_s);
        return (struct edge){0, fmax(doubt_j * doubt_j / 12, 0) + blind_j2, 0};
    }
    /* Of two glimpses around an end, the outer one is of the floor and the inner one holds until
     * it. */
    double joules = is_glimpsed(sensor) && outside->inside_s > 0
                        ? outside->inside_s * (outside->straddling_w - floor.watts)
                        : outside->near.joules - floor.watts * outside_s;
    double floor_j2 = (floor.variance_w2 * outside_s + 2 * floor.covariance_jw) * outside_s;
    return (struct edge){
        joules, floor_j2 + pow(floor.watts * jitter_s, 2) / 12 + sensor.rounding_j2 + blind_j2,
        floor.watts};
}

static struct outside look_after(const struct edge_evidence *evidence)
{
    struct sensor sensor = evidence->sensor;
    return look_outside((struct outwards){evidence->tail, evidence->end_ns, false}, sensor,
                        sensor_blur_ns(sensor) + sensor_jitter_ns(sensor));
}

struct edge edge_at_end(const struct edge_evidence *evidence)
{
    struct outside after = look_after(evidence);
    return estimate(&after, floor_of(&after, seconds_of(after.near.to_ns), evidence->sensor),
                    evidence->sensor);
}

static struct floor borrow_floor(const struct edge_evidence *evidence, const struct outside *before)
{
    double outside_s = seconds_of(before->near.to_ns);
    struct outside after = look_after(evidence);
    struct floor floor = floor_of(&after, outside_s, evidence->sensor);
    /* Both ends now rest on one floor, so their errors add up. */
    floor.covariance_jw += floor.variance_w2 * seconds_of(after.near.to_ns);
    /* The time before the start cannot have drawn more than the whole step did. */
    if (floor.watts > before->straddling_w)
        floor.watts = before->straddling_w;
    double rise_w = fmax(before->straddling_w - floor.watts, 0);
    floor.variance_w2 += pow(BORROWING_DOUBT * rise_w, 2);
    if (!evidence->was_running || rise_w == 0 || outside_s == 0)
        return floor;

    /* It may have been at work already. The next step shows how much of this one was inside. */
    double lack_w = evidence->first_inner_w - before->straddling_w;
    bool has_inner = evidence->first_inner_w > 0;
    if (has_inner)
        floor.watts += fmin(fmax(rise_w - lack_w * before->inside_s / outside_s, 0), rise_w);
    floor.variance_w2 += pow(rise_w / (has_inner ? 4 : 2), 2);
    return floor;
}

/* The command starts at once, so the steps seldom reach back far enough to have a floor. */
struct edge edge_at_start(const struct edge_evidence *evidence)
{
    struct outside before =
        look_outside((struct outwards){evidence->head, evidence->start_ns, true}, evidence->sensor,
                     sensor_blur_ns(evidence->sensor));
    double outside_s = seconds_of(before.near.to_ns);
    struct floor floor = floor_of(&before, outside_s, evidence->sensor);
    int64_t window_ns = evidence->sensor.follows_power ? evidence->sensor.window_ns : 0;
    if (isnan(floor.watts) && window_ns && before.outermost.from_ns >= window_ns / 2) {
        double watts = step_power_w(&before.outermost);
        floor = (struct floor){watts, pow(watts * FLOOR_DOUBT / 4, 2), 0};
    }
    if (isnan(floor.watts) && (!evidence->was_running || sensor_is_slow(evidence->sensor)))
        floor = borrow_floor(evidence, &before);
    return estimate(&before, floor, evidence->sensor);
}

/* Nothing is added. The cut may lie anywhere within what the sensor blurs together. */
struct edge edge_of_cut(struct sensor sensor, const struct energy_step *step)
{
    double blurred_j = step_power_w(step) * seconds_of(max_ns(sensor.period_ns, sensor.window_ns));
    return (struct edge){0, isfinite(blurred_j) ? blurred_j * blurred_j / 12 : 0, 0};
}
