/*
 * What passes between a program's threads and the thread of one of its meters: regions one way, and
 * the energy of calls and of the time so far the other. No lock here is held while a sensor is
 * read.
 */
#pragma once

#include "run/marks/window_regions.h"

struct window;

/* For marks, from any thread. The act's thread and time are filled in. */
bool windows_are_open(void);
void windows_act(struct region_act act);

/* NULL without memory. Free it once it is closed. */
struct window *window_new(void);
void window_free(struct window *window); /* accepts NULL */

/* For the meter's owner. It takes marks from the first until the second, which may be repeated. */
void window_open(struct window *window);
void window_close(struct window *window);

void window_keep_calls(struct window *window);
void window_lap(struct window *window, const char *name);

/* Waits for a call, which the caller frees. NULL once window_end_calls() has come and none is left.
 */
struct erg_call *window_next_call(struct window *window);
void window_end_calls(struct window *window);

/* The first ratio holds from the window's start. */
void window_set_share(struct window *window, double ratio);

/* Once the run has finished: the part of its total that those ratios give. */
struct fit_energy window_share(struct window *window, struct fit_energy total);

/* The energy of the first `duration_s`. The latest power stands in for what is not shown yet. */
void window_read(struct window *window, double duration_s, double *energy_j, double *uncertainty_j);

/* For the run's thread: the marks up to now, and then what the next sample has shown. */
struct mark_batch window_take_marks(struct window *window);
void window_follow(struct window *window, struct analysis *analysis, bool is_last);
