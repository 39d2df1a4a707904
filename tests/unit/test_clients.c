/* Clients: who they are, what fdinfo says of them, and how they add up. */
#include <errno.h>
#include <string.h>

#include "support.h"

static void write_fdinfo(struct rig *rig, const struct sim_process *job, const char *text)
{
    sim_write(rig->sim, PATH("/proc/%d/fdinfo/3", job->pid),
              "drm-driver:\ttest\ndrm-client-id:\t7\n%s", text);
}

/* The one client of a machine whose fdinfo changes so within a second. */
static const struct erg_values *client_between(struct rig *rig, const char *before,
                                               const char *after)
{
    rig_reset(rig);
    struct sim_process *job = rig_add_job(rig, sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD), 0);
    rig->settings.all = true;
    write_fdinfo(rig, job, before);
    rig_start(rig);
    write_fdinfo(rig, job, after);
    rig_sample(rig, 1);
    return rig_client(rig, CARD, job->pid);
}

static void a_client_has_all_its_columns(void **state)
{
    struct rig *rig = *state;
    struct sim_process *job = rig_add_job(rig, sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD), 0.62);
    job_client(job)->load[SIM_VIDEO] = 0.1;
    rig_add_host(rig);
    job->cpu_load = 1.4;
    rig_start(rig);
    rig_sample(rig, 1);
    const struct erg_values *client = rig_client(rig, CARD, job->pid);
    assert_text(client, NAME, "blender");
    assert_text(client, COMMAND_LINE, "/usr/bin/blender -b scene.blend");
    assert_text(client, USER, "demo");
    assert_value(client, MINOR, NULL, 128);
    assert_value(client, CLIENT_ID, NULL, (double)job_client(job)->id);
    assert_value(client, BUSY, NULL, 0.62);
    assert_value(client, ENGINE_BUSY, "video", 0.1);
    assert_value(client, CPU, NULL, 1.4);
    assert_value(client, MEMORY_RESIDENT, "vram", 256 * MIB);
    assert_value(client, MEMORY_TOTAL, "system", 8 * MIB);
    assert_value(client, MEMORY_SHARED, "vram", 16 * MIB);
}

static void load_in_nanoseconds_is_divided_by_capacity(void **state)
{
    const struct erg_values *client =
        client_between(*state, "drm-engine-video:\t0 ns\ndrm-engine-capacity-video:\t2\n",
                       "drm-engine-video:\t1000000000 ns\ndrm-engine-capacity-video:\t2\n");
    assert_value(client, ENGINE_BUSY, "video", 0.5);
    client = client_between(*state, "drm-engine-capacity-video:\t2\ndrm-engine-video:\t0 ns\n",
                            "drm-engine-capacity-video: \t2\ndrm-engine-video:\t1000000000 ns\n");
    assert_value(client, ENGINE_BUSY, "video", 0.5);
    assert_int_equal(values_of(client, METRIC_ENGINE_BUSY).count, 1);
}

static void cycles_of_total_cycles_come_before_nanoseconds(void **state)
{
    const struct erg_values *client =
        client_between(*state,
                       "drm-cycles-ccs:\t100\ndrm-total-cycles-ccs:\t5000\n"
                       "drm-engine-capacity-ccs:\t4\ndrm-engine-ccs:\t0 ns\n",
                       "drm-cycles-ccs:\t1300\ndrm-total-cycles-ccs:\t6000\n"
                       "drm-engine-capacity-ccs:\t4\ndrm-engine-ccs:\t1 ns\n");
    assert_value(client, ENGINE_BUSY, "ccs", 0.3);
    assert_absent(client, MEMORY_TOTAL);
}

static void cycles_that_may_have_turned_over_give_no_load(void **state)
{
    const char *before = "drm-cycles-rcs:\t0\ndrm-total-cycles-rcs:\t1\n";
    const struct erg_values *client = client_between(
        *state, before, "drm-cycles-rcs:\t2147483648\ndrm-total-cycles-rcs:\t4294967296\n");
    assert_value(client, BUSY, NULL, 0.5);
    client = client_between(*state, before,
                            "drm-cycles-rcs:\t1000\ndrm-total-cycles-rcs:\t4294968297\n");
    assert_absent(client, BUSY);
}

static void cycles_of_the_top_frequency_come_last(void **state)
{
    static const char *const frequencies[] = {"800000000 Hz", "800000 KHz", "800 MHz"};
    for (size_t i = 0; i < COUNT_OF(frequencies); i++) {
        struct short_text rest =
            short_text("drm-maxfreq-vertex-tiler:\t%s\ndrm-engine-capacity-vertex-tiler:\t2\n",
                       frequencies[i]);
        const struct erg_values *client =
            client_between(*state, PATH("drm-cycles-vertex-tiler:\t0\n%s", rest.text),
                           PATH("drm-cycles-vertex-tiler:\t400000000\n%s", rest.text));
        assert_value(client, ENGINE_BUSY, "vertex-tiler", 0.25);
    }
    const struct erg_values *client = client_between(
        *state, "drm-engine-gpu:\t0 ns\ndrm-cycles-gpu:\t0\ndrm-maxfreq-gpu:\t800 MHz\n",
        "drm-engine-gpu:\t900000000 ns\ndrm-cycles-gpu:\t1000\ndrm-maxfreq-gpu:\t800 MHz\n");
    assert_value(client, ENGINE_BUSY, "gpu", 0.9);
}

static void load_is_clamped_to_one(void **state)
{
    const struct erg_values *client =
        client_between(*state, "drm-engine-gfx:\t0 ns\n", "drm-engine-gfx:\t1900000000 ns\n");
    assert_value(client, BUSY, NULL, 1);
}

static void sizes_are_summed_over_tiles_in_any_unit(void **state)
{
    const struct erg_values *client = client_between(
        *state, "",
        "drm-resident-vram0:\t3 MiB\ndrm-resident-vram1:\t1024 KiB\ndrm-resident-stolen:\t4096\n"
        "drm-resident-gtt:\t8 KiB\ndrm-memory-gtt:\t8 KiB\ndrm-resident-doorbell:\t8 KiB\n");
    assert_value(client, MEMORY_RESIDENT, "vram", 4 * MIB + 4096);
    assert_value(client, MEMORY_RESIDENT, "gtt", 8192);
    assert_int_equal(values_of(client, METRIC_MEMORY_RESIDENT).count, 2);
}

static void amdgpu_of_linux_5_14_is_understood(void **state)
{
    const struct erg_values *client =
        client_between(*state, "", "vram mem:\t2048 kB\ngtt mem:\t4 kB\ngfx0:\t3.5%\n");
    assert_value(client, MEMORY_RESIDENT, "vram", 2 * MIB);
    assert_value(client, ENGINE_BUSY, "gfx", 0.0305);
}

static void a_garbled_line_loses_only_its_value(void **state)
{
    const struct erg_values *client = client_between(
        *state, "drm-engine-copy:\t0 ns\ndrm-engine-render:\t0 ns\ndrm-engine-video:\t0 ns\n",
        "drm-engine-copy:\t250000000 ns\ndrm-engine-render:\t12x ns\n:\n\nno colon\n"
        "drm-engine-video:\t5 ns\ndrm-engine-capacity-video:\t0\ndrm-resident-vram0:\t1 MiB\n"
        "drm-resident-vram1:\t99999999999999999999 MiB\ndrm-resident-gtt:\t1 MiB\n");
    assert_value(client, ENGINE_BUSY, "copy", 0.25);
    assert_int_equal(values_of(client, METRIC_ENGINE_BUSY).count, 1);
    assert_absent(client, BUSY);
    assert_value(client, MEMORY_RESIDENT, "gtt", MIB);
    assert_int_equal(values_of(client, METRIC_MEMORY_RESIDENT).count, 1);
}

static void an_amdgpu_engine_that_appears_started_from_zero(void **state)
{
    struct rig *rig = *state;
    struct sim_process *job = rig_add_job(rig, sim_add_gpu(rig->sim, &SIM_RX_7900_XTX, CARD), 0);
    rig_start(rig);
    rig_sample(rig, 1);
    job_client(job)->load[SIM_VIDEO] = 0.4;
    rig_sample(rig, 1);
    assert_value(rig_client(rig, CARD, job->pid), ENGINE_BUSY, "dec", 0.4);
}

static void a_shared_client_counts_once_under_its_oldest_holder(void **state)
{
    struct rig *rig = *state;
    struct sim *sim = rig->sim;
    sim->uid = USER;
    struct sim_process *parent = rig_add_job(rig, sim_add_gpu(sim, &SIM_ARC_A770, CARD), 0.3);
    struct sim_process *other = rig_add_job(rig, sim_add_gpu(sim, &SIM_ARC_B580, SECOND_CARD), 0.2);
    job_client(parent)->id = job_client(other)->id = 7;
    sim_add_fd(sim, parent, 9, job_client(parent));
    rig_start(rig);
    rig_sample(rig, 1);
    /* PIDs wrap, so the younger process may have the lower one. */
    sim->last_pid = 300;
    struct sim_process *child = sim_fork(sim, parent);
    rig_sample(rig, 2);
    assert_int_equal(rig_client_count(rig, CARD), 1);
    assert_value(rig_client(rig, CARD, parent->pid), CLIENT_ID, NULL, 7);
    assert_value(rig_device(rig, CARD), BUSY, NULL, 0.3);
    assert_int_equal(rig_client_count(rig, SECOND_CARD), 1);
    assert_value(rig_client(rig, SECOND_CARD, other->pid), BUSY, NULL, 0.2);

    sim_exit(sim, parent);
    rig_sample(rig, 1);
    assert_value(rig_client(rig, CARD, child->pid), BUSY, NULL, 0.3);
    assert_absent(rig_client(rig, CARD, child->pid), CPU);
}

static void one_process_may_have_several_clients(void **state)
{
    struct rig *rig = *state;
    rig->sim->uid = USER;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    sim_open_gpu(rig->sim, rig_add_job(rig, gpu, 0.3), gpu)->load[SIM_RENDER] = 0.4;
    rig_start(rig);
    rig_sample(rig, 1);
    assert_int_equal(rig_client_count(rig, CARD), 2);
    assert_value(rig_device(rig, CARD), BUSY, NULL, 0.7);
    assert_text(rig_device(rig, CARD), BUSY_METHOD, "clients");
}

static void a_sum_over_the_clients_that_may_be_read_says_so(void **state)
{
    struct rig *rig = *state;
    rig->sim->uid = USER;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    rig_add_job(rig, gpu, 0.3);
    rig_add_job(rig, gpu, 0.5)->uid = OTHER_USER;
    rig_start(rig);
    rig_sample(rig, 1);
    assert_int_equal(rig_client_count(rig, CARD), 1);
    assert_value(rig_device(rig, CARD), BUSY, NULL, 0.3);
    assert_text(rig_device(rig, CARD), BUSY_METHOD, "visible_clients");
    assert_remedy(rig_find_missing(rig, NULL, "1 process may not be read"), "sudo");
}

static void a_client_whose_fdinfo_fails_is_not_taken_for_idle(void **state)
{
    struct rig *rig = *state;
    for (int is_empty = 0; is_empty < 2; is_empty++) {
        rig_reset(rig);
        struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_RX_7900_XTX, CARD);
        rig_add_job(rig, gpu, 0.3);
        struct sim_process *job = rig_add_job(rig, gpu, 0.5);
        sim_write(rig->sim, PATH("/proc/%d/fdinfo/3", job->pid), "%s", "")->error =
            is_empty ? 0 : -EIO;
        rig_start(rig);
        rig_sample(rig, 1);
        assert_absent(rig_client(rig, CARD, job->pid), BUSY);
        assert_text(rig_device(rig, CARD), ENGINE_BUSY_METHOD, "visible_clients");
    }
}

static void idle_clients_come_only_with_all(void **state)
{
    struct rig *rig = *state;
    for (int all = 0; all < 2; all++) {
        rig_reset(rig);
        rig->settings.all = all;
        struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
        rig_add_job(rig, gpu, 0);
        sim_open_gpu(rig->sim, sim_spawn(rig->sim, NULL, USER, "idler"), gpu);
        rig_start(rig);
        rig_sample(rig, 1);
        assert_int_equal(rig_client_count(rig, CARD), 1 + all);
    }
}

static void only_a_process_and_its_descendants(void **state)
{
    struct rig *rig = *state;
    struct sim *sim = rig->sim;
    sim->uid = USER;
    struct sim_gpu *gpu = sim_add_gpu(sim, &SIM_ARC_A770, CARD);
    rig_add_job(rig, gpu, 0.5);
    struct sim_process *shell = sim_spawn(sim, NULL, USER, "sh");
    struct sim_process *grandchild = sim_fork(sim, sim_fork(sim, shell));
    sim_open_gpu(sim, grandchild, gpu)->load[SIM_RENDER] = 0.25;
    rig->settings.only_pid = shell->pid;
    rig_start(rig);
    rig_sample(rig, 1);
    assert_int_equal(rig_client_count(rig, CARD), 1);
    assert_value(rig_client(rig, CARD, grandchild->pid), BUSY, NULL, 0.25);
    assert_value(rig_device(rig, CARD), BUSY, NULL, 0.75);

    sim_exit(sim, shell);
    rig_sample(rig, 1);
    assert_false(sampler_process_has_ended(rig->sampler, rig->snapshot));
    sim_exit(sim, grandchild);
    rig_sample(rig, 1);
    assert_true(sampler_process_has_ended(rig->sampler, rig->snapshot));
}

static void a_process_that_opens_a_gpu_appears_within_two_samples(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    struct sim_process *old = sim_spawn(rig->sim, NULL, USER, "old");
    rig_start(rig);
    rig_sample(rig, 5);
    sim_open_gpu(rig->sim, old, gpu)->load[SIM_RENDER] = 0.25;
    struct sim_process *young = rig_add_job(rig, gpu, 0.5);
    rig_sample(rig, 2);
    assert_value(rig_client(rig, CARD, old->pid), BUSY, NULL, 0.25);
    assert_value(rig_client(rig, CARD, young->pid), BUSY, NULL, 0.5);

    sim_close_fd(rig->sim, old, 3);
    sim_add_fd(rig->sim, old, 3, NULL);
    rig_sample(rig, 1);
    assert_int_equal(rig_client_count(rig, CARD), 1);
}

static void a_swapped_descriptor_appears_within_30_seconds(void **state)
{
    enum {
        PROCESSES = 40
    };
    struct rig *rig = *state;
    struct sim *sim = rig->sim;
    struct sim_gpu *gpu = sim_add_gpu(sim, &SIM_ARC_A770, CARD);
    for (int i = 0; i < PROCESSES; i++)
        sim_add_fd(sim, sim_spawn(sim, NULL, USER, "swapper"), 3, NULL);
    rig_start(rig);
    /* One swaps in each second, so that some do it just after their sweep. */
    for (int second = 0; second < PROCESSES + 30; second++) {
        ARRAY_EACH(struct sim_process *const, process, &sim->processes)
            (*process)->cpu_ns += 1000;
        if (second >= 30)
            rig_client(rig, CARD, sim->processes.items[second - 30]->pid);
        if (second < PROCESSES) {
            sim_close_fd(sim, sim->processes.items[second], 3);
            sim_open_gpu(sim, sim->processes.items[second], gpu)->vram_bytes = MIB;
        }
        rig_sample(rig, 1);
    }
}

static void idle_processes_are_swept_once_and_busy_ones_seldom(void **state)
{
    struct rig *rig = *state;
    sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    struct sim_process *idle = sim_spawn(rig->sim, NULL, USER, "idle");
    struct sim_process *busy = sim_spawn(rig->sim, NULL, USER, "busy");
    rig_add_host(rig);
    busy->cpu_load = 0.1;
    rig_start(rig);
    rig_sample(rig, 100);
    assert_int_equal(idle->sweep_count, 1);
    assert_in_range(busy->sweep_count, 4, 6);
}

/* The first process has ended, and another has its PID. */
static struct sim_process *reuse_pid(struct sim *sim, const char *command)
{
    struct sim_process *first = sim->processes.items[0];
    uint64_t start_ticks = first->start_ticks;
    int last_pid = sim->last_pid;
    sim->last_pid = first->pid - 1;
    sim_exit(sim, first);
    struct sim_process *second = sim_spawn(sim, NULL, OTHER_USER, command);
    second->start_ticks = start_ticks + 1;
    sim->last_pid = last_pid;
    return second;
}

static void a_reused_pid_gives_no_wrong_row(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    rig_add_host(rig);
    rig_add_job(rig, gpu, 0.5)->cpu_load = 1;
    rig_start(rig);
    rig_sample(rig, 3);
    struct sim_process *second = reuse_pid(rig->sim, "ffmpeg -i talk.mp4");
    sim_open_gpu(rig->sim, second, gpu)->vram_bytes = MIB;
    rig_sample(rig, 1);
    const struct erg_values *client = rig_client(rig, CARD, second->pid);
    assert_text(client, COMMAND_LINE, "ffmpeg -i talk.mp4");
    assert_text(client, USER, "render");
    assert_value(client, MEMORY_RESIDENT, "vram", MIB);
    assert_absent(client, CPU);

    reuse_pid(rig->sim, "sleep 9");
    rig_sample(rig, 1);
    assert_int_equal(rig_client_count(rig, CARD), 0);
}

static struct {
    int reads_left;
    bool reuses_pid;
} ending;

static void end_process_in_time(struct sim *sim, const char *path)
{
    if (!strstr(path, "/proc/4001/") || ending.reads_left--)
        return;
    if (!ending.reuses_pid) {
        sim_exit(sim, sim->processes.items[0]);
        return;
    }
    sim_add_fd(sim, reuse_pid(sim, "editor"), 3, NULL);
    sim_write(sim, "/proc/4001/fdinfo/3", "pos:\t0\nflags:\t02\n");
}

/* The process ends just before each of the reads of its files in turn. */
static void an_exit_in_the_middle_of_a_read_gives_no_wrong_row(void **state)
{
    struct rig *rig = *state;
    for (int trial = 0; trial < 2 * 5; trial++) {
        rig_reset(rig);
        struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
        rig_start(rig);
        assert_int_equal(rig_add_job(rig, gpu, 0.5)->pid, 4001);
        struct sim_process *bystander = rig_add_job(rig, gpu, 0.25);
        ending.reads_left = trial / 2;
        ending.reuses_pid = trial % 2;
        rig->sim->before_read = end_process_in_time;
        rig_sample(rig, 1);
        assert_true(ending.reads_left < 0);
        assert_int_equal(rig_client_count(rig, CARD), 1);
        assert_text(rig_client(rig, CARD, bystander->pid), NAME, "blender");
    }
}

static void a_name_may_imitate_the_rest_of_stat(void **state)
{
    struct rig *rig = *state;
    struct sim_process *job = rig_add_job(rig, sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD), 0.5);
    text_copy(job->name.text, sizeof job->name.text, "a) Z 1\n(\"b");
    rig_start(rig);
    rig_sample(rig, 1);
    assert_text(rig_client(rig, CARD, job->pid), NAME, "a) Z 1\n(\"b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_client_has_all_its_columns),
        RIG_TEST(load_in_nanoseconds_is_divided_by_capacity),
        RIG_TEST(cycles_of_total_cycles_come_before_nanoseconds),
        RIG_TEST(cycles_that_may_have_turned_over_give_no_load),
        RIG_TEST(cycles_of_the_top_frequency_come_last),
        RIG_TEST(load_is_clamped_to_one),
        RIG_TEST(sizes_are_summed_over_tiles_in_any_unit),
        RIG_TEST(amdgpu_of_linux_5_14_is_understood),
        RIG_TEST(a_garbled_line_loses_only_its_value),
        RIG_TEST(an_amdgpu_engine_that_appears_started_from_zero),
        RIG_TEST(a_shared_client_counts_once_under_its_oldest_holder),
        RIG_TEST(one_process_may_have_several_clients),
        RIG_TEST(a_sum_over_the_clients_that_may_be_read_says_so),
        RIG_TEST(a_client_whose_fdinfo_fails_is_not_taken_for_idle),
        RIG_TEST(idle_clients_come_only_with_all),
        RIG_TEST(only_a_process_and_its_descendants),
        RIG_TEST(a_process_that_opens_a_gpu_appears_within_two_samples),
        RIG_TEST(a_swapped_descriptor_appears_within_30_seconds),
        RIG_TEST(idle_processes_are_swept_once_and_busy_ones_seldom),
        RIG_TEST(a_reused_pid_gives_no_wrong_row),
        RIG_TEST(an_exit_in_the_middle_of_a_read_gives_no_wrong_row),
        RIG_TEST(a_name_may_imitate_the_rest_of_stat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
