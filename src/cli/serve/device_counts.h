/* One device's counters, which never fall whatever becomes of it or of its clients. */
#pragma once

#include "base/index.h"
#include "model/snapshot.h"

struct client_count {
    uint64_t key;
    double energy_j;
    double cpu_energy_j;
};

struct device_counts {
    const char *id;
    const char *labels;
    const struct erg_device *latest; /* NULL once the samples no longer list it */
    struct erg_values sums;
    struct erg_values energy_sums[2]; /* by `in_total` at the time */
    double answered_s;                /* `elapsed_s` when its driver last answered */
    uint64_t read_errors;

    struct erg_values counted; /* how much of each of the sampler's totals is in the sums */
    bool was_known[METRIC_COUNT];
    struct index known_names;
    ARRAY(struct client_count) clients; /* the same for each client, by key */
};

/* What one client has used in one interval. Each figure is NaN where it is unknown. */
struct client_gain {
    const struct erg_values *client;
    double energy_j;
    double cpu_energy_j; /* of its whole process */
    double busy_s;
};

typedef ARRAY(struct client_gain) client_gains;

/* The arena must last as long as the counts. It fails if memory runs out. */
void device_counts_init(struct device_counts *counts, struct arena *arena,
                        const struct erg_device *device);
void device_counts_release(struct device_counts *counts);

/* Takes in every sample in turn. Idle clients must be listed, as their sums live on unseen. */
void device_counts_add(struct device_counts *counts, const struct erg_values *sample,
                       const struct erg_device *device, struct arena *scratch, client_gains *gains);
