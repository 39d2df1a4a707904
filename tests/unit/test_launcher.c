/* Rank, size and job from the variables that each launcher sets. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/launcher.h"
#include "support.h"

extern char **environ; /* NOLINT(readability-redundant-declaration): no header has it on a Mac */

#define BATCH "SLURM_JOB_ID=812 SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NTASKS=64 "
/* mpirun starts one daemon on each node with srun, and the ranks inherit its variables. */
#define DAEMON "SLURM_JOB_ID=812 SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 "
#define STEP "SLURM_JOB_ID=812 SLURM_STEP_ID=3 SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8 "
#define TORCH "RANK=6 LOCAL_RANK=2 WORLD_SIZE=8 "
#define TORCHRUN TORCH "GROUP_WORLD_SIZE=2 TORCHELASTIC_RUN_ID="
#define ON_ONE_NODE TORCH "GROUP_WORLD_SIZE=1 TORCHELASTIC_RUN_ID="

struct expected {
    const char *launcher;
    int rank;
    int ranks;
    const char *job;
};

static const struct example {
    const char *variables;
    struct expected expected;
} EXAMPLES[] = {
    {"HOME=/", {NULL, -1, -1, ""}},
    {"OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 PMIX_RANK=3 PMIX_NAMESPACE=prterun-n1-77@1",
     {"openmpi", 3, 4, "prterun-n1-77@1"}},
    {"PMIX_RANK=2 PMIX_NAMESPACE=prte-n1-9@2", {"pmix", 2, -1, "prte-n1-9@2"}},
    {"PMI_RANK=1 PMI_SIZE=2 MPI_LOCALRANKID=1", {"mpich", 1, 2, ""}},
    {"MV2_COMM_WORLD_RANK=6 MV2_COMM_WORLD_SIZE=7", {"mvapich2", 6, 7, ""}},
    {"PALS_RANKID=9 PMIX_RANK=9 PALS_APID=8f3c-11", {"pals", 9, -1, "8f3c-11"}},
    {"PALS_RANKID=9 PMI_RANK=9 PMI_SIZE=12 PALS_APID=8f3c-11", {"pals", 9, 12, "8f3c-11"}},
    {"PALS_RANKID=9 PMI_SIZE=100", {"pals", 9, -1, ""}},
    {"FLUX_TASK_RANK=4 FLUX_JOB_SIZE=5 PMI_RANK=4 PMI_SIZE=5 FLUX_JOB_ID=ƒ3ETxsR9H",
     {"flux", 4, 5, "ƒ3ETxsR9H"}},
    {STEP "SLURM_NTASKS=64", {"slurm", 5, 8, "812"}},
    {STEP "PMIX_RANK=5 PMIX_NAMESPACE=slurm.pmix.812.3", {"slurm", 5, 8, "812"}},
    {STEP "PMI_RANK=5 PMI_SIZE=8", {"pmi", 5, 8, "812"}},

    {TORCHRUN "none", {"torchrun", 6, 8, ""}},
    {TORCHRUN "5c1f", {"torchrun", 6, 8, "5c1f"}},
    {DAEMON TORCHRUN "5c1f", {"torchrun", 6, 8, "812"}},
    {"OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 " TORCHRUN "none", {"torchrun", 6, 8, ""}},
    {DAEMON TORCH "CROSS_RANK=1", {"deepspeed", 6, 8, "812"}},
    {DAEMON TORCH "RAY_RAYLET_PID=77", {"ray", 6, 8, "812"}},
    {DAEMON "RAY_RAYLET_PID=77", {"slurm", 1, 2, "812"}},
    {TORCH, {"torch", 6, 8, ""}},
    {TORCH "SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1", {"torch", 6, 8, ""}},
    {STEP "RANK=0 LOCAL_RANK=0 WORLD_SIZE=8", {"slurm", 5, 8, "812"}},
    {"RANK=1 WORLD_SIZE=2", {NULL, -1, -1, ""}},

    {BATCH, {NULL, -1, -1, "812"}},
    {BATCH "SLURM_STEP_ID=4294967290 SLURM_STEP_NUM_TASKS=1", {NULL, -1, -1, "812"}},
    {BATCH "PMI_RANK=7 PMI_SIZE=16 MPI_LOCALRANKID=3", {"mpich", 7, 16, "812"}},
    {DAEMON "OMPI_COMM_WORLD_RANK=40 OMPI_COMM_WORLD_SIZE=64 PMIX_NAMESPACE=17",
     {"openmpi", 40, 64, "812"}},
    {DAEMON "PMIX_RANK=0 PMIX_NAMESPACE=prte-n1-9@2", {"pmix", 0, -1, "812"}},
    {DAEMON "FLUX_TASK_RANK=4 FLUX_JOB_SIZE=5 FLUX_JOB_ID=f3ETx", {"flux", 4, 5, "f3ETx"}},
    {"FLUX_TASK_RANK=1 FLUX_JOB_SIZE=2 PMI_RANK=7 PMI_SIZE=16 MPI_LOCALRANKID=3",
     {"mpich", 7, 16, ""}},

    {DAEMON "OMPI_COMM_WORLD_RANK=x OMPI_COMM_WORLD_SIZE=4", {NULL, -1, -1, "812"}},
    {"PMI_RANK=-1 PMI_SIZE=4", {NULL, -1, -1, ""}},
    {"PMI_RANK=99999999999 PMI_SIZE=4", {NULL, -1, -1, ""}},
    {"PMI_RANK=4 PMI_SIZE=4", {"pmi", 4, -1, ""}},
    {"PMIX_RANK=0 PMIX_NAMESPACE=17 SLURM_JOB_ID=", {"pmix", 0, -1, "17"}},
};

static struct launch launch_with(const char *variables)
{
    char text[1024];
    char *environment[32] = {0};
    assert_true(text_copy(text, sizeof text, variables));
    char *cursor = text;
    for (size_t i = 0; i < COUNT_OF(environment) - 1; i++)
        environment[i] = text_next(&cursor, ' ');

    char **saved = environ;
    environ = environment;
    struct launch launch = launch_from_environment();
    environ = saved;
    return launch;
}

static void check(const char *variables, const struct expected *expected)
{
    struct launch launch = launch_with(variables);
    if (!text_equal(launch.launcher, expected->launcher) || launch.rank != expected->rank ||
        launch.ranks != expected->ranks || !text_equal(launch.job, expected->job))
        fail_msg("%s gave %s, rank %d of %d, job '%s'", variables,
                 launch.launcher ? launch.launcher : "no launcher", launch.rank, launch.ranks,
                 launch.job);
}

static void each_launcher_is_recognised(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(EXAMPLES); i++)
        check(EXAMPLES[i].variables, &EXAMPLES[i].expected);
}

static void launches_of_one_job_have_their_own_ids(void **state)
{
    (void)state;
    static const char *const examples[][2] = {
        {STEP, "3"},
        {STEP "PMI_RANK=5 PMI_SIZE=8", "3"},
        {DAEMON "OMPI_COMM_WORLD_RANK=40 OMPI_COMM_WORLD_SIZE=64 PMIX_NAMESPACE=17", "17"},
        {DAEMON "PMI_RANK=7 PMI_SIZE=16 MPI_LOCALRANKID=3", ""},
        {BATCH, ""},
        {TORCHRUN "none", ""},
        {DAEMON TORCHRUN "none", "0"},
        {DAEMON ON_ONE_NODE "5c1f", "5c1f"},
        {ON_ONE_NODE "5c1f TORCHELASTIC_RESTART_COUNT=2", "5c1f-restart2"},
        {TORCHRUN "5c1f TORCHELASTIC_RESTART_COUNT=2", "5c1f"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        assert_string_equal(launch_with(examples[i][0]).id, examples[i][1]);
}

static void an_overlong_job_id_is_not_cut(void **state)
{
    (void)state;
    check(PATH("PMIX_RANK=0 PMIX_NAMESPACE=%0*d", LAUNCH_ID_MAX, 1),
          &(struct expected){"pmix", 0, -1, ""});
}

/* Each line of the capture is one variable, after a tag that names the rank. */
static void check_capture(const char *name, const char *tag, const struct expected *expected)
{
    FILE *file = fopen(PATH("%s/hpc/launcher_env/%s", getenv("ERGTOP_CAPTURES"), name), "r");
    assert_non_null(file);
    struct buffer variables = {0};
    for (char line[256]; fgets(line, sizeof line, file);) {
        text_trim_end(line);
        if (text_after(line, tag))
            buffer_format(&variables, "%s ", text_after(line, tag));
    }
    fclose(file);
    check(buffer_text(&variables), expected);
    buffer_release(&variables);
}

static void real_launchers_are_recognised(void **state)
{
    (void)state;
    const char *captures = getenv("ERGTOP_CAPTURES");
    if (!captures || !*captures)
        skip();
    for (int rank = 0; rank < 2; rank++) {
        check_capture("mpich-4.0.2.txt", PATH("[%d] ", rank),
                      &(struct expected){"mpich", rank, 2, ""});
        check_capture("openmpi-4.1.4.txt", PATH("[1,%d]<stdout>:", rank),
                      &(struct expected){"openmpi", rank, 2, "1769930753"});
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_launcher_is_recognised),
        cmocka_unit_test(launches_of_one_job_have_their_own_ids),
        cmocka_unit_test(an_overlong_job_id_is_not_cut),
        cmocka_unit_test(real_launchers_are_recognised),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
