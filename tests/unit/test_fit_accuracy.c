/* How much energy the fit misplaces, and whether it knows. ERGTOP_SEEDS=20 prints the figures of
 * docs/performance.md. */
#include "support_loops.h"

enum {
    KERNEL_COUNT = SCENE_KERNEL_COUNT
};

static int seeds;

static const double MOST_MISPLACED = 0.03;
static const double LEAST_COVERED = 0.9;

struct setting {
    const char *title;
    struct scene_sensor sensor;
    struct fit_hints hints;
};

#define HINTS(period_ms, window_ms)                                                                \
    {                                                                                              \
        .period_ns = (period_ms)*NS_PER_MS, .window_ns = (window_ms)*NS_PER_MS                     \
    }

/* The sensor's fields: period, window, lag, noise, poll, wander, integrated. */
static const struct setting COUNTER = {
    "counter", {0.1, 0.1, 0.003, 0.02, 0.02, 0, false}, HINTS(100, 100)};
static const struct setting CREEPING = {
    "counter, 99.97 ms", {0.09997, 0.09997, 0.003, 0.02, 0.02, 0, false}, HINTS(100, 100)};
static const struct setting UNHINTED = {
    "101.15 ms, 70 ms late, no hints", {0.10115, 0.10115, 0.07, 0.02, 0.02, 0, true}, HINTS(0, 0)};
static const struct setting WANDERING = {
    "counter, 100 to 106 ms", {0.103, 0.103, 0.003, 0.02, 0.02, 0.003, false}, HINTS(100, 100)};
static const struct setting HISTORY = {
    "20 ms history", {0.02, 0.02, 0.003, 0.02, 0, 0, true}, HINTS(20, 20)};
static const struct setting PART_TIME = {
    "25 ms of each 100", {0.1, 0.025, 0.003, 0.02, 0.02, 0, true}, HINTS(100, 25)};
static const struct setting SECRETLY_PART_TIME = {
    "25 ms, taken for 100", {0.10115, 0.025, 0.003, 0.02, 0.02, 0, false}, HINTS(100, 100)};
static const struct setting SLOW = {
    "1 s means", {0.1, 1, 0.003, 0.02, 0.02, 0, true}, HINTS(100, 1000)};

struct tally {
    double misplaced[MOST_SEEDS];
    double by_time[MOST_SEEDS];
    double uncertainty[MOST_SEEDS];
    int covered;
    int apportioned;
    int wrong_and_unflagged;
};

typedef void workload_fn(struct scene *scene, const struct scene_kernel *kernels, uint32_t count,
                         double duration_s);

static void count_in(struct tally *tally, int seed, const struct scene *scene,
                     const struct fit_result *result)
{
    tally->misplaced[seed] = scene_misplaced(scene, result);
    for (uint32_t k = 0; k < KERNEL_COUNT; k++) {
        const struct fit_row *row = &result->paths[k];
        double true_j = scene_true_j(scene, k);
        bool covers = energy_covers(&row->self, true_j);
        tally->covered += covers;
        tally->apportioned += row->self.method == FIT_APPORTIONED;
        tally->wrong_and_unflagged += !covers && row->self.method != FIT_APPORTIONED;
        tally->uncertainty[seed] += row->self.uncertainty_j / scene->joules;
        tally->by_time[seed] += fabs(row->self_s / scene->end_s - true_j / scene->joules);
        assert_int_not_equal(row->self.method, FIT_MEASURED);
    }
}

static double median(double *values)
{
    return median_of(values, (size_t)seeds);
}

static struct tally play(const struct setting *setting, workload_fn *workload, double stretch)
{
    struct tally tally = {0};
    for (int seed = 0; seed < seeds; seed++) {
        struct scene scene = {.random = (uint64_t)seed + 1};
        struct scene_kernel kernels[KERNEL_COUNT];
        scene_draw_kernels(&scene, kernels, stretch);
        workload(&scene, kernels, KERNEL_COUNT, RUN_S);
        scene_sense(&scene, &setting->sensor);
        struct fit_result result = scene_fit(&scene, &setting->hints, seed % 7 - 3);
        count_in(&tally, seed, &scene, &result);
        fit_result_release(&result);
        scene_release(&scene);
    }
    double typical = median(tally.misplaced);
    print_message("%-32s misplaced %5.2f%% (worst %5.2f%%, by time %4.1f%%), stated %5.1f%%; "
                  "of %d kernels %d covered, %d apportioned\n",
                  setting->title, 100 * typical, 100 * tally.misplaced[seeds - 1],
                  100 * median(tally.by_time), 100 * median(tally.uncertainty),
                  seeds * KERNEL_COUNT, tally.covered, tally.apportioned);
    assert_statistic(tally.covered >= LEAST_COVERED * seeds * KERNEL_COUNT);
    return tally;
}

static void test_a_changing_mix_is_separated(void **state)
{
    (void)state;
    const struct setting *settings[] = {&COUNTER, &CREEPING,  &UNHINTED,          &WANDERING,
                                        &HISTORY, &PART_TIME, &SECRETLY_PART_TIME};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        struct tally tally = play(settings[i], scene_mix, 1);
        assert_statistic(median(tally.misplaced) <= MOST_MISPLACED);
        /* Covering the truth is easy for intervals that say nothing. */
        assert_statistic(median(tally.uncertainty) < median(tally.by_time) / 2);
        assert_statistic(tally.apportioned <= seeds * KERNEL_COUNT / 10);
    }
}

static void test_means_over_a_second_still_beat_sharing_by_time(void **state)
{
    (void)state;
    struct tally tally = play(&SLOW, scene_mix, 1);
    assert_statistic(median(tally.misplaced) < median(tally.by_time) / 4);
}

static void test_a_steady_loop_is_apportioned_or_right(void **state)
{
    (void)state;
    const struct setting *settings[] = {&COUNTER, &CREEPING, &HISTORY, &PART_TIME};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        assert_statistic(play(settings[i], scene_loop, 1).wrong_and_unflagged == 0);
}

/* A wrong lag moves power from each kernel to its neighbour, and matches almost as well. */
static void test_a_loop_about_as_long_as_the_period_keeps_its_coverage(void **state)
{
    (void)state;
    const double stretches[] = {4, 12};
    for (size_t i = 0; i < COUNT_OF(stretches); i++) {
        assert_statistic(play(&COUNTER, scene_loop, stretches[i]).wrong_and_unflagged <= seeds / 4);
        assert_statistic(play(&PART_TIME, scene_loop, stretches[i]).wrong_and_unflagged <=
                         seeds / 4);
    }
}

int main(void)
{
    seeds = (int)count_seeds(REPEATS(6, 1));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_changing_mix_is_separated),
        cmocka_unit_test(test_means_over_a_second_still_beat_sharing_by_time),
        cmocka_unit_test(test_a_steady_loop_is_apportioned_or_right),
        cmocka_unit_test(test_a_loop_about_as_long_as_the_period_keeps_its_coverage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
