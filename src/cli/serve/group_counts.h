/* The counters of users, jobs, pods or processes, in a bounded number of series. */
#pragma once

#include "analysis/clients.h"
#include "formats/write/series.h"
#include "model/snapshot.h"

/* GROUP_NONE has no bit. */
#define GROUPING_BIT(grouping) (1U << ((grouping)-GROUP_PROCESS))

struct group_limits {
    size_t most_named; /* the rest are summed as "other" */
    double keep_s;     /* after a group's last client */
};

struct group_count {
    const char *key; /* first, to be found by it; its labels as they are printed */
    const struct label *labels;
    const char *since; /* NULL for one that counts towards "other" */
    const char *owner; /* the first user that a job was seen with */
    int64_t seen_ns;
    struct consumption used;
    struct erg_values gauges; /* of the sample that is being added */
};

/* All zeroes, but for the first three, is empty. */
struct group_counts {
    enum grouping grouping;
    struct group_limits limits;
    bool names_owners;
    struct arena arena;
    ARRAY(struct group_count) list; /* by key */
    size_t named_count;
    int64_t scraped_ns;       /* the time of the last sample that was scraped; 0 for none */
    struct group_count other; /* without labels until it is needed */
};

/* Adds the labels that name the client's user, job, pod or container, as far as they are known. */
const struct label *group_labels_add(struct arena *arena, const struct label *labels,
                                     const struct erg_values *client, enum grouping grouping);

/* Takes in the clients of every sample in turn. The series last until the next call. */
void group_counts_add(struct group_counts *counts, const struct erg_snapshot *snapshot,
                      const group_members *clients, const char *serve_id,
                      struct series_list *series);
