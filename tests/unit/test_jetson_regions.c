/* Regions and single calls on each Jetson, against the truth. ERGTOP_TRIALS sets how many. */
#include <stdlib.h>

#include "analysis/region_calls.h"
#include "sim/jetson.h"
#include "support_run.h"

enum {
    REGIONS = 3,
    MOST_CALLS = 30
};
static const char *const NAMES[REGIONS] = {"wait", "light", "heavy"};
/* Calls are given out some samples after their end. */
static const int64_t TRAILING_NS = 2500 * NS_PER_MS;

struct tally {
    double count;
    double covered;
    double uncertainty_j;
    double truth_j;
};

struct phases {
    struct trial_run run; /* first, so that its hooks find the rest */
    double loads[REGIONS];
    int64_t call_ns;
    size_t call_count;
    size_t begun_count;
    size_t received_count;
    struct erg_call *call;
    double begun_j;
    double calls_j[MOST_CALLS];
    double regions_j[REGIONS];
    struct call_follower follower;
    struct tally *calls;
};

static void count(struct tally *tally, double joules, double uncertainty_j, double truth_j)
{
    tally->count++;
    tally->covered += fabs(joules - truth_j) <= uncertainty_j;
    tally->uncertainty_j += uncertainty_j;
    tally->truth_j += truth_j;
}

static void add_edge(struct phases *phases, int64_t now_ns, enum call_change change)
{
    ARRAY_APPEND(&phases->follower.edges, &(struct call_edge){now_ns, change, phases->call});
}

static void end_call(struct phases *phases, int64_t now_ns, double drawn_j)
{
    struct mark_batch *marks = &phases->run.marks;
    size_t index = phases->begun_count - 1;
    uint32_t id = index % REGIONS + 1;
    phases->calls_j[index] = drawn_j - phases->begun_j;
    phases->regions_j[id - 1] += phases->calls_j[index];
    phases->call->time_ns = now_ns - phases->call->from_ns;
    mark_batch_add_sum(
        marks, &marks->spans,
        (struct mark_sum){phases->call->from_ns, phases->call->time_ns, id, .calls = 1});
    add_edge(phases, now_ns, CALL_STOPS);
    add_edge(phases, now_ns, CALL_ENDS);
    phases->call = NULL;
}

static void begin_call(struct phases *phases, int64_t now_ns, double drawn_j)
{
    struct mark_batch *marks = &phases->run.marks;
    uint32_t region = phases->begun_count++ % REGIONS;
    if (phases->begun_count <= REGIONS)
        ARENA_APPEND(&marks->arena, &marks->paths,
                     &(struct mark_path){.id = region + 1, .name = NAMES[region]});
    phases->begun_j = drawn_j;
    phases->call = call_new(NAMES[region], NULL, now_ns);
    add_edge(phases, now_ns, CALL_RUNS);
    job_client(phases->run.process)->load[SIM_RENDER] = phases->loads[region];
}

static void play(struct sim *sim, struct trial_run *run)
{
    struct phases *phases = (struct phases *)run;
    double drawn_j = run->gpu->energy_j + sim->cpu.energy_j;
    if (phases->call && sim->now_ns >= phases->call->from_ns + phases->call_ns)
        end_call(phases, sim->now_ns, drawn_j);
    if (run->process && !phases->call && phases->begun_count < phases->call_count)
        begin_call(phases, sim->now_ns, drawn_j);
    if (phases->call)
        sim->alarm_ns = min_ns(sim->alarm_ns, phases->call->from_ns + phases->call_ns);
}

static void receive(void *context, struct erg_call *call)
{
    struct phases *phases = context;
    count(phases->calls, call->energy_j, call->uncertainty_j,
          phases->calls_j[phases->received_count++]);
    call_free(call);
}

static void follow(struct rig *rig, struct trial_run *run)
{
    (void)rig;
    call_follower_update(&((struct phases *)run)->follower, run->analysis, false);
}

static void try_phases(struct rig *rig, uint64_t seed, int64_t call_ns, struct tally *regions,
                       struct tally *calls)
{
    nvidia_reset(rig);
    struct phases phases = {.run = {sim_add_jetson(rig->sim, seed % SIM_JETSON_KINDS), .seed = seed,
                                    .play = play, .on_sample = follow},
                            .follower = {.receive = receive, .context = &phases},
                            .call_ns = call_ns,
                            .calls = calls};
    uint64_t *state = &phases.run.seed;
    phases.loads[1] = 0.1 * trial_random(state);
    phases.loads[2] = trial_random(state);
    phases.run.cpu_cores = 2 * trial_random(state);
    phases.call_count =
        REGIONS * (size_t)min_ns(1 + NS_PER_S / phases.call_ns, MOST_CALLS / REGIONS);
    phases.run.duration_ns = (int64_t)phases.call_count * phases.call_ns + TRAILING_NS;
    const struct result *result = trial_run(rig, &phases.run);
    ARRAY_EACH(struct region_result *const, row, &result->regions.rows) {
        for (size_t i = 0; i < REGIONS; i++) {
            if (text_equal((*row)->name, NAMES[i]))
                count(regions, (*row)->self.joules, (*row)->self.uncertainty_j,
                      phases.regions_j[i]);
        }
    }
    assert_int_equal(phases.received_count, phases.call_count);
    call_follower_release(&phases.follower);
    trial_release(&phases.run);
}

static bool holds(const char *name, const struct tally *tally, double least_ratio)
{
    print_message("%4.0f %-7s: %5.1f%% covered, +/- %4.1f%%\n", tally->count, name,
                  100 * tally->covered / tally->count, 100 * tally->uncertainty_j / tally->truth_j);
    return tally->covered / tally->count >= least_ratio;
}

/* The trials take the boards in turn. */
static void check_trials(struct rig *rig, double shortest_s, double longest_s, double least_ratio)
{
    const char *setting = getenv("ERGTOP_TRIALS");
    uint64_t trial_count = setting ? strtoull(setting, NULL, 10) : 3 * SIM_JETSON_KINDS;
    struct tally regions = {0}, calls = {0};
    for (uint64_t seed = 0; seed < trial_count; seed++) {
        uint64_t state = ~seed;
        double call_s = shortest_s * pow(longest_s / shortest_s, trial_random(&state));
        try_phases(rig, seed, ns_of(call_s), &regions, &calls);
    }
    assert_true(holds("regions", &regions, least_ratio));
    assert_true(holds("calls", &calls, least_ratio));
}

/* Their error is nearly all rounding, which has a bound. */
static void intervals_of_long_calls_hold_the_rounding(void **state)
{
    check_trials(*state, 1, 3, 1);
}

static void intervals_of_short_calls_hold_95_times_in_100(void **state)
{
    check_trials(*state, 0.05, 1, 0.95);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NVIDIA_TEST(intervals_of_long_calls_hold_the_rounding),
        NVIDIA_TEST(intervals_of_short_calls_hold_95_times_in_100),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
