/* A workload and a sensor in continuous time, which share no code with the fit or the simulator. */
#pragma once

#include "analysis/fit/fit.h"
#include "base/array.h"
#include "support.h"

/* The monotonic clock when a scene starts. */
#define SCENE_START_NS (5000 * NS_PER_S + 123456)

enum {
    SCENE_IDLE_W = 60,
    SCENE_KERNEL_COUNT = 5
};

struct scene_event {
    uint32_t path; /* FIT_NONE outside any region */
    double from_s;
    double to_s;
    double watts;
    double joules_before;
    bool goes_on;    /* the call of the event before it, which has the same path */
    double sensed_w; /* at its start, behind the scene's time constant */
};

/* How events become marks. With all zeroes, they are summed by the millisecond. */
struct marking {
    bool is_in_spans;
    /* Marks one event in place of that. After the last, it is called with NULL. */
    void (*mark)(struct fit *fit, const struct scene_event *event);
};

/* All zeroes is an empty scene. Before and after its events, the device idles. */
struct scene {
    uint64_t random;
    ARRAY(struct scene_event) events;
    ARRAY(struct fit_step) steps;
    ARRAY(uint32_t) parents; /* by path; may be shorter than the paths are many */
    ARRAY(uint32_t) likes;   /* by path, the one whose power it has; also may be shorter */
    double end_s;
    double joules;

    /* Set these first. */
    double drift;           /* all power swings by this part of itself, every 20 s */
    double time_constant_s; /* with which the sensor follows the power */
    double jitter_s;        /* the standard deviation of each window's end */
    double variation;       /* the same of a call's length, as a part of it; 0 for up to 5% */
    struct marking marking;
};

struct scene_sensor {
    double period_s;
    double window_s;
    double lag_s;
    double noise;    /* the standard deviation of each reading, as a share of it */
    double poll_s;   /* 0 if each update comes with its own time, as in a history */
    double wander_s; /* each period is off by up to this */
    bool integrated;
};

struct scene_kernel {
    double duration_s;
    double watts;
};

/* As an A100 was seen to behave, with twice its noise. */
struct scene scene_of_real_gpu(int seed);

double scene_uniform(struct scene *scene, double low, double high);
/* A call's length, varied. */
double scene_vary(struct scene *scene, double duration_s);
void scene_run(struct scene *scene, uint32_t path, double duration_s, double watts);

/* Kernel `k` is path `k`. Each launch leaves 5 us outside. */
void scene_launch(struct scene *scene, const struct scene_kernel *kernels, uint32_t kernel);

/* Five kernels of 0.3 to 3 ms times `stretch`, and of 70 to 380 W. */
void scene_draw_kernels(struct scene *scene, struct scene_kernel *kernels, double stretch);

/* Draws kernels at random, with odds that change every 50 to 500 ms. */
void scene_mix(struct scene *scene, const struct scene_kernel *kernels, uint32_t count,
               double duration_s);
void scene_loop(struct scene *scene, const struct scene_kernel *kernels, uint32_t count,
                double duration_s);

/* Makes the steps. The poller wakes up to 1 ms late, and now and then 30 ms. */
void scene_sense(struct scene *scene, const struct scene_sensor *sensor);

/* Feeds a fit second by second, with the marks `lead_s` ahead of the steps, and checks that the
 * rows add up. The total is what the sensor showed, without the gaps if steps were taken out. */
struct fit_result scene_fit(const struct scene *scene, const struct fit_hints *hints, int lead_s);

double scene_true_j(const struct scene *scene, uint32_t path);

/* The sum of all rows' absolute errors, over the true total. */
double scene_misplaced(const struct scene *scene, const struct fit_result *result);
double scene_misplaced_by_time(const struct scene *scene, const struct fit_result *result);

/* The part of the true total that lies in rows whose interval holds the truth. */
double scene_covered(const struct scene *scene, const struct fit_result *result);

/* Sorts the values. */
double median_of(double *values, size_t count);
void scene_release(struct scene *scene);

bool energy_covers(const struct fit_energy *energy, double true_j);
void assert_rows_add_up(const struct fit_result *result, double total_j);
