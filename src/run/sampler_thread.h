/* Snapshots from a thread of this process. */
#pragma once

#include "base/os/clock.h"
#include "base/os/worker.h"
#include "monitor/monitor.h"
#include "run/snapshot_stream.h"

struct sampler_thread {
    struct snapshot_stream stream;
    erg_monitor *monitor;
    struct worker *worker;
    struct waker arrived;
    struct erg_snapshot *fetched; /* the worker's */
    struct erg_snapshot *ready;
};

/* Starts the monitor. Gives 0, or a negative errno and leaves a stream that is closed. */
int sampler_thread_open(struct sampler_thread *thread, erg_monitor *monitor);
void sampler_thread_close(struct sampler_thread *thread);

/* Waits for the snapshot, which is NULL after a failure. Start the worker for the next one. */
struct erg_snapshot *sampler_thread_take(struct sampler_thread *thread);
