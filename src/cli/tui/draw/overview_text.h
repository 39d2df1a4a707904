/* The overview as plain text, for a file, or for a terminal in a build without ncurses. */
#pragma once

#include "model/snapshot.h"

/*
 * Writes to standard output, and gives 0 or a negative errno. At a `width` of CANVAS_UNLIMITED no
 * column is left out and no text is cut.
 */
int overview_print(struct erg_snapshot *snapshot, int width, bool is_first);

/* The same for the list of hosts, of which nothing is cut. */
struct view;
int overview_print_hosts(struct view *view, bool is_first);
