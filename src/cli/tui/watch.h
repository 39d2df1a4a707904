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
    bool is_unchanged; /* by the last update, so the screen need not be drawn */
};

/* False in a build without ncurses, which prints tables instead. */
extern const bool WATCH_HAS_SCREEN;

/*
 * Loads what the screen needs, or says what is wrong. Call it before any driver is loaded, as one
 * that hangs there would hold up the loader.
 */
bool watch_prepare(void);

/* Where standard input has been a file or a pipe, the keys come from the terminal. */
void watch_take_back_keyboard(void);

/* Gives an exit status, once it has said what is wrong. The caller releases the view. */
int watch_on_terminal(struct view *view, struct channel *channel);

/* For those files. Returns early on a change of size or a signal to stop. */
void watch_wait(const struct channel *channel, int input_fd);
