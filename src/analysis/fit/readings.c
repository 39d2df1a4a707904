#include "analysis/fit/readings.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"

static const double DEFAULT_POLL_MS = 20;

/* A counter that is read just after a sample of power cuts off a sliver, which is mostly rounding.
 */
static const double SHORTEST_STEP_MS = 0.25;

/* Power drifts little within a cluster of readings. */
static const double CLUSTER_MS = 320;

enum {
    FEWEST_IN_A_CLUSTER = 8,
    FEWEST_FOR_A_GRID = 6
};

/* A step's end, and which update of the sensor it is taken for. */
struct sighting {
    double span_ms; /* first, to sort by */
    double seen_ms;
    double update;
};

/* Update `n` is seen, on average, at `phase_ms` + `n` * `period_ms`. */
struct grid {
    double phase_ms;
    double period_ms;
};

static double ms_of(int64_t duration_ns)
{
    return (double)duration_ns / (double)NS_PER_MS;
}

/* Reorders the sightings. The mean of the spans that hold one update, as most do. */
static double usual_span_ms(struct sighting *sightings, size_t count)
{
    array_sort(sightings, count, sizeof *sightings, order_doubles);
    double median_ms = sightings[count / 2].span_ms;
    double sum_ms = 0;
    double usual = 0;
    for (size_t i = 0; i < count; i++) {
        if (fabs(sightings[i].span_ms - median_ms) < 0.55 * median_ms) {
            sum_ms += sightings[i].span_ms;
            usual++;
        }
    }
    return sum_ms / usual;
}

static void sight(struct sighting *sightings, const struct fit_step *steps, size_t count,
                  int64_t origin_ns)
{
    for (size_t i = 0; i < count; i++)
        sightings[i] = (struct sighting){.seen_ms = ms_of(steps[i].to_ns - origin_ns),
                                         .span_ms = ms_of(steps[i].to_ns - steps[i].from_ns)};
}

/* A sighting is never much early, but a stalled poller makes it late by any amount. */
static double updates_in(double elapsed_ms, double period_ms, double poll_ms)
{
    return floor((elapsed_ms + fmin(0.8 * poll_ms, 0.5 * period_ms)) / period_ms);
}

/* Follows the phase, so that a period that is slightly off does not add up to a miscount. */
static void number_updates(struct sighting *sightings, size_t count, double period_ms,
                           double poll_ms)
{
    double expected_ms = sightings[0].seen_ms;
    for (size_t i = 1; i < count; i++) {
        double updates = round((sightings[i].seen_ms - expected_ms) / period_ms);
        sightings[i].update = sightings[i - 1].update + updates;
        expected_ms += updates * period_ms;
        expected_ms += 0.3 * fmax(-poll_ms, fmin(poll_ms, sightings[i].seen_ms - expected_ms));
    }
}

static double offset_ms(const struct grid *grid, const struct sighting *sighting)
{
    return sighting->seen_ms - grid->phase_ms - sighting->update * grid->period_ms;
}

/* Least squares over the sightings within `reach_ms` of the grid. Gives their share of all. */
static double refine_grid(struct grid *grid, const struct sighting *sightings, size_t count,
                          double reach_ms)
{
    double n = 0, x = 0, y = 0, xx = 0, xy = 0;
    for (size_t i = 0; i < count; i++) {
        double off_ms = offset_ms(grid, &sightings[i]);
        if (fabs(off_ms) > reach_ms)
            continue;
        n++;
        x += sightings[i].update;
        y += off_ms;
        xx += sightings[i].update * sightings[i].update;
        xy += sightings[i].update * off_ms;
    }
    if (n * xx - x * x <= 0)
        return 0;
    double slope_ms = (n * xy - x * y) / (n * xx - x * x);
    grid->period_ms += slope_ms;
    grid->phase_ms += (y - slope_ms * x) / n;
    return n / (double)count;
}

/* Only a sensor that wanders is seen well before its time. */
static bool is_ever_early(const struct grid *grid, const struct sighting *sightings, size_t count,
                          double reach_ms)
{
    size_t early = 0;
    for (size_t i = 0; i < count; i++)
        early += offset_ms(grid, &sightings[i]) < -reach_ms;
    return early > count / 50;
}

/* False if the sensor keeps no steady beat. */
static bool find_grid(struct grid *grid, struct sighting *sightings, size_t count, double poll_ms)
{
    if (count < FEWEST_FOR_A_GRID)
        return false;
    number_updates(sightings, count, grid->period_ms, poll_ms);
    refine_grid(grid, sightings, count, INFINITY);
    refine_grid(grid, sightings, count, poll_ms + 2);
    return refine_grid(grid, sightings, count, 0.7 * poll_ms + 2) >= 0.8 &&
           !is_ever_early(grid, sightings, count, 0.7 * poll_ms + 2);
}

/* With a grid, a step ends at an update. */
static void read_step(struct fit_readings *readings, const struct fit_step *step,
                      const struct sighting *sighting, const struct grid *grid)
{
    double period_ms = readings->period_ms, poll_ms = readings->poll_ms;
    double seen_ms = sighting->seen_ms, step_ms = sighting->span_ms;
    if (grid) {
        double elapsed_ms = seen_ms - grid->phase_ms;
        double last = updates_in(elapsed_ms, period_ms, poll_ms);
        step_ms = (last - updates_in(elapsed_ms - step_ms, period_ms, poll_ms)) * period_ms;
        seen_ms = grid->phase_ms + last * period_ms;
    } else if (poll_ms > 0) {
        step_ms = fmax(1, updates_in(step_ms, period_ms, poll_ms)) * period_ms;
    }
    double over_ms = step->integrated ? sighting->span_ms : step_ms;
    if (fmin(step_ms, over_ms) < SHORTEST_STEP_MS || step_ms > LONGEST_STEP_MS)
        return;
    readings->items[readings->count++] =
        (struct fit_reading){.seen_ms = seen_ms,
                             .step_ms = step_ms,
                             .extra_ms = step->integrated ? 0 : step_ms - period_ms,
                             .watts = 1e3 * step->joules / over_ms};
}

static void arrange(struct fit_readings *readings)
{
    struct fit_reading *items = readings->items;
    for (size_t i = 0; i < readings->count; i++) {
        double length_ms = fabs(items[readings->count - 1].seen_ms - items[0].seen_ms) + 1;
        items[i].place = 2 * (items[i].seen_ms - items[0].seen_ms) / length_ms - 1;
    }
    readings->cluster_size = (size_t)fmax(CLUSTER_MS / readings->period_ms, FEWEST_IN_A_CLUSTER);
}

bool fit_readings_make(struct fit_readings *readings, const struct fit_step *steps, size_t count,
                       int64_t origin_ns, const struct fit_hints *hints)
{
    *readings = (struct fit_readings){0};
    if (!count)
        return true;
    struct sighting *sightings = calloc(count, sizeof *sightings);
    readings->items = calloc(count, sizeof *readings->items);
    if (!sightings || !readings->items) {
        free(sightings);
        return false;
    }
    sight(sightings, steps, count, origin_ns);
    struct grid grid = {.period_ms = usual_span_ms(sightings, count)};
    sight(sightings, steps, count, origin_ns);

    double poll_ms = hints->poll_ns > 0 ? ms_of(hints->poll_ns) : DEFAULT_POLL_MS;
    readings->poll_ms = grid.period_ms >= 1.9 * poll_ms ? poll_ms : 0;
    readings->period_ms = grid.period_ms;
    readings->is_counter = !steps[0].integrated;
    bool on_grid = readings->poll_ms > 0 && find_grid(&grid, sightings, count, poll_ms);
    if (on_grid)
        readings->period_ms = grid.period_ms;
    else if (readings->poll_ms > 0)
        readings->jitter_ms = poll_ms / sqrt(12);
    else if (hints->period_ns > 0 && !steps[0].integrated) /* a count is up to a period old */
        readings->jitter_ms = fmin(ms_of(hints->period_ns), poll_ms) / sqrt(12);
    else if (fabs(ms_of(hints->period_ns) / grid.period_ms - 1) > 0.1) /* so is a polled power */
        readings->jitter_ms = ms_of(hints->period_ns) / sqrt(12);

    for (size_t i = 0; i < count; i++)
        read_step(readings, &steps[i], &sightings[i], on_grid ? &grid : NULL);
    arrange(readings);
    free(sightings);
    return true;
}
