/* Plays a scenario on the simulator, and keeps the truth. */
#include "support_scenario.h"

/* Any times will do that lie before the start, as long as they are the same at each call. */
static const double BEFORE_START_S = -1e-9;

static double phase_of(const struct wave *wave, double time_s)
{
    return fmod(time_s - wave->from_s, wave->period_s);
}

static bool is_on(const struct wave *wave, double time_s)
{
    return time_s >= wave->from_s && time_s < wave->to_s &&
           (wave->period_s == 0 || phase_of(wave, time_s) < wave->on_s);
}

static double next_change_s(const struct wave *wave, double time_s)
{
    if (time_s < wave->from_s || time_s >= wave->to_s)
        return time_s < wave->from_s ? wave->from_s : INFINITY;
    if (wave->period_s == 0)
        return wave->to_s;
    double phase_s = phase_of(wave, time_s);
    return fmin(time_s - phase_s + (phase_s < wave->on_s ? wave->on_s : wave->period_s),
                wave->to_s);
}

static struct sim_process *spawn_worker(struct sim *sim, const struct scenario *scenario)
{
    struct sim_process *root = scenario->run.process;
    if (scenario->command == COMMAND_SHORT_PROCESSES)
        return sim_spawn(sim, root, USER, "step");
    if (scenario->command != COMMAND_ORPHAN)
        return root;
    struct sim_process *parent = sim_spawn(sim, root, USER, "sh");
    struct sim_process *orphan = sim_spawn(sim, parent, USER, "worker");
    sim_exit(sim, parent);
    return orphan;
}

static void bring_on(struct sim *sim, struct scenario *scenario, struct actor *actor)
{
    bool is_worker = actor == &scenario->worker;
    bool is_unseen = !is_worker && scenario->neighbour >= NEIGHBOUR_UNSEEN_COMPOSITOR;
    actor->process = is_worker ? spawn_worker(sim, scenario)
                               : sim_spawn(sim, scenario->shell, OTHER_USER, "rival");
    if (!scenario->run.gpu)
        return;
    struct sim_client *client = sim_open_gpu(sim, actor->process, scenario->run.gpu);
    client->vram_bytes = client->system_bytes = 256 * MIB;
    bool hides_pids = scenario->fault == FAULT_HIDDEN_PIDS;
    client->is_unlisted = is_unseen || (hides_pids && scenario->hiding == HIDING_EMPTY_LIST);
    if (hides_pids && scenario->hiding == HIDING_MPS && is_worker)
        client->contexts = SIM_MPS_CLIENT_CONTEXT;
}

static void take_off(struct sim *sim, struct scenario *scenario, struct actor *actor)
{
    struct sim_process *root = scenario->run.process, *process = actor->process;
    actor->process = NULL;
    bool is_root = actor == &scenario->worker && scenario->command != COMMAND_ORPHAN &&
                   scenario->command != COMMAND_SHORT_PROCESSES;
    if (is_root)
        return;
    /* A parent learns the CPU time of a child that it waits for. */
    if (root && actor == &scenario->worker)
        root->cpu_ns += process->cpu_ns;
    sim_exit(sim, process);
}

/* Gives the load that it wants. */
static double follow_life(struct sim *sim, struct scenario *scenario, struct actor *actor,
                          double time_s)
{
    bool lives =
        is_on(&actor->life, time_s) && (actor != &scenario->worker || scenario->run.process);
    if (actor->process && !lives)
        take_off(sim, scenario, actor);
    if (!actor->process && lives)
        bring_on(sim, scenario, actor);
    return lives && is_on(&actor->work, time_s) ? actor->load : 0;
}

static void set_load(struct sim *sim, struct scenario *scenario, struct actor *actor, double load)
{
    struct sim_gpu *gpu = scenario->run.gpu;
    double usual_w = (scenario->full_w - scenario->idle_w) * load;
    actor->drawn_w = usual_w * actor->watts_ratio;
    *(gpu ? &gpu->stray_w : &sim->cpu.stray_w) += actor->drawn_w - usual_w;
    if (actor->process && gpu)
        job_client(actor->process)->load[SIM_RENDER] = load;
    else if (actor->process)
        actor->process->cpu_load = load * sim->cpu.core_count;
}

static void move_counter(struct sim *sim, struct sim_gpu *gpu, double factor, double added_j)
{
    double *count_uj = gpu ? &gpu->energy_uj : &sim->cpu.package_uj;
    *count_uj = *count_uj * factor + added_j * 1e6;
    if (!sim->nvidia)
        return;
    struct sim_energy_counter *counter = &sim->nvidia->cards.items[0]->counter;
    counter->gathered_j = counter->gathered_j * factor + added_j;
    counter->shown_j = counter->shown_j * factor + added_j;
}

static void play_fault(struct sim *sim, struct scenario *scenario, double time_s)
{
    struct sim_gpu *gpu = scenario->run.gpu;
    bool is_faulting = is_on(&scenario->fault_wave, time_s);
    int change = is_faulting - scenario->is_faulting;
    scenario->is_faulting = is_faulting;
    struct sim_sensor_errors *errors = gpu ? &gpu->errors : &sim->cpu.errors;
    errors->counter_ratio = scenario->counter_gain;
    if (scenario->fault == FAULT_RESET && change > 0)
        move_counter(sim, gpu, 0, 1);
    if (scenario->fault == FAULT_FREEZE && is_faulting)
        errors->counter_ratio = -1;
    if (scenario->fault == FAULT_SPIKE)
        move_counter(sim, gpu, 1, change * 1e3 * pow(100, scenario->fault_size));
    if (scenario->fault == FAULT_EROSION && change > 0)
        sim_counter_blind(&sim->nvidia->cards.items[0]->counter, 10 * NS_PER_MS);
    if (scenario->fault == FAULT_ABSURD_POWER && is_faulting)
        errors->power_w = scenario->full_w * (3 + 9 * scenario->fault_size);
}

static void plan_alarm(struct sim *sim, const struct scenario *scenario, double time_s)
{
    const struct wave *waves[] = {&scenario->worker.life, &scenario->worker.work,
                                  &scenario->rival.life, &scenario->fault_wave};
    for (size_t i = 0; scenario->start_ns && i < COUNT_OF(waves); i++) {
        double wait_s = fmin(next_change_s(waves[i], time_s) - time_s, 1);
        sim->alarm_ns = min_ns(sim->alarm_ns, sim->now_ns + ns_of(wait_s) + 1);
    }
}

static void play(struct sim *sim, struct trial_run *run)
{
    struct scenario *scenario = (struct scenario *)run;
    double time_s =
        scenario->start_ns ? seconds_of(sim->now_ns - scenario->start_ns) : BEFORE_START_S;
    struct actor *worker = &scenario->worker, *rival = &scenario->rival;
    double elapsed_s = seconds_of(sim->now_ns - scenario->played_ns);
    scenario->played_ns = sim->now_ns;
    worker->drawn_j += worker->drawn_w * elapsed_s;
    if (!run->gpu)
        run->cpu_cores =
            worker->drawn_j / worker->watts_ratio / sim->cpu.busy_core_w / scenario->duration_s;

    double own_load = follow_life(sim, scenario, worker, time_s);
    double rival_load = follow_life(sim, scenario, rival, time_s);
    double demand = fmax(own_load + rival_load, 1);
    set_load(sim, scenario, worker, own_load / demand);
    set_load(sim, scenario, rival, rival_load / demand);
    play_fault(sim, scenario, time_s);
    plan_alarm(sim, scenario, time_s);
}

static struct sim_process *start(struct sim *sim, struct trial_run *run)
{
    ((struct scenario *)run)->start_ns = sim->now_ns;
    return sim_spawn(sim, NULL, USER, "command");
}

/* The reader waits in one call for as long as the fault lasts. */
static void stall(struct rig *rig, struct trial_run *run)
{
    const struct scenario *scenario = (const struct scenario *)run;
    double left_s = scenario->fault_wave.to_s - seconds_of(rig->sim->now_ns - scenario->start_ns);
    if (scenario->is_faulting && left_s > 0)
        nvidia_wait(rig, ns_of(left_s) + NS_PER_US);
}

void scenario_stage(struct scenario *scenario)
{
    scenario->run.play = play;
    scenario->run.start = start;
    scenario->run.on_sample = scenario->fault == FAULT_SLOW_DRIVER ? stall : NULL;
}
