/*
 * Usage: fail_machines watch|run [MACHINE...]
 * On each simulated machine, a call that fails costs values or gives an error, and invents nothing.
 */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/analysis.h"
#include "compare.h"
#include "inject.h"
#include "monitor/sampler.h"
#include "run/measure/measurement.h"
#include "run/measure/tree.h"
#include "sim/machines.h"
#include "sim/nvidia/nvidia.h"
#include "turns.h"

enum {
    SAMPLE_COUNT = 2
};
static const int64_t COMMAND_NS = 600 * NS_PER_MS;

struct trial {
    const char *machine;
    struct sim *sim;
    struct os *os;
    struct sampler *sampler;
    /* Of the undisturbed trial: */
    struct erg_snapshot *samples[SAMPLE_COUNT];
    struct analysis *analysis;
    const struct result *result;
};

/* The loads are held steady, so that a figure over a longer time is still the same. */
static int start(struct trial *trial, int64_t energy_period_ns)
{
    if (sim_build_machine(trial->machine, true, &trial->sim) != 0) {
        fprintf(stderr, "there is no machine '%s'\n", trial->machine);
        exit(EXIT_FAILURE);
    }
    struct sim *sim = trial->sim;
    sim->os.wait_until(&sim->os, sim->clock_ns + NS_PER_S / 2, -1);
    sim_enter(&sim->os);
    sim->script = NULL;
    sim->alarm = NULL;
    sim_leave(sim, 0);
    sim->os.wait_until(&sim->os, sim->clock_ns + 2 * NS_PER_S, -1);
    trial->os = inject_into(sim);
    trial->sampler = NULL;
    turn.is_armed = true;
    struct sampler_settings settings = {.interval_ns = NS_PER_S,
                                        .energy_period_ns = energy_period_ns};
    struct buffer complaint = {0};
    int error = sampler_new(trial->os, &settings, &trial->sampler);
    error = error ? error : sampler_start(trial->sampler, &complaint);
    buffer_release(&complaint);
    return error;
}

static void check_nothing_is_open(const struct sim *sim, struct buffer *faults)
{
    for (size_t i = 0; i < SIM_PERF_EVENTS; i++)
        buffer_add(faults, sim->perf_events[i].is_open ? "a perf event is left open\n" : "");
    const struct sim_nvidia *driver = sim->nvidia;
    bool could_close = !strstr(turn.call.text, "Shutdown") && !strstr(turn.call.text, "Free");
    if (driver && could_close &&
        (driver->open_library_count || driver->init_count || driver->misuse_count ||
         sim_nvml_allocation_count(driver)))
        buffer_add(faults, "NVML is misused or left open\n");
}

static void finish(struct trial *trial, int error, struct buffer *faults)
{
    turn.is_armed = false;
    if (error && (error != -ENOMEM || turn.kind < FAULT_HEAP))
        buffer_format(faults, "it ends with error %d\n", -error);
    sampler_free(trial->sampler);
    check_nothing_is_open(trial->sim, faults);
    os_release(trial->os);
}

static void watch(void *context, struct buffer *faults)
{
    struct trial *trial = context;
    struct erg_snapshot *samples[SAMPLE_COUNT] = {0};
    int error = start(trial, 0);
    for (int i = 0; !error && i < SAMPLE_COUNT; i++)
        error = sampler_next(trial->sampler, &samples[i]);
    finish(trial, error, faults);
    for (int i = 0; i < SAMPLE_COUNT && samples[i]; i++) {
        check_sample(samples[i], faults);
        check_sums(samples[i], faults);
        if (i)
            check_growth(samples[i - 1], samples[i], faults);
        if (turn.is_first)
            trial->samples[i] = samples[i];
        else
            compare_samples(trial->samples[i], samples[i], samples[0], faults);
    }
    for (int i = 0; !turn.is_first && i < SAMPLE_COUNT; i++)
        snapshot_free(samples[i]);
}

static int measure_until(struct trial *trial, struct measurement *measurement,
                         struct analysis *analysis, int64_t time_ns)
{
    struct erg_snapshot *snapshot;
    sampler_hasten(trial->sampler, max_ns(min_ns(measurement_next_sample_ns(measurement), time_ns),
                                          trial->sim->clock_ns + NS_PER_MS));
    int error = sampler_next(trial->sampler, &snapshot);
    if (error)
        return error;
    if (measurement->phase == PHASE_RUNNING && trial->sim->clock_ns >= time_ns)
        measurement_end(measurement, time_ns, NAN);
    struct erg_snapshot *line = measurement_add(measurement, snapshot);
    if (line)
        analysis_add(analysis, &(struct record){RECORD_SAMPLE, .snapshot = line});
    snapshot_free(line);
    return 0;
}

/* As `run -p` does, of the first process that uses a GPU. */
static int measure(struct trial *trial, struct analysis *analysis)
{
    struct sim *sim = trial->sim;
    struct measurement measurement = {0};
    struct tree tree;
    int pid = sim->clients.count ? sim->clients.items[0]->pid : 1, error = 0;
    int64_t end_ns = sim->clock_ns + COMMAND_NS;
    measurement_add(&measurement, sampler_take_baseline(trial->sampler));
    tree_open(&tree, trial->os, pid, true);
    measurement_begin(&measurement, &tree.process_set, sim->clock_ns);
    analysis_add(
        analysis,
        &(struct record){RECORD_START, .header = {RECORDING_RUN, .pid = pid, .rank = -1,
                                                  .energy_period_ns = DEFAULT_ENERGY_PERIOD_NS}});
    while (!error && measurement.phase == PHASE_RUNNING)
        error = measure_until(trial, &measurement, analysis, end_ns);
    while (!error && !measurement_is_settled(&measurement, sim->clock_ns))
        error = measure_until(trial, &measurement, analysis, INT64_MAX);
    struct erg_snapshot *line = error ? NULL : measurement_finish(&measurement);
    if (line)
        analysis_add(analysis, &(struct record){RECORD_SAMPLE, .snapshot = line});
    analysis_add(analysis, &(struct record){RECORD_END, .exit_status = 0});
    snapshot_free(line);
    tree_close(&tree);
    measurement_release(&measurement);
    return error;
}

static void run(void *context, struct buffer *faults)
{
    struct trial *trial = context;
    int error = start(trial, DEFAULT_ENERGY_PERIOD_NS);
    struct analysis *analysis = error ? NULL : analysis_new(true);
    error = analysis ? measure(trial, analysis) : error;
    const struct result *result = analysis && !error ? analysis_finish(analysis) : NULL;
    finish(trial, error || result ? error : -ENOMEM, faults);
    if (result)
        check_result(result, faults);
    if (turn.is_first) {
        trial->analysis = analysis;
        trial->result = result;
        return;
    }
    if (result)
        compare_results(trial->result, result, faults);
    analysis_free(analysis);
}

static int try_machine(const char *job, const char *machine)
{
    struct trial trial = {.machine = machine};
    return fail_in_turn(PATH("%s %s", job, machine), text_equal(job, "run") ? run : watch, &trial);
}

int main(int argc, char **argv)
{
    struct buffer names = {0};
    int wrong_count = argc < 2;
    if (argc == 2)
        sim_list_machines(&names);
    for (int i = 2; i < argc; i++)
        buffer_format(&names, "%s,", argv[i]);
    char *cursor = names.bytes;
    for (const char *name; cursor && (name = text_next(&cursor, ','));)
        wrong_count += try_machine(argv[1], text_skip_blanks(name));
    buffer_release(&names);
    return wrong_count ? EXIT_FAILURE : EXIT_SUCCESS;
}
