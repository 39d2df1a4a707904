#include "support_fit.h"

#include <stdlib.h>

enum {
    MOST_KERNELS = 1024
};

/* SplitMix64. */
double scene_uniform(struct scene *scene, double low, double high)
{
    uint64_t bits = scene->random += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return low + (high - low) * ldexp((double)((bits ^ bits >> 31) >> 11), -53);
}

static double normal(struct scene *scene)
{
    double radius = sqrt(-2 * log(scene_uniform(scene, 1e-12, 1)));
    return radius * cos(scene_uniform(scene, 0, 2 * M_PI));
}

void scene_run(struct scene *scene, uint32_t path, double duration_s, double watts)
{
    struct scene_event *event = ARRAY_PUSH(&scene->events);
    assert_non_null(event);
    *event =
        (struct scene_event){path, scene->end_s, scene->end_s + duration_s, watts, scene->joules};
    scene->end_s += duration_s;
    scene->joules += duration_s * watts;
}

void scene_launch(struct scene *scene, const struct scene_kernel *kernels, uint32_t kernel)
{
    scene_run(scene, FIT_NONE, 5e-6, SCENE_IDLE_W);
    scene_run(scene, kernel, kernels[kernel].duration_s * scene_uniform(scene, 0.95, 1.05),
              kernels[kernel].watts);
}

void scene_mix(struct scene *scene, const struct scene_kernel *kernels, uint32_t count,
               double duration_s)
{
    double end_s = scene->end_s + duration_s;
    double odds_up_to[MOST_KERNELS];
    while (scene->end_s < end_s) {
        double odds = 0;
        for (uint32_t k = 0; k < count; k++)
            odds_up_to[k] = odds -= log(scene_uniform(scene, 1e-12, 1));
        double change_s = fmin(scene->end_s + scene_uniform(scene, 0.05, 0.5), end_s);
        while (scene->end_s < change_s) {
            double draw = scene_uniform(scene, 0, odds);
            uint32_t kernel = 0;
            while (kernel + 1 < count && odds_up_to[kernel] < draw)
                kernel++;
            scene_launch(scene, kernels, kernel);
        }
    }
}

void scene_loop(struct scene *scene, const struct scene_kernel *kernels, uint32_t count,
                double duration_s)
{
    for (double end_s = scene->end_s + duration_s; scene->end_s < end_s;)
        for (uint32_t kernel = 0; kernel < count; kernel++)
            scene_launch(scene, kernels, kernel);
}

static double joules_until(const struct scene *scene, double time_s)
{
    if (time_s <= 0)
        return time_s * SCENE_IDLE_W;
    if (time_s >= scene->end_s)
        return scene->joules + (time_s - scene->end_s) * SCENE_IDLE_W;
    size_t low = 0;
    for (size_t high = scene->events.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (scene->events.items[middle].to_s < time_s)
            low = middle + 1;
        else
            high = middle;
    }
    const struct scene_event *event = &scene->events.items[low];
    return event->joules_before + (time_s - event->from_s) * event->watts;
}

static int64_t clock_ns(double time_s)
{
    return SCENE_START_NS + llround(time_s * 1e9);
}

static double next_look_s(struct scene *scene, double poll_s, double phase_s, double after_s)
{
    if (poll_s == 0)
        return after_s;
    double due_s = phase_s + poll_s * ceil((after_s - phase_s) / poll_s);
    double late_s = scene_uniform(scene, 0, 1) < 0.01 ? 0.03 : 0.001;
    return due_s + scene_uniform(scene, 0, late_s);
}

void scene_sense(struct scene *scene, const struct scene_sensor *sensor)
{
    double phase_s = scene_uniform(scene, 0, sensor->poll_s);
    double update_s = -scene_uniform(scene, 0, sensor->period_s);
    double seen_s = next_look_s(scene, sensor->poll_s, phase_s, update_s);
    while (update_s < scene->end_s + sensor->lag_s) {
        double period_s = sensor->period_s + scene_uniform(scene, -1, 1) * sensor->wander_s;
        double window_s = sensor->window_s == sensor->period_s ? period_s : sensor->window_s;
        update_s += period_s;
        double end_s = update_s - sensor->lag_s;
        double watts = (joules_until(scene, end_s) - joules_until(scene, end_s - window_s)) /
                       window_s * (1 + sensor->noise * normal(scene));
        double from_s = seen_s;
        seen_s = next_look_s(scene, sensor->poll_s, phase_s, update_s);
        struct fit_step *step = ARRAY_PUSH(&scene->steps);
        assert_non_null(step);
        *step = (struct fit_step){clock_ns(from_s), clock_ns(seen_s),
                                  watts * (sensor->integrated ? seen_s - from_s : period_s),
                                  sensor->integrated};
    }
}

static void feed_event(struct fit *fit, const struct scene_event *event, double until_s,
                       double since_s)
{
    int64_t from_ns = clock_ns(fmax(event->from_s, since_s));
    int64_t to_ns = clock_ns(fmin(event->to_s, until_s));
    if (event->path == FIT_NONE)
        return;
    if (to_ns - from_ns > 10 * FIT_BIN_NS) {
        fit_add_span(fit, event->path, from_ns, to_ns);
        return;
    }
    while (from_ns < to_ns) {
        int64_t bin = from_ns / FIT_BIN_NS;
        int64_t end_ns = min_ns(to_ns, (bin + 1) * FIT_BIN_NS);
        fit_add_bin(fit, event->path, bin, end_ns - from_ns,
                    (from_ns + end_ns) / 2 - bin * FIT_BIN_NS);
        from_ns = end_ns;
    }
}

static double sensed_total_j(const struct scene *scene)
{
    double total_j = 0;
    ARRAY_EACH(const struct fit_step, step, &scene->steps) {
        int64_t inside_ns =
            min_ns(step->to_ns, clock_ns(scene->end_s)) - max_ns(step->from_ns, SCENE_START_NS);
        total_j +=
            step->joules * (double)max_ns(inside_ns, 0) / (double)(step->to_ns - step->from_ns);
    }
    return total_j;
}

struct fit_result scene_fit(const struct scene *scene, const struct fit_hints *hints, int lead_s)
{
    struct fit *fit = fit_create(hints);
    assert_non_null(fit);
    for (uint32_t path = 0; path < scene->parents.count; path++)
        fit_add_path(fit, path, scene->parents.items[path]);
    size_t event = 0;
    size_t step = 0;
    for (int second = -abs(lead_s); second < scene->end_s + abs(lead_s) + 3; second++) {
        double until_s = second + lead_s;
        for (; event < scene->events.count; event++) {
            feed_event(fit, &scene->events.items[event], until_s, until_s - 1);
            if (scene->events.items[event].to_s > until_s)
                break;
        }
        while (step < scene->steps.count && scene->steps.items[step].to_ns <= clock_ns(second))
            fit_add_step(fit, &scene->steps.items[step++]);
    }
    struct fit_result result;
    double total_j = sensed_total_j(scene);
    assert_int_equal(fit_finish(fit, SCENE_START_NS, clock_ns(scene->end_s), total_j, &result), 0);
    fit_destroy(fit);
    assert_rows_add_up(&result, total_j);
    return result;
}

double scene_true_j(const struct scene *scene, uint32_t path)
{
    double joules = 0;
    ARRAY_EACH(const struct scene_event, event, &scene->events)
        if (event->path == path)
            joules += (event->to_s - event->from_s) * event->watts;
    return joules;
}

double scene_misplaced(const struct scene *scene, const struct fit_result *result)
{
    double errors_j = fabs(result->outside.self.joules - scene_true_j(scene, FIT_NONE));
    for (uint32_t path = 0; path < result->path_count; path++)
        errors_j += fabs(result->paths[path].self.joules - scene_true_j(scene, path));
    return errors_j / scene->joules;
}

void scene_release(struct scene *scene)
{
    free(scene->events.items);
    free(scene->steps.items);
    free(scene->parents.items);
}

bool energy_covers(const struct fit_energy *energy, double true_j)
{
    return fabs(energy->joules - true_j) <= energy->uncertainty_j;
}

void assert_rows_add_up(const struct fit_result *result, double total_j)
{
    double sum_j = 0;
    for (size_t path = 0; path <= result->path_count; path++) {
        const struct fit_row *row =
            path < result->path_count ? &result->paths[path] : &result->outside;
        assert_true(row->self.joules >= 0 && row->inclusive.joules >= row->self.joules);
        assert_true(isfinite(row->self.uncertainty_j) && isfinite(row->inclusive.uncertainty_j));
        assert_true(row->group == FIT_NONE || row->group < result->group_count);
        sum_j += row->self.joules;
    }
    assert_near(sum_j, total_j, 1e-9 * total_j);
}
