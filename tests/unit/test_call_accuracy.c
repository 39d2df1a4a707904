/* The energy of single calls, and of the time so far, against the simulator's truth. */
#include <stdlib.h>

#include "analysis/region_calls.h"
#include "support_machines.h"
#include "support_run.h"
#include "support_seeds.h"

enum {
    MOST_WORKERS = 4,
    MOST_CALLS = 1 << 14,
    MOST_CHANGES = 2 * MOST_CALLS
};

struct worker_of_calls {
    struct erg_call *call; /* NULL in a pause */
    double effort;
    int64_t until_ns;
};

struct pattern {
    size_t worker_count;
    bool is_regular;
    bool has_no_pauses;
    int64_t lag_ns; /* of the sensor, which the driver does not tell */
};

struct trial {
    struct trial_run run; /* first, so that its hooks find the trial */
    double length_s;
    struct pattern pattern;
    struct worker_of_calls workers[MOST_WORKERS];
    struct call_follower follower;
    struct energy_point changes[MOST_CHANGES]; /* of the true power */
    size_t change_count;
    double true_j[MOST_CALLS]; /* by the number in a call's name */
    size_t call_count;

    size_t judged_count;
    size_t covered_count;
    size_t reading_count;
    size_t covered_reading_count;
    double sum_j;
    double true_sum_j;
    double error_sum_j;
    double uncertainty_sum_j;
};

static double *truth_of(struct trial *trial, const struct erg_call *call)
{
    return &trial->true_j[strtoul(call->name, NULL, 10)];
}

static void add_edge(struct trial *trial, int64_t at_ns, enum call_change change,
                     struct erg_call *call)
{
    at_ns -= trial->pattern.lag_ns;
    assert_non_null(ARRAY_APPEND(&trial->follower.edges, &(struct call_edge){at_ns, change, call}));
}

/* A regular loop is the worst case: every step of the sensor may then show the same power. */
static void move_on(struct trial *trial, struct worker_of_calls *worker, int64_t now_ns)
{
    double size = trial->pattern.is_regular ? 1 : 0.5 + trial_random(&trial->run.seed);
    worker->until_ns = now_ns + ns_of(trial->length_s * size * (worker->call ? 0.4 : 1));
    if (worker->call) {
        worker->call->time_ns = now_ns - worker->call->from_ns;
        add_edge(trial, now_ns, CALL_STOPS, worker->call);
        add_edge(trial, now_ns, CALL_ENDS, worker->call);
        worker->call = NULL;
        if (!trial->pattern.has_no_pauses)
            return;
        worker->until_ns = now_ns + ns_of(trial->length_s * size);
    }
    assert_true(trial->call_count < MOST_CALLS);
    worker->call = call_new(TEXT("%zu", trial->call_count++), NULL, now_ns);
    worker->effort = trial->pattern.is_regular ? 0.9 : 0.2 + 0.8 * trial_random(&trial->run.seed);
    add_edge(trial, now_ns, CALL_RUNS, worker->call);
}

static void share_truth(struct trial *trial, int64_t now_ns)
{
    struct energy_point point = {now_ns, trial->run.gpu->energy_j, false};
    double running_count = 0;
    for (size_t i = 0; i < trial->pattern.worker_count; i++)
        running_count += trial->workers[i].call != NULL;
    for (size_t i = 0; i < trial->pattern.worker_count; i++) {
        if (trial->workers[i].call)
            *truth_of(trial, trial->workers[i].call) +=
                (point.joules - trial->changes[trial->change_count - 1].joules) / running_count;
    }
    assert_true(trial->change_count < MOST_CHANGES);
    trial->changes[trial->change_count++] = point;
}

static void play(struct sim *sim, struct trial_run *run)
{
    struct trial *trial = (struct trial *)run;
    if (!run->process)
        return;
    share_truth(trial, sim->now_ns);
    /* The noise of readings is drawn anew at each alarm. */
    sim->alarm_ns = min_ns(sim->alarm_ns, sim->now_ns + 20 * NS_PER_MS);
    double effort = 0;
    for (struct worker_of_calls *worker = trial->workers;
         worker < trial->workers + trial->pattern.worker_count; worker++) {
        worker->until_ns =
            max_ns(worker->until_ns, trial->changes[0].time_ns + trial->pattern.lag_ns);
        if (worker->until_ns <= sim->now_ns)
            move_on(trial, worker, sim->now_ns);
        effort += worker->call ? worker->effort / (double)trial->pattern.worker_count : 0;
        sim->alarm_ns = min_ns(sim->alarm_ns, worker->until_ns);
    }
    const struct sim_model *model = run->gpu->model;
    run->gpu->stray_w = (effort - 1) * (model->full_w - model->idle_w);
}

static void judge_call(void *context, struct erg_call *call)
{
    struct trial *trial = context;
    double true_j = *truth_of(trial, call);
    assert_false(isnan(call->energy_j));
    trial->judged_count++;
    trial->covered_count += fabs(call->energy_j - true_j) <= call->uncertainty_j;
    trial->sum_j += call->energy_j;
    trial->true_sum_j += true_j;
    trial->error_sum_j += fabs(call->energy_j - true_j);
    trial->uncertainty_sum_j += call->uncertainty_j;
    call_free(call);
}

static void judge_reading(struct trial *trial, struct energy_so_far so_far)
{
    int64_t until_ns = trial->changes[0].time_ns + ns_of(so_far.duration_s);
    for (size_t i = 1; so_far.duration_s > 0 && i < trial->change_count; i++) {
        const struct energy_point *from = &trial->changes[i - 1], *to = from + 1;
        if (to->time_ns < until_ns)
            continue;
        struct energy_step step = {from->time_ns, to->time_ns, to->joules - from->joules};
        double true_j = from->joules - trial->changes[0].joules +
                        step_clip(&step, from->time_ns, until_ns).joules;
        trial->reading_count++;
        trial->covered_reading_count += fabs(so_far.energy_j - true_j) <= so_far.uncertainty_j;
        return;
    }
}

static void follow(struct rig *rig, struct trial_run *run)
{
    struct trial *trial = (struct trial *)run;
    share_truth(trial, rig->sim->now_ns);
    call_follower_update(&trial->follower, run->analysis, false);
    judge_reading(trial, trial->follower.so_far);
}

/* The caller frees it. */
static struct trial *try_calls(struct rig *rig, const struct machine *machine, double length_s,
                               struct pattern pattern)
{
    struct trial *trial = calloc(1, sizeof *trial);
    assert_non_null(trial);
    trial->run = (struct trial_run){.gpu = machine_build(rig, machine),
                                    .load = 1,
                                    .duration_ns = ns_of(5 + fmin(200 * length_s, REPEATS(120, 5))),
                                    .has_noise = true,
                                    .seed = (uint64_t)(1e4 * length_s) + pattern.worker_count,
                                    .play = play,
                                    .on_sample = follow};
    trial->length_s = length_s;
    trial->pattern = pattern;
    trial->follower = (struct call_follower){.receive = judge_call, .context = trial};
    trial_run(rig, &trial->run);
    for (size_t i = 0; i < pattern.worker_count; i++)
        call_free(trial->workers[i].call);
    call_follower_release(&trial->follower);
    trial_release(&trial->run);
    return trial;
}

/* Glimpses of the power say nothing of what lies between them. */
static double least_covered_ratio(const struct machine *machine)
{
    return machine->model == &SIM_RX_7900_XTX ? 0.9 : 0.95;
}

static void check_machine(struct rig *rig, const struct machine *machine, struct pattern pattern)
{
    static const double lengths_s[] = {0.002, 0.013, 0.07, 0.3, 2};
    size_t reading_count = 0, covered_reading_count = 0;
    print_message("%-27s", machine->name);
    for (size_t i = 0; i < COUNT_OF(lengths_s); i++) {
        struct trial *trial = try_calls(rig, machine, lengths_s[i], pattern);
        double covered_ratio = (double)trial->covered_count / (double)trial->judged_count;
        double uncertainty_ratio = trial->uncertainty_sum_j / trial->true_sum_j;
        print_message(" | %3.0f%% held, %4.1f%% off, +/-%5.1f%%", 100 * covered_ratio,
                      100 * trial->error_sum_j / trial->true_sum_j, 100 * uncertainty_ratio);
        assert_statistic(trial->judged_count >= 10 &&
                         covered_ratio >= least_covered_ratio(machine));
        if (lengths_s[i] >= 2 && machine->quirk != NO_HISTORY && !pattern.lag_ns) {
            assert_statistic(uncertainty_ratio < 0.04);
            assert_statistic(fabs(trial->sum_j / trial->true_sum_j - 1) <= 0.01);
        }
        reading_count += trial->reading_count;
        covered_reading_count += trial->covered_reading_count;
        free(trial);
    }
    print_message(" | %zu of %zu readings held\n", covered_reading_count, reading_count);
    assert_statistic(reading_count > 100 && covered_reading_count >= reading_count * 95 / 100);
}

static void check_machines(struct rig *rig, struct pattern pattern)
{
    for (const struct machine *machine = MACHINES; machine < MACHINES + MACHINE_COUNT; machine++) {
        if (machine->model || machine->board)
            check_machine(rig, machine, pattern);
    }
}

static void the_intervals_of_varied_calls_hold_the_truth(void **state)
{
    check_machines(*state, (struct pattern){.worker_count = 1});
}

static void so_do_those_of_a_regular_loop(void **state)
{
    check_machines(*state, (struct pattern){1, .is_regular = true});
}

static void and_those_of_calls_that_overlap(void **state)
{
    check_machines(*state, (struct pattern){.worker_count = MOST_WORKERS});
}

static void and_those_of_a_sensor_that_lags(void **state)
{
    check_machines(*state, (struct pattern){1, .lag_ns = 50 * NS_PER_MS});
    check_machines(*state, (struct pattern){1, .has_no_pauses = true, .lag_ns = 100 * NS_PER_MS});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NVIDIA_TEST(the_intervals_of_varied_calls_hold_the_truth),
        NVIDIA_TEST(so_do_those_of_a_regular_loop),
        NVIDIA_TEST(and_those_of_calls_that_overlap),
        NVIDIA_TEST(and_those_of_a_sensor_that_lags),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
