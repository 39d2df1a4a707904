/* What the fit makes of each kind of run. */
#include "support_fit.h"

static const struct scene_sensor COUNTER = {
    .period_s = 0.1, .window_s = 0.1, .lag_s = 0.003, .noise = 0.02, .poll_s = 0.02};
static const struct fit_hints HINTS = {.period_ns = 100 * NS_PER_MS};
static const struct scene_kernel KERNELS[] = {
    {0.001, 380}, {0.002, 90}, {0.0005, 250}, {0.003, 160}, {0.0015, 310}};

/* No sensor resolves a loop of these. */
static const struct scene_kernel TINY_KERNELS[] = {{1e-4, 380}, {2e-4, 90}, {5e-5, 250}};

struct play {
    struct scene scene;
    struct fit_result result;
};

static int setup(void **state)
{
    *state = test_calloc(1, sizeof(struct play));
    return 0;
}

static int teardown(void **state)
{
    struct play *play = *state;
    fit_result_release(&play->result);
    scene_release(&play->scene);
    test_free(play);
    return 0;
}

static const struct fit_row *sense_and_fit(struct play *play, const struct scene_sensor *sensor)
{
    scene_sense(&play->scene, sensor);
    play->result = scene_fit(&play->scene, &HINTS, 0);
    return play->result.paths;
}

/* The interval holds the truth, and is no wider than `most_share` of it. */
#define assert_energy(energy, expected_method, true_j, most_share)                                 \
    do {                                                                                           \
        assert_string_equal(fit_method_name((energy).method), expected_method);                    \
        assert_near((energy).joules, true_j, (energy).uncertainty_j);                              \
        assert_near((energy).uncertainty_j, 0, (most_share) * (true_j));                           \
    } while (0)

static void test_long_regions_are_measured_whatever_their_power_does(void **state)
{
    struct play *play = *state;
    scene_run(&play->scene, FIT_NONE, 3, SCENE_IDLE_W);
    scene_run(&play->scene, 0, 10, 300);
    for (int i = 0; i < 50; i++)
        scene_run(&play->scene, 1, 1, i % 10 < 5 ? 100 : 400);
    scene_run(&play->scene, 2, 5, 150);
    const struct fit_row *rows = sense_and_fit(play, &COUNTER);
    assert_energy(rows[0].self, "measured", 3000, 0.02);
    assert_energy(rows[1].self, "measured", 12500, 0.02);
    assert_energy(rows[2].self, "measured", 750, 0.04);
    assert_energy(play->result.outside.self, "measured", 180, 0.15);
    assert_near(rows[1].self_s, 50, 1e-4);
}

static void test_the_sensor_is_found_without_hints(void **state)
{
    struct play *play = *state;
    struct scene_sensor sensor = {0.10115, 0.025, 0.04, 0.02, 0.02, 0, true};
    scene_mix(&play->scene, KERNELS, COUNT_OF(KERNELS), 20);
    scene_sense(&play->scene, &sensor);
    play->result = scene_fit(&play->scene, &(struct fit_hints){0}, 0);
    assert_near(seconds_of(play->result.period_ns), 0.10115, 3e-5);
    assert_near(seconds_of(play->result.window_ns), 0.025, 0.001);
    assert_near(seconds_of(play->result.lag_ns), 0.04 + sensor.poll_s / 2, 0.002);
}

static void test_a_counter_that_moves_at_every_look_is_fitted(void **state)
{
    struct play *play = *state;
    scene_mix(&play->scene, KERNELS, COUNT_OF(KERNELS), 10);
    scene_sense(&play->scene, &(struct scene_sensor){0.02, 0.02, 0, 0.02, 0, 0.003, false});
    play->result = scene_fit(&play->scene, &(struct fit_hints){.period_ns = NS_PER_MS}, 0);
    assert_near(scene_misplaced(&play->scene, &play->result), 0, 0.01);
}

static void test_kernels_in_one_proportion_form_a_group(void **state)
{
    struct play *play = *state;
    struct scene *scene = &play->scene;
    while (scene->end_s < 30) {
        scene_loop(scene, TINY_KERNELS, 2, scene_uniform(scene, 0.05, 0.5));
        for (double end_s = scene->end_s + scene_uniform(scene, 0.05, 0.5); scene->end_s < end_s;)
            scene_launch(scene, KERNELS, 2);
    }
    const struct fit_row *rows = sense_and_fit(play, &COUNTER);
    assert_int_not_equal(rows[0].group, FIT_NONE);
    assert_int_equal(rows[1].group, rows[0].group);
    assert_int_equal(rows[2].group, FIT_NONE);
    /* All that is known of a member is that it drew no more than its group. */
    double group_j = scene_true_j(scene, 0) + scene_true_j(scene, 1);
    for (uint32_t member = 0; member < 2; member++)
        assert_energy(rows[member].self, "apportioned", scene_true_j(scene, member),
                      group_j / scene_true_j(scene, member));
    assert_energy(rows[2].self, "fitted", scene_true_j(scene, 2), 0.03);
    assert_energy(play->result.groups[rows[0].group].energy, "fitted", group_j, 0.04);
}

static void set_parents(struct scene *scene, const uint32_t *parents, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *(uint32_t *)ARRAY_PUSH(&scene->parents) = parents[i];
}

static void test_a_parent_is_known_better_than_its_children(void **state)
{
    struct play *play = *state;
    set_parents(&play->scene, (const uint32_t[]){3, 3, 3, FIT_NONE}, 4);
    scene_run(&play->scene, FIT_NONE, 2, SCENE_IDLE_W);
    for (int i = 0; i < 3000; i++) {
        for (uint32_t k = 0; k < 3; k++) {
            scene_run(&play->scene, 3, 1e-5, SCENE_IDLE_W);
            scene_run(&play->scene, k, KERNELS[k].duration_s, KERNELS[k].watts);
        }
    }
    const struct fit_row *rows = sense_and_fit(play, &COUNTER);
    assert_energy(rows[3].inclusive, "measured", play->scene.joules - 2 * SCENE_IDLE_W, 0.02);
    assert_energy(rows[0].inclusive, "apportioned", scene_true_j(&play->scene, 0), 1);
    assert_near(rows[3].inclusive.joules,
                rows[0].self.joules + rows[1].self.joules + rows[2].self.joules +
                    rows[3].self.joules,
                1e-6);
}

static void test_a_kernel_that_fills_most_of_a_steady_loop_is_still_apportioned(void **state)
{
    struct play *play = *state;
    scene_loop(&play->scene, (const struct scene_kernel[]){{0.003, 300}, {0.0003, 70}}, 2, 30);
    const struct fit_row *rows = sense_and_fit(play, &COUNTER);
    assert_energy(rows[0].self, "apportioned", scene_true_j(&play->scene, 0), 0.3);
}

static void test_a_long_steady_loop_gains_no_false_confidence(void **state)
{
    struct play *play = *state;
    scene_loop(&play->scene, TINY_KERNELS, COUNT_OF(TINY_KERNELS), 200);
    const struct fit_row *rows = sense_and_fit(play, &COUNTER);
    for (uint32_t k = 0; k < COUNT_OF(TINY_KERNELS); k++)
        assert_energy(rows[k].self, "apportioned", scene_true_j(&play->scene, k), 5);
}

static void test_a_noisy_loop_is_separated_in_a_longer_run(void **state)
{
    struct play *play = *state;
    scene_loop(&play->scene, KERNELS, COUNT_OF(KERNELS), 30);
    assert_int_equal(sense_and_fit(play, &COUNTER)[3].self.method, FIT_APPORTIONED);
    double ratio = play->result.longer_ratio;
    assert_in_range(ratio, 3, 30);

    fit_result_release(&play->result);
    play->scene.steps.count = 0;
    scene_loop(&play->scene, KERNELS, COUNT_OF(KERNELS), 30 * (ratio - 1));
    const struct fit_row *rows = sense_and_fit(play, &COUNTER);
    assert_int_equal(rows[3].self.method, FIT_FITTED);
    assert_near(scene_covered(&play->scene, &play->result), 1, 0.01);
}

/* Paths 0 and 1 are the two callers. The 1,000 others are five kernels, called from 200 places. */
static void test_a_kernel_has_one_power_wherever_it_is_called(void **state)
{
    struct play *play = *state;
    struct scene *scene = &play->scene;
    struct scene_kernel kernels[1002];
    for (uint32_t path = 0; path < COUNT_OF(kernels); path++) {
        kernels[path] = KERNELS[path % 5];
        *(uint32_t *)ARRAY_PUSH(&scene->parents) = path < 2 ? FIT_NONE : path % 5 < 2;
        *(uint32_t *)ARRAY_PUSH(&scene->likes) = path < 7 ? path : path - 5;
    }
    while (scene->end_s < 30) {
        uint32_t favourite = (uint32_t)scene_uniform(scene, 0, 5);
        for (int call = 0; call < 100; call++) {
            uint32_t kernel = call % 2 ? favourite : (uint32_t)scene_uniform(scene, 0, 5);
            scene_launch(scene, kernels, 2 + kernel + 5 * (uint32_t)scene_uniform(scene, 0, 200));
        }
    }
    const struct fit_row *rows = sense_and_fit(play, &COUNTER);
    double caller_j = 0;
    for (uint32_t path = 2; path < COUNT_OF(kernels); path++) {
        const struct fit_row *first = &rows[2 + (path - 2) % 5];
        double watts = rows[path].self.joules / rows[path].self_s;
        assert_near(watts, first->self.joules / first->self_s, 0.002 * watts);
        assert_energy(rows[path].self, "fitted", scene_true_j(scene, path), 1);
        caller_j += path % 5 < 2 ? scene_true_j(scene, path) : 0;
    }
    assert_energy(rows[1].inclusive, "fitted", caller_j, 0.05);
}

static void test_a_region_is_read_directly_beside_one_whose_power_changes(void **state)
{
    struct play *play = *state;
    scene_run(&play->scene, 0, 1, SCENE_IDLE_W);
    scene_run(&play->scene, 1, 1, SCENE_IDLE_W);
    scene_run(&play->scene, 1, 3, 300);
    scene_run(&play->scene, 2, 0.5, SCENE_IDLE_W);
    const struct fit_row *rows =
        sense_and_fit(play, &(struct scene_sensor){0.02, 0.02, 0.003, 0.003, 0, 0, true});
    assert_near(rows[0].self.joules, 60, fmin(rows[0].self.uncertainty_j, 3));
    assert_near(rows[2].self.joules, 30, fmin(rows[2].self.uncertainty_j, 3));
    assert_energy(rows[1].self, "measured", 960, 0.03);
}

static void test_no_row_is_below_idle_or_above_the_limit(void **state)
{
    struct play *play = *state;
    /* The readings are best matched by powers that the device cannot draw. */
    for (int i = 0; i < 300; i++) {
        scene_run(&play->scene, 0, scene_uniform(&play->scene, 0.001, 0.002), 5000);
        scene_run(&play->scene, 1, scene_uniform(&play->scene, 0.001, 0.02), 0);
        scene_run(&play->scene, 2, scene_uniform(&play->scene, 0.05, 0.1), 200);
    }
    scene_sense(&play->scene, &COUNTER);
    play->result = scene_fit(&play->scene, &(struct fit_hints){.limit_w = 400, .idle_w = 60}, 0);
    for (size_t path = 0; path < 3; path++) {
        const struct fit_row *row = &play->result.paths[path];
        assert_near(row->self.joules / row->self_s, 230, 170.01);
    }
}

/* The host launches two kernels in 2 ms each, and then waits for both. */
static void test_host_times_allow_for_work_that_follows_them(void **state)
{
    struct play *play = *state;
    for (int i = 0; i < 300; i++) {
        scene_run(&play->scene, 0, 0.002, 300);
        scene_run(&play->scene, 1, 0.002, 300);
        scene_run(&play->scene, 2, 0.046, 300);
        scene_run(&play->scene, FIT_NONE, scene_uniform(&play->scene, 0, 0.02), SCENE_IDLE_W);
    }
    scene_run(&play->scene, 3, 20, 200);
    scene_sense(&play->scene, &COUNTER);
    play->result =
        scene_fit(&play->scene, &(struct fit_hints){.mark_doubt_ns = 421 * NS_PER_MS}, 0);
    const struct fit_row *rows = play->result.paths;
    assert_energy(rows[0].self, "apportioned", 300 * 0.025 * 300, 4);
    assert_energy(rows[2].self, "apportioned", 300 * 0.046 * SCENE_IDLE_W, 10);
    assert_energy(rows[3].self, "measured", 4000, 0.08);
}

static void test_a_run_too_short_to_fit_is_apportioned(void **state)
{
    struct play *play = *state;
    scene_run(&play->scene, 0, 0.1, 380);
    scene_run(&play->scene, 1, 0.3, 70);
    const struct fit_row *rows = sense_and_fit(play, &COUNTER);
    assert_energy(rows[0].self, "apportioned", 38, 1.5);
    assert_energy(rows[1].self, "apportioned", 21, 2.5);
    assert_near(rows[1].self.joules, 3 * rows[0].self.joules, 1e-3);
    assert_int_equal(play->result.groups[rows[0].group].member_count, 2);
    assert_int_equal(play->result.period_ns, 0);
}

static void test_the_order_of_arrival_changes_nothing(void **state)
{
    struct play *play = *state;
    scene_mix(&play->scene, KERNELS, COUNT_OF(KERNELS), 100);
    const struct fit_row *rows = sense_and_fit(play, &COUNTER);
    assert_near(scene_misplaced(&play->scene, &play->result), 0, 0.01);
    for (int lead_s = -7; lead_s <= 7; lead_s += 14) {
        struct fit_result other = scene_fit(&play->scene, &HINTS, lead_s);
        for (size_t k = 0; k < COUNT_OF(KERNELS); k++)
            assert_near(other.paths[k].self.joules, rows[k].self.joules, 1e-6);
        fit_result_release(&other);
    }
}

/* Real power takes time to rise and fall, and grows as the chip warms. */
static void test_power_that_creeps_and_carries_over_is_covered(void **state)
{
    struct play *play = *state;
    struct scene plan = {0};
    scene_mix(&plan, KERNELS, COUNT_OF(KERNELS), 60);
    double watts = SCENE_IDLE_W;
    ARRAY_EACH(const struct scene_event, event, &plan.events) {
        double duration_s = event->to_s - event->from_s;
        double target_w = event->watts * (1 + 0.1 * event->from_s / plan.end_s);
        double settled = -expm1(-duration_s / 1e-4);
        scene_run(&play->scene, event->path, duration_s,
                  target_w + (watts - target_w) * settled * 1e-4 / duration_s);
        watts += (target_w - watts) * settled;
    }
    scene_release(&plan);
    const struct fit_row *rows = sense_and_fit(play, &COUNTER);
    for (uint32_t k = 0; k < COUNT_OF(KERNELS); k++)
        assert_energy(rows[k].self, "fitted", scene_true_j(&play->scene, k), 0.2);
}

static void test_two_hundred_kernels_keep_their_coverage(void **state)
{
    struct play *play = *state;
    struct scene *scene = &play->scene;
    struct scene_kernel kernels[200];
    for (size_t k = 0; k < COUNT_OF(kernels); k++)
        kernels[k] =
            (struct scene_kernel){scene_uniform(scene, 3e-4, 3e-3), scene_uniform(scene, 70, 380)};
    scene_mix(scene, kernels, COUNT_OF(kernels), 300);
    const struct fit_row *rows = sense_and_fit(play, &COUNTER);
    int covered = 0;
    int fitted = 0;
    for (uint32_t k = 0; k < COUNT_OF(kernels); k++) {
        covered += energy_covers(&rows[k].self, scene_true_j(scene, k));
        fitted += rows[k].self.method == FIT_FITTED;
    }
    double misplaced = scene_misplaced(scene, &play->result);
    print_message("misplaced %.1f%%, %d covered, %d fitted\n", 100 * misplaced, covered, fitted);
    assert_in_range(covered, 180, 200);
    assert_in_range(fitted, 150, 200);
    assert_near(misplaced, 0, 0.1);
}

static void test_the_largest_paths_are_fitted_however_late_they_come(void **state)
{
    enum {
        SMALL = 20000,
        LARGE = 256
    };
    struct play *play = *state;
    struct scene *scene = &play->scene;
    for (uint32_t path = 0; path < SMALL; path++)
        scene_run(scene, path, 0.002, path % 2 ? 100 : 200);
    for (uint32_t call = 0; call < 4 * LARGE; call++) {
        uint32_t large = (call * (2 * (call / LARGE) + 1)) % LARGE;
        scene_run(scene, SMALL + large, 0.08, 70 + large * 97 % 310);
    }
    const struct fit_row *rows = sense_and_fit(play, &COUNTER);
    int covered = 0;
    for (uint32_t path = SMALL; path < SMALL + LARGE; path++) {
        assert_int_equal(rows[path].self.method, FIT_FITTED);
        covered += energy_covers(&rows[path].self, scene_true_j(scene, path));
    }
    assert_in_range(covered, 0.9 * LARGE, LARGE);
    for (uint32_t path = 0; path < SMALL; path++)
        assert_energy(rows[path].self, "apportioned", path % 2 ? 0.2 : 0.4, 8);
}

int main(void)
{
#define PLAY(test) cmocka_unit_test_setup_teardown(test, setup, teardown)
    const struct CMUnitTest tests[] = {
        PLAY(test_long_regions_are_measured_whatever_their_power_does),
        PLAY(test_the_sensor_is_found_without_hints),
        PLAY(test_a_counter_that_moves_at_every_look_is_fitted),
        PLAY(test_kernels_in_one_proportion_form_a_group),
        PLAY(test_a_parent_is_known_better_than_its_children),
        PLAY(test_a_kernel_that_fills_most_of_a_steady_loop_is_still_apportioned),
        PLAY(test_a_long_steady_loop_gains_no_false_confidence),
        PLAY(test_a_noisy_loop_is_separated_in_a_longer_run),
        PLAY(test_a_kernel_has_one_power_wherever_it_is_called),
        PLAY(test_a_region_is_read_directly_beside_one_whose_power_changes),
        PLAY(test_no_row_is_below_idle_or_above_the_limit),
        PLAY(test_host_times_allow_for_work_that_follows_them),
        PLAY(test_a_run_too_short_to_fit_is_apportioned),
        PLAY(test_the_order_of_arrival_changes_nothing),
        PLAY(test_power_that_creeps_and_carries_over_is_covered),
        PLAY(test_two_hundred_kernels_keep_their_coverage),
        PLAY(test_the_largest_paths_are_fitted_however_late_they_come),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
