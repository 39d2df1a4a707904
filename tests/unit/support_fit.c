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

struct scene scene_of_real_gpu(int seed)
{
    return (struct scene){.random = (uint64_t)seed + 1,
                          .drift = 0.02,
                          .time_constant_s = 4e-4,
                          .jitter_s = 1e-4,
                          .variation = 0.02};
}

double scene_vary(struct scene *scene, double duration_s)
{
    if (scene->variation > 0)
        return duration_s * (1 + scene->variation * sqrt(3) * scene_uniform(scene, -1, 1));
    return duration_s * scene_uniform(scene, 0.95, 1.05);
}

static double sensed_w(const struct scene *scene, const struct scene_event *event, double time_s)
{
    if (scene->time_constant_s == 0)
        return event->watts;
    return event->watts + (event->sensed_w - event->watts) *
                              exp((event->from_s - time_s) / scene->time_constant_s);
}

static double last_sensed_w(const struct scene *scene)
{
    if (!scene->events.count)
        return SCENE_IDLE_W;
    return sensed_w(scene, &scene->events.items[scene->events.count - 1], scene->end_s);
}

void scene_run(struct scene *scene, uint32_t path, double duration_s, double watts)
{
    double before_w = last_sensed_w(scene);
    bool goes_on = scene->events.count && scene->events.items[scene->events.count - 1].path == path;
    struct scene_event *event = ARRAY_PUSH(&scene->events);
    assert_non_null(event);
    if (scene->drift > 0)
        watts *= 1 + scene->drift * sin(2 * M_PI * scene->end_s / 20);
    *event = (struct scene_event){
        path, scene->end_s, scene->end_s + duration_s, watts, scene->joules, goes_on, before_w};
    scene->end_s += duration_s;
    scene->joules += duration_s * watts;
}

void scene_launch(struct scene *scene, const struct scene_kernel *kernels, uint32_t kernel)
{
    scene_run(scene, FIT_NONE, 5e-6, SCENE_IDLE_W);
    scene_run(scene, kernel, scene_vary(scene, kernels[kernel].duration_s), kernels[kernel].watts);
}

static void shuffle(struct scene *scene, double *values)
{
    for (int i = SCENE_KERNEL_COUNT - 1; i > 0; i--) {
        int other = (int)scene_uniform(scene, 0, i + 1);
        double value = values[i];
        values[i] = values[other];
        values[other] = value;
    }
}

void scene_draw_kernels(struct scene *scene, struct scene_kernel *kernels, double stretch)
{
    double durations_ms[] = {0.3, scene_uniform(scene, 0.3, 3), scene_uniform(scene, 0.3, 3),
                             scene_uniform(scene, 0.3, 3), 3};
    double watts[] = {70, 150, 220, 300, 380};
    shuffle(scene, durations_ms);
    shuffle(scene, watts);
    for (int k = 0; k < SCENE_KERNEL_COUNT; k++)
        kernels[k] = (struct scene_kernel){stretch * durations_ms[k] / 1e3, watts[k]};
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

/* What has not yet passed the time constant is missing. */
static double joules_in(const struct scene *scene, const struct scene_event *event, double time_s)
{
    return event->joules_before + (time_s - event->from_s) * event->watts -
           scene->time_constant_s * sensed_w(scene, event, time_s);
}

static double joules_until(const struct scene *scene, double time_s)
{
    struct scene_event after = {
        FIT_NONE, scene->end_s, INFINITY, SCENE_IDLE_W, scene->joules, false, last_sensed_w(scene)};
    if (time_s <= 0)
        return (time_s - scene->time_constant_s) * SCENE_IDLE_W;
    if (time_s >= scene->end_s)
        return joules_in(scene, &after, time_s);
    size_t low = 0;
    for (size_t high = scene->events.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (scene->events.items[middle].to_s < time_s)
            low = middle + 1;
        else
            high = middle;
    }
    return joules_in(scene, &scene->events.items[low], time_s);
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
    double off_s = 0;
    while (update_s < scene->end_s + sensor->lag_s) {
        double period_s = sensor->period_s + scene_uniform(scene, -1, 1) * sensor->wander_s;
        double window_s = sensor->window_s == sensor->period_s ? period_s : sensor->window_s;
        update_s += period_s;
        double end_s = update_s - sensor->lag_s;
        double start_s = end_s - window_s + (window_s == period_s ? off_s : 0);
        off_s = scene->jitter_s > 0 ? scene->jitter_s * normal(scene) : 0;
        start_s += window_s == period_s ? 0 : off_s;
        end_s += off_s;
        double watts = (joules_until(scene, end_s) - joules_until(scene, start_s)) /
                       (sensor->integrated ? end_s - start_s : window_s) *
                       (1 + sensor->noise * normal(scene));
        double from_s = seen_s;
        seen_s = next_look_s(scene, sensor->poll_s, phase_s, update_s);
        struct fit_step *step = ARRAY_PUSH(&scene->steps);
        assert_non_null(step);
        *step = (struct fit_step){clock_ns(from_s), clock_ns(seen_s),
                                  watts * (sensor->integrated ? seen_s - from_s : period_s),
                                  sensor->integrated};
    }
}

/* Sums each path's calls within a millisecond, as the marks do. */
struct binner {
    struct fit *fit;
    int64_t bin;
    size_t count;
    struct {
        uint32_t path;
        int64_t self_ns;
        int64_t moment_ns2;
        uint32_t calls;
    } sums[MOST_KERNELS];
};

static void flush_bin(struct binner *binner)
{
    for (size_t i = 0; i < binner->count; i++)
        fit_add_bin(binner->fit, binner->sums[i].path, binner->bin, binner->sums[i].self_ns,
                    binner->sums[i].moment_ns2 / binner->sums[i].self_ns, binner->sums[i].calls);
    binner->count = 0;
}

static void add_to_bin(struct binner *binner, uint32_t path, int64_t from_ns, int64_t to_ns,
                       bool is_call)
{
    if (from_ns / FIT_BIN_NS != binner->bin)
        flush_bin(binner);
    binner->bin = from_ns / FIT_BIN_NS;
    size_t i = 0;
    while (i < binner->count && binner->sums[i].path != path)
        i++;
    if (i == binner->count) {
        binner->sums[binner->count++].path = path;
        binner->sums[i].self_ns = binner->sums[i].moment_ns2 = binner->sums[i].calls = 0;
    }
    binner->sums[i].calls += is_call;
    binner->sums[i].self_ns += to_ns - from_ns;
    binner->sums[i].moment_ns2 += (to_ns - from_ns) * ((from_ns + to_ns) / 2 % FIT_BIN_NS);
}

static void feed_event(struct binner *binner, const struct scene *scene,
                       const struct scene_event *event, double until_s)
{
    int64_t from_ns = clock_ns(fmax(event->from_s, until_s - 1));
    int64_t to_ns = clock_ns(fmin(event->to_s, until_s));
    if (event->path == FIT_NONE)
        return;
    if (scene->marking.mark) {
        if (event->to_s <= until_s)
            scene->marking.mark(binner->fit, event);
        return;
    }
    bool is_call = !event->goes_on && event->from_s >= until_s - 1;
    if (scene->marking.is_in_spans || from_ns / FIT_BIN_NS != to_ns / FIT_BIN_NS)
        fit_add_span(binner->fit, event->path, from_ns, to_ns, is_call);
    else if (from_ns < to_ns)
        add_to_bin(binner, event->path, from_ns, to_ns, is_call);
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
    for (uint32_t path = 0; path < scene->likes.count; path++)
        fit_share_power(fit, path, scene->likes.items[path]);
    struct binner binner = {.fit = fit};
    size_t event = 0;
    size_t step = 0;
    for (int second = -abs(lead_s); second < scene->end_s + abs(lead_s) + 3; second++) {
        double until_s = second + lead_s;
        for (; event < scene->events.count; event++) {
            feed_event(&binner, scene, &scene->events.items[event], until_s);
            if (scene->events.items[event].to_s > until_s)
                break;
        }
        flush_bin(&binner);
        while (step < scene->steps.count && scene->steps.items[step].to_ns <= clock_ns(second))
            fit_add_step(fit, &scene->steps.items[step++]);
    }
    if (scene->marking.mark)
        scene->marking.mark(fit, NULL);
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

struct score {
    double misplaced;
    double by_time;
    double covered;
};

static struct score score(const struct scene *scene, const struct fit_result *result)
{
    double *true_j = calloc(result->path_count + 1, sizeof *true_j);
    assert_non_null(true_j);
    ARRAY_EACH(const struct scene_event, event, &scene->events)
        true_j[event->path == FIT_NONE ? result->path_count : event->path] +=
            (event->to_s - event->from_s) * event->watts;
    struct score sum = {0};
    for (size_t i = 0; i <= result->path_count; i++) {
        const struct fit_row *row = i < result->path_count ? &result->paths[i] : &result->outside;
        sum.misplaced += fabs(row->self.joules - true_j[i]) / scene->joules;
        sum.by_time += fabs(row->self_s / scene->end_s - true_j[i] / scene->joules);
        sum.covered += energy_covers(&row->self, true_j[i]) ? true_j[i] / scene->joules : 0;
    }
    free(true_j);
    return sum;
}

double scene_misplaced(const struct scene *scene, const struct fit_result *result)
{
    return score(scene, result).misplaced;
}

double scene_misplaced_by_time(const struct scene *scene, const struct fit_result *result)
{
    return score(scene, result).by_time;
}

double scene_covered(const struct scene *scene, const struct fit_result *result)
{
    return score(scene, result).covered;
}

static int compare_doubles(const void *a, const void *b)
{
    return ORDER_OF(*(const double *)a, *(const double *)b);
}

double median_of(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

void scene_release(struct scene *scene)
{
    free(scene->events.items);
    free(scene->steps.items);
    free(scene->parents.items);
    free(scene->likes.items);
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
