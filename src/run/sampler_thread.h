/* Snapshots from a thread of this process. */
#pragma once

#include "base/os/clock.h"
#include "base/os/worker.h"
#include "monitor/monitor.h"
#include "run/snapshot_stream.h"

struct own_supply {
    struct supply supply;
    erg_monitor *monitor;
    struct worker *worker;
    struct waker arrived;
    struct erg_snapshot *fetched; /* the worker's */
    struct erg_snapshot *ready;
};

/* Starts the monitor. Gives 0, or a negative errno and leaves a supply that has no reader. */
int own_supply_open(struct own_supply *own, erg_monitor *monitor);
void own_supply_close(struct own_supply *own);
