/* The energy of a command, and its uncertainty, against the simulator's truth on every vendor. */
#include <stdlib.h>

#include "support_machines.h"
#include "support_run.h"
#include "support_seeds.h"

enum {
    SEEDS = REPEATS(200, 10)
};

struct outcome {
    double truth_j;
    double error_j;
    double uncertainty_j;
};

static struct outcome measure(struct rig *rig, const struct machine *machine, uint64_t seed,
                              double duration_s)
{
    double load = 0.3 + 0.7 * trial_random(&seed);
    struct trial_run run = {.gpu = machine_build(rig, machine),
                            .load = load,
                            .cpu_cores = 8 * load,
                            .duration_ns = ns_of_written(duration_s),
                            .stray_ratio = 0.05,
                            .has_noise = true,
                            .seed = seed};
    const struct result *result = trial_run(rig, &run);
    double truth_j = run.gpu ? run.truth.gpu_j : run.truth.cpu_j;
    struct outcome outcome = {truth_j, result->total.energy_j - truth_j,
                              result->total.uncertainty_j};
    trial_release(&run);
    return outcome;
}

static void a_command_of_5_s_is_within_1_percent(void **state)
{
    for (const struct machine *machine = MACHINES; machine < MACHINES + COUNT_OF(MACHINES);
         machine++) {
        double worst = 0;
        for (uint64_t seed = 0; seed < 10; seed++) {
            struct outcome outcome = measure(*state, machine, seed, 5);
            assert_false(isnan(outcome.error_j));
            worst = fmax(worst, fabs(outcome.error_j / outcome.truth_j));
        }
        print_message("%-27s the worst of 10 is %.3f%% off\n", machine->name, 100 * worst);
        /* Without its history, an A100 is seen for a quarter of the time. It misses the 1%. */
        bool is_part_time = machine->board == &SIM_A100 && machine->quirk == NO_HISTORY;
        assert_true(worst <= (machine->quirk == ERASES || is_part_time ? 0.02 : 0.01));
    }
}

static int compare_numbers(const void *a, const void *b)
{
    return ORDER_OF(*(const double *)a, *(const double *)b);
}

/* Durations are spread evenly on a log scale. The typical error is the root mean square. */
static void the_uncertainty_covers_the_truth_and_is_not_padded(void **state)
{
    for (const struct machine *machine = MACHINES; machine < MACHINES + COUNT_OF(MACHINES);
         machine++) {
        double uncertainties_j[SEEDS], square_sum = 0;
        int covered = 0;
        for (int i = 0; i < SEEDS; i++) {
            struct outcome outcome =
                measure(*state, machine, 1000 + (uint64_t)i, 0.05 * pow(200, i / (SEEDS - 1.0)));
            uncertainties_j[i] = outcome.uncertainty_j;
            square_sum += outcome.error_j * outcome.error_j;
            covered += fabs(outcome.error_j) <= outcome.uncertainty_j;
        }
        qsort(uncertainties_j, SEEDS, sizeof *uncertainties_j, compare_numbers);
        double typical_j = sqrt(square_sum / SEEDS), median_j = uncertainties_j[SEEDS / 2];
        print_message("%-27s covers %d of %d; median %.3f J, %.1f times the typical error\n",
                      machine->name, covered, SEEDS, median_j, median_j / typical_j);
        assert_statistic(covered >= SEEDS * 90 / 100);
        assert_statistic(median_j <= 3 * typical_j);
    }
}

static int (*wait_exactly)(struct os *os, int64_t deadline_ns, int wake_fd);
static uint64_t lateness_seed;
static double longest_stall_s;

/* Up to 1 ms late, and now and then stalled. */
static int wake_late(struct os *os, int64_t deadline_ns, int wake_fd)
{
    double most_s = trial_random(&lateness_seed) < 0.02 ? longest_stall_s : 0.001;
    return wait_exactly(os, deadline_ns + ns_of(most_s * trial_random(&lateness_seed)), wake_fd);
}

static int sample_count, powerless_count;

static void count_powerless(struct rig *rig, struct trial_run *run)
{
    (void)rig;
    const struct measurement *measurement = &run->measurement;
    if (measurement->sampled_ns - measurement->start_ns < 3 * NS_PER_S / 2)
        return;
    sample_count++;
    powerless_count += isnan(shares_find(&measurement->shares, CARD)->drawn.watts);
}

static struct energy_figures measure_at_period(struct rig *rig, int64_t period_ns, double stall_s,
                                               uint64_t seed)
{
    nvidia_reset(rig);
    longest_stall_s = stall_s;
    lateness_seed = seed;
    wait_exactly = rig->sim->os.wait_until;
    rig->sim->os.wait_until = wake_late;
    struct trial_run run = {.gpu = sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD),
                            .load = 0.5,
                            .duration_ns = 5 * NS_PER_S,
                            .seed = seed,
                            .counter_period_ns = period_ns,
                            .on_sample = count_powerless};
    struct energy_figures figures = result_device(trial_run(rig, &run), CARD)->figures;
    trial_release(&run);
    return figures;
}

static void a_counter_that_is_about_as_fast_as_the_reads_does_not_beat_with_them(void **state)
{
    static const int periods_ms[] = {8, 15, 19, 20, 21, 22, 25, 30};
    const int seeds = REPEATS(20, 1), count = seeds * (int)COUNT_OF(periods_ms);
    double work_w = (SIM_ARC_A770.full_w - SIM_ARC_A770.idle_w) / 2, error_sum = 0;
    int covered = 0;
    for (int i = 0; i < count; i++) {
        struct energy_figures gpu =
            measure_at_period(*state, periods_ms[i / seeds] * NS_PER_MS, 0.03, (uint64_t)i);
        double error_j = fabs(gpu.command_energy_j - 5 * work_w);
        covered += error_j <= gpu.command_uncertainty_j;
        error_sum += error_j / (5 * work_w);
        assert_true(gpu.peak_power_w < 1.15 * gpu.mean_power_w);
        assert_true(gpu.min_power_w > 0.9 * gpu.mean_power_w);
    }
    print_message("covers %d of %d; %.1f%% off; %d of %d samples without power\n", covered, count,
                  100 * error_sum / count, powerless_count, sample_count);
    assert_statistic(covered >= count * 95 / 100);
    assert_statistic(error_sum / count < 0.02);
    assert_statistic(powerless_count < sample_count / 10);
}

static void a_slow_counter_keeps_its_interval_and_extremes_through_stalls(void **state)
{
    static const int periods_ms[] = {50, 75, 100};
    const int seeds = REPEATS(20, 1), count = 2 * seeds * (int)COUNT_OF(periods_ms);
    double power_w = (SIM_ARC_A770.full_w + SIM_ARC_A770.idle_w) / 2;
    int covered = 0, steady = 0;
    for (int i = 0; i < count; i++) {
        struct energy_figures gpu = measure_at_period(*state, periods_ms[i / 2 / seeds] * NS_PER_MS,
                                                      i % 2 ? 0.3 : 0.03, (uint64_t)i);
        covered += fabs(gpu.energy_j - 5 * power_w) <= gpu.uncertainty_j;
        steady += gpu.min_power_w > 0.9 * power_w && gpu.peak_power_w < 1.1 * power_w;
    }
    print_message("of %d, covers %d; extremes within 10%% in %d\n", count, covered, steady);
    assert_statistic(covered >= count * 95 / 100);
    assert_statistic(steady >= count * 95 / 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NVIDIA_TEST(a_command_of_5_s_is_within_1_percent),
        NVIDIA_TEST(the_uncertainty_covers_the_truth_and_is_not_padded),
        NVIDIA_TEST(a_counter_that_is_about_as_fast_as_the_reads_does_not_beat_with_them),
        NVIDIA_TEST(a_slow_counter_keeps_its_interval_and_extremes_through_stalls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
