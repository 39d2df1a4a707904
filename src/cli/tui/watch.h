/* Shows samples on the terminal until the user quits. The build picks the file that does it. */
#pragma once

#include "cli/tui/state/view.h"

/* Where the samples come from: the machine, or a recording. */
struct channel {
    /* Carries out the view's requests, and gives it the samples that are due. It never waits. */
    void (*update)(struct channel *channel, struct view *view);
    int ready_fd;   /* readable when there is a sample; or -1 */
    int64_t due_ns; /* when there is one without that; or INT64_MAX */
    bool has_ended;
};

/*
 * Loads what the screen needs, or says what is wrong. Call it before any driver is loaded, as one
 * that hangs there would hold up the loader.
 */
bool watch_prepare(void);

/* Gives an exit status, once it has said what is wrong. The caller releases the view. */
int watch_on_terminal(struct view *view, struct channel *channel);

/* For those files. Returns early on a change of size or a signal to stop. */
void watch_wait(const struct channel *channel, int input_fd);
