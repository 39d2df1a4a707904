/* A Mac from the file that `doctor --capture` wrote on one. It goes on as in the file's interval.
 */
#pragma once

#include "sim/apple/apple.h"

/* Reads the file at `path`. Gives a negative errno, or one of the errors below. */
int sim_open_scenario(const char *path, struct sim **sim, struct buffer *complaint);

/*
 * `sim` must be empty. Gives -EBADMSG, -EPROTONOSUPPORT for a newer format, or -ENOMEM; for the
 * first two `complaint` says why.
 */
int sim_load_scenario(struct sim *sim, const char *text, struct buffer *complaint);
