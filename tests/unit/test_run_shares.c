/* The command's share where power is steady, on every sensor. It must be within 10%. */
#include "support_scenario.h"

struct steady_case {
    const char *name;
    enum command_kind command;
    enum neighbour_kind neighbour;
    double rival_load;
    double rival_watts_ratio;
};

static const struct steady_case CASES[] = {
    {"alone", COMMAND_STEADY, NEIGHBOUR_NONE, 0, 0},
    {"beside a compositor", COMMAND_STEADY, NEIGHBOUR_COMPOSITOR, 0.03, 0.3},
    {"beside a rival of few watts", COMMAND_STEADY, NEIGHBOUR_STEADY, 0.5, 0.2},
    {"beside an unseen rival", COMMAND_STEADY, NEIGHBOUR_UNSEEN_STEADY, 0.4, 0.5},
    {"holding beside an unseen rival", COMMAND_ONLY_HOLDS, NEIGHBOUR_UNSEEN_STEADY, 1, 1},
    {"short processes", COMMAND_SHORT_PROCESSES, NEIGHBOUR_NONE, 0, 0},
    {"an orphan", COMMAND_ORPHAN, NEIGHBOUR_NONE, 0, 0},
};
static const double DURATION_S = 12;

static struct scenario describe(const struct steady_case *steady, size_t machine)
{
    struct wave always = {-INFINITY, INFINITY, 0, 0}, work = {0, DURATION_S, 0, 0};
    if (steady->command == COMMAND_SHORT_PROCESSES)
        work = (struct wave){0, DURATION_S, 1.17, 0.4};
    return (struct scenario){
        .run = {.seed = machine,
                .stray_ratio = 0.05,
                .has_noise = true,
                .duration_ns = ns_of(DURATION_S)},
        .machine = machine,
        .command = steady->command,
        .neighbour = steady->neighbour,
        .duration_s = DURATION_S,
        .worker = {.life = work,
                   .work = steady->command == COMMAND_ONLY_HOLDS ? (struct wave){0} : work,
                   .load = 0.4,
                   .watts_ratio = 1},
        .rival = {.life = steady->rival_load > 0 ? always : (struct wave){0},
                  .work = always,
                  .load = steady->rival_load,
                  .watts_ratio = steady->rival_watts_ratio}};
}

/* Gives whether it is within 10%, or within 2% of the whole where the truth is 0. */
static bool is_right(struct rig *rig, struct scenario *scenario, const char *name)
{
    scenario_build(scenario, rig);
    const struct energy_figures *total = &trial_run(rig, &scenario->run)->total;
    double truth_j = scenario->worker.drawn_j;
    bool holds = fabs(total->command_energy_j - truth_j) <=
                 (truth_j > 0 ? 0.1 * truth_j : 0.02 * total->energy_j);
    if (!holds)
        print_error("%s, %s: %.1f J of %.1f\n", scenario_machine(scenario->machine)->name, name,
                    total->command_energy_j, truth_j);
    trial_release(&scenario->run);
    return holds;
}

static void steady_cases_are_right_on_every_machine(void **state)
{
    int wrong_count = 0;
    for (size_t machine = 0; machine < SCENARIO_MACHINES; machine++) {
        for (const struct steady_case *steady = CASES; steady < CASES + COUNT_OF(CASES); steady++) {
            struct scenario scenario = describe(steady, machine);
            wrong_count += !is_right(*state, &scenario, steady->name);
        }
    }
    assert_int_equal(wrong_count, 0);
}

static void the_only_job_has_its_share_however_its_pid_is_hidden(void **state)
{
    int wrong_count = 0;
    for (size_t machine = 0; machine < SCENARIO_MACHINES; machine++) {
        for (enum hiding hiding = 0; scenario_machine(machine)->board && hiding < HIDINGS;
             hiding++) {
            struct scenario scenario = describe(CASES, machine);
            scenario.fault = FAULT_HIDDEN_PIDS;
            scenario.hiding = hiding;
            wrong_count += !is_right(*state, &scenario, PATH("hiding %d", hiding));
        }
    }
    assert_int_equal(wrong_count, 0);
}

/* Its first move holds a whole second, most of which may lie before the start. */
static void a_short_job_under_a_counter_of_1_s_is_not_charged_for_idle_time(void **state)
{
    for (uint64_t seed = 0; seed < 10; seed++) {
        struct scenario scenario = describe(CASES, 0);
        scenario.duration_s = scenario.worker.life.to_s = scenario.worker.work.to_s = 2;
        scenario.run.duration_ns = 2 * NS_PER_S;
        scenario.run.counter_period_ns = NS_PER_S;
        scenario.run.seed = seed;
        scenario_build(&scenario, *state);
        const struct energy_figures *total = &trial_run(*state, &scenario.run)->total;
        assert_near(total->command_energy_j, scenario.worker.drawn_j,
                    0.1 * scenario.worker.drawn_j);
        trial_release(&scenario.run);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NVIDIA_TEST(steady_cases_are_right_on_every_machine),
        NVIDIA_TEST(the_only_job_has_its_share_however_its_pid_is_hidden),
        NVIDIA_TEST(a_short_job_under_a_counter_of_1_s_is_not_charged_for_idle_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
