/* Marks in a program that no `run` has started. docs/regions.md lists the variables. */
#pragma once

#include <stdbool.h>

/*
 * Sends this library's marks to `run`, or to another of our libraries. Failing that, a plug-in
 * measures the program itself; libergtop does so only if ERGTOP_OUTPUT asks for it.
 */
void standalone_start_unless_joined(bool is_plug_in);

/* Writes the files and the summary, if this library is measuring. It also runs at exit. */
void standalone_finish(void);
