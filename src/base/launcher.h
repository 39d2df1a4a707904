/* What a launcher of ranks or a batch system says about this process in the environment. */
#pragma once

#include <stdbool.h>

enum {
    LAUNCH_ID_MAX = 256
};

struct launch {
    const char *launcher; /* such as openmpi, slurm or torchrun; NULL if this process is no rank */
    int rank;             /* -1 where unknown */
    int ranks;            /* likewise; both come from the same launcher */
    /* The same for all ranks of a launch, or empty. A batch script has a job and no rank. */
    char job[LAUNCH_ID_MAX];
    /* Tells this launch from others of its job: the launcher's id, Slurm's step, or empty. */
    char id[LAUNCH_ID_MAX];
    bool follows_another; /* it is known to be a later step of its job, or a restart */
};

struct launch launch_from_environment(void);
