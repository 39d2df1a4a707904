/* A replay of a pipe, which is live for as long as it keeps up with what comes. */
#pragma once

#include "cli/options.h"

/* Needs a terminal. Gives an exit status, once it has said what is wrong. */
int replay_stream(const struct options *options);
