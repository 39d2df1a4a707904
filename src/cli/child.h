/* The command that `run` starts. It gets the streams, terminal and signals that it would have had.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/os/clock.h"
#include "run/measure/tree.h"

struct child_end {
    int exit_status; /* as a shell gives it */
    int64_t time_ns;
    bool may_be_earlier; /* as we were stopped, and nothing else saw it */
    double cpu_s;
};

enum {
    KEPT_ERROR_BYTES = 2048
};

/* A pipe for a command's standard error, and the last bytes that came through it. */
struct child_errors {
    int fds[2];
    size_t length;
    char tail[KEPT_ERROR_BYTES];
};

int child_errors_open(struct child_errors *errors);  /* gives a negative errno */
void child_errors_read(struct child_errors *errors); /* never waits */

/*
 * From now on a signal that only we are sent is passed on to the command, and we outlive it. Any
 * signal wakes `*woken`. Gives a negative errno.
 */
int child_catch_signals(const struct waker **woken);

/* Before each start, and outside the time that is measured. */
void child_prepare(char *const *words);

/*
 * Gives its PID. If it cannot be run, says why and gives minus the exit status. With `errors` it
 * gets none of our streams: its input is empty, and its output is dropped.
 */
int child_start(char *const *words, const struct child_errors *errors);

/* Call it after each wake. It also reaps the command's orphans. */
bool child_has_ended(struct tree *tree, struct child_end *end);

/* 0 if there is none. */
pid_t child_witness_pid(void);

/* The signal that has asked for an end, or 0. */
int child_stop_signal(void);

/* Ends this process by SIGINT if Ctrl-C ended the command, so that a script around us stops too. */
void child_pass_on_interrupt(void);
