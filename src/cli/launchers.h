/* Programs such as srun, which have a daemon or another machine start their tasks. */
#pragma once

#include "analysis/analysis.h"

/* All zeroes has met none. */
struct launchers {
    unsigned met; /* a bit for each */
    int64_t looked_ns;
};

/* Looks at the command of `run`, and through wrappers such as env and sh -c. */
void launchers_check_command(struct launchers *launchers, char *const *words);

/* Looks at a process of the command, which may be a script that calls one. */
void launchers_check_process(struct launchers *launchers, struct os *os, int pid, const char *name);

/* Looks at all of them if that is due, as one may end between two samples. Gives when it next is.
 */
int64_t launchers_watch(struct launchers *launchers, struct os *os, int pid, int64_t start_ns);

/* Says of each that was met how to measure its tasks. */
void launchers_note(const struct launchers *launchers, struct analysis *analysis);
