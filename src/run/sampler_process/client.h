/*
 * A run's snapshots. They come from another process, so that a driver that hangs or crashes cannot
 * hold up the command. Runs of one user with the same settings share that sampler: whoever gets the
 * lock starts it, it lives while any of them is connected, and if it dies another is started.
 */
#pragma once

#include <sys/types.h>
#include <sys/un.h>

#include "base/os/files.h"
#include "monitor/monitor.h"
#include "run/sampler_process/wire.h"
#include "run/snapshot_stream.h"

struct sampler_process {
    struct snapshot_stream stream;
    erg_monitor *monitor;    /* set up, and never started in this process */
    struct short_text place; /* of the lock and the socket; empty where they cannot be private */
    struct sockaddr_un address;
    struct inbox inbox;
    pid_t own_sampler;
    int own_failures;
    bool is_refused; /* the settings name no device or source; see the stream's `error` */
    int64_t requested_ns;
};

/* This may fork, so the process must have no other thread. */
void sampler_process_open(struct sampler_process *sampler, erg_monitor *monitor);

void sampler_process_close(struct sampler_process *sampler);
