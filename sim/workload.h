/*
 * Programs that come and go on a simulated machine. What they do depends only on the clock, so
 * every process that simulates the same machine at the same time sees the same loads.
 */
#pragma once

#include "sim/sim.h"

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order of the tables' columns */
struct sim_job {
    const char *command; /* NULL ends a list */
    unsigned uid;
    unsigned gpu;
    enum sim_engine engine;
    double load;
    double swing; /* the load varies by this much around its mean */
    double cpu_cores;
    double vram_mib;
    double system_mib;
    /* It runs for `running_s` of every `period_s`, from `start_s` on; for ever with no period. */
    int period_s;
    int start_s;
    int running_s;
};

/* Starts the jobs that are due, and the script that keeps them going. */
void sim_run_jobs(struct sim *sim, const struct sim_job *jobs);

/* The same, with each user's jobs under a parent of that name, which uses no GPU. */
void sim_run_jobs_under(struct sim *sim, const struct sim_job *jobs, const char *parent);

/* Moves every process of that name that is running now into the cgroup. */
void sim_move_to_cgroup(struct sim *sim, const char *name, const char *cgroup);
