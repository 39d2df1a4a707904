/* How often a comparison is right, on machines that drift, keep heat and have noisy sensors. */
#include "analysis/compare/comparison.h"
#include "analysis/student.h"
#include "support_machines.h"
#include "support_run.h"
#include "support_seeds.h"

enum {
    SEEDS = REPEATS(1000, 10),
    ROUNDS = 10
};
static const double RUN_S = 5, PAUSE_S = 1, FULL_W = 400;

/* Each is a ratio of the power. */
struct climate {
    const char *name;
    double slope;   /* the most that it drifts in 100 s, either way */
    double wander;  /* in a run, at random and for good */
    double swing;   /* the height of a wave whose period is from 30 to 300 s */
    double leakage; /* when it is as hot as full power makes it */
    double cooling_s;
    double scatter; /* of each run's time */
    double sensor_noise;
};

static const struct climate CLIMATES[] = {
    {"steady", 0, 0, 0, 0, 10, 0.01, 0.005},
    {"drifting", 0.10, 0.005, 0, 0.03, 30, 0.01, 0.005},
    {"quick to heat", 0.02, 0, 0, 0.10, 5, 0.01, 0.005},
    {"slow to heat", 0.02, 0, 0, 0.10, 40, 0.01, 0.005},
    {"with a cycling cooler", 0.02, 0, 0.02, 0.03, 30, 0.01, 0.005},
    {"all of these", 0.10, 0.005, 0.02, 0.10, 15, 0.01, 0.005},
};

/* Against a run of RUN_S at FULL_W, from the same heat. */
struct program {
    double power_ratio;
    double time_ratio;
};

struct machine_state {
    const struct climate *climate;
    uint64_t random_state;
    double slope, period_s, phase;
    double now_s, heat, wander;
};

static double normal(uint64_t *state)
{
    double radius = sqrt(-2 * log(1 - trial_random(state)));
    return radius * cos(2 * M_PI * trial_random(state));
}

static struct machine_state switch_on(const struct climate *climate, uint64_t seed)
{
    struct machine_state machine = {.climate = climate, .random_state = seed};
    machine.slope = climate->slope * (2 * trial_random(&machine.random_state) - 1) / 100;
    machine.period_s = 30 * pow(10, trial_random(&machine.random_state));
    machine.phase = 2 * M_PI * trial_random(&machine.random_state);
    return machine;
}

static struct result run_once(struct machine_state *machine, struct program program)
{
    const struct climate *climate = machine->climate;
    uint64_t *random = &machine->random_state;
    double duration_s = RUN_S * program.time_ratio * (1 + climate->scatter * normal(random));
    double middle_s = machine->now_s + duration_s / 2;
    machine->wander += climate->wander * normal(random);
    double drift = machine->slope * middle_s + machine->wander +
                   climate->swing * sin(2 * M_PI * middle_s / machine->period_s + machine->phase);
    double energy_j = FULL_W * program.power_ratio * duration_s * (1 + drift) *
                      (1 + climate->leakage * machine->heat);
    machine->heat +=
        (program.power_ratio - machine->heat) * -expm1(-duration_s / climate->cooling_s);
    machine->heat *= exp(-PAUSE_S / climate->cooling_s);
    machine->now_s += duration_s + PAUSE_S;
    return (struct result){
        .repetitions = 1,
        .duration_s = duration_s,
        .total = {.energy_j = energy_j * (1 + climate->sensor_noise * normal(random)),
                  .uncertainty_j = 1.96 * climate->sensor_noise * energy_j}};
}

struct plan {
    const struct program *programs;
    size_t count;
    int rounds;
    bool takes_turns;
};

static void run_plan(struct comparison *comparison, struct machine_state machine, struct plan plan)
{
    *comparison = (struct comparison){.is_interleaved = plan.takes_turns};
    for (size_t i = 0; i < plan.count; i++)
        comparison_add_contender(comparison, "");
    struct turns turns = {.count = plan.count, .round = -1};
    for (int round = -1; round < plan.rounds; round++) {
        for (size_t place = 0; place < plan.count; place++) {
            size_t number = turns_take(&turns);
            if (!plan.takes_turns && round >= 0)
                number = ((size_t)round * plan.count + place) / (size_t)plan.rounds;
            struct result result = run_once(&machine, plan.programs[number]);
            if (round >= 0)
                comparison_add_result(comparison, &comparison->contenders[number], &result);
        }
    }
    assert_true(comparison_finish(comparison));
}

struct tally {
    double wrong_ratio; /* of the trials: some interval missed the truth */
    double more_ratio;  /* the last was found to draw more */
    double mean_ratio;  /* of its energy to the first one's */
};

static struct tally try_seeds(const struct climate *climate, struct plan plan)
{
    static struct comparison comparison;
    struct tally tally = {0};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        run_plan(&comparison, switch_on(climate, seed), plan);
        bool is_wrong = false;
        struct change change = {0};
        for (size_t i = 1; i < plan.count; i++) {
            double truth = plan.programs[i].power_ratio * plan.programs[i].time_ratio;
            change = comparison.contenders[i].changes[MEASURE_ENERGY];
            is_wrong |= !(change.low <= truth && truth <= change.high);
        }
        tally.wrong_ratio += is_wrong / (double)SEEDS;
        tally.more_ratio += (change_verdict(change) == VERDICT_MORE) / (double)SEEDS;
        tally.mean_ratio += change.ratio / SEEDS;
        comparison_release(&comparison);
    }
    return tally;
}

static const struct program EQUAL[] = {{1, 1}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
static const struct climate *const WORST = &CLIMATES[COUNT_OF(CLIMATES) - 1];

static void assert_seldom_wrong(const char *what, const struct climate *climate, struct plan plan)
{
    double wrong_ratio = try_seeds(climate, plan).wrong_ratio;
    print_message("%s, %s: wrong in %.1f%%\n", what, climate->name, 100 * wrong_ratio);
    assert_statistic(wrong_ratio <= 0.07);
}

static void equal_commands_are_called_different_at_most_7_percent_of_the_time(void **state)
{
    (void)state;
    for (const struct climate *climate = CLIMATES; climate <= WORST; climate++)
        assert_seldom_wrong("equal commands", climate, (struct plan){EQUAL, 2, ROUNDS, true});
}

static void a_difference_of_3_percent_is_found_at_least_90_percent_of_the_time(void **state)
{
    (void)state;
    static const struct program hotter[] = {{1, 1}, {1.03, 1}}, slower[] = {{1, 1}, {1, 1.03}};
    for (const struct climate *climate = CLIMATES; climate <= WORST; climate++) {
        struct tally power = try_seeds(climate, (struct plan){hotter, 2, ROUNDS, true});
        struct tally time = try_seeds(climate, (struct plan){slower, 2, ROUNDS, true});
        print_message("3%% more, %s: found in %.1f%% by power, %.1f%% by time\n", climate->name,
                      100 * power.more_ratio, 100 * time.more_ratio);
        assert_statistic(fmin(power.more_ratio, time.more_ratio) >= 0.9);
        assert_statistic(fmax(power.wrong_ratio, time.wrong_ratio) <= 0.07);
    }
}

/* So the climates are harsh enough to show what the order does. */
static void one_command_after_the_other_is_mostly_wrong(void **state)
{
    (void)state;
    double wrong_ratio = try_seeds(WORST, (struct plan){EQUAL, 2, ROUNDS, false}).wrong_ratio;
    print_message("without turns: wrong in %.1f%%\n", 100 * wrong_ratio);
    assert_statistic(wrong_ratio > 0.5);
}

static void stored_repeats_of_a_steady_machine_are_seldom_wrong(void **state)
{
    (void)state;
    assert_seldom_wrong("ten stored runs", CLIMATES, (struct plan){EQUAL, 2, ROUNDS, false});
    assert_seldom_wrong("two stored runs", CLIMATES, (struct plan){EQUAL, 2, 2, false});
}

/* The heat of the run before the last does not cancel, so a small part of the leakage stays. */
static void little_of_one_commands_heat_is_billed_to_the_other(void **state)
{
    (void)state;
    static const struct program programs[] = {{1, 1}, {0.5, 2}, {1, 1}};
    const struct climate *climate = &CLIMATES[2];
    struct tally tally = try_seeds(climate, (struct plan){programs, 2, ROUNDS, true});
    print_message("half the power for twice the time, %s: off by %.2f%%, wrong in %.1f%%\n",
                  climate->name, 100 * (tally.mean_ratio - 1), 100 * tally.wrong_ratio);
    assert_statistic(fabs(tally.mean_ratio - 1) < climate->leakage / 10);
    tally = try_seeds(climate, (struct plan){programs, 3, ROUNDS, true});
    print_message("a third, equal to the first: off by %.2f%%\n", 100 * (tally.mean_ratio - 1));
    assert_statistic(fabs(tally.mean_ratio - 1) < climate->leakage / 10);
}

static void the_interval_allows_for_the_heat_that_stays(void **state)
{
    (void)state;
    static const struct program programs[][2] = {
        {{1, 1}, {0.5, 2}}, {{1, 1}, {0.5, 1}}, {{1, 1}, {0.25, 1}}, {{1, 1}, {2, 1}}};
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        assert_seldom_wrong(TEXT("%g of the power", programs[i][1].power_ratio), &CLIMATES[2],
                            (struct plan){programs[i], 2, ROUNDS, true});
}

static void more_commands_and_few_rounds_bring_no_more_false_alarms(void **state)
{
    (void)state;
    assert_seldom_wrong("three commands", WORST, (struct plan){EQUAL, 3, ROUNDS, true});
    assert_seldom_wrong("five commands", WORST, (struct plan){EQUAL, 5, ROUNDS, true});
    for (int rounds = 2; rounds <= 5; rounds++)
        assert_seldom_wrong(TEXT("%d rounds", rounds), WORST,
                            (struct plan){EQUAL, 2, rounds, true});
}

static void each_round_has_each_command_once(void **state)
{
    (void)state;
    for (size_t count = 2; count <= MOST_CONTENDERS; count++) {
        struct turns turns = {.count = count, .round = -3};
        for (int round = -3; round < 60; round++) {
            uint32_t seen = 0;
            for (size_t place = 0; place < count; place++)
                seen |= 1U << turns_take(&turns);
            assert_int_equal(seen, (1U << count) - 1);
        }
    }
}

static void student_t_agrees_with_the_tables(void **state)
{
    (void)state;
    static const double rows[][3] = {{0.95, 1, 12.706},  {0.95, 2, 4.303},        {0.95, 9, 2.262},
                                     {0.95, 120, 1.980}, {0.95, INFINITY, 1.960}, {0.99, 4, 4.604},
                                     {0.998, 1, 318.31}, {0.998, 10, 4.144}};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_true(fabs(student_t(rows[i][0], rows[i][1]) / rows[i][2] - 1) < 0.001);
}

/* The sensors' own uncertainty is a floor of the interval, and must not hide the difference. */
static void each_vendors_sensors_show_3_percent(void **state)
{
    static struct comparison comparison;
    uint64_t seed = 0;
    for (const struct machine *machine = MACHINES;
         machine < MACHINES + REPEATS(COUNT_OF(MACHINES), 1); machine++) {
        comparison = (struct comparison){.is_interleaved = true};
        comparison_add_contender(&comparison, "");
        comparison_add_contender(&comparison, "");
        struct turns turns = {.count = 2};
        for (size_t turn = 0; turn < 2 * (size_t)ROUNDS; turn++) {
            size_t number = turns_take(&turns);
            struct trial_run run = {.gpu = machine_build(*state, machine),
                                    .load = 0.7 + 0.002 * (double)turn,
                                    .cpu_cores = 6,
                                    .duration_ns = ns_of(number ? 1.03 * RUN_S : RUN_S),
                                    .stray_ratio = 0.05,
                                    .has_noise = true,
                                    .seed = seed++};
            comparison_add_result(&comparison, &comparison.contenders[number],
                                  trial_run(*state, &run));
            trial_release(&run);
        }
        assert_true(comparison_finish(&comparison));
        struct change change = comparison.contenders[1].changes[MEASURE_ENERGY];
        print_message("%-27s %.4f to %.4f\n", machine->name, change.low, change.high);
        assert_int_equal(change_verdict(change), VERDICT_MORE);
        assert_true(fabs(change.ratio - 1.03) < 0.01);
        comparison_release(&comparison);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_commands_are_called_different_at_most_7_percent_of_the_time),
        cmocka_unit_test(a_difference_of_3_percent_is_found_at_least_90_percent_of_the_time),
        cmocka_unit_test(one_command_after_the_other_is_mostly_wrong),
        cmocka_unit_test(stored_repeats_of_a_steady_machine_are_seldom_wrong),
        cmocka_unit_test(little_of_one_commands_heat_is_billed_to_the_other),
        cmocka_unit_test(the_interval_allows_for_the_heat_that_stays),
        cmocka_unit_test(more_commands_and_few_rounds_bring_no_more_false_alarms),
        cmocka_unit_test(each_round_has_each_command_once),
        cmocka_unit_test(student_t_agrees_with_the_tables),
        NVIDIA_TEST(each_vendors_sensors_show_3_percent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
