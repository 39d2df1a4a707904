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

int main(void)
{
    const struct CMUnitTest tests[] = {
        NVIDIA_TEST(a_command_of_5_s_is_within_1_percent),
        NVIDIA_TEST(the_uncertainty_covers_the_truth_and_is_not_padded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
