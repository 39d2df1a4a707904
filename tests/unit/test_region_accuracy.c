/* Joules per kernel through the whole chain: each vendor's source, the sampler and the analysis. */
#include "support_machines.h"
#include "support_run.h"
#include "support_seeds.h"

enum {
    SEEDS = REPEATS(6, 2)
};

struct tally {
    double misplaced[SEEDS];
    int covered;
};

static double self_sum_j(const struct result *result)
{
    double joules = 0;
    ARRAY_EACH(struct region_result *const, row, &result->regions.rows)
        joules += (*row)->self.joules;
    return joules;
}

static void count_in(struct tally *tally, int seed, const struct result *result,
                     const struct truth *truth)
{
    assert_near(self_sum_j(result), result->total.energy_j, 1e-6);
    assert_int_equal(result->regions.rows.count, SCHEDULE_KERNELS + 1);
    ARRAY_EACH(struct region_result *const, row, &result->regions.rows) {
        for (int kernel = 0; kernel < SCHEDULE_KERNELS; kernel++) {
            if (!text_equal((*row)->name, SCHEDULED_KERNELS[kernel].name))
                continue;
            double error_j = fabs((*row)->energy.joules - truth->kernel_j[kernel]);
            tally->misplaced[seed] += error_j / truth->gpu_j;
            tally->covered += error_j <= (*row)->energy.uncertainty_j;
            assert_in_range((*row)->energy.method, FIT_FITTED, FIT_APPORTIONED);
        }
    }
}

static int compare_doubles(const void *a, const void *b)
{
    return ORDER_OF(*(const double *)a, *(const double *)b);
}

static void check(struct rig *rig, const struct machine *machine, int64_t interval_ns)
{
    struct tally tally = {0};
    for (int seed = 0; seed < SEEDS; seed++) {
        struct trial_run run = {.gpu = machine_build(rig, machine),
                                .load = 1,
                                .duration_ns = REPEATS(30, 3) * NS_PER_S +
                                               15 * NS_PER_S * (interval_ns > NS_PER_S),
                                .baseline_ns = seed * (31 * NS_PER_S),
                                .seed = (uint64_t)seed,
                                .runs_kernels = true};
        rig->settings.interval_ns = interval_ns;
        count_in(&tally, seed, trial_run(rig, &run), &run.truth);
        trial_release(&run);
    }
    array_sort(tally.misplaced, SEEDS, sizeof *tally.misplaced, compare_doubles);
    double median = (tally.misplaced[SEEDS / 2 - 1] + tally.misplaced[SEEDS / 2]) / 2;
    print_message("%-27s misplaced %.2f%% (worst %.2f%%); of %d kernels %d covered\n",
                  machine->name, 100 * median, 100 * tally.misplaced[SEEDS - 1],
                  SEEDS * SCHEDULE_KERNELS, tally.covered);
    assert_statistic(tally.covered >= 0.9 * SEEDS * SCHEDULE_KERNELS);
    /* The simulated Radeon has no counter, and gives the power of one instant in each 20 ms. */
    assert_statistic(median < (machine->model == &SIM_RX_7900_XTX ? 0.1 : 0.03));
}

static void kernels_are_separated_on_every_gpu(void **state)
{
    for (const struct machine *machine = MACHINES; machine < MACHINES + MACHINE_COUNT; machine++) {
        if (machine->model || machine->board)
            check(*state, machine, NS_PER_S);
    }
}

static void a_long_interval_between_lines_loses_nothing(void **state)
{
    check(*state, &MACHINES[0], 60 * NS_PER_S);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NVIDIA_TEST(kernels_are_separated_on_every_gpu),
        NVIDIA_TEST(a_long_interval_between_lines_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
