/* The fit on input that overlaps, comes late, has gaps or makes no sense. */
#include <errno.h>

#include "support_fit.h"
#include "support_seeds.h"

static int64_t at(double time_s)
{
    return SCENE_START_NS + llround(time_s * 1e9);
}

static struct fit *create(void)
{
    struct fit *fit = fit_create(&(struct fit_hints){0});
    assert_non_null(fit);
    return fit;
}

static void draw(struct fit *fit, int from_s, int to_s, double watts)
{
    for (int tenth = 10 * from_s; tenth < 10 * to_s; tenth++)
        fit_add_step(
            fit, &(struct fit_step){at(tenth / 10.0), at((tenth + 1) / 10.0), watts / 10, false});
}

static struct fit_result finish(struct fit *fit, double end_s, double total_j)
{
    struct fit_result result;
    assert_int_equal(fit_finish(fit, at(0), at(end_s), total_j, &result), 0);
    fit_destroy(fit);
    assert_rows_add_up(&result, total_j);
    return result;
}

static void test_overlapping_regions_split_their_time_equally(void **state)
{
    (void)state;
    struct fit *fit = create();
    fit_add_span(fit, 0, at(0), at(10), 1);
    for (int64_t bin = at(0) / FIT_BIN_NS; bin < at(10) / FIT_BIN_NS; bin++)
        fit_add_bin(fit, 1, bin, 2 * FIT_BIN_NS, -1, 1);
    draw(fit, 0, 10, 300);
    draw(fit, 10, 20, 50);
    struct fit_result result = finish(fit, 20, 3500);
    assert_near(result.paths[0].self.joules, 1000, 5);
    assert_near(result.paths[1].self.joules, 2000, 10);
    assert_near(result.paths[0].self_s, 10.0 / 3, 0.002);
    assert_int_equal(result.paths[0].self.method, FIT_APPORTIONED);
    assert_int_equal(result.paths[1].self.method, FIT_APPORTIONED);
    fit_result_release(&result);
}

static void test_a_short_call_beside_a_long_one_has_half_of_its_time(void **state)
{
    (void)state;
    struct fit *fit = create();
    fit_add_span(fit, 0, at(0), at(10), 1);
    for (int call = 1; call < 1000; call++)
        fit_add_span(fit, 1, at(call / 100.0), at(call / 100.0 + 3e-4), 1);
    draw(fit, 0, 10, 100);
    struct fit_result result = finish(fit, 10, 1000);
    assert_near(result.paths[1].self_s, 0.15, 0.001);
    fit_result_release(&result);
}

static void test_an_overlap_is_split_equally_whatever_each_draws_alone(void **state)
{
    (void)state;
    struct fit *fit = create();
    fit_add_span(fit, 0, at(0), at(10), 1);
    fit_add_span(fit, 1, at(5), at(10), 1);
    draw(fit, 0, 5, 40);
    draw(fit, 5, 10, 300);
    struct fit_result result = finish(fit, 10, 1700);
    assert_near(result.paths[0].self.joules, 950, 10);
    assert_near(result.paths[1].self.joules, 750, 10);
    /* Either may have done all the work. */
    assert_true(energy_covers(&result.paths[0].self, 1690));
    assert_true(energy_covers(&result.paths[1].self, 10));
    assert_near(result.groups[0].energy.uncertainty_j, 0, 20);
    fit_result_release(&result);
}

static void test_a_span_that_comes_an_hour_late_gets_its_energy(void **state)
{
    (void)state;
    struct fit *fit = create();
    draw(fit, 0, 100, 50);
    draw(fit, 100, 3700, 300);
    fit_add_span(fit, 0, at(100), at(3700), 1);
    draw(fit, 3700, 3750, 50);
    struct fit_result result = finish(fit, 3750, 150 * 50 + 3600 * 300);
    assert_near(result.paths[0].self.joules, 3600 * 300, 500);
    assert_near(result.paths[0].self_s, 3600, 1e-3);
    assert_int_equal(result.paths[0].self.method, FIT_MEASURED);
    assert_near(result.outside.self.joules, 150 * 50, result.outside.self.uncertainty_j);
    assert_near(result.outside.self.uncertainty_j, 0, 2000);
    fit_result_release(&result);
}

static void test_energy_from_a_gap_goes_to_what_ran_in_it(void **state)
{
    (void)state;
    struct fit *fit = create();
    for (uint32_t path = 0; path < 3; path++)
        fit_add_span(fit, path, at(10 * path), at(10 * path + 10), 1);
    draw(fit, 0, 10, 100);
    draw(fit, 20, 30, 200);
    struct fit_result result = finish(fit, 30, 1000 + 3500 + 2000);
    const double true_j[] = {1000, 3500, 2000};
    for (size_t path = 0; path < 3; path++) {
        const struct fit_energy *energy = &result.paths[path].self;
        assert_near(energy->joules, true_j[path], fmin(energy->uncertainty_j, 0.05 * true_j[path]));
        assert_int_equal(energy->method, path == 1 ? FIT_APPORTIONED : FIT_MEASURED);
    }
    fit_result_release(&result);
}

static void test_a_gap_that_the_total_lacks_lowers_no_power(void **state)
{
    (void)state;
    struct fit *fit = create();
    fit_add_span(fit, 0, at(0), at(10), 1);
    fit_add_span(fit, 1, at(10), at(20), 1);
    draw(fit, 0, 10, 100);
    draw(fit, 10, 12, 400);
    draw(fit, 18, 20, 400);
    fit_set_unmeasured(fit, 6);
    struct fit_result result = finish(fit, 20, 2600);
    assert_near(result.paths[0].self.joules, 1000, 20);
    assert_near(result.paths[1].self.joules, 1600, 20);
    assert_near(result.paths[1].unmeasured_j, 2400, 50);
    assert_true(energy_covers(&result.paths[1].self, 3950));
    fit_result_release(&result);
}

static void test_a_sample_that_comes_in_two_steps_is_one_reading(void **state)
{
    (void)state;
    struct fit *fit = fit_create(&(struct fit_hints){.period_ns = 20 * NS_PER_MS});
    assert_non_null(fit);
    for (int sample = 0; sample < 100; sample++) {
        double from_s = sample * 0.02;
        fit_add_step(fit, &(struct fit_step){at(from_s), at(from_s + 0.005), 0.5, true});
        fit_add_step(fit, &(struct fit_step){at(from_s + 0.005), at(from_s + 0.02), 1.5, true});
    }
    struct fit_result result = finish(fit, 2, 200);
    assert_int_equal(result.reading_count, 100);
    fit_result_release(&result);
}

static void test_a_sliver_of_a_sample_is_no_reading(void **state)
{
    (void)state;
    struct fit *fit = fit_create(&(struct fit_hints){.period_ns = 20 * NS_PER_MS});
    assert_non_null(fit);
    for (int sample = 0; sample < 100; sample++) {
        double from_s = sample * 0.02;
        double cut_s = sample % 10 ? from_s : from_s + 1e-6;
        fit_add_step(fit, &(struct fit_step){at(from_s), at(cut_s), 0, true});
        fit_add_step(fit, &(struct fit_step){at(cut_s), at(from_s + 0.02), 2, true});
    }
    struct fit_result result = finish(fit, 2, 200);
    assert_int_equal(result.reading_count, 100);
    fit_result_release(&result);
}

static void test_without_marks_all_is_outside(void **state)
{
    (void)state;
    struct fit *fit = create();
    fit_add_path(fit, 0, FIT_NONE);
    draw(fit, 0, 5, 100);
    struct fit_result result = finish(fit, 5, 500);
    assert_int_equal(result.path_count, 1);
    assert_near(result.paths[0].self.joules, 0, 0);
    assert_near(result.outside.self.joules, 500, 1e-9);
    assert_int_equal(result.outside.self.method, FIT_MEASURED);
    fit_result_release(&result);
}

static void test_without_steps_the_total_is_shared_by_time(void **state)
{
    (void)state;
    struct fit *fit = create();
    fit_add_span(fit, 0, at(0), at(25), 1);
    struct fit_result result = finish(fit, 100, 8000);
    assert_near(result.paths[0].self.joules, 2000, 1e-3);
    assert_int_equal(result.paths[0].self.method, FIT_APPORTIONED);
    assert_true(result.paths[0].self.uncertainty_j >= 2000);
    fit_result_release(&result);
}

static void test_a_sensor_that_reads_zero_gives_zero(void **state)
{
    (void)state;
    struct fit *fit = create();
    fit_add_span(fit, 0, at(1), at(1.05), 1);
    draw(fit, 0, 5, 0);
    struct fit_result result = finish(fit, 5, 0);
    assert_near(result.paths[0].self.joules, 0, 0);
    fit_result_release(&result);
}

static void test_nonsense_is_left_out(void **state)
{
    (void)state;
    struct fit *fit = create();
    fit_add_path(fit, 0, 1);
    fit_add_path(fit, 1, 0);
    fit_add_path(fit, FIT_NONE, 0);
    fit_add_span(fit, 0, at(0), at(5), 1);
    fit_add_span(fit, 1, at(4), at(3), 1);
    fit_add_span(fit, 1, INT64_MIN, INT64_MAX, 1);
    fit_add_bin(fit, 1, INT64_MAX, 1, -1, 1);
    fit_add_bin(fit, 1, at(1) / FIT_BIN_NS, -5, -1, 1);
    fit_add_bin(fit, FIT_NONE, at(1) / FIT_BIN_NS, 5, -1, 1);
    draw(fit, 0, 5, 100);
    draw(fit, 2, 3, 900);
    fit_add_step(fit, &(struct fit_step){at(5), at(5.1), NAN, false});
    fit_add_step(fit, &(struct fit_step){at(5), at(5.1), -1, false});
    fit_add_step(fit, &(struct fit_step){at(5.1), at(5.1), 1, true});
    struct fit_result result = finish(fit, 5, 500);
    assert_int_equal(result.path_count, 2);
    assert_int_equal(result.reading_count, 50);
    assert_near(result.paths[0].self.joules, 500, 1e-3);
    assert_near(result.paths[1].self_s, 0, 0);
    assert_near(result.paths[1].inclusive.joules, 500, 1e-3);
    fit_result_release(&result);
}

static void test_an_impossible_ending_is_refused(void **state)
{
    (void)state;
    struct fit *fit = create();
    struct fit_result result;
    assert_int_equal(fit_finish(fit, at(1), at(1), 1, &result), -EINVAL);
    assert_int_equal(fit_finish(fit, at(0), at(1), NAN, &result), -EINVAL);
    assert_int_equal(fit_finish(fit, at(0), at(1), -1, &result), -EINVAL);
    assert_null(result.paths);
    fit_destroy(fit);
}

static void feed_at_random(struct fit *fit, struct scene *dice, double end_s)
{
    double longest_s = exp(scene_uniform(dice, log(0.02), log(8)));
    for (double time_s = 0; time_s < end_s;) {
        double next_s = time_s + scene_uniform(dice, 0, longest_s);
        uint32_t path = (uint32_t)scene_uniform(dice, 0, 6);
        double from_s = scene_uniform(dice, 0, 1) < 0.02 ? scene_uniform(dice, 0, time_s) : time_s;
        fit_add_span(fit, path, at(from_s), at(scene_uniform(dice, time_s, next_s)), 1);
        if (scene_uniform(dice, 0, 1) < 0.9)
            fit_add_step(fit, &(struct fit_step){at(time_s), at(next_s), scene_uniform(dice, 0, 40),
                                                 path > 2});
        time_s = next_s;
    }
}

static void test_rows_add_up_for_any_input(void **state)
{
    (void)state;
    struct scene dice = {0};
    for (int trial = 0; trial < REPEATS(60, 15); trial++) {
        struct fit *fit = fit_create(&(struct fit_hints){
            .window_ns = trial % 3 ? 0 : llround(scene_uniform(&dice, 0, 5e9)),
            .poll_ns = trial % 2 ? 0 : llround(exp(scene_uniform(&dice, 10, 22)))});
        double end_s = exp(scene_uniform(&dice, log(0.001), log(100)));
        for (uint32_t path = 1; path < 6; path++)
            fit_add_path(fit, path, path / 2);
        feed_at_random(fit, &dice, end_s);
        struct fit_result result = finish(fit, end_s, scene_uniform(&dice, 0, 1e4));
        fit_result_release(&result);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_overlapping_regions_split_their_time_equally),
        cmocka_unit_test(test_a_short_call_beside_a_long_one_has_half_of_its_time),
        cmocka_unit_test(test_an_overlap_is_split_equally_whatever_each_draws_alone),
        cmocka_unit_test(test_a_span_that_comes_an_hour_late_gets_its_energy),
        cmocka_unit_test(test_energy_from_a_gap_goes_to_what_ran_in_it),
        cmocka_unit_test(test_a_gap_that_the_total_lacks_lowers_no_power),
        cmocka_unit_test(test_a_sample_that_comes_in_two_steps_is_one_reading),
        cmocka_unit_test(test_a_sliver_of_a_sample_is_no_reading),
        cmocka_unit_test(test_without_marks_all_is_outside),
        cmocka_unit_test(test_without_steps_the_total_is_shared_by_time),
        cmocka_unit_test(test_a_sensor_that_reads_zero_gives_zero),
        cmocka_unit_test(test_nonsense_is_left_out),
        cmocka_unit_test(test_an_impossible_ending_is_refused),
        cmocka_unit_test(test_rows_add_up_for_any_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
