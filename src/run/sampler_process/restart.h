/* Carries the sampler's files across an exec of this program with its own command line. */
#pragma once

#include "run/sampler_process/server.h"

/* Returns only on failure. */
void restart_as_sampler(struct server_files files);

/* Gives whether this process was started so. */
bool restart_find_files(struct server_files *files);
