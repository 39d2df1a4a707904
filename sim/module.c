#include "sim/module.h"

#include <errno.h>

#include "sim/apple/scenario.h"
#include "sim/machines.h"

static int open_machine(const char *name, struct os **os, struct buffer *error)
{
    struct sim *sim;
    int result = sim_build_machine(name, false, &sim);
    if (result == -ENOENT) {
        buffer_format(error, "unknown machine '%s'; the choices are ", name);
        sim_list_machines(error);
        return -EINVAL;
    }
    if (result == 0)
        *os = &sim->os;
    return result;
}

static int open_scenario(const char *path, struct os **os, struct buffer *error)
{
    struct sim *sim;
    int result = sim_open_scenario(path, &sim, error);
    if (result == 0)
        *os = &sim->os;
    return result;
}

const struct sim_module ERGTOP_SIM = {open_machine, open_scenario};
