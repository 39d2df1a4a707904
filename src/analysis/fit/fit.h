/* Shares one device's energy among the paths that ran on it. docs/fit.md gives the method.
 *
 * A fit is a stream: its memory follows the number of paths and the rate of marks, not the length
 * of the run. It takes no lock, so one thread uses it at a time. Times are on the monotonic clock.
 * Marks and steps may come in any order between each other, up to FIT_MOST_SKEW_NS apart. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/duration.h"

#define FIT_BIN_NS NS_PER_MS
#define FIT_MOST_SKEW_NS (8 * NS_PER_S)
#define FIT_NONE UINT32_MAX /* no parent; no group */

/* What is known beforehand. Each is 0 if unknown. */
struct fit_hints {
    int64_t period_ns;     /* between the sensor's updates */
    int64_t window_ns;     /* that one update is the mean of */
    int64_t poll_ns;       /* between the poller's looks; 20 ms is assumed */
    double limit_w;        /* the most that the device can draw */
    int64_t mark_doubt_ns; /* how long after its marks a path's work may run on the device */
    double idle_w;         /* the least that it can draw */
    bool has_gpu_times;    /* so a call never waits, and keeps its power beside others */
};

/* The sensor was seen to move at `to_ns`, and before that at `from_ns`. */
struct fit_step {
    int64_t from_ns;
    int64_t to_ns;
    double joules;
    /* False: `joules` is what a counter gained. True: it is the power that was read at `to_ns`,
     * times the step's length; so also for a sample of a driver's power history. */
    bool integrated;
};

enum fit_method {
    FIT_MEASURED,    /* long against the sensor's period */
    FIT_FITTED,      /* separated from its neighbours by regression */
    FIT_APPORTIONED, /* largely a share by time of what could not be separated */
    FIT_METHOD_COUNT,
    FIT_NO_METHOD = FIT_METHOD_COUNT /* of a region for which nothing was measured */
};

struct fit_energy {
    double joules;
    double uncertainty_j; /* half of a 95% interval, without the sensor's gain error */
    enum fit_method method;
};

struct fit_row {
    struct fit_energy self;
    struct fit_energy inclusive; /* with descendants */
    double self_s;               /* the device's time: overlapping paths split theirs */
    double unmeasured_s;         /* besides that */
    double unmeasured_j;         /* a guess at what `inclusive` leaves out */
    uint32_t group;              /* index into `groups` of what `self` is a share of, or FIT_NONE */
};

/* Paths that could not be told apart, and their self energy together. */
struct fit_group {
    struct fit_energy energy;
    size_t member_count; /* `outside` counts, if it is a member */
};

/* The self joules of `paths` and `outside` add up to the total. */
struct fit_result {
    struct fit_row *paths; /* by id */
    size_t path_count;
    struct fit_row outside; /* the time in no region */
    struct fit_group *groups;
    size_t group_count;
    /* So many times as long a run would separate most of what is apportioned; 0 if none would. */
    double longer_ratio;

    /* The sensor as it was found to be; all 0 if the run was too short to fit. */
    int64_t period_ns;
    int64_t window_ns;
    int64_t lag_ns; /* from the end of a window until its step is seen, on average */
    size_t reading_count;
};

struct fit;

/* NULL without memory. */
struct fit *fit_create(const struct fit_hints *hints);
void fit_destroy(struct fit *fit); /* accepts NULL */

/* With hundreds of paths, one call can take a second. This is called every few ms meanwhile. */
struct fit_pause {
    void (*call)(void *context);
    void *context;
};

void fit_set_pause(struct fit *fit, struct fit_pause pause);

/* For a sensor that is better known now than at the start. */
void fit_set_hints(struct fit *fit, const struct fit_hints *hints);

/* The calls that add to a fit return nothing: if memory runs out, fit_finish() says so. */

/* Ids are small and dense. A path comes after its parent, and before its own marks; one that is
 * never added has no parent. A path keeps its first parent. */
void fit_add_path(struct fit *fit, uint32_t path, uint32_t parent);

/* Gives `path` one power with `like`, as when one kernel is called from two places. This comes
 * after both have been added, and before the marks of `path` or any path that is like it. */
void fit_share_power(struct fit *fit, uint32_t path, uint32_t like);

/* Self time in the bin that starts at `bin` * FIT_BIN_NS. Marks of all threads and ranks add up.
 * `mean_offset_ns` is the mean instant of that time, from the bin's start; negative if unknown. */
void fit_add_bin(struct fit *fit, uint32_t path, int64_t bin, int64_t self_ns,
                 int64_t mean_offset_ns, uint32_t calls);

/* Unbroken self time. Report a region that is still open in pieces, about once a second: what comes
 * more than FIT_MOST_SKEW_NS late can only take energy that had gone to `outside`, coarsely. */
void fit_add_span(struct fit *fit, uint32_t path, int64_t from_ns, int64_t to_ns, uint32_t calls);

/* Steps come in order, and may leave gaps. */
void fit_add_step(struct fit *fit, const struct fit_step *step);

/* What the device drew just before or after the run; 0 if unknown. */
void fit_add_floor(struct fit *fit, double watts);

/* So much of the time between steps is missing from the total too. Rows then leave it out. */
void fit_set_unmeasured(struct fit *fit, double unmeasured_s);

/* Ends the fit, which can then only be destroyed. The marks lie between `from_ns` and `to_ns`, over
 * which the device drew `total_j`. Gives 0, -ENOMEM, or -EINVAL for an empty span or a total that
 * is negative or not finite. The result is the caller's to release, and is empty after an error. */
int fit_finish(struct fit *fit, int64_t from_ns, int64_t to_ns, double total_j,
               struct fit_result *result);
void fit_result_release(struct fit_result *result);

/* "measured", "fitted" or "apportioned". */
const char *fit_method_name(enum fit_method method); /* NULL for FIT_NO_METHOD */
