/* Jetson modules, and the NPUs whose readings lie outside their own folders. */
#include <errno.h>

#include "monitor/energy/totals.h"
#include "sim/jetson.h"
#include "support_nvidia.h"

static const char *const GPU_IDS[SIM_JETSON_KINDS] = {
    "gpu0", "gpu0", "gpu+cpu", "gpu+soc", "gpu+cpu", "gpu+cpu", "0000:01:00.0"};

static struct sim_process *build(struct rig *rig, enum sim_jetson_kind kind)
{
    nvidia_reset(rig);
    struct sim_process *job = rig_add_job(rig, sim_add_jetson(rig->sim, kind), 0.6);
    job->cpu_load = 2;
    job_client(job)->system_bytes = 256 * MIB;
    nvidia_wait(rig, NS_PER_S);
    return job;
}

static void rewrite(struct rig *rig, const char *path, const char *text)
{
    sim_remove(rig->sim, path);
    sim_write(rig->sim, path, "%s\n", text);
}

static size_t count_gpus(const struct rig *rig)
{
    size_t count = 0;
    ARRAY_EACH(const struct erg_device, device, &rig->snapshot->devices)
        count += device->kind == DEVICE_KIND_GPU;
    return count;
}

static void every_board_counts_each_watt_once(void **state)
{
    struct rig *rig = *state;
    for (enum sim_jetson_kind kind = 0; kind < SIM_JETSON_KINDS; kind++) {
        int pid = build(rig, kind)->pid;
        nvidia_sample(rig, 3);
        const struct sim_gpu *gpu = rig->sim->gpus.items[0];
        const struct erg_values *values = rig_device(rig, GPU_IDS[kind]);
        double chip_w = gpu->power_w + rig->sim->cpu.power_w;
        assert_int_equal(count_gpus(rig), 1);
        assert_value_near(&rig->snapshot->values, POWER, NULL, chip_w, chip_w * 0.02);
        assert_text(&rig->snapshot->values, UNMEASURED, "");
        assert_value_near(rig_device(rig, "system"), POWER, NULL, chip_w + sim_jetson_rest_w(kind),
                          chip_w * 0.02);
        assert_value_near(values, BUSY, NULL, 0.6, 0.01);
        assert_value(values, FREQUENCY, "graphics", gpu->frequency_hz);
        assert_value_near(values, TEMPERATURE, "gpu", gpu->temperature_mc / 1000, 1);
        assert_value(rig_client(rig, GPU_IDS[kind], pid), MEMORY_RESIDENT, "system", 256 * MIB);
    }
}

static void a_shared_rail_never_passes_for_the_gpu(void **state)
{
    static const char *const expected[][3] = {
        [SIM_JETSON_NANO] = {"Jetson Nano/TX1", NULL, "POM_5V_GPU"},
        [SIM_JETSON_AGX_XAVIER] = {"Jetson Xavier", NULL, "GPU"},
        [SIM_JETSON_XAVIER_NX] = {"Jetson Xavier (with CPU)", "cpu0 cpu1 cpu2", "VDD_CPU_GPU_CV"},
        [SIM_JETSON_AGX_ORIN] = {"Jetson Orin (with SoC)", "soc", "VDD_GPU_SOC"}};
    struct rig *rig = *state;
    for (enum sim_jetson_kind kind = 0; kind < COUNT_OF(expected); kind++) {
        build(rig, kind);
        nvidia_sample(rig, 1);
        const struct erg_device *gpu = snapshot_find_device(rig->snapshot, GPU_IDS[kind]);
        assert_text(&gpu->values, NAME, expected[kind][0]);
        assert_true(text_equal(values_text(&gpu->values, METRIC_COVERS), expected[kind][1]));
        assert_text(&gpu->values, ENERGY_DOMAINS, expected[kind][2]);
        assert_int_equal(totals_shares_rail(gpu), expected[kind][1] != NULL);
    }
}

static void an_unknown_boards_rails_are_shown_and_not_added(void **state)
{
    struct rig *rig = *state;
    build(rig, SIM_JETSON_ORIN_NX);
    rewrite(rig, SIM_JETSON_HWMON "/in2_label", "VDD_CORE");
    nvidia_sample(rig, 2);
    assert_absent(&rig->snapshot->values, POWER);
    assert_absent(rig_device(rig, "system"), POWER);
    assert_int_equal(values_of(rig_device(rig, "system"), METRIC_DOMAIN_POWER).count, 3);
    assert_non_null(rig_find_missing(rig, "gpu0", "does not know what this board's rails feed"));
}

static void a_sum_that_lacks_a_rail_is_no_total(void **state)
{
    struct rig *rig = *state;
    build(rig, SIM_JETSON_AGX_ORIN);
    sim_find(rig->sim, SIM_JETSON_HWMON "/curr3_input")->error = -EIO;
    nvidia_sample(rig, 2);
    assert_absent(rig_device(rig, "system"), POWER);
    assert_true(values_has(rig_device(rig, "gpu+soc"), METRIC_POWER));
    assert_non_null(rig_find_missing(rig, "system", "curr3_input"));
}

static void a_user_sees_who_holds_the_gpu_and_is_told_what_needs_root(void **state)
{
    struct rig *rig = *state;
    int pid = build(rig, SIM_JETSON_ORIN_NANO)->pid;
    rig->sim->uid = USER;
    for (int i = 1; i <= 3; i++)
        sim_find(rig->sim, PATH(SIM_JETSON_HWMON "/in%d_label", i))->root_only = true;
    nvidia_sample(rig, 2);
    assert_absent(rig_client(rig, "gpu0", pid), MEMORY_RESIDENT);
    assert_remedy(rig_find_missing(rig, "gpu0", "nvmap"), "sudo");
    assert_remedy(rig_find_missing(rig, "gpu0", "ina3221"), "sudo");
    assert_null(rig_find_missing(rig, "cpu0", "RAPL"));
}

static void rows_of_one_process_are_added_whatever_its_name(void **state)
{
    struct rig *rig = *state;
    int pid = build(rig, SIM_JETSON_NANO)->pid;
    rewrite(rig, SIM_JETSON_CLIENTS,
            TEXT("CLIENT PROCESS PID SIZE\nuser  Web Content 7  %d  1024K\nuser  a  %d  2048K\n"
                 "user  gone  99999  512K\ntotal      3584K",
                 pid, pid));
    nvidia_sample(rig, 1);
    assert_int_equal(rig_client_count(rig, "gpu0"), 1);
    assert_value(rig_client(rig, "gpu0", pid), MEMORY_RESIDENT, "system", 3 * MIB);
    assert_value(rig_device(rig, "gpu0"), MEMORY_USED, "system", 3.5 * MIB);
}

static void add_drm_device(struct rig *rig, const char *path, const char *driver, const char *node)
{
    sim_write(rig->sim, PATH("%s/uevent", path), "DRIVER=%s\n", driver);
    sim_link(rig->sim, PATH("/sys/class/%s/device", node), path);
}

static void displays_and_a_mute_nvml_are_no_further_gpus(void **state)
{
    struct rig *rig = *state;
    build(rig, SIM_JETSON_AGX_ORIN);
    add_drm_device(rig, "/sys/devices/platform/host1x/drm", "drm", "drm/renderD128");
    add_drm_device(rig, "/sys/devices/platform/13800000.display", "nv_platform", "drm/renderD129");
    struct sim_nvidia_board board = SIM_GB10;
    board.name = "Orin (nvgpu)";
    sim_unplug(rig->sim, nvidia_add(rig, "540.4.0", &board)->gpu);
    nvidia_sample(rig, 2);
    assert_int_equal(count_gpus(rig), 1);
}

static void a_card_beside_the_module_keeps_its_own_sensor(void **state)
{
    struct rig *rig = *state;
    build(rig, SIM_JETSON_AGX_ORIN);
    nvidia_add(rig, NEWEST_DRIVER, &SIM_L40S);
    nvidia_sample(rig, 3);
    assert_int_equal(count_gpus(rig), 2);
    assert_text(rig_device(rig, CARD), ENERGY_DOMAINS, "board");
}

static void a_gpu_that_appears_late_or_is_powered_down(void **state)
{
    struct rig *rig = *state;
    build(rig, SIM_JETSON_NANO);
    rewrite(rig, SIM_JETSON_GPU "/uevent", "DRIVER=panfrost");
    rewrite(rig, "/sys/class/thermal/thermal_zone1/temp", "-256000");
    nvidia_sample(rig, 1);
    assert_int_equal(count_gpus(rig), 0);
    rewrite(rig, SIM_JETSON_GPU "/uevent", "DRIVER=gk20a");
    nvidia_sample(rig, 2);
    assert_value(rig_device(rig, "gpu0"), BUSY, NULL, 0.6);
    assert_absent(rig_device(rig, "gpu0"), TEMPERATURE);
}

static void reads_leave_an_idle_gpu_time_to_power_down(void **state)
{
    struct rig *rig = *state;
    job_client(build(rig, SIM_JETSON_NANO))->load[SIM_RENDER] = 0;
    sim_write(rig->sim, SIM_JETSON_GPU "/railgate_enable", "1\n");
    rig->settings.energy_period_ns = 20 * NS_PER_MS;
    nvidia_sample(rig, 2);
    unsigned long before = sim_find(rig->sim, SIM_JETSON_GPU "/load")->read_count;
    nvidia_sample(rig, 1);
    assert_in_range(sim_find(rig->sim, SIM_JETSON_GPU "/load")->read_count - before, 1, 2);
}

static void thor_is_integrated_whatever_nvml_says_and_misses_it(void **state)
{
    struct rig *rig = *state;
    for (int has_nvml = 0; has_nvml < 2; has_nvml++) {
        nvidia_reset(rig);
        sim_write(rig->sim, "/sys/class/devfreq/gpu-gpc-0/cur_freq", "315000000\n");
        if (has_nvml)
            sim_nvidia_add_card(sim_add_nvidia(rig->sim, "580.00"), &SIM_H100, "0000:01:00.0");
        nvidia_sample(rig, 1);
        assert_text(rig_device(rig, "0000:01:00.0"), FORM, "integrated");
        assert_int_equal(!rig_find_missing(rig, "0000:01:00.0", "only NVML"), has_nvml);
    }
}

static void the_chips_averaging_is_undone(void **state)
{
    struct rig *rig = *state;
    struct sim_process *job = build(rig, SIM_JETSON_AGX_ORIN);
    rig->settings.energy_period_ns = 20 * NS_PER_MS;
    nvidia_sample(rig, 2);
    job_client(job)->load[SIM_RENDER] = 0;
    nvidia_sample(rig, 1);
    /* The plain mean of the readings is 11 W. */
    assert_value_near(rig_device(rig, "gpu+soc"), POWER, NULL, 2.8, 0.4);
}

static void print_telemetry(struct sim *sim, void *count, struct buffer *out)
{
    (void)sim;
    uint64_t words[0x5D0 / 8 + 1] = {[0x5D0 / 8] = *(uint32_t *)count | UINT64_C(7) << 32};
    buffer_add_bytes(out, (const char *)words, sizeof words);
}

static void intels_npu_has_energy_through_a_wrap_and_while_it_dozes(void **state)
{
    static const char npu[] = "/sys/devices/pci0000:00/0000:00:0b.0";
    static uint32_t count = UINT32_MAX - 16384;
    struct rig *rig = *state;
    rig_add_host(rig);
    add_drm_device(rig, npu, "intel_vpu", "accel/accel0");
    sim_write(rig->sim, PATH("%s/power/runtime_status", npu), "suspended\n");
    sim_write(rig->sim, "/sys/class/intel_pmt/telem0/guid", "0x3072105\n");
    sim_write(rig->sim, "/sys/class/intel_pmt/telem1/guid", "0x3072005\n");
    sim_show(rig->sim, "/sys/class/intel_pmt/telem1/telem", print_telemetry, &count)->root_only = 1;
    nvidia_sample(rig, 0);
    for (int i = 0; i < 3; i++) {
        count += 2 * 16384;
        nvidia_sample(rig, 1);
    }
    assert_value(rig_device(rig, "0000:00:0b.0"), POWER, NULL, 2);
    assert_value(rig_device(rig, "0000:00:0b.0"), ENERGY, NULL, 6);
    assert_false(values_flag(rig_device(rig, "0000:00:0b.0"), METRIC_IN_TOTAL));
    rig->sim->uid = USER;
    nvidia_sample(rig, 1);
    assert_remedy(rig_find_missing(rig, "0000:00:0b.0", "telem1/telem"), "sudo");
}

static void rockchips_npu_has_the_mean_load_of_its_cores(void **state)
{
    static const char load[] = "/sys/kernel/debug/rknpu/load";
    struct rig *rig = *state;
    add_drm_device(rig, "/sys/devices/platform/fdab0000.npu", "RKNPU", "drm/renderD128");
    rewrite(rig, load, "NPU load:  Core0: 90%, Core1:  0%, Core2: 30%,");
    nvidia_sample(rig, 1);
    assert_value(rig_device(rig, "fdab0000.npu"), BUSY, NULL, 0.4);
    sim_find(rig->sim, load)->error = -EACCES;
    nvidia_sample(rig, 1);
    assert_remedy(rig_find_missing(rig, "fdab0000.npu", load), "sudo");
    rewrite(rig, "/proc/rknpu/load", "NPU load:  7%");
    nvidia_sample(rig, 1);
    assert_value(rig_device(rig, "fdab0000.npu"), BUSY, NULL, 0.07);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NVIDIA_TEST(every_board_counts_each_watt_once),
        NVIDIA_TEST(a_shared_rail_never_passes_for_the_gpu),
        NVIDIA_TEST(an_unknown_boards_rails_are_shown_and_not_added),
        NVIDIA_TEST(a_sum_that_lacks_a_rail_is_no_total),
        NVIDIA_TEST(a_user_sees_who_holds_the_gpu_and_is_told_what_needs_root),
        NVIDIA_TEST(rows_of_one_process_are_added_whatever_its_name),
        NVIDIA_TEST(displays_and_a_mute_nvml_are_no_further_gpus),
        NVIDIA_TEST(a_card_beside_the_module_keeps_its_own_sensor),
        NVIDIA_TEST(a_gpu_that_appears_late_or_is_powered_down),
        NVIDIA_TEST(reads_leave_an_idle_gpu_time_to_power_down),
        NVIDIA_TEST(thor_is_integrated_whatever_nvml_says_and_misses_it),
        NVIDIA_TEST(the_chips_averaging_is_undone),
        NVIDIA_TEST(intels_npu_has_energy_through_a_wrap_and_while_it_dozes),
        NVIDIA_TEST(rockchips_npu_has_the_mean_load_of_its_cores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
