/* A replay gives the figures that were seen while capturing. */
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/os/capture.h"
#include "sim/machines.h"
#include "sources/nvidia/clients.h"
#include "support.h"

struct studio {
    struct rig *rig;
    struct short_text folder;
    struct os *capture;
    struct os *replay;
    struct erg_snapshot *replayed;
};

static int setup(void **state)
{
    static struct studio studio;
    void *rig = NULL;
    int error = rig_setup(&rig);
    const char *temporary = getenv("TMPDIR");
    studio = (struct studio){
        .rig = rig, .folder = short_text("%s/ergtop-test-XXXXXX", temporary ? temporary : "/tmp")};
    *state = &studio;
    return error || !mkdtemp(studio.folder.text) ? -1 : 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int teardown(void **state)
{
    struct studio *studio = *state;
    void *rig = studio->rig;
    snapshot_free(studio->replayed);
    os_release(studio->replay);
    os_release(studio->capture);
    rig_teardown(&rig);
    return nftw(studio->folder.text, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static struct sampler *start_on(struct os *os, const struct sampler_settings *settings)
{
    struct sampler *sampler = NULL;
    struct buffer complaint = {0};
    assert_int_equal(sampler_new(os, settings, &sampler), 0);
    assert_int_equal(sampler_start(sampler, &complaint), 0);
    return sampler;
}

static struct os *open_capture(struct studio *studio)
{
    studio->capture = os_retain(&studio->rig->sim->os);
    assert_int_equal(capture_open(&studio->capture, studio->folder.text, sources_driver_files), 0);
    return studio->capture;
}

static struct os *finish_and_open_replay(struct studio *studio)
{
    assert_int_equal(capture_finish(studio->capture), 0);
    assert_int_equal(os_open_native(studio->folder.text, &studio->replay), 0);
    studio->replay->driver_files = sources_driver_files;
    assert_int_equal(replay_open(&studio->replay), 0);
    return studio->replay;
}

static void take_first_read(struct studio *studio)
{
    studio->rig->sampler = start_on(open_capture(studio), &studio->rig->settings);
}

static void take_second_read_and_replay(struct studio *studio)
{
    rig_sample(studio->rig, 1);
    struct sampler *sampler = start_on(finish_and_open_replay(studio), &studio->rig->settings);
    assert_int_equal(sampler_sample(sampler, &studio->replayed), 0);
    sampler_free(sampler);
}

/* What a capture leaves out, names from this machine's pci.ids, CPU use, which is in ticks, and
 * times held, as a replay has an interval of its own. */
static bool may_differ(enum metric metric)
{
    return metric == METRIC_UUID || metric == METRIC_COMMAND_LINE || metric == METRIC_USER ||
           metric == METRIC_NAME || metric == METRIC_BOARD_MAKER || metric == METRIC_CPU ||
           metric == METRIC_HELD_TIME || metric == METRIC_HELD_IDLE_TIME;
}

/* The shares weigh each interval by its length, which a replay has of its own. */
static double tolerance_for(const struct erg_value *value)
{
    bool is_share = value->metric == METRIC_POWER || value->metric == METRIC_ENERGY ||
                    (value->metric >= METRIC_CPU_POWER && value->metric <= METRIC_OTHER_ENERGY);
    return fabs(value->number) * 1e-9 + (is_share ? 1e-4 : 0);
}

static void assert_contained(const struct erg_values *some, const struct erg_values *all)
{
    ARRAY_EACH(const struct erg_value, value, &some->list) {
        const char *key = metric_info(value->metric)->key;
        const struct erg_value *other = values_find(all, value->metric, value->label);
        if (may_differ(value->metric))
            continue;
        if (value->text)
            check_text(other ? other->text : NULL, value->text, key, __FILE__, __LINE__);
        else
            check_near(other ? other->number : NAN, value->number, tolerance_for(value), key,
                       __FILE__, __LINE__);
    }
}

static void assert_same_values(const struct erg_values *live, const struct erg_values *replayed)
{
    assert_contained(live, replayed);
    assert_contained(replayed, live);
}

static void assert_same_figures(const struct studio *studio)
{
    const struct erg_snapshot *live = studio->rig->snapshot;
    assert_int_equal(studio->replayed->devices.count, live->devices.count);
    for (size_t d = 0; d < live->devices.count; d++) {
        const struct erg_device *device = &live->devices.items[d];
        const struct erg_device *replayed = &studio->replayed->devices.items[d];
        assert_same_values(&device->values, &replayed->values);
        assert_int_equal(replayed->clients.count, device->clients.count);
        for (size_t c = 0; c < device->clients.count; c++)
            assert_same_values(&device->clients.items[c].values,
                               &replayed->clients.items[c].values);
    }
}

static struct sim_gpu *add_busy_gpu(struct rig *rig, const struct sim_model *model,
                                    const char *address)
{
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, model, address);
    rig_add_job(rig, gpu, 0.6);
    return gpu;
}

static void check_whole_machine(struct studio *studio, unsigned uid)
{
    struct rig *rig = studio->rig;
    rig->sim->uid = uid;
    rig_add_host(rig);
    add_busy_gpu(rig, &SIM_IRIS_XE, IGPU);
    add_busy_gpu(rig, &SIM_ARC_B580, CARD);
    add_busy_gpu(rig, &SIM_RX_7900_XTX, SECOND_CARD);
    add_busy_gpu(rig, &SIM_ARC_A770, "0000:0b:00.0");
    sim_spawn(rig->sim, NULL, OTHER_USER, "editor");
    take_first_read(studio);
    take_second_read_and_replay(studio);
    assert_value_near(rig_device(rig, CARD), BUSY, NULL, 0.6, 0.01);
    assert_same_figures(studio);
}

static void every_value_is_replayed(void **state)
{
    check_whole_machine(*state, ROOT);
}

static void what_a_user_may_not_read_is_missing_in_the_replay_too(void **state)
{
    struct studio *studio = *state;
    check_whole_machine(studio, USER);
    assert_absent(rig_device(studio->rig, "cpu0"), POWER);
    assert_text(rig_device(studio->rig, CARD), BUSY_METHOD, "visible_clients");
}

static void take_three_milliseconds(struct sim *sim, const char *path)
{
    (void)path;
    sim->clock_ns += 3 * NS_PER_MS;
    sim_advance(sim);
}

/* The first read also opens the device, so its counters are read later in it than the second's. */
static void slow_reads_do_not_skew_the_rates(void **state)
{
    struct studio *studio = *state;
    struct rig *rig = studio->rig;
    rig->settings.sources = "drm";
    struct sim_gpu *gpu = add_busy_gpu(rig, &SIM_ARC_A770, CARD);
    rig->sim->before_read = take_three_milliseconds;
    take_first_read(studio);
    take_second_read_and_replay(studio);
    const struct erg_device *replayed = &studio->replayed->devices.items[0];
    assert_value_near(&replayed->values, POWER, NULL, gpu->power_w, 0.01);
    assert_value_near(&replayed->clients.items[0].values, BUSY, NULL, 0.6, 1e-4);
}

static void energy_read_within_a_long_interval_does_not_replace_the_first_read(void **state)
{
    struct studio *studio = *state;
    studio->rig->settings.interval_ns = 4 * NS_PER_S;
    struct sim_gpu *gpu = add_busy_gpu(studio->rig, &SIM_ARC_A770, CARD);
    take_first_read(studio);
    take_second_read_and_replay(studio);
    assert_value_near(&studio->replayed->devices.items[0].values, ENERGY, NULL, 4 * gpu->power_w,
                      0.01);
}

static void a_client_that_ended_is_not_replayed_as_idle(void **state)
{
    struct studio *studio = *state;
    struct rig *rig = studio->rig;
    struct sim_process *brief = rig_add_job(rig, add_busy_gpu(rig, &SIM_ARC_A770, CARD), 0.2);
    take_first_read(studio);
    sim_exit(rig->sim, brief);
    take_second_read_and_replay(studio);
    assert_int_equal(studio->replayed->devices.items[0].clients.count, 1);
}

static void nothing_is_written_before_the_end(void **state)
{
    struct studio *studio = *state;
    add_busy_gpu(studio->rig, &SIM_ARC_A770, CARD);
    take_first_read(studio);
    rig_sample(studio->rig, 1);
    assert_int_equal(os_open_native(studio->folder.text, &studio->replay), 0);
    assert_int_equal(os_list_names(studio->replay, "/").count, 0);
}

static void assert_holds(struct os *os, const char *path, const char *bytes, int length)
{
    char content[256];
    assert_int_equal(os->read(os, path, 0, content, sizeof content), length);
    assert_memory_equal(content, bytes, (size_t)length);
}

static void replies_of_a_library_are_replayed_as_files(void **state)
{
    struct os *capture = open_capture(*state);
    assert_false(capture->is_replay);
    capture->save_reply(capture, "/vendor/0/name", "card", 4);
    capture->begin_reads(capture);
    capture->save_reply(capture, "/vendor/0/energy", "\0\1", 2);
    capture->begin_reads(capture);
    capture->save_reply(capture, "/vendor/0/energy", "\0\2\0", 3);

    struct os *replay = finish_and_open_replay(*state);
    assert_true(replay->is_replay);
    assert_true(!replay->open_library && !replay->save_reply);
    replay->begin_reads(replay);
    assert_holds(replay, "/vendor/0/energy", "\0\1", 2);
    replay->begin_reads(replay);
    assert_holds(replay, "/vendor/0/energy", "\0\2\0", 3);
    assert_holds(replay, "/vendor/0/name", "card", 4);
}

static void note_nvidia_minor(void *minors, const struct os_device_fd *descriptor)
{
    if (descriptor->major == NVIDIA_MAJOR)
        ((bool *)minors)[descriptor->minor % 256] = true;
}

static void descriptors_of_nvidia_nodes_are_replayed(void **state)
{
    struct studio *studio = *state;
    os_release(&studio->rig->sim->os);
    assert_int_equal(sim_build_machine("nvidia-node", true, &studio->rig->sim), 0);
    int pid = studio->rig->sim->processes.items[studio->rig->sim->processes.count - 1]->pid;
    bool live[256] = {false};
    bool replayed[256] = {false};
    struct os *capture = open_capture(studio);
    assert_int_equal(capture->list_device_fds(capture, pid, note_nvidia_minor, live), 0);
    struct os *replay = finish_and_open_replay(studio);
    assert_int_equal(replay->list_device_fds(replay, pid, note_nvidia_minor, replayed), 0);
    assert_non_null(memchr(live, true, sizeof live));
    assert_memory_equal(replayed, live, sizeof live);
}

static void assert_scrubbed(const char *path, const char *text, const char *expected)
{
    struct buffer kept = {0};
    assert_true(capture_scrub(sources_driver_files, path, text, strlen(text), &kept));
    assert_string_equal(buffer_text(&kept), expected);
    buffer_release(&kept);
}

static void nvidias_files_lose_the_uuid_and_who_built_the_module(void **state)
{
    (void)state;
    assert_scrubbed("/proc/driver/nvidia/gpus/0000:03:00.0/information",
                    "Model: \t\t NVIDIA L4\nGPU UUID: \t GPU-1234\nDevice Minor: \t 0\n",
                    "Model: \t\t NVIDIA L4\nDevice Minor: \t 0\n");
    assert_scrubbed("/proc/driver/nvidia/version",
                    "NVRM version: Open Kernel Module  570.86.15  Release Build  (ada@lab)  Thu\n",
                    "NVRM version: Open Kernel Module  570.86.15  Release Build  \n");
}

#define STUDIO_TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STUDIO_TEST(every_value_is_replayed),
        STUDIO_TEST(what_a_user_may_not_read_is_missing_in_the_replay_too),
        STUDIO_TEST(slow_reads_do_not_skew_the_rates),
        STUDIO_TEST(energy_read_within_a_long_interval_does_not_replace_the_first_read),
        STUDIO_TEST(a_client_that_ended_is_not_replayed_as_idle),
        STUDIO_TEST(nothing_is_written_before_the_end),
        STUDIO_TEST(replies_of_a_library_are_replayed_as_files),
        STUDIO_TEST(descriptors_of_nvidia_nodes_are_replayed),
        cmocka_unit_test(nvidias_files_lose_the_uuid_and_who_built_the_module),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
