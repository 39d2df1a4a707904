/* An untidy run, drawn from a seed: a machine, a command, a neighbour and a fault. */
#pragma once

#include "sim/jetson.h"
#include "support_machines.h"
#include "support_run.h"

enum command_kind {
    COMMAND_STEADY,
    COMMAND_BURSTS,
    COMMAND_SHORT_PROCESSES,
    COMMAND_ORPHAN,
    COMMAND_ONLY_HOLDS,
    COMMAND_NEVER_OPENS,
    COMMAND_KINDS
};

enum neighbour_kind {
    NEIGHBOUR_NONE,
    NEIGHBOUR_COMPOSITOR,
    NEIGHBOUR_STEADY,
    NEIGHBOUR_PASSING,
    NEIGHBOUR_UNSEEN_COMPOSITOR,
    NEIGHBOUR_UNSEEN_STEADY,
    NEIGHBOUR_UNSEEN_PASSING,
    NEIGHBOUR_KINDS
};

enum fault_kind {
    FAULT_NONE,
    FAULT_RESET,
    FAULT_FREEZE,
    FAULT_SPIKE,
    FAULT_EROSION,
    FAULT_ABSURD_POWER,
    FAULT_SLOW_DRIVER,
    FAULT_HIDDEN_PIDS,
    FAULT_KINDS
};

enum hiding {
    HIDING_WSL,
    HIDING_HOST_PIDS,
    HIDING_HOST_PIDS_IN_LOAD,
    HIDING_EMPTY_LIST,
    HIDING_MPS,
    HIDINGS
};

enum {
    SCENARIO_MACHINES = MACHINE_COUNT + 2 + SIM_JETSON_KINDS
};

extern const char *const COMMAND_NAMES[COMMAND_KINDS];
extern const char *const NEIGHBOUR_NAMES[NEIGHBOUR_KINDS];
extern const char *const FAULT_NAMES[FAULT_KINDS];
const struct machine *scenario_machine(size_t index);

/* On from `from_s` until `to_s`, for the first `on_s` of each period. */
struct wave {
    double from_s;
    double to_s;
    double period_s; /* 0 for all the time */
    double on_s;
};

/* A process that has the device open, and works on it. Times are from the command's start. */
struct actor {
    struct wave life;
    struct wave work;
    double load;
    double watts_ratio; /* of the device's full power, at the same load */
    struct sim_process *process;
    double drawn_w;
    double drawn_j;
};

struct scenario {
    struct trial_run run; /* first, so that its hooks find the scenario */
    size_t machine;
    enum command_kind command;
    enum neighbour_kind neighbour;
    enum fault_kind fault;
    enum hiding hiding; /* if that is the fault */
    double duration_s;
    double idle_w;
    double full_w;

    struct actor worker;
    struct actor rival;
    struct wave fault_wave;
    double fault_size; /* from 0 to 1 */
    double counter_gain;
    bool is_faulting;
    struct sim_process *shell; /* the neighbour's parent */
    int64_t start_ns;          /* 0 before it */
    int64_t played_ns;
};

void scenario_draw(struct scenario *scenario, uint64_t seed);

/* Builds the machine in the rig. Then give `&scenario->run` to trial_run(). */
void scenario_build(struct scenario *scenario, struct rig *rig);

/* Sets the hooks of the run. */
void scenario_stage(struct scenario *scenario);
