/* The devices that are known, kept in step with what the sources find. */
#pragma once

#include "monitor/device_sampler.h"

struct roster_entry {
    struct watch *watch;
};

/* All zeroes is empty. */
struct roster {
    ARRAY(struct scanner) scanners;
    ARRAY(struct roster_entry) entries; /* by rank, then by id */
    int next_index;
    bool is_hurried;        /* for the next scan */
    void (*on_delay)(void); /* optional: called if the next scan is slow */
};

/* Retains the instance. Where two find the same id, the one that was added first has the device. */
int roster_add_source(struct roster *roster, struct instance *instance);
void roster_close(struct roster *roster);

/* Scans, and waits no longer than `patience_ns`. A source that is late keeps its devices. */
int roster_refresh(struct roster *roster, int64_t now_ns, int64_t interval_ns, int64_t patience_ns,
                   const atomic_bool *cancel);

const char *roster_unstarted_source(const struct roster *roster);

/* Copies what the sources had to say about the machine as a whole. */
void roster_report_gaps(const struct roster *roster, struct erg_snapshot *snapshot);
