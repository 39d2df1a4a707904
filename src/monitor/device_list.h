/* The devices that are known, kept in step with what the sources find. */
#pragma once

#include "monitor/device_sampler.h"
#include "monitor/sampler.h"

/* All zeroes is empty. */
struct device_list {
    ARRAY(struct scanner) scanners;
    ARRAY(struct device_sampler) devices; /* by rank, then by id */
    int next_index;
    bool has_scanned;
};

/* Opens the source. Where two find the same id, the one that was added first has the device. */
int device_list_add_source(struct device_list *list, const struct source *source, struct os *os);
void device_list_close(struct device_list *list);

/* Scans, and waits as long as the settings allow. A source that is late keeps its devices. */
int device_list_refresh(struct device_list *list, const struct sampler_settings *settings,
                        int64_t now_ns, const atomic_bool *cancel);

/* Gives the name of a source whose search for devices has never ended; else NULL. */
const char *device_list_unstarted_source(const struct device_list *list);

/* Copies what the sources had to say about the machine as a whole. */
void device_list_report_missing(const struct device_list *list, struct erg_snapshot *snapshot);
