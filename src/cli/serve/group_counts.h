/* The counters of users, jobs, pods or processes, in a bounded number of series. */
#pragma once

#include "analysis/clients.h"
#include "formats/write/series.h"
#include "model/snapshot.h"

struct group_limits {
    size_t most_named; /* the rest are summed as "other" */
    double keep_s;     /* after a group's last client */
};

struct group_count {
    const char *key; /* first, to be found by it; its labels as they are printed */
    const struct label *labels;
    const char *since; /* NULL for one that counts towards "other" */
    int64_t seen_ns;
    struct consumption used;
    struct erg_values gauges; /* of the sample that is being added */
};

/* All zeroes, but for the first two, is empty. */
struct group_counts {
    enum grouping grouping;
    struct group_limits limits;
    struct arena arena;
    ARRAY(struct group_count) list; /* by key */
    size_t named_count;
    struct group_count other; /* without labels until it is needed */
};

/* Takes in the clients of every sample in turn. The series last until the next call. */
void group_counts_add(struct group_counts *counts, const struct erg_snapshot *snapshot,
                      const group_members *clients, struct series_list *series);
