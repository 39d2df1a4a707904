/* The simulator as a module, which the monitor loads only when it is asked for a simulation. */
#pragma once

#include "base/buffer.h"
#include "base/os/os.h"

#define SIM_MODULE_FILE "libergtop-sim.so"
#define SIM_MODULE_SYMBOL "ERGTOP_SIM"

/*
 * The module has its own copy of the code in base/ that it calls, so that code must keep no state.
 * Each function gives 0 or a negative errno, and may add the cause to `error`.
 */
struct sim_module {
    int (*open_machine)(const char *name, struct os **os, struct buffer *error);
    int (*open_scenario)(const char *path, struct os **os, struct buffer *error);
};

extern const struct sim_module ERGTOP_SIM;
