/* Sets commands, or stored results, against the first of them. docs/compare.md has the method. */
#pragma once

#include "analysis/compare/turns.h"
#include "analysis/result.h"
#include "base/index.h"

enum {
    LISTED_REGION_CHANGES = 5
};

enum measure {
    MEASURE_ENERGY,
    MEASURE_TIME,
    MEASURE_POWER,
    MEASURE_COUNT
};

/* Against the first contender, with its interval. NaN where it is not known. */
struct change {
    double ratio;
    double low;
    double high;
};

enum verdict {
    VERDICT_UNKNOWN,
    VERDICT_UNCLEAR,
    VERDICT_LESS,
    VERDICT_MORE
};

/* How the scatter between runs is known. */
enum scatter {
    SCATTER_MEASURED,
    SCATTER_BORROWED, /* by one that ran once, from the other */
    SCATTER_ASSUMED
};

/* Why two energies must not be set against each other. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_UNMEASURED,
    OBSTACLE_UNMEASURED_GPU, /* that the command used */
    OBSTACLE_LOST_RUN,       /* a rank is missing, or a recording was cut short */
    OBSTACLE_GAPS,           /* in the readings */
    OBSTACLE_OTHER_SENSORS   /* a CPU, a GPU or a domain was measured for only one */
};

struct trial {
    double figures[MEASURE_COUNT];
};

/* One piece of hardware, in all the results of a contender. */
struct compared_device {
    const char *identity;
    const char *id;
    const char *name;
    const char *domains;
    const char *shared_with;
    const char *cause; /* of its being missing from a total; NULL if it never was */
    enum device_kind kind;
    size_t crowded_count; /* of the results in which other processes kept its CPUs busy */
    double counted_j;     /* its part in the contender's mean energy */
};

struct device_use {
    struct compared_device *device;
    double energy_j;
    double share_j; /* the command's; NaN if unknown */
    double share_doubt_j;
    bool in_total;
    bool is_used;
    bool is_missing;
};

/* What is kept of one result, which may be a mean of repetitions. */
struct entry {
    ARRAY(struct device_use) uses;
    ARRAY(struct trial) trials;
    size_t turn; /* its place among the entries of all contenders */
    int repetitions;
    double energy_j;
    double uncertainty_j;
    double gap_doubt_j;
    bool is_unresolved;
    bool took_every_gpu; /* for want of seeing the command use one */
};

/* A region's own energy, over the entries of a contender. */
struct region_sums {
    const char *key;
    const char *path;
    size_t latest_entry;
    double latest_j;
    double sum_j;
    double square_sum_j2;
    double uncertainty_sum_j;
    bool is_apportioned;
};

struct region_change {
    const char *path;
    double before_j; /* NaN where there is no such region */
    double after_j;
    double change_j;
    double uncertainty_j;
    bool is_apportioned;
};

struct contender {
    const char *label;
    ARRAY(struct entry) entries;
    ARRAY(struct compared_device *) devices;
    ARRAY(struct region_sums *) regions;
    struct index devices_by_identity;
    struct index regions_by_key;
    size_t region_entry_count;
    const char *regions_by;
    text_list losses;
    int exit_status; /* the first that was not 0 */
    bool has_lost_run;
    bool is_simulated;

    /* comparison_finish() sets the rest. */
    ARRAY(struct trial) trials;
    int run_count;
    double means[MEASURE_COUNT];
    double random_doubt;     /* of the sensors, as a ratio of the energy */
    double systematic_doubt; /* which no repeating takes away */
    bool is_unresolved;
    bool was_narrowed; /* to the GPUs that the others used */
    enum obstacle obstacle;
    /* These are not set for the first. */
    struct change changes[MEASURE_COUNT];
    struct change with_neighbours; /* of the energy, if their work counts as the commands' */
    enum scatter scatter;
    bool has_other_devices;
    ARRAY(struct region_change) region_changes; /* the largest first */
};

/* All zeroes is empty. */
struct comparison {
    bool is_interleaved; /* the results are added as they ran, with one of each in a round */
    struct contender contenders[MOST_CONTENDERS];
    size_t count;
    size_t entry_count;
    struct arena arena;
};

/* There must be room for it. The label is not copied. */
struct contender *comparison_add_contender(struct comparison *comparison, const char *label);

/* Copies what it keeps. */
void comparison_add_result(struct comparison *comparison, struct contender *contender,
                           const struct result *result);

/* Each contender needs a result. A round that is not whole is left out. False without memory. */
bool comparison_finish(struct comparison *comparison);

void comparison_release(struct comparison *comparison);

/* In more than a run now and then, which the scatter covers. */
bool contender_has_crowded_cpu(const struct contender *contender,
                               const struct compared_device *device);

enum verdict change_verdict(struct change change);

/* What both contenders' runs are taken to scatter by, where each ran once. */
#define ASSUMED_SCATTER_RATIO 0.015
