/*
 * Untidy scenarios against the simulator's truth. ERGTOP_TRIALS sets how many, ERGTOP_FIRST_TRIAL
 * the first seed, and ERGTOP_SHOW_TRIALS lists each.
 */
#include <stdlib.h>

#include "support_invariants.h"
#include "support_scenario.h"
#include "support_seeds.h"

enum {
    USUAL_TRIALS = REPEATS(1200, 150),
    MANY_TRIALS = 5000,
    KIND_COUNT = 1 + SCENARIO_MACHINES + COMMAND_KINDS + NEIGHBOUR_KINDS + FAULT_KINDS
};
static const double LEAST_COVERAGE = 0.9;
static const double WIDEST_RATIO = 3;
/* The true power wanders by up to this part of the idle draw. */
static const double WANDER_RATIO = 0.15;
/* What a card can draw for a tenth of a second, against its limit. */
static const double PEAK_MARGIN = 1.3;
/* And for a moment. A reading that holds only a little of a spike cannot be told from that. */
static const double SPIKE_MARGIN = 2;
/* A process that has the device open for longer than this is in some sample. */
static const double SURELY_SEEN_S = 1.1;

struct figure {
    double error_j; /* NaN if there is none */
    double uncertainty_j;
};

struct trial {
    size_t kinds[5];
    struct figure figures[2]; /* what the device drew, and the command's share */
};

static long setting(const char *name, long usual)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : usual;
}

static void require(bool holds, const char *rule, struct buffer *faults)
{
    if (!holds)
        buffer_format(faults, "%s\n", rule);
}

/* Each holds for a figure that is missing. */
static void check_bounds(const struct scenario *scenario, const struct energy_figures *figures,
                         struct buffer *faults)
{
    double margin = scenario->fault == FAULT_ABSURD_POWER ? SPIKE_MARGIN : PEAK_MARGIN;
    double most_w = (scenario->full_w + scenario->idle_w * WANDER_RATIO) * margin;
    double least_w = scenario->idle_w / 2;
    /* A CPU and a Jetson tell no limit, so a run that is mostly edges has only an interval. */
    bool has_limit = scenario->run.gpu && scenario_machine(scenario->machine)->quirk < JETSON;
    double doubt_w = has_limit ? 0 : figures->uncertainty_j / scenario->duration_s;
    require(!(figures->peak_power_w - doubt_w > most_w || figures->mean_power_w - doubt_w > most_w),
            "a power is beyond what the device can draw", faults);
    require(!(figures->min_power_w < least_w || figures->mean_power_w + doubt_w < least_w),
            "some time counts as drawing nothing", faults);
}

static void check_processes(const struct scenario *scenario, const struct result *result,
                            struct buffer *faults)
{
    /* A process's `energy_j` is of GPUs alone, and a Jetson's total has its CPU too. */
    bool has_both = scenario->run.gpu && result->devices.count > 1;
    const struct energy_figures *whole =
        has_both ? &result->devices.items->figures : &result->total;
    double own_j = 0, all_j = 0, share_j = whole->command_energy_j;
    ARRAY_EACH(const struct usage, process, &result->processes) {
        all_j += fmax(process->energy_j, 0);
        own_j += text_equal(process->name, "command") ? fmax(process->energy_j, 0) : 0;
    }
    const double slack_j = 0.02;
    bool is_capped = all_j > whole->energy_j - slack_j && own_j < all_j;
    require(!(all_j > whole->energy_j + slack_j), "the processes have more than the whole", faults);
    require(own_j == 0 || is_capped || !(fabs(own_j - share_j) > 0.01 * share_j + slack_j),
            "the command and its only process disagree", faults);
    const struct wave *life = &scenario->worker.life;
    bool is_surely_seen = life->period_s == 0 && life->to_s - life->from_s > SURELY_SEEN_S &&
                          scenario->fault != FAULT_SLOW_DRIVER &&
                          scenario->fault != FAULT_HIDDEN_PIDS;
    require(!is_surely_seen || isnan(result->total.energy_j) || !isnan(share_j),
            "the share is missing", faults);
}

static const char *name_of_kind(size_t kind)
{
    if (!kind--)
        return "all";
    if (kind < SCENARIO_MACHINES)
        return scenario_machine(kind)->name;
    if ((kind -= SCENARIO_MACHINES) < COMMAND_KINDS)
        return COMMAND_NAMES[kind];
    kind -= COMMAND_KINDS;
    return kind < NEIGHBOUR_KINDS ? NEIGHBOUR_NAMES[kind] : FAULT_NAMES[kind - NEIGHBOUR_KINDS];
}

static void show(long seed, const struct trial *trial, const struct scenario *scenario,
                 const struct energy_figures *total)
{
    print_message("seed %ld: %s; %s; %s; %s; %.2f s; drew %.2f, off by %.2f +/- %.2f; share %.2f, "
                  "off by %.2f +/- %.2f; %.1f to %.1f W, mean %.1f; loads %.2f and %.2f\n",
                  seed, name_of_kind(trial->kinds[1]), name_of_kind(trial->kinds[2]),
                  name_of_kind(trial->kinds[3]), name_of_kind(trial->kinds[4]),
                  scenario->duration_s, total->energy_j, trial->figures[0].error_j,
                  total->uncertainty_j, total->command_energy_j, trial->figures[1].error_j,
                  total->command_uncertainty_j, total->min_power_w, total->peak_power_w,
                  total->mean_power_w, scenario->worker.load, scenario->rival.load);
}

/* Gives whether it kept the rules. */
static bool try_scenario(struct rig *rig, long seed, struct trial *trial)
{
    struct scenario scenario;
    struct buffer faults = {0};
    scenario_draw(&scenario, (uint64_t)seed);
    scenario_build(&scenario, rig);
    struct trial_run *run = &scenario.run;
    run->line_faults = &faults;
    const struct result *result = trial_run(rig, run);
    const struct energy_figures *total = &result->total;
    size_t first_command = 1 + SCENARIO_MACHINES, first_neighbour = first_command + COMMAND_KINDS;
    *trial = (struct trial){
        {0, 1 + scenario.machine, first_command + scenario.command,
         first_neighbour + scenario.neighbour, first_neighbour + NEIGHBOUR_KINDS + scenario.fault},
        {{total->energy_j - run->truth.gpu_j - run->truth.cpu_j, total->uncertainty_j},
         {total->command_energy_j - scenario.worker.drawn_j, total->command_uncertainty_j}}};
    check_result(result, &faults);
    check_bounds(&scenario, total, &faults);
    check_processes(&scenario, result, &faults);
    bool is_sound = !faults.length;
    if (!is_sound || getenv("ERGTOP_SHOW_TRIALS"))
        show(seed, trial, &scenario, total);
    print_message("%.300s", buffer_text(&faults));
    buffer_release(&faults);
    trial_release(run);
    return is_sound;
}

static int compare_numbers(const void *a, const void *b)
{
    return ORDER_OF(*(const double *)a, *(const double *)b);
}

static bool is_of_kind(const struct trial *trial, size_t kind)
{
    for (size_t i = 0; i < COUNT_OF(trial->kinds); i++) {
        if (trial->kinds[i] == kind)
            return true;
    }
    return false;
}

/* Gives whether the intervals of that kind hold the truth, and are not padded. */
static bool judge(const struct trial *trials, size_t trial_count, size_t kind, size_t which)
{
    double *widths_j = calloc(trial_count, sizeof *widths_j), square_sum = 0;
    size_t count = 0, covered = 0;
    assert_non_null(widths_j);
    for (const struct trial *trial = trials; trial < trials + trial_count; trial++) {
        const struct figure *figure = &trial->figures[which];
        if (!is_of_kind(trial, kind) || isnan(figure->error_j))
            continue;
        widths_j[count++] = figure->uncertainty_j;
        square_sum += figure->error_j * figure->error_j;
        covered += fabs(figure->error_j) <= figure->uncertainty_j;
    }
    qsort(widths_j, count, sizeof *widths_j, compare_numbers);
    double coverage = (double)covered / (double)count, typical_j = sqrt(square_sum / (double)count);
    /* Of a few dozen, chance alone can take two standard errors off a coverage that is sound. */
    double chance = trial_count < MANY_TRIALS
                        ? 2 * sqrt(LEAST_COVERAGE * (1 - LEAST_COVERAGE) / (double)count)
                        : 0;
    bool holds = !count || (coverage >= LEAST_COVERAGE - chance &&
                            widths_j[count / 2] <= WIDEST_RATIO * typical_j);
    print_message(" |%6zu %5.1f%% %7.2f J %7.2f J %s", count, 100 * coverage, widths_j[count / 2],
                  typical_j, holds ? "    " : "MISS");
    free(widths_j);
    return holds;
}

static void untidy_runs_keep_the_rules_and_their_intervals_hold(void **state)
{
    size_t count = (size_t)setting("ERGTOP_TRIALS", USUAL_TRIALS), broken_count = 0,
           missed_count = 0;
    long first_seed = setting("ERGTOP_FIRST_TRIAL", 0);
    struct trial *trials = calloc(count, sizeof *trials);
    assert_non_null(trials);
    for (size_t i = 0; i < count; i++)
        broken_count += !try_scenario(*state, first_seed + (long)i, &trials[i]);
    print_message("For the energy, then the share: figures, covered, median +/-, RMS error\n");
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        print_message("%-26s", name_of_kind(kind));
        missed_count += !judge(trials, count, kind, 0);
        missed_count += !judge(trials, count, kind, 1);
        print_message("\n");
    }
    free(trials);
    assert_int_equal(broken_count, 0);
    /* One trial, repeated to look into it, has no median and no typical error. */
    assert_statistic(missed_count == 0 || count == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NVIDIA_TEST(untidy_runs_keep_the_rules_and_their_intervals_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
