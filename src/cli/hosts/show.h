/* The live view of many hosts. An int is an exit status, given once it has said what is wrong. */
#pragma once

#include "cli/options.h"
#include "cli/tui/state/fleet.h"
#include "cli/tui/watch.h"

int hosts_run(const struct options *options);
int hosts_run_over_ssh(const struct options *options);
int hosts_run_from_prometheus(const struct options *options);

/* For each source. The view's interval is `interval_s` unless the options give one. */
struct view hosts_new_view(const struct options *options, struct fleet *fleet, double interval_s);
int hosts_show(struct view *view, struct channel *channel, const struct options *options);
