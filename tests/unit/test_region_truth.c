/*
 * Marked programs against the simulator's truth. ERGTOP_TRIALS sets how many, ERGTOP_FIRST_TRIAL
 * the first seed, and ERGTOP_SHOW_TRIALS lists each with its rows.
 */
#include <stdlib.h>

#include "support_program.h"
#include "support_seeds.h"

enum {
    /* Seeds go through each pair of a pattern and a twist in turn. */
    USUAL_TRIALS = REPEATS(3, 1) * PATTERNS * TWISTS,
    MANY_TRIALS = 1000,
    FIRST_PATTERN = 1 + SCENARIO_MACHINES,
    FIRST_TWIST = FIRST_PATTERN + PATTERNS,
    KIND_COUNT = FIRST_TWIST + TWISTS
};
static const double LEAST_COVERAGE = 0.9;
/* The fit is clearly worse than sharing by time if it misplaces this many times as much, */
static const double WORSE_RATIO = 1.25;
/* and then this part of the total. */
static const double WORSE_MARGIN = 0.03;
/* Idle power is itself read from a sensor. */
static const double POWER_MARGIN = 0.05;

/* Each is a part of the true total, summed over trials. */
struct score {
    double covered;
    double misplaced;
    double misplaced_by_time;
    double uncertainty;
    size_t trial_count;
    size_t broken_count;
};

static long setting(const char *name, long usual)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : usual;
}

static struct fit_energy self_of(const struct result *result, enum program_row row)
{
    ARRAY_EACH(struct region_result *const, each, &result->regions.rows) {
        if (text_equal((*each)->name, ROW_NAMES[row]))
            return (*each)->self;
    }
    return (struct fit_energy){.method = FIT_NO_METHOD};
}

static struct row_truth whole_truth(const struct program *program)
{
    struct row_truth whole = {0};
    for (size_t row = 0; row < PROGRAM_ROWS; row++) {
        whole.self_j += program->truth[row].self_j;
        whole.self_s += program->truth[row].self_s;
    }
    return whole;
}

static struct score score_rows(const struct program *program, const struct result *result)
{
    struct row_truth whole = whole_truth(program);
    struct score score = {.trial_count = 1};
    for (size_t row = 0; row < PROGRAM_ROWS; row++) {
        struct row_truth truth = program->truth[row];
        struct fit_energy self = self_of(result, row);
        double error_j = fabs(self.joules - truth.self_j);
        double by_time_j = result->total.energy_j * truth.self_s / whole.self_s;
        score.covered += error_j <= self.uncertainty_j ? truth.self_j / whole.self_j : 0;
        score.misplaced += error_j / whole.self_j;
        score.misplaced_by_time += fabs(by_time_j - truth.self_j) / whole.self_j;
        score.uncertainty += self.uncertainty_j / whole.self_j;
    }
    return score;
}

/* Rows add up to the total, so they cannot be blamed for its error. */
static void check_rows(const struct program *program, const struct result *result,
                       struct buffer *faults)
{
    const struct sim_model *model = program->run.gpu->model;
    double margin = POWER_MARGIN + fabs(result->total.energy_j / whole_truth(program).self_j - 1);
    double sum_j = 0;
    for (size_t row = 0; row < PROGRAM_ROWS; row++) {
        double joules = self_of(result, row).joules, watts = joules / program->truth[row].self_s;
        sum_j += joules;
        /* Marks do not resolve how two threads overlap within the millisecond at a row's edge. */
        if (joules < model->idle_w * (1 - margin) * (program->truth[row].self_s - 0.001))
            buffer_format(faults, "  %s is below idle power\n", ROW_NAMES[row]);
        if (watts > model->full_w * (1 + margin))
            buffer_format(faults, "  %s is above the limit\n", ROW_NAMES[row]);
    }
    if (!(fabs(sum_j - result->total.energy_j) < 1e-6 * sum_j))
        buffer_format(faults, "  the rows do not add up\n");
}

static void show_rows(const struct program *program, const struct result *result)
{
    for (size_t row = 0; row < PROGRAM_ROWS; row++) {
        struct row_truth truth = program->truth[row];
        struct fit_energy self = self_of(result, row);
        if (self.method == FIT_NO_METHOD)
            continue;
        print_message("  %-17s %8.3f s, truly %6.1f W; %6.1f +/- %5.1f W, %s%s\n", ROW_NAMES[row],
                      truth.self_s, truth.self_j / truth.self_s, self.joules / truth.self_s,
                      self.uncertainty_j / truth.self_s, fit_method_name(self.method),
                      fabs(self.joules - truth.self_j) <= self.uncertainty_j ? "" : "; MISS");
    }
}

static void show(long seed, const struct program *program, const struct score *score)
{
    print_message("seed %ld: %s; %s; %s; %.1f s; k0 lasts %.1f ms; covered %.0f%%; misplaced "
                  "%.1f%%, by time %.1f%%\n",
                  seed, scenario_machine(program->machine)->name, PATTERN_NAMES[program->pattern],
                  TWIST_NAMES[program->twist], seconds_of(program->run.duration_ns),
                  1e3 * program->kernels[0].length_s, 100 * score->covered, 100 * score->misplaced,
                  100 * score->misplaced_by_time);
}

static void add_score(struct score *sum, const struct score *score)
{
    sum->covered += score->covered;
    sum->misplaced += score->misplaced;
    sum->misplaced_by_time += score->misplaced_by_time;
    sum->uncertainty += score->uncertainty;
    sum->trial_count += score->trial_count;
    sum->broken_count += score->broken_count;
}

static void try_program(struct rig *rig, long seed, struct score by_kind[KIND_COUNT])
{
    struct program program;
    struct buffer faults = {0};
    program_draw(&program, (uint64_t)seed);
    program_build(&program, rig);
    const struct result *result = trial_run(rig, &program.run);
    /* The stage keeps the truth by row, and the simulator that of the whole. */
    if (program.gpu_count == 1)
        assert_near(whole_truth(&program).self_j, program.run.truth.gpu_j, 1e-3);
    struct score score = score_rows(&program, result);
    check_rows(&program, result, &faults);
    if (!(score.misplaced <= WORSE_RATIO * score.misplaced_by_time + WORSE_MARGIN))
        buffer_format(&faults, "  the fit is clearly worse than sharing by time\n");
    score.broken_count = faults.length > 0;
    if (score.broken_count || getenv("ERGTOP_SHOW_TRIALS"))
        show(seed, &program, &score);
    print_message("%s", buffer_text(&faults));
    if (getenv("ERGTOP_SHOW_TRIALS"))
        show_rows(&program, result);
    size_t kinds[] = {0, 1 + program.machine, FIRST_PATTERN + program.pattern,
                      FIRST_TWIST + program.twist};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        add_score(&by_kind[kinds[i]], &score);
    buffer_release(&faults);
    trial_release(&program.run);
}

static const char *name_of_kind(size_t kind)
{
    if (kind >= FIRST_TWIST)
        return TWIST_NAMES[kind - FIRST_TWIST];
    if (kind >= FIRST_PATTERN)
        return PATTERN_NAMES[kind - FIRST_PATTERN];
    return kind ? scenario_machine(kind - 1)->name : "all";
}

/* Gives whether the intervals of that kind hold the truth. */
static bool judge(const struct score by_kind[KIND_COUNT], size_t kind)
{
    const struct score *sum = &by_kind[kind];
    double count = (double)sum->trial_count;
    /* Of a dozen trials, chance alone can take two standard errors off a coverage that is sound. */
    double chance = kind && by_kind[0].trial_count < MANY_TRIALS
                        ? 2 * sqrt(LEAST_COVERAGE * (1 - LEAST_COVERAGE) / count)
                        : 0;
    bool holds = sum->covered / count >= LEAST_COVERAGE - chance;
    print_message("%-28s %6zu %6zu %7.1f%% %8.1f%% %7.1f%% %7.1f%% %s\n", name_of_kind(kind),
                  sum->trial_count, sum->broken_count, 100 * sum->covered / count,
                  100 * sum->misplaced / count, 100 * sum->misplaced_by_time / count,
                  100 * sum->uncertainty / count, holds ? "" : "MISS");
    return holds;
}

static void marked_programs_keep_the_rules_and_their_intervals_hold(void **state)
{
    long count = setting("ERGTOP_TRIALS", USUAL_TRIALS);
    long first_seed = setting("ERGTOP_FIRST_TRIAL", 0);
    struct score by_kind[KIND_COUNT] = {0};
    for (long i = 0; i < count; i++)
        try_program(*state, first_seed + i, by_kind);
    size_t missed_count = 0;
    print_message("%-28s trials broken  covered misplaced  by time      +/-\n", "Means");
    for (size_t kind = 0; kind < KIND_COUNT; kind++)
        missed_count += by_kind[kind].trial_count && !judge(by_kind, kind);
    assert_int_equal(by_kind[0].broken_count, 0);
    assert_statistic(missed_count == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NVIDIA_TEST(marked_programs_keep_the_rules_and_their_intervals_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
