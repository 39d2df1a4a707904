/* Draws a scenario. */
#include "support_scenario.h"

#include "support_random.h"

const char *const COMMAND_NAMES[COMMAND_KINDS] = {"a steady command",     "bursts",
                                                  "many short processes", "an orphaned worker",
                                                  "one that only holds",  "one that never opens"};
const char *const NEIGHBOUR_NAMES[NEIGHBOUR_KINDS] = {
    "no neighbour",         "a compositor",           "a steady rival",         "a passing rival",
    "an unseen compositor", "an unseen steady rival", "an unseen passing rival"};
const char *const FAULT_NAMES[FAULT_KINDS] = {
    "no fault",          "a counter that resets", "a counter that freezes", "a counter that spikes",
    "an eroded counter", "absurd power",          "a slow driver",          "hidden PIDs"};

static const struct machine FURTHER_MACHINES[SCENARIO_MACHINES - MACHINE_COUNT] = {
    {"Strix Halo", &SIM_STRIX_HALO, NULL, PLAIN},
    {"Arc with a 100 ms counter", &SIM_ARC_A770, NULL, SLOW_COUNTER},
    {"Jetson Nano", .quirk = JETSON + SIM_JETSON_NANO},
    {"AGX Xavier", .quirk = JETSON + SIM_JETSON_AGX_XAVIER},
    {"Xavier NX", .quirk = JETSON + SIM_JETSON_XAVIER_NX},
    {"AGX Orin", .quirk = JETSON + SIM_JETSON_AGX_ORIN},
    {"Orin NX", .quirk = JETSON + SIM_JETSON_ORIN_NX},
    {"Orin Nano", .quirk = JETSON + SIM_JETSON_ORIN_NANO},
    {"Thor", .quirk = JETSON + SIM_JETSON_THOR},
};

const struct machine *scenario_machine(size_t index)
{
    return index < MACHINE_COUNT ? &MACHINES[index] : &FURTHER_MACHINES[index - MACHINE_COUNT];
}

static double between(struct scenario *scenario, double least, double most)
{
    return least + (most - least) * trial_random(&scenario->run.seed);
}

/* Evenly on a log scale. */
static double across(struct scenario *scenario, double least, double most)
{
    return exp(between(scenario, log(least), log(most)));
}

static bool has_counter(const struct machine *machine)
{
    if (machine->model)
        return machine->model->driver != &SIM_AMDGPU || machine->model->has_energy_accumulator;
    return machine->quirk != NO_COUNTER && machine->quirk < CRAY;
}

static bool has_readings(const struct machine *machine)
{
    return machine->board || (machine->model && machine->model->driver == &SIM_AMDGPU);
}

static bool can_have(const struct machine *machine, enum fault_kind fault)
{
    switch (fault) {
    case FAULT_RESET:
    case FAULT_FREEZE:
    case FAULT_SPIKE:
        return has_counter(machine);
    case FAULT_EROSION:
        return machine->board && has_counter(machine);
    case FAULT_ABSURD_POWER:
        return has_readings(machine);
    case FAULT_HIDDEN_PIDS:
        return machine->board;
    default:
        return true;
    }
}

static void draw_worker(struct scenario *scenario)
{
    struct actor *worker = &scenario->worker;
    double end_s = scenario->duration_s;
    /* Half of all programs spend some time on starting up. */
    double begin_s = fmax(between(scenario, -0.3, 0.3), 0) * end_s;
    *worker = (struct actor){.life = {.from_s = begin_s * between(scenario, 0, 1), .to_s = end_s},
                             .work = {.from_s = begin_s, .to_s = end_s},
                             .load = between(scenario, 0.2, 1),
                             .watts_ratio = between(scenario, 0.5, 1)};
    if (scenario->command == COMMAND_BURSTS || scenario->command == COMMAND_SHORT_PROCESSES) {
        worker->work.period_s = across(scenario, 0.1, 3);
        worker->work.on_s = worker->work.period_s * between(scenario, 0.2, 0.8);
    }
    if (scenario->command == COMMAND_SHORT_PROCESSES)
        worker->life = worker->work;
    bool is_idle =
        scenario->command == COMMAND_ONLY_HOLDS || scenario->command == COMMAND_NEVER_OPENS;
    const struct machine *machine = scenario_machine(scenario->machine);
    bool has_gpu = machine->model || machine->board || machine->quirk >= JETSON;
    /* No command leaves the CPU alone. */
    if (is_idle && !has_gpu)
        worker->load = between(scenario, 0.001, 0.01);
    else if (is_idle)
        worker->work = (struct wave){0};
    if (scenario->command == COMMAND_NEVER_OPENS && has_gpu)
        worker->life = (struct wave){0};
}

static void draw_rival(struct scenario *scenario)
{
    enum neighbour_kind kind = scenario->neighbour;
    if (kind == NEIGHBOUR_NONE)
        return;
    bool is_compositor = kind == NEIGHBOUR_COMPOSITOR || kind == NEIGHBOUR_UNSEEN_COMPOSITOR;
    struct wave life = {-INFINITY, INFINITY, 0, 0};
    if (kind == NEIGHBOUR_PASSING || kind == NEIGHBOUR_UNSEEN_PASSING) {
        life.period_s = across(scenario, 2, 40);
        life.on_s = life.period_s * between(scenario, 0.3, 0.7);
        life.from_s = -life.period_s * between(scenario, 0, 1);
    }
    scenario->rival = (struct actor){
        .life = life,
        .work = life,
        .load = is_compositor ? between(scenario, 0.02, 0.08) : between(scenario, 0.15, 1),
        .watts_ratio = between(scenario, is_compositor ? 0.3 : 0.5, 1)};
}

static void draw_fault(struct scenario *scenario)
{
    double from_s = scenario->duration_s * between(scenario, 0, 1);
    double length_s = scenario->fault == FAULT_FREEZE || scenario->fault == FAULT_SLOW_DRIVER
                          ? across(scenario, 0.2, 5)
                          : across(scenario, 0.02, 1);
    scenario->fault_wave = (struct wave){from_s, from_s + length_s, 0, 0};
    scenario->fault_size = between(scenario, 0, 1);
    scenario->hiding = random_index(&scenario->run.seed, HIDINGS);
    if (scenario->fault == FAULT_EROSION)
        scenario->fault_wave = (struct wave){-10, INFINITY, across(scenario, 0.04, 0.5), 0.001};
}

/* In a container of one kind or another, or behind an MPS server. */
static void hide_pids(struct scenario *scenario, struct sim *sim)
{
    if (scenario->hiding == HIDING_WSL)
        sim_nvidia_move_to_wsl(sim->nvidia);
    else if (scenario->hiding == HIDING_HOST_PIDS_IN_LOAD)
        sim_nvidia_move_to_container(sim->nvidia, SIM_PIDS_OF_THE_HOST_IN_LOAD);
    else if (scenario->hiding != HIDING_MPS)
        sim_nvidia_move_to_container(sim->nvidia, SIM_PIDS_OF_THE_HOST);
    if (scenario->hiding != HIDING_MPS)
        return;
    struct sim_process *server = sim_spawn(sim, scenario->shell, USER, "nvidia-cuda-mps-server");
    sim_open_gpu(sim, server, scenario->run.gpu)->contexts =
        SIM_COMPUTE_CONTEXT | SIM_MPS_SERVER_CONTEXT;
}

void scenario_build(struct scenario *scenario, struct rig *rig)
{
    const struct machine *machine = scenario_machine(scenario->machine);
    struct sim_gpu *gpu = scenario->run.gpu = machine_build(rig, machine);
    struct sim *sim = rig->sim;
    const struct sim_cpu *cpu = &sim->cpu;
    double cpu_idle_w = cpu->idle_w + cpu->dram_w;
    scenario->idle_w = cpu_idle_w + (gpu ? gpu->model->idle_w : 0);
    scenario->full_w = cpu_idle_w + (gpu ? gpu->model->full_w : cpu->busy_core_w * cpu->core_count);
    scenario->shell = sim_spawn(sim, NULL, OTHER_USER, "bash");
    if (machine->quirk == SLOW_COUNTER)
        scenario->run.counter_period_ns = 100 * NS_PER_MS;
    if (has_counter(machine) && has_readings(machine))
        scenario->counter_gain = between(scenario, -0.04, 0.04);
    if (gpu && scenario->neighbour >= NEIGHBOUR_UNSEEN_COMPOSITOR)
        sim->uid = USER;
    if (machine->board && scenario->neighbour >= NEIGHBOUR_UNSEEN_COMPOSITOR)
        sim_nvidia_move_to_container(sim->nvidia, SIM_PIDS_OF_THE_CALLER);
    if (machine->board)
        sim_nvidia_seed(sim->nvidia, scenario->run.seed);
    if (scenario->fault == FAULT_HIDDEN_PIDS)
        hide_pids(scenario, sim);
    scenario_stage(scenario);
}

void scenario_draw(struct scenario *scenario, uint64_t seed)
{
    /* Every fourth is on a Jetson. They have few kinds of fault, and would crowd the others out. */
    bool is_on_jetson = seed % 4 == 3;
    seed = is_on_jetson ? ~seed : seed - seed / 4;
    *scenario = (struct scenario){.run = {.seed = seed, .stray_ratio = 0.05, .has_noise = true}};
    uint64_t *state = &scenario->run.seed;
    size_t first_jetson = SCENARIO_MACHINES - SIM_JETSON_KINDS;
    scenario->machine = is_on_jetson ? first_jetson + random_index(state, SIM_JETSON_KINDS)
                                     : random_index(state, first_jetson);
    scenario->command = random_index(state, COMMAND_KINDS);
    scenario->neighbour = random_index(state, NEIGHBOUR_KINDS);
    do
        scenario->fault = random_index(state, FAULT_KINDS);
    while (!can_have(scenario_machine(scenario->machine), scenario->fault));
    scenario->run.duration_ns = ns_of_written(across(scenario, 0.02, 60));
    scenario->duration_s = seconds_of(scenario->run.duration_ns);
    draw_worker(scenario);
    draw_rival(scenario);
    draw_fault(scenario);
}
