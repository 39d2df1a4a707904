/* The live view of many hosts. An int is an exit status, given once it has said what is wrong. */
#pragma once

#include "cli/options.h"
#include "cli/tui/state/fleet.h"
#include "cli/tui/watch.h"

int hosts_run(const struct options *options);

/* Each source fills the view's fleet through a channel, which it gives to hosts_show(). */
int hosts_run_over_ssh(struct view *view, const struct options *options);
int hosts_run_from_prometheus(struct view *view, const struct options *options);
int hosts_show(struct view *view, struct channel *channel, const struct options *options);
