/* What a device drew in an interval, and who worked on it, as the drivers tell it. */
#pragma once

#include "monitor/shares/power_model.h"
#include "monitor/shares/process_set.h"

struct member_list;

/* An interval's mean power and its energy. The power is NaN where it is unknown. */
struct draw {
    double watts;
    double joules;
};

/* The command that is being measured, in one interval. */
struct command_state {
    const struct process_set *process_set; /* NULL before its start */
    double cpu_s;                          /* in this interval */
    double duration_s;                     /* NaN while it runs */
    double within_ratio;                   /* the part of this interval in which it ran */
    double since_end_s;                    /* at the start of this interval; negative before that */
};

/* It still counts as running in the interval in which it ends. */
static inline bool command_is_running(const struct command_state *command)
{
    return command && command->process_set && command->since_end_s < 0;
}

struct work {
    const struct command_state *command; /* NULL unless one is measured */
    struct model_traits traits;
    double span_s;
    struct draw drawn;
    double drawn_s; /* the time that its energy covers, which for a slow sensor is not the span */
    double open_ratio;    /* the part of the interval that is to be shared out */
    double load;          /* the device's own figure, and no sum of its clients'; else NaN */
    double top_load;      /* of the busiest engine of a GPU or of its partitions; NaN if unknown */
    double stranger_load; /* where the load is sampled: that of processes that are not listed */
    double command_load;  /* of the command's processes that are no clients; NaN if unknown */
    bool has_some_load;   /* the device or one of its clients has a figure for it */
    bool has_clients;     /* only set for a GPU */
    bool can_be_held;     /* it is a GPU, and its clients are not on the list of one around it */
    bool is_silent;       /* the driver does not answer, so its clients are unknown */
    const char *holder_pids; /* of the processes that have the device open */
};

/* Whether it has no sensor, and its clients are therefore on the list of a GPU around it. */
bool work_is_anothers(const struct erg_snapshot *snapshot, const struct erg_device *gpu);

/* These fill in the loads and traits, and put the present clients on the list. */
struct work work_of_gpu(struct erg_snapshot *snapshot, const struct erg_device *gpu,
                        struct member_list *list);

/* Nothing says on which package a process ran, so it has the same load on each. */
struct work work_of_cpus(struct erg_snapshot *snapshot, struct member_list *list);

/* How many logical CPUs the machine has; 0 without the host source. */
double work_cpu_count(const struct erg_snapshot *snapshot);
