/* Where a run's snapshots come from: another process under `run`, else a thread. */
#pragma once

#include "base/os/os.h"
#include "model/snapshot.h"

enum stream_event {
    STREAM_NOTHING,
    STREAM_SNAPSHOT,
    STREAM_NEW_SAMPLER, /* whose sums start afresh */
};

struct snapshot_stream {
    int fd; /* -1 while nothing reads the sensors */
    char boot_id[OS_NAME_MAX];
    char error[1024];

    /* Call it when `fd` is readable, and then take events until there is none. */
    void (*receive)(struct snapshot_stream *stream);
    enum stream_event (*next)(struct snapshot_stream *stream, struct erg_snapshot **snapshot);
    /* Asks for a sample by then. It replaces the request before. */
    void (*request_sample)(struct snapshot_stream *stream, int64_t time_ns);
};
