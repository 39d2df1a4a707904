/* A replay of a pipe, which is live for as long as it keeps up with what comes. */
#pragma once

#include "cli/options.h"
#include "cli/tui/state/view.h"

/* Needs a terminal. Gives an exit status, once it has said what is wrong. */
int replay_stream(struct view *view, const struct options *options);
