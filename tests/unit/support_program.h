/* A marked program, drawn from a seed: a machine, a pattern of calls, and a complication. */
#pragma once

#include "support_scenario.h"

enum pattern {
    PATTERN_LOOP,
    PATTERN_MIX,
    PATTERN_PHASES,
    PATTERNS
};

enum twist {
    TWIST_NONE,
    TWIST_STALLS,
    TWIST_STEP_IN_CALL,
    TWIST_STEP_IN_RUN,
    TWIST_THREAD,
    TWIST_RANKS_APART,
    TWIST_RANKS_TOGETHER,
    TWIST_NEIGHBOUR,
    TWIST_CAP,
    TWISTS
};

/* The kernels come first. */
enum program_row {
    MOST_KERNELS = 8,
    ROW_SOLVE = MOST_KERNELS,
    ROW_LOADER,
    ROW_OUTSIDE,
    PROGRAM_ROWS
};

enum {
    MOST_THREADS = 2
};

extern const char *const PATTERN_NAMES[PATTERNS];
extern const char *const TWIST_NAMES[TWISTS];
extern const char *const ROW_NAMES[PROGRAM_ROWS];

struct program_kernel {
    double length_s;
    double effort; /* 0 at idle power, and 1 at the limit */
};

/* Of a thread's time in one row: its effort changes once, at `step_ns`. */
struct program_call {
    enum program_row row;
    int64_t from_ns;
    int64_t step_ns;
    int64_t to_ns;
    double efforts[2];
};

struct program_thread {
    size_t gpu;
    struct sim_process *process; /* NULL for a loader, which is the first thread's companion */
    struct program_call call;
    int64_t told_until_ns;
    size_t next_kernel;
    double odds[MOST_KERNELS];
    int64_t mix_end_ns;
};

/* Threads that overlap on a GPU split its time and energy equally, as docs/regions.md says. */
struct row_truth {
    double self_j;
    double self_s;
};

struct program {
    struct trial_run run; /* first, so that its hooks find the program */
    size_t machine;
    enum pattern pattern;
    enum twist twist;
    struct program_kernel kernels[MOST_KERNELS];
    size_t kernel_count;
    double setup_s; /* idle, and outside all regions */
    double twist_period_s;
    double twist_size; /* from 0 to 1 */
    double drift_phase;

    struct sim_gpu *gpus[MOST_THREADS];
    size_t gpu_count;
    struct program_thread threads[MOST_THREADS];
    size_t thread_count; /* 0 while it does not run */
    struct sim_process *neighbour;
    double speed; /* below 1 while a cap holds the clocks down */
    double drawn_w[MOST_THREADS];
    int64_t played_ns;
    struct row_truth truth[PROGRAM_ROWS];
};

void program_draw(struct program *program, uint64_t seed);

/* Builds the machine in the rig. Then give `&program->run` to trial_run(). */
void program_build(struct program *program, struct rig *rig);

/* These two serve the drawing and the playing alike. The second is even on a log scale. */
double program_between(struct program *program, double least, double most);
double program_across(struct program *program, double least, double most);

/* Sets the hooks of the run. */
void program_stage(struct program *program);
