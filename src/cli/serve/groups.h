/* What clients have used, added up by user, job, pod or process, in a bounded number of series. */
#pragma once

#include "cli/serve/device_counts.h"
#include "formats/write/prometheus.h"

enum grouping {
    BY_USER,
    BY_JOB,
    BY_POD,
    BY_PROCESS,
    GROUPING_COUNT
};

struct group_limits {
    size_t most_named; /* the rest are summed as "other" */
    double keep_s;     /* after a group's last client */
};

struct group {
    char *labels;
    char *counter_labels; /* NULL for one that counts towards "other" */
    double seen_s;
    double energy_j; /* these three are NaN until something is known */
    double cpu_energy_j;
    double busy_s;
    struct erg_values values; /* of the latest sample, in its scratch arena */
};

/* All zeroes, but for the first two, is empty. */
struct groups {
    enum grouping grouping;
    struct group_limits limits;
    ARRAY(struct group) list; /* by labels */
    size_t named_count;
    struct group other; /* without labels until it is needed */
};

/* As `--by` has it. */
const char *grouping_name(enum grouping grouping);

/* `scratch` fails if memory runs out. */
void groups_add(struct groups *groups, const struct erg_values *sample, const client_gains *gains,
                struct arena *scratch);

/* Writes what the last groups_add() left, while its `scratch` lasts. */
void groups_write(struct groups *groups, struct arena *scratch, struct buffer *out);

void groups_release(struct groups *groups);
