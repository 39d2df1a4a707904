/* What `run` and `report` find. NaN is unknown. docs/run.md defines the figures. */
#pragma once

#include "analysis/fit/fit.h"
#include "analysis/tariff.h"
#include "base/os/files.h"
#include "model/record.h"

/* After repetitions, each figure is that of one. */
struct energy_figures {
    double energy_j;
    double uncertainty_j;
    double command_energy_j;
    double command_uncertainty_j;
    double above_baseline_j;
    double min_power_w;
    double mean_power_w;
    double peak_power_w;
    double busy_ratio;
    double peak_memory_bytes;
    double gpu_held_s; /* these three are of any holder, and only of whole runs */
    double held_energy_j;
    double wasted_energy_j;
};

extern const struct energy_figures NO_FIGURES;

struct device_result {
    const char *id;
    const char *host;
    const char *name;
    const char *uuid;
    const char *driver;
    const char *driver_version;
    enum device_kind kind;
    enum energy_method energy_method;
    const char *share_method;
    const char *shared_with; /* PIDs, with spaces between them */
    const char *warnings;    /* likewise words */
    const char *domains;     /* likewise: those that its energy adds up */
    const char *cause;       /* of what was not measured */
    bool is_wanted;          /* the command's total would take it, if it were measured */
    bool shares_rail;        /* it is a GPU on one rail with the CPU or the rest of the SoC */
    bool covers_cpu;
    bool in_total;
    bool may_repeat; /* some of what other devices have measured */
    bool is_missing; /* from the total, wholly or for some of the time */
    bool is_used;
    bool is_unresolved; /* the run was too short for its sensor */
    double unmeasured_s;
    double bridged_j;
    double others_cpus; /* that other processes kept busy; 0 if too few to matter */
    double baseline_w;
    double sensor_period_s;
    struct energy_figures figures;
};

struct node_result {
    const char *host;
    double duration_s;
    struct energy_figures figures;
};

/* One run of the command: a rank, or a repetition. */
struct run_result {
    const char *job;
    const char *host;
    const char *file;
    int rank;        /* -1 for none */
    int rank_count;  /* that the launcher gave; 0 for none */
    int repetition;  /* from 1; 0 for none */
    int exit_status; /* -1 for none */
    bool is_cut_short;
    double duration_s;
    double energy_j; /* of the devices that it measured, which other ranks may have measured too */
    double command_energy_j;
};

struct missing_ranks {
    const char *job;
    int first;
    int last;
};

/* What the clients of one process, user, job, pod or host have used. */
struct usage {
    const char *host;
    const char *name;
    const char *user;
    const char *job;
    double pid;
    double energy_j;
    double cpu_energy_j;
    double gpu_time_s;
    double gpu_held_s;
    double held_energy_j;
    double wasted_energy_j;
    const char *pod;
    const char *pod_namespace;
    const char *pod_name;
};

typedef ARRAY(struct usage) usages;

struct region_part {
    const struct device_result *device;
    struct fit_energy energy;
};

/* One rank's part of a region's row. */
struct rank_row {
    int rank;
    double calls;
    double time_s;
    struct fit_energy energy;
};

/* One path, or the time outside all regions. Time adds up over threads and ranks. */
struct region_result {
    const char *name;
    const char *kind;
    struct region_result *parent;
    struct region_result *first_child; /* by energy, the largest first */
    struct region_result *next_sibling;
    int depth;         /* the length of its path, which is 0 outside */
    int group;         /* from 1; 0 for none */
    bool is_kernel;    /* of a GPU, whose name is that of a function */
    bool communicates; /* it is a kernel that moves data between GPUs */
    double calls;
    double time_s;
    double self_time_s;
    double mean_power_w;
    struct fit_energy energy; /* with its descendants' */
    struct fit_energy self;
    ARRAY(struct region_part) parts;
    ARRAY(struct rank_row) ranks; /* in a report of several */
    work_list work;               /* its own, and none of its descendants' */
};

/* Regions that could not be told apart, and their self energy together. */
struct region_group {
    double energy_j;
    double uncertainty_j;
    size_t member_count;
};

enum gpu_activity {
    ACTIVITY_COMPUTING,
    ACTIVITY_COMMUNICATING,
    ACTIVITY_COPYING,
    ACTIVITY_COUNT
};

/* All kernels or copies of one activity. */
struct activity_result {
    double time_s;
    struct fit_energy energy;
};

struct regions_result {
    const char *by; /* the kind whose names the rows add up; NULL if each is a path */
    ARRAY(struct region_result *) rows; /* by energy, the largest first */
    struct region_result *first_outermost;
    ARRAY(struct region_group) groups;
    work_list whole_work; /* that goes with the total */
    double longer_ratio;  /* so many times as long a run would separate most of a group; or 0 */
    double traced_s;      /* how long the timelines that met power last, on one device */
    uint64_t faults[MARK_FAULT_COUNT];
    unsigned timing;
    struct activity_result activities[ACTIVITY_COUNT];
    bool lacks_listed_rows; /* rows of one kind were asked for, and there are no regions */
    bool is_timeline;
    bool has_shared_device;
    bool has_unknown_gpu;
    bool has_others_work; /* in the rows of a timeline */
};

/* For the slowest rank. The energy is that of the devices that a rank had to itself. */
struct waiting {
    int rank;
    double time_s;
    double energy_j;
    double uncertainty_j;
};

struct waiting_result {
    ARRAY(struct waiting) ranks; /* empty unless it is known */
    struct waiting total;
    const char *why_unknown; /* NULL also where the ranks have no regions */
};

/* Standard deviations between repetitions. */
struct spread {
    double duration_s;
    double energy_j;
    double command_energy_j;
};

struct result {
    text_list command;
    int pid; /* of `run -p`; else 0 */
    int exit_status;
    int rank_count; /* that the launcher gave; 0 for none */
    int repetitions;
    bool is_of_run; /* and not of `pipe` alone */
    bool is_simulated;
    double duration_s;
    struct energy_figures total;
    struct spread spread;
    ARRAY(struct device_result) devices;
    ARRAY(struct node_result) nodes;
    ARRAY(struct run_result) runs;
    ARRAY(struct missing_ranks) missing_ranks;
    struct regions_result regions;
    struct waiting_result waiting;
    usages processes;
    usages users;
    usages jobs;
    usages pods;
    usages hosts;
    text_list losses; /* what went wrong, in sentences */
    struct tariff tariff;
    const char *imported_from; /* another tool, whose file had samples */
};

bool result_is_of_one_rank(const struct result *result);

/* Its energy may lack a device, some time or a rank, so what follows from it is a least amount. */
bool result_is_partial(const struct result *result);

/* Its id, after "HOST/" where there are several nodes. */
struct short_text result_name_device(const struct result *result,
                                     const struct device_result *device);

bool device_result_is_missing(const struct device_result *device);

/* It is in the total, and the command's share of it is not known. */
bool device_result_lacks_share(const struct device_result *device);

/* Its recording was cut short, or its command died of a signal. */
bool run_has_crashed(const struct run_result *run);

/* Its ancestor at that depth, from 1 up to its own. */
const struct region_result *region_at_depth(const struct region_result *region, int depth);
