/* What is being measured: a set of processes. */
#pragma once

#include "model/snapshot.h"

struct subject {
    /* Looks again, once for each sample. Gives the CPU time so far, or NaN if that is unknown. */
    double (*refresh)(struct subject *subject, const struct erg_snapshot *snapshot);
    bool (*has_process)(const struct subject *subject, int pid);
    bool was_running;      /* before the measuring began */
    bool may_have_spawned; /* a process may have come and gone since the look before */
};
