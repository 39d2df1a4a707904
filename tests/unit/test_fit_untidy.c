/* Loops whose calls wait, or do one kind of work after another. */
#include "support_loops.h"

/* A conjugate-gradient solver. */
static const struct scene_kernel KERNELS[] = {
    {3.1e-3, 330}, {0.45e-3, 210}, {0.8e-3, 260}, {1.9e-3, 400}};

enum {
    SPMV = 0,
    PRECONDITIONER = 3
};

struct waits {
    double before_s;
    double after_s;
};

static void play_solver(struct scene *scene, double stretch,
                        struct waits (*draw)(struct scene *scene, uint32_t kernel))
{
    while (scene->end_s < RUN_S) {
        for (uint32_t kernel = 0; kernel < COUNT_OF(KERNELS); kernel++) {
            struct waits waits = draw(scene, kernel);
            if (waits.before_s > 0)
                scene_run(scene, kernel, waits.before_s, SCENE_IDLE_W);
            scene_run(scene, kernel, scene_vary(scene, stretch * KERNELS[kernel].duration_s),
                      KERNELS[kernel].watts);
            if (waits.after_s > 0)
                scene_run(scene, kernel, waits.after_s, SCENE_IDLE_W);
        }
    }
}

static struct waits stall_at_both_ends(struct scene *scene, uint32_t kernel)
{
    double stall_s = scene_uniform(scene, 0, 1) < 0.03 ? 0.008 : 0;
    return (struct waits){kernel == PRECONDITIONER ? stall_s : 0, kernel == SPMV ? stall_s : 0};
}

static struct waits return_a_little_late(struct scene *scene, uint32_t kernel)
{
    return (struct waits){0, kernel == SPMV ? scene_uniform(scene, 0, 0.9e-3) : 0};
}

static struct waits launch_unevenly(struct scene *scene, uint32_t kernel)
{
    (void)kernel;
    return (struct waits){-1e-4 * log(scene_uniform(scene, 1e-9, 1)), 0};
}

static void play_stalls(struct scene *scene, const struct workload *workload)
{
    play_solver(scene, workload->stretch, stall_at_both_ends);
}

static void play_late_returns(struct scene *scene, const struct workload *workload)
{
    play_solver(scene, workload->stretch, return_a_little_late);
}

static void play_uneven_launches(struct scene *scene, const struct workload *workload)
{
    play_solver(scene, workload->stretch, launch_unevenly);
}

/* Each region of this training step has two powers. */
static void play_training(struct scene *scene, const struct workload *workload)
{
    static const struct scene_kernel PARTS[][2] = {{{3e-3, SCENE_IDLE_W}, {3e-3, SCENE_IDLE_W}},
                                                   {{4e-3, 110}, {10e-3, 380}},
                                                   {{22e-3, 420}, {6e-3, 180}},
                                                   {{3e-3, 100}, {3e-3, 300}}};
    while (scene->end_s < RUN_S) {
        for (uint32_t i = 0; i < 2 * COUNT_OF(PARTS); i++) {
            struct scene_kernel part = PARTS[i / 2][i % 2];
            scene_run(scene, i / 2, scene_vary(scene, workload->stretch * part.duration_s),
                      part.watts);
        }
    }
}

static void test_waits_are_not_taken_for_work(void **state)
{
    (void)state;
    check_workload(
        (struct workload){.title = "stalls at both ends", .play = play_stalls, .stretch = 1}, 20,
        0.05);
    check_workload(
        (struct workload){.title = "late returns", .play = play_late_returns, .stretch = 1}, 20,
        0.05);
    check_workload(
        (struct workload){.title = "uneven launches", .play = play_uneven_launches, .stretch = 1},
        20, 0.12);
}

static void test_a_change_of_power_within_a_call_is_not_taken_for_a_lag(void **state)
{
    (void)state;
    check_workload(
        (struct workload){.title = "a step of 54 ms", .play = play_training, .stretch = 1}, 20,
        0.2);
    check_workload(
        (struct workload){.title = "a step of 540 ms", .play = play_training, .stretch = 10}, 20,
        0.05);
}

/* The loop of `make demo`, whose sensor is so exact that one reading can make all of the misfit. */
static double misplaced_after_one_stall(int seed)
{
    static const struct scene_kernel DEMO[] = {
        {4.8e-3, 660}, {2.4e-3, 560}, {7.2e-3, 450}, {2.8e-3, 390}, {12e-3, 300}};
    struct scene scene = {.random = (uint64_t)seed, .marking.is_in_spans = true};
    size_t stalled_call = (size_t)scene_uniform(&scene, 100, 1600);
    for (size_t call = 0; scene.end_s < 10; call++) {
        uint32_t kernel = (uint32_t)(call % COUNT_OF(DEMO));
        scene_run(&scene, kernel, DEMO[kernel].duration_s * scene_uniform(&scene, 0.98, 1.02),
                  DEMO[kernel].watts);
        if (call == stalled_call)
            scene_run(&scene, kernel, 3e-3, SCENE_IDLE_W);
    }
    scene_sense(&scene, &(struct scene_sensor){.period_s = 0.02, .window_s = 0.02});
    struct fit_result result = scene_fit(&scene, &(struct fit_hints){.limit_w = 700}, 1);
    double misplaced = scene_misplaced(&scene, &result);
    fit_result_release(&result);
    scene_release(&scene);
    return misplaced;
}

static void test_one_short_stall_does_not_decide_the_timing(void **state)
{
    (void)state;
    double worst = 0;
    for (int seed = 1; seed <= REPEATS(12, 1); seed++)
        worst = fmax(worst, misplaced_after_one_stall(seed));
    print_message("after one stall, the worst misplaces %.2f%%\n", 100 * worst);
    assert_true(worst < 0.05);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_waits_are_not_taken_for_work),
        cmocka_unit_test(test_a_change_of_power_within_a_call_is_not_taken_for_a_lag),
        cmocka_unit_test(test_one_short_stall_does_not_decide_the_timing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
