/* A simulated machine for each kind of sensor. */
#pragma once

#include "support_nvidia.h"

enum quirk {
    PLAIN,
    NO_HISTORY,
    NO_COUNTER,
    ERASES,
    SLOW_COUNTER,
    CRAY,
    JETSON /* and after it, one for each further sim_jetson_kind */
};

struct machine {
    const char *name;
    const struct sim_model *model;
    const struct sim_nvidia_board *board;
    enum quirk quirk;
};

enum {
    MACHINE_COUNT = 13
};

extern const struct machine MACHINES[MACHINE_COUNT];

/* Empties the rig first. Gives the GPU, if the machine has one. */
struct sim_gpu *machine_build(struct rig *rig, const struct machine *machine);
