/* The loops that real programs run, on a sensor like a real one. ERGTOP_SEEDS=20 prints the
 * figures of docs/fit.md. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "support_fit.h"
#include "support_seeds.h"

enum {
    MOST_SEEDS = 100,
    MOST_NAMES = 128,
    RUN_S = 30
};

struct call {
    double from_s;
    double duration_s;
    uint32_t name;
};

/* The kernels of a real program's trace, in the order of their starts. */
struct step {
    ARRAY(struct call) calls;
    char *names[MOST_NAMES];
    uint32_t name_count;
};

struct workload {
    const char *title;
    void (*play)(struct scene *scene, const struct workload *workload);
    double stretch;
    const struct step *step;
    bool is_in_spans;
};

static void play_loop(struct scene *scene, const struct workload *workload)
{
    struct scene_kernel kernels[SCENE_KERNEL_COUNT];
    scene_draw_kernels(scene, kernels, workload->stretch);
    scene_loop(scene, kernels, SCENE_KERNEL_COUNT, RUN_S);
}

static void play_mix(struct scene *scene, const struct workload *workload)
{
    struct scene_kernel kernels[SCENE_KERNEL_COUNT];
    scene_draw_kernels(scene, kernels, workload->stretch);
    scene_mix(scene, kernels, SCENE_KERNEL_COUNT, RUN_S);
}

/* One call in 40 of the first kernel returns 8 ms late, with the GPU idle. */
static void play_stalls(struct scene *scene, const struct workload *workload)
{
    struct scene_kernel kernels[SCENE_KERNEL_COUNT];
    scene_draw_kernels(scene, kernels, workload->stretch);
    while (scene->end_s < RUN_S) {
        scene_launch(scene, kernels, 0);
        if (scene_uniform(scene, 0, 40) < 1)
            scene_run(scene, 0, 0.008, SCENE_IDLE_W);
        scene_launch(scene, kernels, 1);
        scene_launch(scene, kernels, 2);
    }
}

/* Kernels that overlapped in the trace follow each other here. */
static void play_step(struct scene *scene, const struct workload *workload)
{
    const struct step *step = workload->step;
    double watts[MOST_NAMES];
    for (size_t name = 0; name < MOST_NAMES; name++)
        watts[name] = scene_uniform(scene, 200, 480);
    while (scene->end_s < RUN_S) {
        double free_s = 0;
        ARRAY_EACH(const struct call, call, &step->calls) {
            if (free_s > 0 && call->from_s > free_s)
                scene_run(scene, FIT_NONE, scene_vary(scene, call->from_s - free_s), SCENE_IDLE_W);
            scene_run(scene, call->name, scene_vary(scene, call->duration_s), watts[call->name]);
            free_s = fmax(free_s, call->from_s + call->duration_s);
        }
    }
}

/* A history of 20 ms, or a counter of 100 ms that is polled. The fit is told no lag. */
static struct fit_result sense_and_fit(struct scene *scene, int period_ms)
{
    struct scene_sensor sensor = {.period_s = period_ms / 1e3,
                                  .window_s = period_ms / 1e3,
                                  .lag_s = scene_uniform(scene, 0, 0.006),
                                  .noise = 0.003,
                                  .poll_s = period_ms > 20 ? 0.02 : 0,
                                  .integrated = period_ms == 20};
    scene_sense(scene, &sensor);
    int64_t period_ns = period_ms * NS_PER_MS;
    return scene_fit(scene, &(struct fit_hints){.period_ns = period_ns, .window_ns = period_ns}, 0);
}

/* A real step has a million calls. */
static size_t count_seeds(const struct workload *workload)
{
    const char *text = getenv("ERGTOP_SEEDS");
    if (text)
        return (size_t)fmax(fmin(strtod(text, NULL), MOST_SEEDS), 1);
    return workload->step ? 1 : REPEATS(5, 1);
}

static void check(struct workload workload, int period_ms, double most_misplaced)
{
    size_t seeds = count_seeds(&workload);
    double misplaced[MOST_SEEDS];
    double by_time[MOST_SEEDS];
    double covered = 0;
    for (int seed = 0; seed < (int)seeds; seed++) {
        struct scene scene = scene_of_real_gpu(seed);
        scene.is_in_spans = workload.is_in_spans;
        workload.play(&scene, &workload);
        struct fit_result result = sense_and_fit(&scene, period_ms);
        misplaced[seed] = scene_misplaced(&scene, &result);
        by_time[seed] = scene_misplaced_by_time(&scene, &result);
        covered += scene_covered(&scene, &result) / (double)seeds;
        assert_true(misplaced[seed] < 1.25 * by_time[seed] + 0.02);
        fit_result_release(&result);
        scene_release(&scene);
    }
    double median = median_of(misplaced, seeds);
    print_message(
        "%-22s %3d ms: misplaced %5.2f%% (worst %5.2f%%, by time %4.1f%%), %.0f%% covered\n",
        workload.title, period_ms, 100 * median, 100 * misplaced[seeds - 1],
        100 * median_of(by_time, seeds), 100 * covered);
    assert_statistic(median <= most_misplaced);
    assert_statistic(covered >= 0.9);
}

static void check_loops(bool is_in_spans)
{
    check((struct workload){"a steady loop", play_loop, 1, NULL, is_in_spans}, 20, 0.05);
    check((struct workload){"a steady loop", play_loop, 1, NULL, is_in_spans}, 100, 0.12);
    check((struct workload){"ten times as long", play_loop, 10, NULL, is_in_spans}, 20, 0.01);
    check((struct workload){"a loop with stalls", play_stalls, 1, NULL, is_in_spans}, 100, 0.08);
}

static void test_loops_are_separated_from_sums_by_the_millisecond(void **state)
{
    (void)state;
    check_loops(false);
}

static void test_loops_are_separated_from_spans(void **state)
{
    (void)state;
    check_loops(true);
}

static void test_a_changing_mix_is_separated(void **state)
{
    (void)state;
    check((struct workload){.title = "a changing mix", .play = play_mix, .stretch = 1}, 100, 0.005);
}

static uint32_t name_number(struct step *step, const char *name)
{
    for (uint32_t number = 0; number < step->name_count; number++)
        if (text_equal(step->names[number], name))
            return number;
    assert_true(step->name_count < MOST_NAMES);
    step->names[step->name_count] = strdup(name);
    return step->name_count++;
}

static double seconds_after(const char *line, const char *key)
{
    const char *found = strstr(line, key);
    assert_non_null(found);
    return strtod(found + strlen(key), NULL) / 1e6;
}

static int compare_calls(const void *a, const void *b)
{
    return ORDER_OF(((const struct call *)a)->from_s, ((const struct call *)b)->from_s);
}

/* Kineto writes a kernel's name on one line, and its times on the next. */
static void read_step(struct step *step, FILE *trace)
{
    const char *key = "\"cat\": \"kernel\", \"name\": \"";
    char *line = NULL;
    size_t size = 0;
    while (getline(&line, &size, trace) > 0) {
        char *name = strstr(line, key);
        if (!name || strstr(name, "nccl"))
            continue;
        name += strlen(key);
        name[strcspn(name, "\"")] = '\0';
        struct call *call = ARRAY_PUSH(&step->calls);
        assert_non_null(call);
        call->name = name_number(step, name);
        assert_true(getline(&line, &size, trace) > 0);
        call->from_s = seconds_after(line, "\"ts\":");
        call->duration_s = seconds_after(line, "\"dur\":");
    }
    free(line);
    ARRAY_SORT(&step->calls, compare_calls);
}

static void check_trace(const char *title, const char *file, double most_misplaced)
{
    const char *captures = getenv("ERGTOP_CAPTURES");
    if (!captures || !*captures)
        skip();
    char command[256];
    text_format(command, sizeof command, "gzip -dc \"$ERGTOP_CAPTURES\"/timelines/%s", file);
    FILE *trace = popen(command, "r"); /* NOLINT(cert-env33-c): the command is fixed */
    assert_non_null(trace);
    struct step step = {0};
    read_step(&step, trace);
    assert_int_equal(pclose(trace), 0);
    check((struct workload){.title = title, .play = play_step, .step = &step}, 20, most_misplaced);
    for (uint32_t name = 0; name < step.name_count; name++)
        free(step.names[name]);
    free(step.calls.items);
}

static void test_real_training_steps_are_separated(void **state)
{
    (void)state;
    check_trace("an A100 training step", "kineto-a100-train-nccl-graphs.json.gz", 0.06);
    check_trace("a ResNet step", "kineto-mi300x-resnet-train.json.gz", 0.25);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_loops_are_separated_from_sums_by_the_millisecond),
        cmocka_unit_test(test_loops_are_separated_from_spans),
        cmocka_unit_test(test_a_changing_mix_is_separated),
        cmocka_unit_test(test_real_training_steps_are_separated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
