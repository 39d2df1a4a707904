#include "support_machines.h"

#include "sim/cray.h"
#include "sim/jetson.h"

const struct machine MACHINES[MACHINE_COUNT] = {
    {"Arc A770", &SIM_ARC_A770, NULL, PLAIN},
    {"Arc B580", &SIM_ARC_B580, NULL, PLAIN},
    {"RX 7900 XTX", &SIM_RX_7900_XTX, NULL, PLAIN},
    {"MI210", &SIM_MI210, NULL, PLAIN},
    {"H100", NULL, &SIM_H100, PLAIN},
    {"A100", NULL, &SIM_A100, PLAIN},
    {"L40S", NULL, &SIM_L40S, PLAIN},
    {"H100 without a counter", NULL, &SIM_H100, NO_COUNTER},
    {"L40S without a history", NULL, &SIM_L40S, NO_HISTORY},
    {"A100 without a history", NULL, &SIM_A100, NO_HISTORY},
    {"RTX 4080 whose reads erase", NULL, &SIM_RTX_4080_SUPER, ERASES},
    {"RAPL", NULL, NULL, PLAIN},
    {"Cray", NULL, NULL, CRAY},
};

struct sim_gpu *machine_build(struct rig *rig, const struct machine *machine)
{
    nvidia_reset(rig);
    if (machine->quirk >= JETSON)
        return sim_add_jetson(rig->sim, (enum sim_jetson_kind)(machine->quirk - JETSON));
    if (machine->model)
        return sim_add_gpu(rig->sim, machine->model, CARD);
    if (!machine->board) {
        rig_add_host(rig);
        rig->sim->uid = machine->quirk == CRAY ? USER : ROOT;
        if (machine->quirk == CRAY)
            sim_add_cray(rig->sim, 1);
        return NULL;
    }
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, machine->board);
    card->board.lacks_power_history = machine->quirk == NO_HISTORY;
    card->board.lacks_energy_counter = machine->quirk == NO_COUNTER;
    card->erased_by_read_ns = machine->quirk == ERASES ? 10 * NS_PER_MS : 0;
    return card->gpu;
}
