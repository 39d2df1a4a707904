/* The frequencies that a cluster of cores or the GPU can have, from the power manager's tables. */
#pragma once

#include "model/values.h"
#include "sources/apple/cf.h"

enum {
    LEVEL_LIMIT = 64,
    CLUSTER_LIMIT = 8,
    GPU_TABLE = 9
};

/* In the order of the states, which need not rise. There are none where they are not known. */
struct levels {
    unsigned count;
    unsigned mhz[LEVEL_LIMIT];
};

/* The numbers of the CPU's tables, slowest first, on chips that list them. */
struct clusters {
    unsigned count;
    unsigned tables[CLUSTER_LIMIT];
};

/* The entries that hold the tables. Newer chips leave the first empty. */
struct power_manager {
    const struct apple_library *library;
    io_handle entries[2];
};

struct power_manager power_manager_open(const struct apple_library *library);
void power_manager_close(struct power_manager *manager);

struct clusters power_manager_clusters(const struct power_manager *manager);
struct levels power_manager_cpu_levels(const struct power_manager *manager, unsigned table);

/* The first is 0 MHz, for the GPU's being off. */
struct levels power_manager_gpu_levels(const struct power_manager *manager);

/* Load and frequency, from the time that a core or the GPU spent in each of its states. */

/* NaN for what is not known. */
struct usage {
    double active_ratio;
    double scaled_ratio; /* times the frequency, over the top one */
    double mhz;          /* the mean while active, cut to a whole number; 0 if it never was */
};

struct residency {
    bool is_read;
    int64_t idle_ticks;
    unsigned active_count;
    int64_t active_ticks[LEVEL_LIMIT];
};

struct residency residency_read(const struct apple_library *library, cf_ref channel);

/* `mhz` has the frequencies of the first `count` active states. No ticks at all count as idle. */
struct usage residency_usage(const struct residency *residency, const unsigned *mhz,
                             unsigned count);

bool residency_has_ticks(const struct residency *residency);

void levels_describe(const struct levels *levels, const char *label, struct erg_values *facts);
