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
    const char *sign;              /* optional: one that only this launcher sets */
    bool (*applies)(void);         /* optional: whether it was this launcher that set `rank` */
    const char *size_goes_with;    /* optional: `size` counts only if this repeats the rank */
    struct short_text (*id)(void); /* optional: of the launch, where `job` does not tell it */
    bool schedules;                /* its jobs are its own, even inside one of Slurm's */
};

static int number_in(const char *variable)
{
    const char *value = variable ? getenv(variable) : NULL;
    return value ? parse_numbered(value, "", "") : -1;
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

/* A step that only started a launcher's daemons may differ between the ranks, or be missing. */
static const char *step_of_all(int tasks)
{
    bool is_whole = is_slurm_step() && tasks > 0 && number_in("SLURM_STEP_NUM_TASKS") == tasks;
    return is_whole ? getenv("SLURM_STEP_ID") : NULL;
}

/* Without --standalone or --rdzv-id, every launch of torchrun is called "none". */
static const char *id_in(const char *variable)
{
    const char *id = variable ? getenv(variable) : NULL;
    return id && *id && !text_equal(id, "none") ? id : NULL;
}

/* Each node counts only the restarts that its own workers caused, so several may disagree. */
static struct short_text torchrun_id(void)
{
    int nodes = number_in("GROUP_WORLD_SIZE");
    int restarts = nodes == 1 ? number_in("TORCHELASTIC_RESTART_COUNT") : 0;
    const char *id = step_of_all(nodes) ? step_of_all(nodes) : id_in("TORCHELASTIC_RUN_ID");
    if (restarts > 0)
        return short_text("%s-restart%d", id ? id : "0", restarts);
    return short_text("%s", id ? id : "");
}

/* RANK alone may be a pod's, whose command is a launcher, or anything else. */
static bool has_torch_variables(void)
{
    return getenv("WORLD_SIZE") && getenv("LOCAL_RANK");
}

/* A step's only task may spawn the ranks itself. */
static bool is_slurm_rank(void)
{
    return is_slurm_step() &&
           !(number_in("SLURM_STEP_NUM_TASKS") == 1 && getenv("RANK") && has_torch_variables());
}

/* Innermost first: a rank inherits the variables of whatever started its launcher's daemon. */
static const struct launcher LAUNCHERS[] = {
    /* Accelerate starts its ranks through torchrun's code, DeepSpeed's or mpirun. */
    {.name = "torchrun",
     .rank = "RANK",
     .size = "WORLD_SIZE",
     .job = "TORCHELASTIC_RUN_ID",
     .sign = "TORCHELASTIC_RUN_ID",
     .id = torchrun_id},
    {.name = "deepspeed",
     .rank = "RANK",
     .size = "WORLD_SIZE",
     .sign = "CROSS_RANK",
     .applies = has_torch_variables},
    {.name = "ray",
     .rank = "RANK",
     .size = "WORLD_SIZE",
     .sign = "RAY_RAYLET_PID",
     .applies = has_torch_variables},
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
    /* Flux and Slurm speak PMI too, but only Hydra sets this sign. */
    {.name = "mpich", .rank = "PMI_RANK", .size = "PMI_SIZE", .sign = "MPI_LOCALRANKID"},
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
     .applies = is_slurm_rank},
    /* Last, as a job's script may export these once for all its tasks. */
    {.name = "torch", .rank = "RANK", .size = "WORLD_SIZE", .applies = has_torch_variables},
};

static const struct launcher *find_launcher(void)
{
    for (size_t i = 0; i < COUNT_OF(LAUNCHERS); i++) {
        const struct launcher *launcher = &LAUNCHERS[i];
        if (getenv(launcher->rank) && (!launcher->sign || getenv(launcher->sign)) &&
            (!launcher->applies || launcher->applies()))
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

/* An id that had to be cut could pass for another's. */
static void take_id(char id[LAUNCH_ID_MAX], const char *text)
{
    if (text && !*id && !text_copy(id, LAUNCH_ID_MAX, text))
        *id = '\0';
}

static void take_rank(struct launch *launch, const struct launcher *launcher)
{
    launch->launcher = launcher->name;
    launch->ranks = size_of(launcher, launch->rank);
    launch->follows_another = number_in("SLURM_STEP_ID") > 0 ||
                              number_in("SLURM_RESTART_COUNT") > 0 ||
                              number_in("TORCHELASTIC_RESTART_COUNT") > 0;
    if (launcher->id) {
        take_id(launch->id, launcher->id().text);
        return;
    }
    take_id(launch->id, id_in(launcher->job));
    take_id(launch->id, step_of_all(launch->ranks));
}

struct launch launch_from_environment(void)
{
    const struct launcher *launcher = find_launcher();
    struct launch launch = {.rank = launcher ? number_in(launcher->rank) : -1, .ranks = -1};
    if (launcher && launch.rank >= 0)
        take_rank(&launch, launcher);
    take_id(launch.job, id_in(launcher && launcher->schedules ? launcher->job : NULL));
    take_id(launch.job, id_in("SLURM_JOB_ID"));
    take_id(launch.job, id_in(launcher ? launcher->job : NULL));
    return launch;
}
