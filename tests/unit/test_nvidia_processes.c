/* NVIDIA's processes: the lists, their load, and accounting. */
#include "sim/machines.h"
#include "support_nvidia.h"
#include "support_seeds.h"

static const struct erg_values *client_at(const struct rig *rig, size_t index)
{
    return &snapshot_find_device(rig->snapshot, CARD)->clients.items[index].values;
}

static void the_demo_h100_gives_60_and_25_percent_over_a_minute(void **state)
{
    struct rig *rig = *state;
    sim_leave(rig->sim, 0);
    os_release(&rig->sim->os);
    assert_int_equal(sim_build_machine("nvidia-h100", true, &rig->sim), 0);
    sim_enter(&rig->sim->os);
    nvidia_sample(rig, 60);
    const struct erg_device *gpu = &rig->snapshot->devices.items[0];
    assert_value_near(&gpu->clients.items[0].values, MEAN_BUSY, NULL, 0.6, 0.03);
    assert_value_near(&gpu->clients.items[1].values, MEAN_BUSY, NULL, 0.25, 0.03);
    assert_value_near(&gpu->clients.items[0].values, BUSY_TIME, NULL, 36, 1.8);
}

/* The driver's lottery has an error of its own, which the stated interval must cover. */
static void the_mean_load_is_unbiased_and_within_its_uncertainty(void **state)
{
    enum {
        SEEDS = REPEATS(100, 10)
    };
    struct rig *rig = *state;
    int covered = 0, close = 0;
    double error_sum = 0;
    for (int seed = 0; seed < SEEDS; seed++) {
        nvidia_reset(rig);
        struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
        sim_nvidia_seed(card->driver, (uint64_t)seed);
        int pid = nvidia_add_job(rig, card, 0.6)->pid;
        nvidia_add_job(rig, card, 0.25);
        rig->settings.interval_ns = 3 * NS_PER_S;
        nvidia_sample(rig, 20);
        const struct erg_values *client = rig_client(rig, CARD, pid);
        double error = values_get(client, METRIC_MEAN_BUSY, NULL) - 0.6;
        assert_value_near(client, MEAN_BUSY_UNCERTAINTY, NULL, 0.04, 0.004);
        covered += fabs(error) <= values_get(client, METRIC_MEAN_BUSY_UNCERTAINTY, NULL);
        close += fabs(error) <= 0.03;
        error_sum += error;
    }
    print_message("Of %d minutes, %d are within 3 points and %d within their uncertainty\n", SEEDS,
                  close, covered);
    assert_statistic(covered >= SEEDS * 90 / 100);
    assert_statistic(fabs(error_sum / SEEDS) <= 0.006);
}

static void busy_time_is_the_same_at_any_interval(void **state)
{
    static const int intervals_ms[] = {50, 250, 1000, 30000};
    struct rig *rig = *state;
    for (size_t i = 0; i < COUNT_OF(intervals_ms); i++) {
        nvidia_reset(rig);
        struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
        struct sim_process *job = nvidia_add_job(rig, card, 0);
        rig->settings.interval_ns = intervals_ms[i] * NS_PER_MS;
        nvidia_sample(rig, 1);
        nvidia_sample(rig, 6000 / intervals_ms[i]);
        job_client(job)->load[SIM_COMPUTE] = 0.8;
        nvidia_sample(rig, 30000 / intervals_ms[i]);
        assert_value_near(rig_client(rig, CARD, job->pid), BUSY_TIME, NULL, 24, 0.5);
    }
}

static void entries_of_every_size_give_three_processes(void **state)
{
    static const char *const versions[] = {"470.256.02", "535.54.03", "535.104.05", "470.256.02"};
    struct rig *rig = *state;
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        nvidia_reset(rig);
        struct sim_nvidia_card *card = nvidia_add(rig, versions[i], &SIM_A100);
        sim_nvml_function(card->driver, "nvmlDeviceGetComputeRunningProcesses_v2")->is_hidden =
            i == 3;
        int pids[3];
        for (int k = 0; k < 3; k++) {
            struct sim_process *job = nvidia_add_job(rig, card, 0.1);
            job_client(job)->vram_bytes = (k + 1) * SIM_GIB;
            pids[k] = job->pid;
        }
        nvidia_sample(rig, 1);
        assert_int_equal(rig_client_count(rig, CARD), 3);
        for (int k = 0; k < 3; k++)
            assert_value(rig_client(rig, CARD, pids[k]), MEMORY_RESIDENT, "vram",
                         (k + 1) * SIM_GIB);
    }
}

static void a_long_list_is_read_whole(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, "535.54.03", &SIM_H100);
    for (int i = 0; i < 200; i++)
        nvidia_add_job(rig, card, 0.001);
    nvidia_sample(rig, 1);
    assert_int_equal(rig_client_count(rig, CARD), 200);
}

static void types_and_engines_are_told_apart(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_L40S);
    struct sim_process *player = nvidia_add_job(rig, card, 0);
    struct sim_process *server = nvidia_add_job(rig, card, 0);
    struct sim_process *rank = nvidia_add_job(rig, card, 0.5);
    job_client(player)->contexts = SIM_COMPUTE_CONTEXT | SIM_GRAPHICS_CONTEXT;
    job_client(player)->load[SIM_VIDEO] = 0.3;
    job_client(player)->load[SIM_ENHANCE] = 0.2;
    job_client(server)->contexts = SIM_COMPUTE_CONTEXT | SIM_MPS_SERVER_CONTEXT;
    job_client(rank)->contexts = SIM_MPS_CLIENT_CONTEXT;
    nvidia_sample(rig, 2);
    const struct erg_values *client = rig_client(rig, CARD, player->pid);
    assert_text(client, CLIENT_TYPE, "compute graphics");
    assert_value(client, MEMORY_RESIDENT, "vram", SIM_GIB);
    assert_value(client, ENGINE_BUSY, "dec", 0.3);
    assert_value(client, ENGINE_BUSY, "enc", 0.2);
    assert_value(client, ENGINE_BUSY, "sm", 0);
    assert_value(rig_client(rig, CARD, server->pid), BUSY, NULL, 0.5);
    assert_value(rig_client(rig, CARD, server->pid), MEMORY_BUSY, NULL, 0.2);
    assert_text(rig_client(rig, CARD, rank->pid), CLIENT_TYPE, "mps");
    assert_absent(rig_client(rig, CARD, rank->pid), BUSY);
}

static void bad_rows_are_dropped_and_do_not_move_the_cursor(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
    struct sim_process *job = nvidia_add_job(rig, card, 0);
    nvidia_sample(rig, 1);
    card->bad_rows = SIM_ROW_OF_PID_0 | SIM_ROW_OF_37100_PERCENT | SIM_ROW_FROM_THE_FUTURE;
    card->bad_row_pid = job->pid;
    nvidia_sample(rig, 1);
    uint64_t cursor_us = card->last_load_cursor_us;
    assert_absent(rig_client(rig, CARD, job->pid), BUSY);
    job_client(job)->load[SIM_COMPUTE] = 0.5;
    nvidia_sample(rig, 1);
    assert_int_equal(card->last_load_cursor_us, cursor_us);
    nvidia_sample(rig, 1);
    assert_value(rig_client(rig, CARD, job->pid), BUSY, NULL, 0.5);
    assert_int_equal(rig_client_count(rig, CARD), 1);
}

static void an_idle_gpu_gives_0_and_an_unable_one_nothing(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
    int pid = nvidia_add_job(rig, card, 0)->pid;
    nvidia_sample(rig, 1);
    assert_value(rig_client(rig, CARD, pid), BUSY, NULL, 0);
    assert_value(rig_device(rig, CARD), CLIENT_LOAD_WORKS, NULL, true);
    card->board.lacks_process_load = true;
    nvidia_sample(rig, 1);
    assert_absent(rig_client(rig, CARD, pid), BUSY);
    assert_value(rig_device(rig, CARD), CLIENT_LOAD_WORKS, NULL, false);
    assert_non_null(rig_find_missing(rig, CARD, "nvmlDeviceGetProcessUtilization: not supported"));
}

static void the_successor_serves_without_the_older_call(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
    sim_nvml_function(card->driver, "nvmlDeviceGetProcessUtilization")->is_hidden = true;
    int pid = nvidia_add_job(rig, card, 0.4)->pid;
    nvidia_sample(rig, 2);
    assert_value(rig_client(rig, CARD, pid), BUSY, NULL, 0.4);
}

static void under_wsl_memory_is_unknown(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_RTX_4080_SUPER);
    int pid = nvidia_add_job(rig, card, 0.4)->pid;
    sim_nvidia_move_to_wsl(card->driver);
    card->driver->library = SIM_NVML_OFF_THE_PATH;
    nvidia_sample(rig, 1);
    assert_absent(rig_client(rig, CARD, pid), MEMORY_RESIDENT);
    assert_value(rig_device(rig, CARD), UNATTRIBUTED_BUSY, NULL, 0.4);
}

static void load_under_the_hosts_pid_is_unattributed(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, "560.35.03", &SIM_H100);
    int pid = nvidia_add_job(rig, card, 0.7)->pid;
    sim_nvidia_move_to_container(card->driver, SIM_PIDS_OF_THE_HOST_IN_LOAD);
    nvidia_sample(rig, 2);
    assert_int_equal(rig_client_count(rig, CARD), 1);
    assert_text(rig_client(rig, CARD, pid), NAME, "blender");
    assert_absent(rig_client(rig, CARD, pid), BUSY);
    assert_value(rig_device(rig, CARD), UNATTRIBUTED_BUSY, NULL, 0.7);
}

static void a_pid_that_cannot_be_proved_gets_no_name(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, "470.256.02", &SIM_A100);
    int bystander = sim_spawn(rig->sim, NULL, USER, "bash")->pid;
    job_client(nvidia_add_job(rig, card, 0.7))->host_pid = bystander;
    sim_nvidia_move_to_container(card->driver, SIM_PIDS_OF_THE_HOST);
    nvidia_sample(rig, 2);
    assert_value(client_at(rig, 0), HOST_PID, NULL, bystander);
    assert_value(client_at(rig, 0), BUSY, NULL, 0.7);
    assert_absent(client_at(rig, 0), PID);
    assert_absent(client_at(rig, 0), NAME);
}

static void accounting_reports_a_process_of_200_ms_once(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
    card->is_accounting = true;
    sim_exit(rig->sim, nvidia_add_job(rig, card, 0.9));
    nvidia_sample(rig, 1);
    assert_int_equal(rig_client_count(rig, CARD), 0);

    struct sim_process *job = nvidia_add_job(rig, card, 0.5);
    int pid = job->pid;
    nvidia_wait(rig, 200 * NS_PER_MS);
    sim_exit(rig->sim, job);
    nvidia_sample(rig, 1);
    const struct erg_values *client = rig_client(rig, CARD, pid);
    assert_value(client, ENDED, NULL, true);
    assert_value(client, RUN_TIME, NULL, 0.2);
    assert_value(client, LIFETIME_BUSY, NULL, 0.5);
    assert_value(client, BUSY_TIME, NULL, 0.1);
    assert_value(client, MEMORY_PEAK, "vram", SIM_GIB);
    nvidia_sample(rig, 1);
    assert_int_equal(rig_client_count(rig, CARD), 0);
}

static void accounting_describes_the_living_and_does_not_report_them_again(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
    card->is_accounting = true;
    nvidia_sample(rig, 1);
    struct sim_process *job = nvidia_add_job(rig, card, 0.8);
    nvidia_sample(rig, 2);
    job_client(job)->load[SIM_COMPUTE] = 0;
    job_client(job)->vram_bytes = MIB;
    nvidia_sample(rig, 2);
    assert_value(rig_client(rig, CARD, job->pid), LIFETIME_BUSY, NULL, 0.4);
    assert_value(rig_client(rig, CARD, job->pid), MEMORY_PEAK, "vram", SIM_GIB);
    assert_value(rig_client(rig, CARD, job->pid), RUN_TIME, NULL, 4);
    sim_exit(rig->sim, job);
    nvidia_sample(rig, 1);
    assert_int_equal(rig_client_count(rig, CARD), 0);

    card->is_accounting = false;
    nvidia_sample(rig, 1);
    assert_value(rig_device(rig, CARD), ACCOUNTING, NULL, false);
    assert_remedy(rig_find_missing(rig, CARD, "accounting mode is off"),
                  "nvidia-smi -i " CARD " --accounting-mode=1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NVIDIA_TEST(the_demo_h100_gives_60_and_25_percent_over_a_minute),
        NVIDIA_TEST(the_mean_load_is_unbiased_and_within_its_uncertainty),
        NVIDIA_TEST(busy_time_is_the_same_at_any_interval),
        NVIDIA_TEST(entries_of_every_size_give_three_processes),
        NVIDIA_TEST(a_long_list_is_read_whole),
        NVIDIA_TEST(types_and_engines_are_told_apart),
        NVIDIA_TEST(bad_rows_are_dropped_and_do_not_move_the_cursor),
        NVIDIA_TEST(an_idle_gpu_gives_0_and_an_unable_one_nothing),
        NVIDIA_TEST(the_successor_serves_without_the_older_call),
        NVIDIA_TEST(under_wsl_memory_is_unknown),
        NVIDIA_TEST(load_under_the_hosts_pid_is_unattributed),
        NVIDIA_TEST(a_pid_that_cannot_be_proved_gets_no_name),
        NVIDIA_TEST(accounting_reports_a_process_of_200_ms_once),
        NVIDIA_TEST(accounting_describes_the_living_and_does_not_report_them_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
