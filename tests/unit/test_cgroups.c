/* A client's Slurm job, pod and container. */
#include <errno.h>

#include "base/os/capture.h"
#include "sources/source.h"
#include "support.h"

#define ID "3f1c9a7be2d04c58a6b1f0e97d2c4b8a5e6f7091c2d3e4f5a6b7c8d9e0f1a2b3"
#define OUTER_ID "0000000000000000000000000000000000000000000000000000000000000000"
#define POD_UID "7c0e5d52-91b4-4a3e-8f26-d1a09b6c44e7"
#define POD_SLICE "pod7c0e5d52_91b4_4a3e_8f26_d1a09b6c44e7.slice"
#define STATIC_POD_UID "5d1b8c0f2e7a49c3b6d4e8f1a2c3b4d5"
#define SCOPE "0::/system.slice/slurmstepd.scope/"
#define OPAQUE "sEKNKTV3WPV500"
#define BURSTABLE "0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-" POD_SLICE

static const struct example {
    const char *cgroup, *job, *step, *pod, *container;
} EXAMPLES[] = {
    {SCOPE "job_812/step_3/user/task_0", "812", "3", NULL, NULL},
    {SCOPE "job_812/step_extern/user/task_special", "812", "extern", NULL, NULL},
    {"0::/system.slice/n7_slurmstepd.scope/job_9/step_batch/user/task_0", "9", "batch", NULL, NULL},
    {"0::/../../../../job_9/step_interactive/user/task_0", "9", "interactive", NULL, NULL},
    {SCOPE OPAQUE "/step_0/user/task_0", OPAQUE, "0", NULL, NULL},
    {"0::/../" OPAQUE "/step_0/user/task_0", OPAQUE, "0", NULL, NULL},
    {"9:pids:/system.slice/slurmd.service\n7:memory:/slurm/uid_1000/job_812/step_3/task_1\n"
     "3:cpu,cpuacct:/slurm/uid_1000/job_812\n0::/",
     "812", "3", NULL, NULL},
    {"4:freezer:/slurm_n7/uid_1000/job_812", "812", NULL, NULL, NULL},
    {SCOPE "job_812/step_3/slurm", NULL, NULL, NULL, NULL},
    {SCOPE "system", NULL, NULL, NULL, NULL},

    {"5:cpu:/kubepods/besteffort/pod" POD_UID "/" ID, NULL, NULL, POD_UID, ID},
    {"0::/kubepods/pod" POD_UID "/" ID, NULL, NULL, POD_UID, ID},
    {"0::/kubepods/burstable/pod" STATIC_POD_UID "/" ID, NULL, NULL, STATIC_POD_UID, ID},
    {BURSTABLE "/cri-containerd-" ID ".scope", NULL, NULL, POD_UID, ID},
    {BURSTABLE "/crio-" ID ".scope/container", NULL, NULL, POD_UID, ID},
    {BURSTABLE "/crio-conmon-" ID ".scope", NULL, NULL, POD_UID, NULL},
    {"0::/kubepods.slice/kubepods-" POD_SLICE "/docker-" ID ".scope", NULL, NULL, POD_UID, ID},
    {"0::/system.slice/containerd.service/kubepods-burstable-" POD_SLICE ":cri-containerd:" ID,
     NULL, NULL, POD_UID, ID},
    {"0::/system.slice/docker-" OUTER_ID ".scope/kubelet.slice/kubelet-kubepods.slice/"
     "kubelet-kubepods-" POD_SLICE "/cri-containerd-" ID ".scope",
     NULL, NULL, POD_UID, ID},
    {"0::/../../pod" POD_UID "/" ID, NULL, NULL, POD_UID, ID},
    {"0::/../cri-containerd-" ID ".scope", NULL, NULL, NULL, ID},
    {"0::/system.slice/docker-" ID ".scope", NULL, NULL, NULL, ID},
    {"2:cpuset:/docker/" ID, NULL, NULL, NULL, ID},
    {"0::/machine.slice/libpod-" ID ".scope/container", NULL, NULL, NULL, ID},
    {"0::/docker/" ID "/system.slice/slurmstepd.scope/job_5/step_0/user", "5", "0", NULL, ID},

    {"0::/", NULL, NULL, NULL, NULL},
    {"0::/user.slice/user-1000.slice/session-3.scope", NULL, NULL, NULL, NULL},
    {"0::/ci/job_77/build/step_2", NULL, NULL, NULL, NULL},
    {"0::/system.slice/podman.service/pod12/" ID "0", NULL, NULL, NULL, NULL},
    {"no colon\n::\n0:://", NULL, NULL, NULL, NULL},
};

static struct sim_file *set_cgroup(struct rig *rig, int pid, const char *lines)
{
    return sim_write(rig->sim, PATH("/proc/%d/cgroup", pid), "%s\n", lines);
}

static int add_process(struct rig *rig, const char *cgroup)
{
    if (!rig->sim->gpus.count)
        sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    int pid = rig_add_job(rig, rig->sim->gpus.items[0], 0.01)->pid;
    set_cgroup(rig, pid, cgroup);
    return pid;
}

static void every_form_of_cgroup_is_understood(void **state)
{
    struct rig *rig = *state;
    int pids[COUNT_OF(EXAMPLES)];
    for (size_t i = 0; i < COUNT_OF(EXAMPLES); i++)
        pids[i] = add_process(rig, EXAMPLES[i].cgroup);
    rig_start(rig);
    rig_sample(rig, 1);
    for (size_t i = 0; i < COUNT_OF(EXAMPLES); i++) {
        const struct erg_values *client = rig_client(rig, CARD, pids[i]);
        const struct example *example = &EXAMPLES[i];
        if (!text_equal(values_text(client, METRIC_JOB), example->job) ||
            !text_equal(values_text(client, METRIC_JOB_STEP), example->step) ||
            !text_equal(values_text(client, METRIC_POD), example->pod) ||
            !text_equal(values_text(client, METRIC_CONTAINER), example->container))
            fail_msg("misread: %s", example->cgroup);
    }
}

/* The variables follow one so long that they straddle two reads. */
static struct sim_file *set_environment(struct rig *rig, int pid, const char *opaque_job)
{
    struct sim_file *file = sim_write(rig->sim, PATH("/proc/%d/environ", pid), "OLD_");
    buffer_format(&file->text, "SLURM_JOB_ID=%04063d%cSLURM_JOB_ID=812%cSLURM_JOB_SLUID=%s%c", 1, 0,
                  0, opaque_job, 0);
    return file;
}

static void an_opaque_job_gets_its_number_only_from_its_own_variables(void **state)
{
    struct rig *rig = *state;
    int own = add_process(rig, SCOPE OPAQUE "/step_0/user/task_0");
    int heir = add_process(rig, SCOPE OPAQUE "/step_0/user/task_1");
    int foreign = add_process(rig, SCOPE OPAQUE "/step_0/user/task_2");
    struct sim_file *environment = set_environment(rig, own, OPAQUE);
    set_environment(rig, heir, "s8FXM671P7DM00");
    set_environment(rig, foreign, OPAQUE)->error = -EACCES;
    rig_start(rig);
    unsigned long first_reads = environment->read_count;
    rig_sample(rig, 25);
    assert_text(rig_client(rig, CARD, own), JOB, "812");
    assert_text(rig_client(rig, CARD, heir), JOB, OPAQUE);
    assert_text(rig_client(rig, CARD, foreign), JOB, OPAQUE);
    assert_int_equal(environment->read_count, first_reads);
}

static void a_move_is_noticed_without_a_read_at_every_sample(void **state)
{
    struct rig *rig = *state;
    int pid = add_process(rig, "0::/");
    rig_start(rig);
    struct sim_file *file = set_cgroup(rig, pid, SCOPE "job_812/step_extern/user/task_special");
    unsigned long first_reads = file->read_count;
    rig_sample(rig, 9);
    assert_int_equal(file->read_count, first_reads);
    rig_sample(rig, 3);
    assert_text(rig_client(rig, CARD, pid), JOB, "812");
}

#define NAMED_POD "1f0e5d52-91b4-4a3e-8f26-d1a09b6c44e7"
#define NAMED_ID "4d2e4d6f8a0c1e3f5a7b9d1c3e5f7a9b0d2c4e6f8a1b3c5d7e9f0a2b4c6d8e0f"
#define IN_POD "0::/../../pod" NAMED_POD "/" NAMED_ID
#define LINKS "/var/log/containers/"
#define DOCKERS "/var/lib/docker/containers/" NAMED_ID "/config.v2.json"
#define PODMANS "/var/lib/containers/storage/overlay-containers/containers.json"

static void names_come_from_the_nodes_files(void **state)
{
    static const struct {
        const char *cgroup, *path, *content, *pod_namespace, *pod, *container;
    } cases[] = {
        {IN_POD, LINKS "a-0.b_ml_the-main-" NAMED_ID ".log", "", "ml", "a-0.b", "the-main"},
        {IN_POD, LINKS "cut_ml_main-4d2e4d6f8a0c1e.log", "", "ml", "cut", "main"},
        {IN_POD, LINKS "cut_ml_main-4d2e.log", "", NULL, NULL, NULL},
        {IN_POD, LINKS "another_ml_main-4d2e4d6f8a0c1f.log", "", NULL, NULL, NULL},
        {IN_POD, LINKS "a_b_c_d-" NAMED_ID ".log", "", NULL, NULL, NULL},
        {IN_POD, LINKS "\x1b_ml_main-" NAMED_ID ".log", "", NULL, NULL, NULL},
        {IN_POD, "/var/log/pods/ml_a-0_" NAMED_POD "/main/0.log", "", "ml", "a-0", NULL},
        {"0::/docker/" NAMED_ID, DOCKERS,
         "{\"Path\":\"\\\"}\",\"Config\":{\"Labels\":{\"Name\":\"/label\"}},\"Name\":\"/web_1\"}",
         NULL, NULL, "web_1"},
        {"0::/docker/" NAMED_ID, DOCKERS, "{\r\n\t\"Name\" : \"/web\"\n}\n", NULL, NULL, "web"},
        {"0::/machine.slice/libpod-" NAMED_ID ".scope", PODMANS,
         "[\n {\n  \"id\": \"" NAMED_ID "\",\n  \"names\": [\n   \"web\"\n  ]\n }\n]", NULL, NULL,
         "web"},
        {"0::/docker/" NAMED_ID, DOCKERS, "{\"Name\":\"/cut_sho", NULL, NULL, NULL},
        {"0::/machine.slice/libpod-" NAMED_ID ".scope", PODMANS,
         "[{\"id\":\"00\",\"names\":[\"db\"]},{\"id\":\"" NAMED_ID "\",\"names\":[\"web\"]}]", NULL,
         NULL, "web"},
    };
    struct rig *rig = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rig_reset(rig);
        int pid = add_process(rig, cases[i].cgroup);
        sim_write(rig->sim, cases[i].path, "%s", cases[i].content);
        rig_start(rig);
        rig_sample(rig, 1);
        const struct erg_values *client = rig_client(rig, CARD, pid);
        if (!text_equal(values_text(client, METRIC_POD_NAMESPACE), cases[i].pod_namespace) ||
            !text_equal(values_text(client, METRIC_POD_NAME), cases[i].pod) ||
            !text_equal(values_text(client, METRIC_CONTAINER_NAME), cases[i].container))
            fail_msg("misread: case %zu", i);
    }
}

static void a_name_that_comes_late_is_found_and_then_kept(void **state)
{
    struct rig *rig = *state;
    int pid = add_process(rig, IN_POD);
    rig_start(rig);
    rig_sample(rig, 1);
    sim_write(rig->sim, LINKS "late_ml_main-" NAMED_ID ".log", "\n");
    rig_sample(rig, 12);
    sim_remove(rig->sim, "/var/log/containers");
    rig_sample(rig, 25);
    assert_text(rig_client(rig, CARD, pid), POD_NAME, "late");
}

static void a_capture_holds_none_of_these_files(void **state)
{
    (void)state;
    struct buffer kept = {0};
    assert_false(capture_scrub(sources_driver_files, "/proc/4001/cgroup", "0::/", 4, &kept));
    assert_false(capture_scrub(sources_driver_files, "/proc/4001/environ", "A=1", 3, &kept));
    assert_false(capture_scrub(sources_driver_files, DOCKERS, "{}", 2, &kept));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(every_form_of_cgroup_is_understood),
        RIG_TEST(an_opaque_job_gets_its_number_only_from_its_own_variables),
        RIG_TEST(a_move_is_noticed_without_a_read_at_every_sample),
        RIG_TEST(names_come_from_the_nodes_files),
        RIG_TEST(a_name_that_comes_late_is_found_and_then_kept),
        cmocka_unit_test(a_capture_holds_none_of_these_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
