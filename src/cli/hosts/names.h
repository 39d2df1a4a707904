/* The hosts that --host names: lists, ranges such as gpu[01-32], and files of those. */
#pragma once

#include "cli/tui/state/fleet.h"

enum {
    MOST_NAMED_HOSTS = 1024
};

/*
 * Adds each host once. No name can pass for an option of ssh, or mean anything to a shell. Gives
 * an exit status, once it has said what is wrong.
 */
int host_names_add(struct fleet *fleet, const char *values);
