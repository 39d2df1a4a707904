#include "support_loops.h"

#include <stdlib.h>

static void play_loop(struct scene *scene, const struct workload *workload)
{
    struct scene_kernel kernels[SCENE_KERNEL_COUNT];
    scene_draw_kernels(scene, kernels, workload->stretch);
    scene_loop(scene, kernels, SCENE_KERNEL_COUNT, RUN_S);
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

/* A history of 20 ms, or a counter of 100 ms that is polled. The fit is told no lag. */
static struct fit_result sense_and_fit(struct scene *scene, int period_ms, bool has_gpu_times)
{
    struct scene_sensor sensor = {.period_s = period_ms / 1e3,
                                  .window_s = period_ms / 1e3,
                                  .lag_s = scene_uniform(scene, 0, 0.006),
                                  .noise = 0.003,
                                  .poll_s = period_ms > 20 ? 0.02 : 0,
                                  .integrated = period_ms == 20};
    scene_sense(scene, &sensor);
    int64_t period_ns = period_ms * NS_PER_MS;
    return scene_fit(scene,
                     &(struct fit_hints){.period_ns = period_ns,
                                         .window_ns = period_ns,
                                         .has_gpu_times = has_gpu_times},
                     0);
}

size_t count_seeds(size_t usual)
{
    const char *text = getenv("ERGTOP_SEEDS");
    return text ? (size_t)fmax(fmin(strtod(text, NULL), MOST_SEEDS), 1) : usual;
}

void check_workload(struct workload workload, int period_ms, double most_misplaced)
{
    /* A real step has a million calls. */
    size_t seeds = count_seeds(workload.step ? 1 : REPEATS(5, 1));
    double misplaced[MOST_SEEDS];
    double by_time[MOST_SEEDS];
    double covered = 0;
    for (int seed = 0; seed < (int)seeds; seed++) {
        struct scene scene = scene_of_real_gpu(seed);
        scene.marking = workload.marking;
        workload.play(&scene, &workload);
        struct fit_result result = sense_and_fit(&scene, period_ms, workload.step);
        misplaced[seed] = scene_misplaced(&scene, &result);
        by_time[seed] = scene_misplaced_by_time(&scene, &result);
        covered += scene_covered(&scene, &result) / (double)seeds;
        assert_statistic(misplaced[seed] < 1.25 * by_time[seed] + 0.02);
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

void check_loops(struct marking marking)
{
    check_workload((struct workload){"a steady loop", play_loop, 1, NULL, marking}, 20, 0.05);
    check_workload((struct workload){"a steady loop", play_loop, 1, NULL, marking}, 100, 0.12);
    check_workload((struct workload){"ten times as long", play_loop, 10, NULL, marking}, 20, 0.01);
    check_workload((struct workload){"a loop with stalls", play_stalls, 1, NULL, marking}, 100,
                   0.08);
}
