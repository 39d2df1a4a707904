/* The loops that real programs run, on a sensor like a real one. ERGTOP_SEEDS=20 prints the
 * figures of docs/performance.md. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "support_loops.h"

enum {
    MOST_NAMES = 128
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

static void play_mix(struct scene *scene, const struct workload *workload)
{
    struct scene_kernel kernels[SCENE_KERNEL_COUNT];
    scene_draw_kernels(scene, kernels, workload->stretch);
    scene_mix(scene, kernels, SCENE_KERNEL_COUNT, RUN_S);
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

static void test_loops_are_separated_from_sums_by_the_millisecond(void **state)
{
    (void)state;
    check_loops((struct marking){0});
}

static void test_loops_are_separated_from_spans(void **state)
{
    (void)state;
    check_loops((struct marking){.is_in_spans = true});
}

static void test_a_changing_mix_is_separated(void **state)
{
    (void)state;
    check_workload((struct workload){.title = "a changing mix", .play = play_mix, .stretch = 1},
                   100, 0.005);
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
    check_workload((struct workload){.title = title, .play = play_step, .step = &step}, 20,
                   most_misplaced);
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
