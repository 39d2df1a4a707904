/* What a device drew in an interval, and who worked on it, as the drivers tell it. */
#pragma once

#include "model/snapshot.h"
#include "monitor/shares/power_model.h"

/* An interval's mean power and its energy. The power is NaN where it is unknown. */
struct draw {
    double watts;
    double joules;
};

/* A client of a GPU, or a process on the CPUs. */
struct consumer {
    uint64_t key;
    struct erg_client *client;
    double load;    /* of the whole device; NaN if unknown */
    bool is_server; /* its load is that of other clients */

    /* Set once the interval is shared out. */
    struct draw paid;
    double energy_j; /* since it appeared; NaN until its part has been known */
};

typedef ARRAY(struct consumer) consumers;

struct work {
    consumers consumers; /* in the snapshot's arena */
    struct model_traits traits;
    double span_s;
    struct draw drawn;
    double drawn_s; /* the time that its energy is of, which for a slow sensor is not the span */
    double load;    /* the device's own figure; NaN if it has none but its clients' */
    double stranger_load; /* where the load is sampled: that of processes that are not listed */
    double linger_s;      /* for how long a client's work can show after it has gone */
    double command_load;  /* of the command's processes that are no consumers; NaN if unknown */
    bool has_some_load;   /* if only its clients' */
    bool lists_consumers; /* false while the driver does not answer */
    const char *holder_pids;
};

/* These fill in all but the span and the draw. */
struct work work_of_gpu(struct erg_snapshot *snapshot, const struct erg_device *gpu);

/* Nothing says on which package a process ran, so it has the same load on each. */
struct work work_of_cpus(struct erg_snapshot *snapshot);

/* Among the consumers of the CPUs; NULL if the client's process is none. */
const struct consumer *work_find_process(const consumers *processes,
                                         const struct erg_client *client);

/* How many logical CPUs the machine has; 0 without the host source. */
double work_cpu_count(const struct erg_snapshot *snapshot);
