/* The sampler process, which reads the sensors for every run that is connected to it. */
#pragma once

#include "monitor/monitor.h"

/* The first two are -1 for a sampler that serves one run alone. */
struct server_files {
    int lock;
    int listener;
    int first_run;
    const char *socket_path;
};

/* For a child that has just been forked. It leaves the parent's streams and session, and never
 * returns. */
_Noreturn void server_run(erg_monitor *monitor, struct server_files files);

/*
 * Where a fork must exec, the sampler starts again with the run's own command line. Call this once
 * the monitor is set up: in such a process it never returns.
 */
void server_resume(erg_monitor *monitor);
