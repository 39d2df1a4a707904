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

/* Waits for a call, which the caller frees. NULL once window_end_calls() has come and none is left.
 */
struct erg_call *window_next_call(struct window *window);
void window_end_calls(struct window *window);

struct energy_so_far window_read(struct window *window);

/* For the run's thread: the marks up to now, and then what the next sample has shown. */
struct mark_batch window_take_marks(struct window *window);
void window_follow(struct window *window, struct analysis *analysis, bool is_last);
