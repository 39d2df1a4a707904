/* The energy of a command on a Mac, and macOS 27's frozen counters. */
#include "support_apple.h"
#include "support_run.h"

static double true_cpu_w(const struct rig *rig)
{
    return rig->sim->cpu.power_w + rig->sim->cpu.dram_w;
}

/* Gives whether it is known. */
static bool is_true_or_absent(const struct rig *rig, const char *id, double truth_w)
{
    const struct erg_values *device = rig_device(rig, id);
    if (values_has(device, METRIC_POWER))
        assert_value_near(device, POWER, NULL, truth_w, 0.03 * truth_w + 0.02);
    return values_has(device, METRIC_POWER);
}

/* Gives the number of samples in which the CPU's power is known. */
static int watch(struct rig *rig, int count)
{
    int known = 0;
    for (int i = 0; i < count; i++) {
        nvidia_sample(rig, 1);
        assert_true(is_true_or_absent(rig, "gpu0", rig->sim->gpus.items[0]->power_w));
        is_true_or_absent(rig, "npu0", SIM_ANE_W);
        known += is_true_or_absent(rig, "cpu0", true_cpu_w(rig));
    }
    return known;
}

static struct sim_apple *build_with_unknown_clpc(struct rig *rig)
{
    static struct sim_chip chip;
    chip = SIM_M6;
    chip.clpc_bundle = "com.apple.driver.AppleT9999CLPC";
    return apple_build(rig, &chip);
}

static void the_clpc_takes_the_place_of_frozen_counters(void **state)
{
    struct rig *rig = *state;
    sim_apple_freeze(apple_build(rig, &SIM_M6), 7 * NS_PER_S);
    assert_int_equal(watch(rig, 30), 30);
    assert_value_near(rig_device(rig, "cpu0"), ENERGY, NULL, 30 * true_cpu_w(rig), 0.01);
    assert_value_near(rig_device(rig, "npu0"), ENERGY, NULL, 30 * SIM_ANE_W, 0.01);
}

static void without_it_frozen_counters_give_no_zero_and_no_spike(void **state)
{
    static const int64_t periods_ms[] = {2000, 2100, 7000, 60000};
    static const int64_t intervals_ms[] = {100, 250, 1000, 2000, 5000};
    struct rig *rig = *state;
    for (size_t i = 0; i < COUNT_OF(periods_ms) * COUNT_OF(intervals_ms); i++) {
        struct sim_apple *apple = build_with_unknown_clpc(rig);
        int64_t period_ms = periods_ms[i % COUNT_OF(periods_ms)];
        sim_apple_freeze(apple, period_ms * NS_PER_MS);
        apple->lacks_stamps = period_ms < 2500;
        rig->settings.interval_ns = intervals_ms[i / COUNT_OF(periods_ms)] * NS_PER_MS;
        assert_int_equal(watch(rig, 80), 0);
        assert_non_null(rig_find_missing(rig, "cpu0", "frozen"));
        assert_true(values_lists(&rig->snapshot->values, METRIC_UNMEASURED, "cpu0"));
    }
}

/* An M1 Ultra's, idle and under load, as the all-smi project measured them. */
static void batches_give_their_power_by_their_stamps(void **state)
{
    static const int64_t periods_ms[][2] = {{1280, 810}, {1620, 460}, {1070, 1010}};
    static const int64_t intervals_ms[] = {100, 250, 500, 1000, 1100, 2000};
    struct rig *rig = *state;
    for (size_t i = 0; i < 2 * COUNT_OF(periods_ms) * COUNT_OF(intervals_ms); i++) {
        const int64_t *periods = periods_ms[i / 2 % COUNT_OF(periods_ms)];
        struct sim_apple *apple = build_with_unknown_clpc(rig);
        sim_apple_freeze(apple, periods[0] * NS_PER_MS);
        apple->other_period_ns = periods[1] * NS_PER_MS;
        apple->lacks_stamps = i % 2;
        rig->settings.interval_ns = intervals_ms[i / 2 / COUNT_OF(periods_ms)] * NS_PER_MS;
        watch(rig, 20);
        assert_int_equal(watch(rig, 20), apple->lacks_stamps ? 0 : 20);
        assert_true(!apple->lacks_stamps || rig_find_missing(rig, "cpu0", "batches"));
    }
}

static void batches_on_an_older_macos_are_told_by_their_stamps(void **state)
{
    struct rig *rig = *state;
    sim_apple_freeze(apple_build(rig, &SIM_M4), 810 * NS_PER_MS);
    watch(rig, 3);
    assert_int_equal(watch(rig, 20), 20);
    assert_value_near(rig_device(rig, "cpu0"), ENERGY, NULL, 23 * true_cpu_w(rig), 0.1);
}

static void counters_that_do_move_on_macos_27_earn_trust(void **state)
{
    build_with_unknown_clpc(*state);
    watch(*state, 6);
    assert_int_equal(watch(*state, 5), 5);
}

static void a_freeze_on_an_older_macos_is_noticed(void **state)
{
    struct rig *rig = *state;
    struct sim_apple *apple = apple_build(rig, &SIM_M4);
    assert_int_equal(watch(rig, 3), 3);
    sim_apple_freeze(apple, 4 * NS_PER_S);
    /* The last power stands for as long as a batch may take. */
    assert_int_equal(watch(rig, 2), 2);
    assert_int_equal(watch(rig, 20), 0);
    /* When its SRAM's counter comes back, the GPU misses one interval too. */
    apple->publication_ns = 0;
    for (int i = 0; i < 6; i++) {
        nvidia_sample(rig, 1);
        is_true_or_absent(rig, "cpu0", true_cpu_w(rig));
    }
    assert_int_equal(watch(rig, 3), 3);
}

static void an_idle_ane_draws_a_true_zero(void **state)
{
    struct rig *rig = *state;
    sim_apple_channel(apple_build(rig, &SIM_M4), "Energy Model", "ANE")->count.per_s = 0;
    nvidia_sample(rig, 3);
    assert_value(rig_device(rig, "npu0"), POWER, NULL, 0);
}

static double error_of_run(struct rig *rig, const struct sim_chip *chip, uint64_t seed)
{
    nvidia_reset(rig);
    struct sim_apple *apple = sim_add_chip(rig->sim, chip);
    if (chip->clpc_bundle)
        sim_apple_freeze(apple, 7 * NS_PER_S);
    double load = 0.3 + 0.7 * trial_random(&seed), duration_s = 1 + 4 * trial_random(&seed);
    struct trial_run run = {.gpu = rig->sim->gpus.items[0],
                            .load = load,
                            .cpu_cores = 8 * load,
                            .duration_ns = ns_of_written(duration_s),
                            .stray_ratio = 0.005,
                            .seed = seed};
    const struct result *result = trial_run(rig, &run);
    double truth_j = run.truth.gpu_j + run.truth.cpu_j + SIM_ANE_W * duration_s;
    assert_near(result_device(result, "gpu0")->figures.energy_j, run.truth.gpu_j,
                0.01 * run.truth.gpu_j);
    double error = fabs(result->total.energy_j / truth_j - 1);
    trial_release(&run);
    return error;
}

static void a_command_is_within_1_percent(void **state)
{
    const struct sim_chip *chips[] = {&SIM_M4, &SIM_M6};
    for (size_t i = 0; i < COUNT_OF(chips); i++) {
        double worst = 0;
        for (uint64_t seed = 0; seed < 10; seed++) {
            double error = error_of_run(*state, chips[i], seed);
            assert_near(error, 0, 0.01);
            worst = fmax(worst, error);
        }
        print_message("%s: the worst of 10 is %.3f%% off\n", chips[i]->name, 100 * worst);
    }
}

static void build_with_batches(struct rig *rig, uint64_t seed)
{
    static struct sim_chip chip;
    chip = SIM_M6;
    chip.clpc_bundle = "com.apple.driver.AppleT9999CLPC";
    nvidia_reset(rig);
    struct sim_apple *apple = sim_add_chip(rig->sim, &chip);
    sim_apple_freeze(apple, (seed % 2 ? 1280 : 1620) * NS_PER_MS);
    apple->other_period_ns = (seed % 2 ? 810 : 460) * NS_PER_MS;
    nvidia_wait(rig, ns_of_written(2 * trial_random(&seed)));
}

static void a_command_on_batches_is_within_its_uncertainty(void **state)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        build_with_batches(*state, seed);
        struct trial_run run = {
            .cpu_cores = 8, .duration_ns = (int64_t)(seed + 1) * 430 * NS_PER_MS, .seed = seed};
        const struct energy_figures *cpu = &result_device(trial_run(*state, &run), "cpu0")->figures;
        assert_near(cpu->energy_j, run.truth.cpu_j, fmin(cpu->uncertainty_j, 0.05));
        trial_release(&run);
    }
}

static int64_t turn_ns;

/* The command is hot and cool in turn, for uneven times, and marks both. */
static void take_turns(struct sim *sim, struct trial_run *run)
{
    if (!run->process)
        return;
    uint32_t is_hot = run->process->cpu_load < 8;
    run->process->cpu_load = is_hot ? 8 : 1;
    sim->alarm_ns = min_ns(
        sim->now_ns + (int64_t)((double)turn_ns * (0.5 + trial_random(&run->seed))), run->end_ns);
    int64_t length_ns = sim->alarm_ns - sim->now_ns;
    double watts =
        sim->cpu.idle_w + sim->cpu.dram_w + sim->cpu.busy_core_w * run->process->cpu_load;
    run->truth.kernel_j[is_hot] += watts * seconds_of(length_ns);
    ARENA_APPEND(&run->marks.arena, &run->marks.paths,
                 &(struct mark_path){.id = is_hot + 1, .name = is_hot ? "hot" : "cool"});
    ARENA_APPEND(&run->marks.arena, &run->marks.spans,
                 &(struct mark_sum){sim->now_ns, length_ns, is_hot + 1, .calls = 1});
}

static void regions_on_batches_are_within_their_uncertainty(void **state)
{
    for (uint64_t seed = 0; seed < 8; seed++) {
        build_with_batches(*state, seed);
        turn_ns = 100 * NS_PER_MS << seed / 2 * 2;
        struct trial_run run = {
            .cpu_cores = 4, .duration_ns = 15 * NS_PER_S, .seed = seed, .play = take_turns};
        const struct result *result = trial_run(*state, &run);
        int checked = 0;
        ARRAY_EACH(struct region_result *const, row, &result->regions.rows) {
            ARRAY_EACH(const struct region_part, part, &(*row)->parts) {
                if (!(*row)->depth || !text_equal(part->device->id, "cpu0"))
                    continue;
                assert_near(part->energy.joules,
                            run.truth.kernel_j[text_equal((*row)->name, "hot")],
                            part->energy.uncertainty_j);
                checked++;
            }
        }
        assert_int_equal(checked, 2);
        trial_release(&run);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        APPLE_TEST(the_clpc_takes_the_place_of_frozen_counters),
        APPLE_TEST(without_it_frozen_counters_give_no_zero_and_no_spike),
        APPLE_TEST(batches_give_their_power_by_their_stamps),
        APPLE_TEST(batches_on_an_older_macos_are_told_by_their_stamps),
        APPLE_TEST(counters_that_do_move_on_macos_27_earn_trust),
        APPLE_TEST(a_freeze_on_an_older_macos_is_noticed),
        APPLE_TEST(an_idle_ane_draws_a_true_zero),
        APPLE_TEST(a_command_is_within_1_percent),
        APPLE_TEST(a_command_on_batches_is_within_its_uncertainty),
        APPLE_TEST(regions_on_batches_are_within_their_uncertainty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
