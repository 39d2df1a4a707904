/* What an MPI launcher or a batch system says about this process in the environment. */
#pragma once

enum {
    LAUNCH_JOB_MAX = 256
};

struct launch {
    /* openmpi, mvapich2, pals, mpich, flux, pmix, pmi or slurm; NULL if this process is no rank */
    const char *launcher;
    int rank;  /* -1 where unknown */
    int ranks; /* likewise; both come from the same launcher */
    /* The same for all ranks of a launch, or empty. A batch script has a job and no rank. */
    char job[LAUNCH_JOB_MAX];
};

struct launch launch_from_environment(void);

/* What tells this launch from others of its job: the launcher's id, Slurm's step, or NULL. */
const char *launch_id_from_environment(void);
