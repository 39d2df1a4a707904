/* Counter arithmetic: wraps, resets, steps backwards, stalls and jumps. */
#include "model/counter.h"
#include "support.h"

/* A counter of joules on a card that cannot draw more than 500 W. */
static const struct counter_traits ENERGY = {.most_per_s = 500};

struct meter {
    struct counter_traits traits;
    struct counter counter;
    struct counter_step step; /* the latest */
    int64_t time_ns;
    uint64_t total;
};

static enum counter_event read_after(struct meter *meter, int64_t wait_ms, uint64_t count)
{
    meter->time_ns += wait_ms * NS_PER_MS;
    meter->step = counter_advance(&meter->counter, &meter->traits, count, meter->time_ns);
    meter->total += meter->step.gained;
    return meter->step.event;
}

static struct meter meter_at(struct counter_traits traits, uint64_t count)
{
    struct meter meter = {.traits = traits};
    assert_int_equal(read_after(&meter, 1000, count), COUNTER_STARTED);
    return meter;
}

/* NaN if the latest step has none. */
static double rate_per_s(const struct meter *meter)
{
    return meter->step.span_ns ? (double)meter->step.gained / seconds_of(meter->step.span_ns) : NAN;
}

static void the_rate_is_exact_even_near_the_top_of_64_bits(void **state)
{
    (void)state;
    struct meter meter = meter_at(ENERGY, UINT64_MAX - 51);
    assert_int_equal(read_after(&meter, 250, UINT64_MAX - 1), COUNTER_MOVED);
    assert_near(rate_per_s(&meter), 200, 0);
    assert_int_equal(meter.step.from_ns, NS_PER_S);
}

static void a_wrap_loses_nothing(void **state)
{
    (void)state;
    const uint64_t wrap_uj = 262143328850;
    struct meter meter = meter_at((struct counter_traits){.wrap = wrap_uj, .most_per_s = 5e8}, 0);
    for (uint64_t second = 1; second <= 3600; second++) {
        assert_int_equal(read_after(&meter, 1000, second * 300000000 % wrap_uj), COUNTER_MOVED);
        assert_near(rate_per_s(&meter), 3e8, 0);
    }
    assert_int_equal(meter.total, UINT64_C(3600) * 300000000);
}

static void a_reset_is_not_taken_for_a_wrap(void **state)
{
    (void)state;
    struct meter meter =
        meter_at((struct counter_traits){.wrap = 262143, .most_per_s = 500}, 90000);
    assert_int_equal(read_after(&meter, 1000, 40), COUNTER_RESET);
    assert_int_equal(read_after(&meter, 1000, 140), COUNTER_MOVED);
    assert_int_equal(meter.total, 100);
}

static void a_silence_that_could_hide_a_turn_starts_afresh(void **state)
{
    (void)state;
    struct meter meter = meter_at((struct counter_traits){.turn = 5000, .most_per_s = 500}, 0);
    assert_int_equal(read_after(&meter, 9000, 900), COUNTER_MOVED);
    assert_int_equal(read_after(&meter, 10000, 950), COUNTER_STARTED);
    assert_int_equal(meter.total, 900);
}

static void a_passing_step_backwards_counts_nothing_twice(void **state)
{
    (void)state;
    struct meter meter = meter_at(ENERGY, 10000);
    assert_int_equal(read_after(&meter, 1000, 9950), COUNTER_BEHIND);
    assert_int_equal(read_after(&meter, 1000, 10200), COUNTER_MOVED);
    assert_int_equal(meter.total, 200);
    assert_true(isnan(rate_per_s(&meter)));
    read_after(&meter, 1000, 10300);
    assert_near(rate_per_s(&meter), 100, 0);
}

static void a_lasting_step_backwards_becomes_the_new_origin(void **state)
{
    (void)state;
    struct meter meter = meter_at(ENERGY, 10000);
    for (uint64_t second = 0; second < 5; second++)
        assert_int_equal(read_after(&meter, 1000, 9600 + 10 * second), COUNTER_BEHIND);
    assert_int_equal(read_after(&meter, 1000, 9650), COUNTER_RESET);
    read_after(&meter, 1000, 9660);
    assert_int_equal(meter.total, 10);
}

static void a_fall_that_could_not_be_made_up_loses_one_reading(void **state)
{
    (void)state;
    struct meter meter = meter_at(ENERGY, 10000);
    assert_int_equal(read_after(&meter, 1000, 6000), COUNTER_RESET);
    assert_int_equal(read_after(&meter, 1000, 6100), COUNTER_MOVED);
    assert_int_equal(read_after(&meter, 1000, 10300), COUNTER_JUMPED);
    assert_int_equal(meter.total, 100);
}

static void an_impossible_jump_is_left_out_whether_it_lasts_or_not(void **state)
{
    (void)state;
    struct meter lasting = meter_at(ENERGY, 10000);
    assert_int_equal(read_after(&lasting, 1000, 13868), COUNTER_JUMPED);
    struct meter passing = lasting;
    read_after(&lasting, 1000, 13968);
    assert_int_equal(lasting.total, 100);

    assert_int_equal(read_after(&passing, 1000, 10200), COUNTER_RESET);
    read_after(&passing, 1000, 10300);
    assert_int_equal(passing.total, 100);
}

static void a_jump_is_judged_since_the_last_move_and_gives_no_rate(void **state)
{
    (void)state;
    struct meter meter = meter_at(ENERGY, 0);
    for (int second = 0; second < 9; second++)
        assert_int_equal(read_after(&meter, 1000, 0), COUNTER_STILL);
    assert_int_equal(read_after(&meter, 1000, 3000), COUNTER_MOVED);
    assert_int_equal(meter.total, 3000);
    assert_true(isnan(rate_per_s(&meter)));
}

static void a_counter_that_may_stand_still_gives_a_true_zero(void **state)
{
    (void)state;
    struct meter meter = meter_at((struct counter_traits){.may_stand_still = true}, 500);
    assert_int_equal(read_after(&meter, 1000, 500), COUNTER_MOVED);
    assert_near(rate_per_s(&meter), 0, 0);
    read_after(&meter, 1000, 600);
    assert_near(rate_per_s(&meter), 100, 0);
}

static void a_gain_across_a_missed_read_counts_but_gives_no_rate(void **state)
{
    (void)state;
    struct meter meter = meter_at(ENERGY, 0);
    counter_note_missed_read(&meter.counter);
    read_after(&meter, 2000, 200);
    assert_true(isnan(rate_per_s(&meter)));
    read_after(&meter, 1000, 300);
    assert_near(rate_per_s(&meter), 100, 0);
    assert_int_equal(meter.total, 300);
}

static void the_period_of_a_slow_sensor_is_measured(void **state)
{
    (void)state;
    struct meter meter = meter_at(ENERGY, 0);
    for (uint64_t time_ms = 30; time_ms <= 9000; time_ms += 30) {
        bool moved = read_after(&meter, 30, time_ms / 100 * 20) == COUNTER_MOVED;
        if (moved && time_ms > 3000)
            assert_near(rate_per_s(&meter), 200, 2);
    }
    assert_near(seconds_of(counter_period_ns(&meter.counter)), 0.1, 0.001);
    assert_int_equal(meter.total, 1800);
}

static void one_hiccup_is_no_period(void **state)
{
    (void)state;
    struct meter meter = meter_at(ENERGY, 0);
    for (uint64_t read = 1; read <= 10; read++)
        read_after(&meter, 100, 10 * (read == 5 ? 4 : read));
    assert_int_equal(counter_period_ns(&meter.counter), 0);
    assert_near(rate_per_s(&meter), 100, 1e-9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rate_is_exact_even_near_the_top_of_64_bits),
        cmocka_unit_test(a_wrap_loses_nothing),
        cmocka_unit_test(a_reset_is_not_taken_for_a_wrap),
        cmocka_unit_test(a_silence_that_could_hide_a_turn_starts_afresh),
        cmocka_unit_test(a_passing_step_backwards_counts_nothing_twice),
        cmocka_unit_test(a_lasting_step_backwards_becomes_the_new_origin),
        cmocka_unit_test(a_fall_that_could_not_be_made_up_loses_one_reading),
        cmocka_unit_test(an_impossible_jump_is_left_out_whether_it_lasts_or_not),
        cmocka_unit_test(a_jump_is_judged_since_the_last_move_and_gives_no_rate),
        cmocka_unit_test(a_counter_that_may_stand_still_gives_a_true_zero),
        cmocka_unit_test(a_gain_across_a_missed_read_counts_but_gives_no_rate),
        cmocka_unit_test(the_period_of_a_slow_sensor_is_measured),
        cmocka_unit_test(one_hiccup_is_no_period),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
