/*
 * The regions of one meter: those that begin within its window. Shared memory has one collector,
 * which may be `run`'s, so each meter keeps these for itself. The caller holds a lock.
 */
#pragma once

#include "analysis/region_calls.h"

enum region_act_type {
    ACT_BEGIN, /* these three are of the thread's innermost region */
    ACT_END,
    ACT_WORK,
    ACT_OPEN, /* these have a handle */
    ACT_CLOSE,
    ACT_SUSPEND,
    ACT_RESUME,
    ACT_WORK_OF_HANDLE,
    ACT_LABEL,
    ACT_WHOLE_WORK
};

/* One call of the library's functions for regions. */
struct region_act {
    enum region_act_type type;
    uint64_t handle;
    uint64_t parent; /* or the handle that was suspended */
    uint64_t interrupted;
    uint64_t target;
    const char *text; /* a name, a unit or a label */
    double amount;
    uint64_t thread;
    int64_t at_ns; /* never earlier than the last */
};

struct window_regions;

/* NULL without memory. */
struct window_regions *window_regions_new(void);
void window_regions_free(struct window_regions *regions); /* accepts NULL */

/* From now on, each outermost call has edges. */
void window_regions_keep_calls(struct window_regions *regions);

/* Only so many calls are kept at once, and the rest are lost events. These have been freed since.
 */
void window_regions_forget_calls(struct window_regions *regions, size_t count);

void window_regions_act(struct window_regions *regions, const struct region_act *act);

/* Ends any lap, and begins another unless the name is NULL. */
void window_regions_lap(struct window_regions *regions, int64_t now_ns, const char *name);

/* Ends what is open. Unless it is a lap, such a call is not whole, and is dropped. */
void window_regions_end(struct window_regions *regions, int64_t end_ns);

/* Gives all up to now. Its arena has failed if memory has ever run out. */
struct mark_batch window_regions_take(struct window_regions *regions, int64_t now_ns,
                                      call_edges *edges);
