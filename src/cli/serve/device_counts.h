/* One device's counters, which never fall whatever becomes of it or of its clients. */
#pragma once

#include "analysis/clients.h"
#include "formats/write/series.h"
#include "model/snapshot.h"

struct client_count {
    uint64_t key; /* first, to be found by it */
    struct consumption counted;
    double unlisted_s;
};

struct device_counts {
    const char *id; /* first, to be found by it */
    const struct label *labels;
    struct erg_values sums;
    struct erg_values energy_sums[2]; /* by `in_total` at the time */
    int64_t answered_ns;              /* the elapsed time when its driver last answered */
    uint64_t read_errors;
    double gained_j; /* in the latest sample; NaN without a sensor */

    struct erg_values counted; /* how much of each of the sampler's totals is in the sums */
    struct erg_values given;   /* 1 for each value that the device has ever given */
    ARRAY(struct client_count) clients; /* by key; the owner frees its items */
};

/* The arena must last as long as the counts. It fails if memory runs out. */
void device_counts_init(struct device_counts *counts, struct arena *arena,
                        const struct erg_device *device);

/*
 * Takes in every sample in turn, and adds the device's series and its clients to the lists, in the
 * arena of `series`. Idle clients must be listed, as their totals live on unseen.
 */
void device_counts_add(struct device_counts *counts, const struct erg_snapshot *snapshot,
                       struct series_list *series, group_members *clients);
