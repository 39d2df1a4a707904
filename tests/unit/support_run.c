#include "support_run.h"

#include "run/measure/tree.h"
#include "support_invariants.h"

static const int64_t WANDER_NS = 7 * NS_PER_MS;
static const double READING_NOISE = 0.003;
static const int64_t LATENCY_NS = 300 * NS_PER_US;
static const int64_t RAPL_PERIOD_NS = 976562;

double trial_random(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return (double)((bits ^ bits >> 31) >> 11) / 0x1p53;
}

static void add_truth(const struct sim *sim, struct trial_run *run, double sign)
{
    run->truth.gpu_j += run->gpu ? sign * run->gpu->energy_j : 0;
    run->truth.cpu_j += sign * (sim->cpu.energy_j + sim->cpu.dram_energy_j);
}

static void start_kernel(struct sim *sim, struct trial_run *run)
{
    schedule_seek(&run->schedule, sim->now_ns);
    int kernel = run->schedule.kernel;
    sim->alarm_ns = min_ns(run->schedule.to_ns, run->end_ns);
    const struct sim_model *model = run->gpu->model;
    double watts =
        model->idle_w + SCHEDULED_KERNELS[kernel].effort * (model->full_w - model->idle_w);
    run->gpu->stray_w = watts - model->full_w;
    run->truth.kernel_j[kernel] += watts * seconds_of(sim->alarm_ns - sim->now_ns);
    struct mark_path *path = ARENA_PUSH(&run->marks.arena, &run->marks.paths);
    *path = (struct mark_path){.id = (uint32_t)kernel + 1, .name = SCHEDULED_KERNELS[kernel].name};
    struct mark_sum *span = ARENA_PUSH(&run->marks.arena, &run->marks.spans);
    *span = (struct mark_sum){sim->now_ns, sim->alarm_ns - sim->now_ns, path->id, .calls = 1};
}

/* A filter takes out the noise too. */
static double reading_error_w(struct trial_run *run)
{
    if (!run->has_noise || run->gpu->model->power_filter_ns)
        return 0;
    return run->gpu->power_w * READING_NOISE * sqrt(12) * (trial_random(&run->seed) - 0.5);
}

static void ring(struct sim *sim)
{
    struct trial_run *run = sim->alarm_state;
    if (run->process && sim->now_ns >= run->end_ns) {
        add_truth(sim, run, 1);
        sim_exit(sim, run->process);
        run->process = NULL;
    }
    run->wander = 0.5 * run->wander + 3 * (trial_random(&run->seed) - 0.5);
    sim->cpu.stray_w = sim->cpu.idle_w * run->stray_ratio * run->wander;
    if (run->gpu)
        run->gpu->stray_w = run->gpu->model->idle_w * run->stray_ratio * run->wander;
    if (run->gpu)
        run->gpu->errors.power_w = reading_error_w(run);
    sim->alarm = ring;
    sim->alarm_ns = run->stray_ratio > 0 ? sim->now_ns + WANDER_NS : INT64_MAX;
    if (run->process)
        sim->alarm_ns = min_ns(sim->alarm_ns, run->end_ns);
    if (run->process && run->gpu && run->runs_kernels)
        start_kernel(sim, run);
    if (run->play)
        run->play(sim, run);
}

/* The simulator's lock is not held here. */
static void add_snapshot(struct trial_run *run, struct erg_snapshot *snapshot)
{
    struct erg_snapshot *line = measurement_add(&run->measurement, snapshot);
    analysis_add(run->analysis, &(struct record){RECORD_REGIONS, .marks = run->marks});
    mark_batch_clear(&run->marks);
    if (line && run->line_faults) {
        check_sample(line, run->line_faults);
        check_rounded_sums(line, run->line_faults);
    }
    if (line)
        analysis_add(run->analysis, &(struct record){RECORD_SAMPLE, .snapshot = line});
    snapshot_free(line);
}

static void start_reader(struct rig *rig, struct trial_run *run)
{
    nvidia_sample(rig, 0);
    sim_leave(rig->sim, 0);
    measurement_note_new_sampler(&run->measurement);
    add_snapshot(run, sampler_take_baseline(rig->sampler));
    sim_enter(&rig->sim->os);
}

void trial_replace_reader(struct rig *rig, struct trial_run *run, int64_t gap_ns)
{
    nvidia_end_sampler(rig);
    nvidia_wait(rig, gap_ns);
    start_reader(rig, run);
}

static void sample_by(struct rig *rig, struct trial_run *run, int64_t time_ns)
{
    struct erg_snapshot *snapshot = NULL;
    sim_leave(rig->sim, 0);
    sampler_hasten(rig->sampler, time_ns == INT64_MAX ? time_ns : time_ns + LATENCY_NS);
    assert_int_equal(sampler_next(rig->sampler, &snapshot), 0);
    if (run->measurement.phase == PHASE_RUNNING && rig->sim->clock_ns >= run->end_ns)
        measurement_end(&run->measurement, run->end_ns,
                        run->cpu_cores * seconds_of(run->duration_ns));
    if (run->is_baseline_late && !run->end_ns && rig->sim->clock_ns >= time_ns)
        run->late_snapshot = snapshot;
    else
        add_snapshot(run, snapshot);
    sim_enter(&rig->sim->os);
}

static bool is_never_helper(void *context, int pid)
{
    (void)context, (void)pid;
    return false;
}

static void start_command(struct rig *rig, struct trial_run *run, struct tree *tree)
{
    struct sim *sim = rig->sim;
    nvidia_wait(rig, LATENCY_NS);
    add_truth(sim, run, -1);
    run->end_ns = sim->now_ns + run->duration_ns;
    if (run->start) {
        run->process = run->start(sim, run);
    } else {
        run->process =
            run->gpu ? rig_add_job(rig, run->gpu, run->load) : sim_spawn(sim, NULL, USER, "make");
        run->process->cpu_load = run->cpu_cores;
    }
    int pid = run->process->pid;
    ring(sim);
    sim_leave(sim, 0);
    tree_open(tree, &sim->os, pid, false);
    tree->keeper =
        (struct tree_keeper){.adopter_pid = run->start ? 1 : 0, .is_helper = is_never_helper};
    measurement_begin(&run->measurement, &tree->process_set, sim->clock_ns);
    analysis_add(run->analysis,
                 &(struct record){RECORD_START,
                                  .header = {RECORDING_RUN, .rank = -1,
                                             .energy_period_ns = rig->settings.energy_period_ns}});
    if (run->late_snapshot)
        add_snapshot(run, run->late_snapshot);
    sim_enter(&sim->os);
}

const struct result *trial_run(struct rig *rig, struct trial_run *run)
{
    struct measurement *measurement = &run->measurement;
    rig->settings.energy_period_ns = run->period_ns ? run->period_ns : DEFAULT_ENERGY_PERIOD_NS;
    rig->sim->counter_period_ns = run->counter_period_ns ? run->counter_period_ns : RAPL_PERIOD_NS;
    measurement->shares.poll_ns = rig->settings.energy_period_ns;
    rig->sim->alarm_state = run;
    run->analysis = analysis_new(true);
    ring(rig->sim);
    nvidia_wait(rig, 3 * NS_PER_S + ns_of_written(trial_random(&run->seed)));
    start_reader(rig, run);
    int64_t start_ns = rig->sim->clock_ns + run->baseline_ns;
    if (run->baseline_ns)
        measurement_begin_baseline(measurement);
    while (rig->sim->clock_ns < start_ns)
        sample_by(rig, run, start_ns);

    struct tree tree;
    start_command(rig, run, &tree);
    while (measurement->phase == PHASE_RUNNING) {
        sample_by(rig, run, min_ns(measurement_next_sample_ns(measurement), run->end_ns));
        if (run->on_sample && run->process)
            run->on_sample(rig, run);
    }
    while (!measurement_is_settled(measurement, rig->sim->clock_ns))
        sample_by(rig, run, measurement_next_sample_ns(measurement));
    struct erg_snapshot *line = measurement_finish(measurement);
    analysis_add(run->analysis, &(struct record){RECORD_SAMPLE, .snapshot = line});
    analysis_add(run->analysis, &(struct record){RECORD_END, .exit_status = 0});
    snapshot_free(line);
    tree_close(&tree);
    rig->sim->alarm = NULL;
    return analysis_finish(run->analysis);
}

void trial_release(struct trial_run *run)
{
    measurement_release(&run->measurement);
    analysis_free(run->analysis);
}

const struct device_result *result_device(const struct result *result, const char *id)
{
    const struct device_result *device = result->devices.items;
    while (device + 1 < result->devices.items + result->devices.count &&
           !text_equal(device->id, id))
        device++;
    assert_string_equal(device->id, id);
    return device;
}
