#include "base/launcher.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/parse.h"
#include "base/text.h"

/* Each text but the name is that of a variable. */
struct launcher {
    const char *name;
    const char *rank;
    const char *size;
    const char *job;
    bool (*applies)(void);      /* optional: whether it was this launcher that set `rank` */
    const char *size_goes_with; /* optional: `size` counts only if this repeats the rank */
    bool schedules;             /* its jobs are its own, even inside one of Slurm's */
};

static int number_in(const char *variable)
{
    const char *value = variable ? getenv(variable) : NULL;
    return value ? parse_numbered(value, "", "") : -1;
}

/* Flux and Slurm speak PMI too, but only Hydra sets this. */
static bool is_hydra(void)
{
    return getenv("MPI_LOCALRANKID") != NULL;
}

/*
 * A batch script has SLURM_PROCID, but no step. The shell of salloc has a step whose number is
 * beyond any int.
 */
static bool is_slurm_step(void)
{
    return number_in("SLURM_STEP_ID") >= 0;
}

/* Under `srun --mpi=pmix`, Slurm's own variables give the same rank, and the size too. */
static bool pmix_is_not_slurms(void)
{
    const char *name = getenv("PMIX_NAMESPACE");
    return !name || !text_after(name, "slurm.pmix.") || !is_slurm_step();
}

/* Innermost first: a rank inherits the variables of whatever started its launcher's daemon. */
static const struct launcher LAUNCHERS[] = {
    {.name = "openmpi",
     .rank = "OMPI_COMM_WORLD_RANK",
     .size = "OMPI_COMM_WORLD_SIZE",
     .job = "PMIX_NAMESPACE"},
    {.name = "mvapich2", .rank = "MV2_COMM_WORLD_RANK", .size = "MV2_COMM_WORLD_SIZE"},
    {.name = "pals",
     .rank = "PALS_RANKID",
     .size = "PMI_SIZE",
     .size_goes_with = "PMI_RANK",
     .job = "PALS_APID"},
    {.name = "mpich", .rank = "PMI_RANK", .size = "PMI_SIZE", .applies = is_hydra},
    {.name = "flux",
     .rank = "FLUX_TASK_RANK",
     .size = "FLUX_JOB_SIZE",
     .job = "FLUX_JOB_ID",
     .schedules = true},
    {.name = "pmix", .rank = "PMIX_RANK", .job = "PMIX_NAMESPACE", .applies = pmix_is_not_slurms},
    {.name = "pmi", .rank = "PMI_RANK", .size = "PMI_SIZE"},
    {.name = "slurm",
     .rank = "SLURM_PROCID",
     .size = "SLURM_STEP_NUM_TASKS",
     .applies = is_slurm_step},
};

static const struct launcher *find_launcher(void)
{
    for (size_t i = 0; i < COUNT_OF(LAUNCHERS); i++) {
        const struct launcher *launcher = &LAUNCHERS[i];
        if (getenv(launcher->rank) && (!launcher->applies || launcher->applies()))
            return launcher;
    }
    return NULL;
}

static int size_of(const struct launcher *launcher, int rank)
{
    if (launcher->size_goes_with && number_in(launcher->size_goes_with) != rank)
        return -1;
    int size = number_in(launcher->size);
    return size > rank ? size : -1;
}

/* An id that had to be cut could pass for another job's. */
static void take_job(struct launch *launch, const char *variable)
{
    const char *job = variable && !*launch->job ? getenv(variable) : NULL;
    if (job && !text_copy(launch->job, sizeof launch->job, job))
        *launch->job = '\0';
}

struct launch launch_from_environment(void)
{
    const struct launcher *launcher = find_launcher();
    struct launch launch = {.rank = launcher ? number_in(launcher->rank) : -1, .ranks = -1};
    if (launcher && launch.rank >= 0) {
        launch.launcher = launcher->name;
        launch.ranks = size_of(launcher, launch.rank);
    }
    take_job(&launch, launcher && launcher->schedules ? launcher->job : NULL);
    take_job(&launch, "SLURM_JOB_ID");
    take_job(&launch, launcher ? launcher->job : NULL);
    return launch;
}

const char *launch_id_from_environment(void)
{
    const struct launcher *launcher = find_launcher();
    if (!launcher)
        return NULL;
    if (launcher->job && getenv(launcher->job))
        return getenv(launcher->job);
    /* A step that only started a launcher's daemons may differ between the ranks, or be missing. */
    int ranks = size_of(launcher, number_in(launcher->rank));
    bool is_whole_step = is_slurm_step() && ranks > 0 && number_in("SLURM_STEP_NUM_TASKS") == ranks;
    return is_whole_step ? getenv("SLURM_STEP_ID") : NULL;
}
