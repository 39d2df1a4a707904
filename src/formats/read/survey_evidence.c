/* Tells how well each GPU's power and load follow the kernels that a timeline has on one GPU. */
#include <math.h>
#include <stdlib.h>

#include "formats/read/survey.h"
#include "model/kernel_names.h"

enum {
    /* Only so much of a timeline is compared, which bounds the memory and the time. */
    WINDOW_BINS = 30000,
    LEAD_BINS = 10000, /* before a GPU's first kernel */
    /* How late a sensor may be. */
    LEAST_LAG_BINS = -20,
    MOST_LAG_BINS = 120,
    LAG_STEP_BINS = 4,
    FEWEST_READINGS = 10,
    FEWEST_LOADS = 3
};
/* Less variance of the busy ratio than this is that of rounding. */
static const double LEAST_VARIANCE = 1e-5;

void survey_add_kernel_path(struct arena *arena, struct recording *timeline,
                            const struct mark_path *path)
{
    /* A copy is no load, and a collective waits at low power while other GPUs compute. */
    const struct timeline_gpu *gpu = path->kind == MARK_KERNEL && !kernel_communicates(path->name)
                                         ? recording_find_gpu(timeline, path->device)
                                         : NULL;
    if (!gpu || path->id >= MARK_ID_LIMIT)
        return;
    while (timeline->kernel_gpus.count <= path->id) {
        if (!ARENA_PUSH(arena, &timeline->kernel_gpus))
            return;
    }
    timeline->kernel_gpus.items[path->id] = (uint16_t)(gpu - timeline->timeline_gpus.items + 1);
}

static void add_busy_time(struct arena *arena, struct recording *timeline,
                          const struct mark_sum *sum)
{
    size_t place =
        sum->path < timeline->kernel_gpus.count ? timeline->kernel_gpus.items[sum->path] : 0;
    if (!place)
        return;
    struct timeline_gpu *gpu = &timeline->timeline_gpus.items[place - 1];
    if (!gpu->busy_us) {
        gpu->busy_us = arena_alloc(arena, WINDOW_BINS * sizeof *gpu->busy_us);
        gpu->busy_from_ns = max_ns(timeline->marks.from_ns, sum->from_ns - LEAD_BINS * MARK_BIN_NS);
    }
    int64_t bin = (sum->from_ns - gpu->busy_from_ns) / MARK_BIN_NS;
    for (int64_t left_ns = sum->length_ns - sum->overlap_ns;
         gpu->busy_us && bin >= 0 && bin < WINDOW_BINS && left_ns > 0; left_ns -= MARK_BIN_NS) {
        int64_t busy_ns = gpu->busy_us[bin] * NS_PER_US + min_ns(left_ns, MARK_BIN_NS);
        gpu->busy_us[bin++] = (uint16_t)(min_ns(busy_ns, MARK_BIN_NS) / NS_PER_US);
    }
}

void survey_add_busy_time(struct arena *arena, struct recording *timeline,
                          const struct mark_batch *batch)
{
    ARRAY_EACH(const struct mark_sum, bin, &batch->bins)
        add_busy_time(arena, timeline, bin);
    ARRAY_EACH(const struct mark_sum, span, &batch->spans)
        add_busy_time(arena, timeline, span);
}

struct time_range survey_compared_time(const struct recording *timeline,
                                       const struct timeline_gpu *gpu)
{
    int64_t to_ns = min_ns(timeline->marks.to_ns, gpu->busy_from_ns + WINDOW_BINS * MARK_BIN_NS);
    return (struct time_range){gpu->busy_from_ns + timeline->shift_ns, to_ns + timeline->shift_ns};
}

/* A sensor that is polled more often than it moves gives each reading several times. */
static void add_reading(struct arena *arena, gpu_readings *readings, struct gpu_reading reading,
                        int64_t period_ns)
{
    int64_t last_ns = readings->count ? readings->items[readings->count - 1].time.to_ns : 0;
    if (isfinite(reading.value) && reading.time.to_ns - last_ns > period_ns * 3 / 4)
        ARENA_APPEND(arena, readings, &reading);
}

static int64_t sensor_time_ns(const struct erg_device *device, enum metric metric)
{
    return ns_of(fmin(fmax(values_number(&device->values, metric), 0), 60));
}

static void add_readings(struct arena *arena, struct surveyed_gpu *gpu,
                         const struct erg_device *device, struct time_range interval)
{
    const struct erg_values *values = &device->values;
    int64_t period_ns = sensor_time_ns(device, METRIC_SENSOR_PERIOD);
    int64_t window_ns = sensor_time_ns(device, METRIC_SENSOR_WINDOW);
    add_reading(arena, &gpu->loads,
                (struct gpu_reading){interval, values_number(values, METRIC_BUSY)}, 0);
    if (!device->points.count && !gpu->last_point.time_ns)
        add_reading(arena, &gpu->powers,
                    (struct gpu_reading){interval, values_number(values, METRIC_POWER)}, 0);
    ARRAY_EACH(const struct energy_point, point, &device->points) {
        struct energy_step step;
        if (!step_to_point(&gpu->last_point, *point, &step))
            continue;
        struct time_range time = {min_ns(step.from_ns, step.to_ns - window_ns), step.to_ns};
        add_reading(arena, &gpu->powers, (struct gpu_reading){time, step_power_w(&step)},
                    max_ns(period_ns, window_ns));
    }
}

void survey_add_evidence(struct survey *survey, struct recording *power,
                         const struct erg_snapshot *sample)
{
    struct time_range interval = {sample->monotonic_ns - sample->interval_ns, sample->monotonic_ns};
    bool is_compared = false;
    /* Steps may come a second after their time. */
    ARRAY_EACH(const struct time_range, time, &power->compared_times)
        is_compared |= interval.to_ns > time->from_ns && interval.from_ns < time->to_ns + NS_PER_S;
    ARRAY_EACH(struct surveyed_gpu, gpu, &power->gpus) {
        const struct erg_device *device =
            is_compared ? snapshot_find_device(sample, gpu->id) : NULL;
        if (device)
            add_readings(&survey->arena, gpu, device, interval);
    }
}

/* The running sum of a GPU's busy time. */
struct busy_curve {
    struct time_range time;
    uint32_t until_us[WINDOW_BINS + 1];
};

/* NaN for a time that the curve does not hold. */
static double busy_ratio(const struct busy_curve *curve, struct time_range time, int64_t lag_bins)
{
    int64_t from = (time.from_ns - curve->time.from_ns) / MARK_BIN_NS - lag_bins;
    int64_t to = (time.to_ns - curve->time.from_ns) / MARK_BIN_NS - lag_bins;
    if (from < 0 || from >= to || to > (curve->time.to_ns - curve->time.from_ns) / MARK_BIN_NS)
        return NAN;
    return (double)(curve->until_us[to] - curve->until_us[from]) * (double)NS_PER_US /
           (double)((to - from) * MARK_BIN_NS);
}

static int by_end(const void *a, const void *b)
{
    return ORDER_OF(((const struct gpu_reading *)a)->time.to_ns,
                    ((const struct gpu_reading *)b)->time.to_ns);
}

/* Of the readings' values, and of the timeline's busy ratio in their times. */
struct agreement {
    double count;
    double mean_value;
    double mean_busy;
    double correlation;
};

static struct agreement compare(const struct busy_curve *curve, const gpu_readings *readings,
                                int64_t lag_bins)
{
    double count = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0;
    struct gpu_reading first = {.time.to_ns = curve->time.from_ns};
    for (size_t i = ARRAY_LOWER_BOUND(readings, &first, by_end);
         i < readings->count && readings->items[i].time.to_ns <= curve->time.to_ns; i++) {
        double busy = busy_ratio(curve, readings->items[i].time, lag_bins);
        double value = readings->items[i].value;
        if (isnan(busy))
            continue;
        count++;
        x += busy;
        y += value;
        xx += busy * busy;
        xy += busy * value;
        yy += value * value;
    }
    xx -= x * x / count;
    xy -= x * y / count;
    yy -= y * y / count;
    bool varies = count >= FEWEST_READINGS && fmin(xx, yy) > LEAST_VARIANCE * count;
    return (struct agreement){count, y / count, x / count, varies ? xy / sqrt(xx * yy) : 0};
}

static struct gpu_evidence weigh(const struct busy_curve *curve, const struct surveyed_gpu *gpu)
{
    struct agreement load = compare(curve, &gpu->loads, 0), power = compare(curve, &gpu->powers, 0);
    struct gpu_evidence evidence = {
        .reading_count = power.count,
        .mean_w = power.mean_value,
        .missing_load = load.count >= FEWEST_LOADS ? load.mean_busy - load.mean_value : NAN};
    for (int lag = LEAST_LAG_BINS; lag <= MOST_LAG_BINS; lag += LAG_STEP_BINS)
        evidence.correlation =
            fmax(evidence.correlation, compare(curve, &gpu->powers, lag).correlation);
    return evidence;
}

void survey_weigh_evidence(struct survey *survey, struct recording *timeline)
{
    struct busy_curve *curve = calloc(1, sizeof *curve);
    survey->arena.failed |= !curve;
    ARRAY_EACH(struct timeline_gpu, gpu, &timeline->timeline_gpus) {
        if (!curve || !gpu->candidates.count)
            continue;
        curve->time = gpu->busy_us ? survey_compared_time(timeline, gpu) : (struct time_range){0};
        for (size_t i = 0; gpu->busy_us && i < WINDOW_BINS; i++)
            curve->until_us[i + 1] = curve->until_us[i] + gpu->busy_us[i];
        ARRAY_EACH(struct candidate_gpu, candidate, &gpu->candidates)
            candidate->evidence = weigh(curve, candidate->gpu);
    }
    free(curve);
}
