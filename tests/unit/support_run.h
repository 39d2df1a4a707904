/* `ergtop run` on a rig: sampler, measurement and analysis, around a simulated command. */
#pragma once

#include "analysis/analysis.h"
#include "run/measure/measurement.h"
#include "support_nvidia.h"
#include "support_schedule.h"

struct truth {
    double gpu_j;
    double cpu_j; /* with DRAM */
    double kernel_j[SCHEDULE_KERNELS];
};

/* Set the first part. The rig must be an NVIDIA_TEST's, whatever its GPU. */
struct trial_run {
    struct sim_gpu *gpu; /* that the command loads, or NULL */
    double load;
    double cpu_cores;
    int64_t duration_ns;
    int64_t baseline_ns;
    bool is_baseline_late; /* its last sample arrives only once the command has begun */
    int64_t period_ns;     /* 0 for the default */
    double stray_ratio;    /* of idle power: how much the true power wanders */
    bool has_noise;        /* in the readings of power */
    uint64_t seed;
    bool runs_kernels;         /* and marks them; their paths count from 1 */
    int64_t counter_period_ns; /* of the GPU's and the CPU's; 0 for RAPL's */
    /* In place of the steady job: called at every alarm, and to start the command. */
    void (*play)(struct sim *sim, struct trial_run *run);
    struct sim_process *(*start)(struct sim *sim, struct trial_run *run);
    void (*on_sample)(struct rig *rig, struct trial_run *run);

    struct buffer *line_faults; /* if set, each line's sums are checked */

    struct measurement measurement;
    struct analysis *analysis;
    struct sim_process *process;
    struct erg_snapshot *late_snapshot;
    int64_t end_ns;
    struct truth truth;
    double wander;
    struct kernel_schedule schedule;
    struct mark_batch marks;
};

/* Gives the result, which lasts until trial_release(). */
const struct result *trial_run(struct rig *rig, struct trial_run *run);
void trial_release(struct trial_run *run);

/* Ends the sampler and starts another `gap_ns` later, as when a reader dies. */
void trial_replace_reader(struct rig *rig, struct trial_run *run, int64_t gap_ns);

const struct device_result *result_device(const struct result *result, const char *id);

/* From 0 up to 1. */
double trial_random(uint64_t *state);
