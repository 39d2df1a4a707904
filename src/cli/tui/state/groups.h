/* Clients added up by process, user or job. */
#pragma once

#include "cli/tui/state/rows.h"

uint64_t group_identity(const struct client_row *client, enum grouping grouping);

/* Replaces the rows, which are single clients, with one for each group. */
void groups_merge(struct client_rows *rows, enum grouping grouping);
