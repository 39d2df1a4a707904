/* A copy of recordings in our own format, in which each host's samples can be found by time. */
#pragma once

#include "base/files/out_file.h"
#include "cli/tui/state/fleet.h"
#include "model/record.h"

struct frame {
    int64_t time_ns; /* first, to be found by it; by the wall clock, or else since its start */
    int64_t interval_ns;
    int64_t offset;
};

struct device_energy {
    uint64_t id_hash; /* first, to be found by it */
    double energy_j;
};

/* One host's samples in one recording. Each rank on a host has its own. */
struct lane {
    ARRAY(struct frame) frames;         /* by time */
    uint64_t devices_hash;              /* of its first sample's ids */
    ARRAY(struct device_energy) totals; /* in its last sample, of the devices that count */
};

struct reel_host {
    struct host *host;
    ARRAY(struct lane *) lanes;
    int64_t grown_ns;    /* by our own clock: when its latest sample was added */
    int64_t overdue_ns;  /* and when a pipe should have brought the next */
    uint64_t shown_hash; /* of the frames that its sample was made of */
};

/* Zero it, and open `copy`, which keeps any failure. */
struct reel {
    struct out_file copy;
    int64_t size_bytes;
    struct fleet fleet;
    struct index hosts_by_name;
    struct index lanes_by_key;
    ARRAY(struct reel_host *) hosts;
    size_t named_host_count;
    uint64_t recording_count;
    char recording_host[256]; /* as its start names it; or "" */
    uint64_t frame_count;
    double mean_interval_s;
    int64_t first_ns;
    int64_t last_ns;
    int64_t overdue_ns; /* the latest of its hosts' */
    bool has_dates;
};

/* For a reading's plan. */
record_receiver reel_add;
void reel_end_recording(void *context);

/* Gives `status`, or EXIT_FAILURE once it has said what failed. */
int reel_finish(struct reel *reel, int status);
