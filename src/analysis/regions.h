/* The analysis's totals of regions. Each run has a fit for each device, and the results add up. */
#pragma once

#include "analysis/energy_series.h"
#include "analysis/fit/fit.h"
#include "analysis/region_users.h"
#include "analysis/result.h"
#include "base/index.h"

enum {
    OUTSIDE_REGION = 0
};

/* A path of the run that is being read, under its id. */
struct run_path {
    struct mark_path mark; /* its name is NULL where the id is not in use */
    double calls;
    int64_t self_ns;
    work_list work;
    double unshared_ratio; /* of its time: the most that a device's fit kept, where calls overlap */
    size_t region;
    uint32_t namesake; /* the first path whose power it shares; or MARK_ROOT */
};

struct run_marks {
    struct arena arena;
    ARRAY(struct run_path) paths;
    struct index namesakes; /* their ids, by kind, device and name */
    ARRAY(uint32_t) order;  /* the ids as they came */
    mark_sums bins;         /* that wait for a sample */
    mark_sums spans;
    ARRAY(struct marking_process) processes;
    work_list whole_work;
    uint64_t faults[MARK_FAULT_COUNT];
    unsigned timing;
};

/* What has become of a path's time on a device, as that of some processes does not count there. */
enum path_share {
    PATH_WITHOUT_TIME,
    PATH_REFUSED,
    PATH_CHARGED
};

/* The time that timelines tell of, on one device. */
struct traced_time {
    ARRAY(struct time_range) ranges; /* by start */
    struct time_range whole;
    struct time_range fitted; /* a little more, in whole steps of the sensor */
    double joules;            /* of that */
    int64_t stepped_ns;       /* the length of all steps so far */
    int64_t step_count;
    bool has_ended;
    double others_s;   /* for which processes without a timeline kept the GPU busy */
    bool has_own_load; /* so the driver tells the timeline's processes from others */
};

/* One device's fit in that run. All zeroes has not begun. */
struct device_fit {
    struct fit *fit;
    ARRAY(uint32_t) charged; /* by id: the path that takes its time on this device, or MARK_ROOT */
    ARRAY(enum path_share) shares; /* by id */
    ARRAY(double) marked_s;        /* by id: the time that the fit was given */
    struct gpu_users users;
    struct traced_time traced;
    size_t known_path_count;
    bool has_host_times;
    bool has_gpu_times;
    bool has_unknown_gpu;
    int64_t from_ns;
    double energy_before_j;
    int64_t passed_until_ns;
    struct energy_step held; /* the latest update of a sensor that is read more often */
    int64_t poll_ns;
};

struct region_sum {
    double joules[FIT_METHOD_COUNT];
    double uncertainty_j;
    double unmeasured_j; /* a guess at what gaps left out, for the mean power */
};

/* One region's part of one device, over all runs. */
struct region_share {
    bool is_charged;
    struct region_sum inclusive;
    struct region_sum self;
    double group_uncertainty_j; /* its part of its group's, or else its own */
};

struct device_regions {
    ARRAY(struct region_share) shares; /* by region */
    double fitted_j;                   /* more than the device drew, if runs overlapped */
    bool is_shared;                    /* with ranks whose recordings may not be here */
};

struct region_totals {
    struct region_result result;
    enum mark_kind kind;
    bool lacks_work; /* some that belongs to its energy */
    size_t number;
    struct region_totals *grouped_with; /* on the way to the group's first */
    double selves_uncertainty_j;        /* the sum of its own and its descendants' */
    struct region_share sum;            /* over the devices, once they are finished */
    /* Of its self time and of its time: what went to other calls that ran meanwhile. */
    double self_ceded_s;
    double ceded_s;
};

struct all_region_totals {
    struct fit_pause pause;
    enum mark_kind listed_kind; /* MARK_REGION lists every path */
    /* A GPU is also outside while a kernel that is in no region runs elsewhere. */
    double longest_outside_s;
    size_t runs_with_unit[WORK_UNIT_LIMIT]; /* by its place in the whole work */
    struct index by_path;
    ARRAY(struct region_totals *) regions; /* each after its parent */
};

/* A row is the first member of its totals. */
static inline struct region_totals *region_totals_of(struct region_result *row)
{
    return (struct region_totals *)row;
}

/* The errors of one device's rows may well go the same way. */
static inline void region_sum_add(struct region_sum *total, const struct region_sum *part)
{
    for (size_t i = 0; i < FIT_METHOD_COUNT; i++)
        total->joules[i] += part->joules[i];
    total->uncertainty_j += part->uncertainty_j;
    total->unmeasured_j += part->unmeasured_j;
}

static inline struct region_totals *region_group_of(struct region_totals *region)
{
    while (region->grouped_with)
        region = region->grouped_with;
    return region;
}
