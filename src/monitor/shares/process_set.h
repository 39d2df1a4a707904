/* What is being measured: a set of processes. */
#pragma once

#include "model/snapshot.h"

struct process_set {
    /* Looks again, once for each sample. Gives the CPU time so far, or NaN if that is unknown. */
    double (*refresh)(struct process_set *process_set, const struct erg_snapshot *snapshot);
    bool (*has_process)(const struct process_set *process_set, int pid);
    bool was_running;      /* before the measuring began */
    bool works_throughout; /* as a simulated job does, before the start and after the end alike */
    bool may_have_spawned; /* a process may have come and gone since the look before */
};
