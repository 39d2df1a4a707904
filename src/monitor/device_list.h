/* The devices that are known, kept in step with what the sources find. */
#pragma once

#include "monitor/device_sampler.h"

struct listed_source {
    struct device_sampler *device_sampler;
};

/* All zeroes is empty. */
struct device_list {
    ARRAY(struct scanner) scanners;
    ARRAY(struct listed_source) entries; /* by rank, then by id */
    int next_index;
    bool is_hurried;        /* for the next scan */
    void (*on_delay)(void); /* optional: called if the next scan is slow */
};

/* Retains the instance. Where two find the same id, the one that was added first has the device. */
int device_list_add_source(struct device_list *device_list, struct open_source *open_source);
void device_list_close(struct device_list *device_list);

/* Scans, and waits no longer than `patience_ns`. A source that is late keeps its devices. */
int device_list_refresh(struct device_list *device_list, int64_t now_ns, int64_t interval_ns,
                        int64_t patience_ns, const atomic_bool *cancel);

const char *device_list_unstarted_source(const struct device_list *device_list);

/* Copies what the sources had to say about the machine as a whole. */
void device_list_report_missing(const struct device_list *device_list,
                                struct erg_snapshot *snapshot);
