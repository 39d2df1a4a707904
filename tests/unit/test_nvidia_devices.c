/* What NVIDIA's GPUs report of themselves. */
#include "monitor/selection.h"
#include "support_nvidia.h"

static void an_h100_gives_every_reading(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
    nvidia_add_job(rig, card, 0.5);
    card->ecc_counts[0] = 3;
    card->ecc_counts[3] = 1;
    card->remapped_rows[1] = 2;
    card->pcie_replay_count = 7;
    card->forced_clock_reasons = NV_REASON_SW_POWER_CAP | NV_REASON_HW_THERMAL;
    nvidia_sample(rig, 2);

    const struct erg_values *gpu = rig_device(rig, CARD);
    assert_text(gpu, NAME, "NVIDIA H100 80GB HBM3");
    assert_text(gpu, UUID, "GPU-5ee00000-7a11-4c3d-9b2f-c0ffee15600d");
    assert_text(gpu, DRIVER_VERSION, NEWEST_DRIVER);
    assert_value(gpu, BUSY, NULL, 0.5);
    assert_value(gpu, MEMORY_BUSY, NULL, 0.5 * SIM_NVIDIA_MEMORY_SHARE);
    assert_value(gpu, MEMORY_USED, "vram", 1024 * MIB);
    assert_value(gpu, MEMORY_RESERVED, "vram", 479 * MIB);
    assert_value(gpu, MEMORY_TOTAL, "vram", 81559 * MIB);
    assert_value(gpu, FREQUENCY, "sm", card->gpu->frequency_hz);
    assert_value(gpu, FREQUENCY_MAX, "memory", 2619e6);
    assert_value(gpu, PERFORMANCE_STATE, NULL, 0);
    assert_text(gpu, THROTTLE, "sw_power_cap hw_thermal");
    assert_value(gpu, POWER, NULL, 385);
    assert_value(gpu, POWER_LIMIT, NULL, 700);
    assert_value_near(gpu, TEMPERATURE, "gpu", card->gpu->temperature_mc / 1000, 0.5);
    assert_value_near(gpu, TEMPERATURE, "memory", card->gpu->hotspot_mc / 1000, 0.5);
    assert_value(gpu, PCIE_SPEED, NULL, 32e9);
    assert_value(gpu, PCIE_LANES, NULL, 16);
    assert_value(gpu, PCIE_REPLAYS, NULL, 7);
    assert_value(gpu, PCIE_TRAFFIC, "rx", 0.5 * SIM_NVIDIA_PCIE_RX_BYTES_PER_S);
    assert_value(gpu, NVLINK_LINKS, NULL, 18);
    assert_value(gpu, NVLINK_TRAFFIC, "tx", 0.5 * SIM_NVIDIA_NVLINK_TX_BYTES_PER_S);
    assert_value(gpu, ECC_ERRORS, "corrected", 3);
    assert_value(gpu, ECC_ERRORS, "lifetime_uncorrected", 1);
    assert_value(gpu, REMAPPED_ROWS, "uncorrectable", 2);
    assert_value(gpu, REMAPPED_ROWS, "failed", 0);
    assert_value(gpu, ACTIVITY, "sm", 0.5 * SIM_NVIDIA_SM_SHARE);
    assert_value(gpu, ACTIVITY, "tensor", 0.5 * SIM_NVIDIA_TENSOR_SHARE);
    assert_value(gpu, ACTIVITY, "dram", 0.5 * SIM_NVIDIA_DRAM_SHARE);
    assert_absent(gpu, FAN_DUTY);
    assert_int_equal(sim_nvml_function(card->driver, "nvmlDeviceGetPcieThroughput")->call_count, 0);
    nvidia_assert_clean_end(rig);
}

static void a_geforce_gives_fans_media_engines_and_pcie_traffic(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_RTX_4080_SUPER);
    struct sim_client *client = job_client(nvidia_add_job(rig, card, 0.8));
    client->load[SIM_VIDEO] = 0.3;
    client->load[SIM_ENHANCE] = 0.1;
    nvidia_await(rig, CARD, "active", METRIC_PCIE_TRAFFIC);

    const struct erg_values *gpu = rig_device(rig, CARD);
    assert_value(gpu, PCIE_TRAFFIC, "tx", 0.8 * SIM_NVIDIA_PCIE_TX_BYTES_PER_S);
    assert_value(gpu, ENGINE_BUSY, "dec", 0.3);
    assert_value(gpu, ENGINE_BUSY, "enc", 0.1);
    assert_value_near(gpu, FAN, "fan1", card->gpu->fan_rpm, 1);
    assert_true(values_get(gpu, METRIC_FAN_DUTY, "fan0") > 0);
    assert_value(gpu, TEMPERATURE_CRITICAL, "gpu", 96);
    assert_absent(gpu, ECC_ERRORS);
    assert_absent(gpu, ACTIVITY);
    nvidia_assert_clean_end(rig);
}

static void every_driver_from_r470_on_works(void **state)
{
    static const char *const versions[] = {"470.256.02", "510.108.03", "535.54.03", "550.90.07"};
    struct rig *rig = *state;
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        nvidia_reset(rig);
        struct sim_nvidia_card *card = nvidia_add(rig, versions[i], &SIM_A100);
        int pid = nvidia_add_job(rig, card, 0.5)->pid;
        nvidia_sample(rig, 2);
        /* Before R510 the driver's reserve counts as used. */
        assert_value(rig_device(rig, CARD), MEMORY_USED, "vram", (i ? 1024 : 1024 + 620) * MIB);
        assert_value(rig_device(rig, CARD), POWER, NULL, card->gpu->power_w);
        assert_text(rig_device(rig, CARD), THROTTLE, "");
        assert_true(values_has(rig_device(rig, CARD), METRIC_TEMPERATURE));
        assert_value(rig_client(rig, CARD, pid), BUSY, NULL, 0.5);
        nvidia_assert_clean_end(rig);
    }
}

static void cards_have_nvidia_smis_indices_and_are_listed_once(void **state)
{
    struct rig *rig = *state;
    sim_add_gpu(rig->sim, &SIM_IRIS_XE, IGPU);
    struct sim_nvidia *driver = sim_add_nvidia(rig->sim, NEWEST_DRIVER);
    sim_nvidia_add_card(driver, &SIM_L40S, SECOND_CARD);
    sim_nvidia_add_card(driver, &SIM_H100, CARD);
    nvidia_sample(rig, 1);
    size_t gpu_count = 0;
    ARRAY_EACH(const struct erg_device, device, &rig->snapshot->devices)
        gpu_count += device_is_accelerator(device);
    assert_int_equal(gpu_count, 3);
    assert_value(rig_device(rig, CARD), INDEX, NULL, 0);
    assert_value(rig_device(rig, SECOND_CARD), INDEX, NULL, 1);
    assert_value(rig_device(rig, IGPU), INDEX, NULL, 2);
    assert_text(rig_device(rig, SECOND_CARD), NAME, "NVIDIA L40S");
}

static void a_card_is_chosen_by_its_uuid(void **state)
{
    struct rig *rig = *state;
    sim_nvidia_add_card(nvidia_add(rig, NEWEST_DRIVER, &SIM_H100)->driver, &SIM_H100, SECOND_CARD);
    rig->settings.devices = "GPU-5ee00100-7a11-4c3d-9b2f-c0ffee15600d";
    nvidia_sample(rig, 1);
    assert_int_equal(rig->snapshot->devices.count, 1);
    assert_value(rig_device(rig, SECOND_CARD), INDEX, NULL, 1);
}

static void mig_slices_are_parts_with_their_own_processes(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
    rig->sim->uid = USER;
    sim_nvidia_add_slice(card, 0, 2, "3g.40gb", 40448);
    sim_nvidia_add_slice(card, 2, 9, "1g.10gb", 9984);
    struct sim_process *job = nvidia_add_job(rig, card, 0.3);
    job_client(job)->partition = 2;
    nvidia_sample(rig, 2);

    const struct erg_values *slice = rig_device(rig, CARD "/mig2.0");
    assert_text(slice, PART_OF, CARD);
    assert_value(slice, MEMORY_TOTAL, "vram", 40448 * MIB);
    assert_value(slice, BUSY, NULL, 0.7);
    assert_absent(slice, POWER);
    assert_value(rig_client(rig, CARD "/mig2.0", job->pid), MEMORY_RESIDENT, "vram", 1024 * MIB);
    assert_absent(rig_client(rig, CARD "/mig2.0", job->pid), BUSY);
    assert_int_equal(rig_client_count(rig, CARD) + rig_client_count(rig, CARD "/mig9.0"), 0);
    assert_value(&rig->snapshot->values, POWER, NULL, card->gpu->power_w);
    assert_text(&rig->snapshot->values, UNMEASURED, "");
    assert_non_null(rig_find_missing(rig, CARD, "MIG"));

    /* The slot, and so the handle, passes to another slice. */
    sim_nvidia_add_slice(card, 2, 5, "2g.20gb", 20096);
    nvidia_sample(rig, 1);
    assert_text(rig_device(rig, CARD "/mig9.0"), STATE, "lost");
    nvidia_await(rig, CARD "/mig5.0", "active", METRIC_MEMORY_TOTAL);
    assert_value(rig_device(rig, CARD "/mig5.0"), MEMORY_TOTAL, "vram", 20096 * MIB);
    nvidia_assert_clean_end(rig);
}

static void slices_that_share_a_gpu_instance_have_no_load(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
    sim_nvidia_add_slice(card, 0, 2, "3g.40gb", 40448);
    sim_nvidia_add_slice(card, 1, 9, "1g.10gb", 9984);
    job_client(nvidia_add_job(rig, card, 0.3))->partition = 2;
    nvidia_sample(rig, 2);
    assert_value(rig_device(rig, CARD "/mig2.0"), BUSY, NULL, 0.7);

    sim_nvidia_add_slice(card, 2, 2, "3g.40gb", 40448);
    card->slices[2].compute_instance = 1;
    nvidia_await(rig, CARD "/mig2.1", "active", METRIC_MEMORY_TOTAL);
    nvidia_sample(rig, 2);
    assert_absent(rig_device(rig, CARD "/mig2.0"), BUSY);
    assert_absent(rig_device(rig, CARD "/mig2.1"), BUSY);
    assert_absent(rig_device(rig, CARD "/mig2.1"), ACTIVITY);
    assert_non_null(rig_find_missing(rig, CARD "/mig2.1", "whole GPU instance"));
    assert_value(rig_device(rig, CARD "/mig9.0"), BUSY, NULL, 0);
    nvidia_assert_clean_end(rig);
}

static void unified_memory_is_the_sum_over_processes(void **state)
{
    struct rig *rig = *state;
    rig_add_host(rig);
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_GB10);
    int pid = nvidia_add_job(rig, card, 0.1)->pid;
    nvidia_add_job(rig, card, 0.1);
    nvidia_sample(rig, 1);
    const struct erg_values *gpu = rig_device(rig, CARD);
    assert_value(gpu, MEMORY_IS_SHARED, NULL, true);
    assert_value(gpu, MEMORY_USED, "system", 2048 * MIB);
    assert_value(gpu, MEMORY_TOTAL, "system", 32 * SIM_GIB);
    assert_value(rig_client(rig, CARD, pid), MEMORY_RESIDENT, "system", 1024 * MIB);
    assert_absent(gpu, PCIE_LANES);
}

static void the_modules_power_is_shown_and_not_added(void **state)
{
    struct rig *rig = *state;
    nvidia_add(rig, NEWEST_DRIVER, &SIM_GH200);
    nvidia_sample(rig, 2);
    assert_value(rig_device(rig, CARD), DOMAIN_POWER, "module", 75 + SIM_NVIDIA_MODULE_REST_W);
    assert_value(&rig->snapshot->values, POWER, NULL, 75);
}

static void a_modules_counter_is_not_taken_for_the_gpus(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_GH200);
    nvidia_add_job(rig, card, 0.6);
    nvidia_sample(rig, 20);
    assert_value_near(rig_device(rig, CARD), POWER, NULL, card->gpu->power_w, 1);
    assert_text(rig_device(rig, CARD), ENERGY_METHOD, "integrated");
    assert_absent(rig_device(rig, CARD), WARNINGS);
}

static void a_vgpu_has_load_and_no_power(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_L40S);
    card->board.lacks_power = card->board.lacks_power_limit = true;
    card->board.lacks_power_history = card->board.lacks_energy_counter = true;
    nvidia_add_job(rig, card, 1);
    nvidia_sample(rig, 3);
    assert_value(rig_device(rig, CARD), BUSY, NULL, 1);
    assert_absent(rig_device(rig, CARD), ENERGY);
    assert_text(&rig->snapshot->values, UNMEASURED, CARD);
}

static void one_gpu_is_listed_once_however_its_address_is_spelled(void **state)
{
    static const char *const spellings[][2] = {{"0000:8D:00.0", "0000:8d:00.0"},
                                               {"00000000:8d:00.0", "0000:8d:00.0"},
                                               {"3f8cfdd:00:00.0", "3f8cfdd:00:00.0"}};
    struct rig *rig = *state;
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        nvidia_reset(rig);
        rig->settings.all = true;
        sim_nvidia_add_card(nvidia_add(rig, NEWEST_DRIVER, &SIM_L40S)->driver, &SIM_L40S,
                            spellings[i][0]);
        nvidia_sample(rig, 2);
        assert_int_equal(rig->snapshot->devices.count, 2);
        const struct erg_values *gpu = rig_device(rig, spellings[i][1]);
        assert_value(gpu, POWER, NULL, SIM_L40S.model.idle_w);
        assert_text(gpu, PCI_VENDOR_ID, "10de");
    }
    assert_true(selection_word_names("00000000:03:00.0", rig_device(rig, CARD)));
}

static void newer_boards_have_more_links_and_only_margins(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
    card->board.nvlink_count = 36;
    card->board.lacks_thresholds = true;
    nvidia_sample(rig, 1);
    assert_value(rig_device(rig, CARD), NVLINK_LINKS, NULL, 36);
    assert_value(rig_device(rig, CARD), TEMPERATURE_CRITICAL, "gpu", card->board.slowdown_c);
}

static void xids_are_counted_and_outlast_a_recovery(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
    nvidia_sample(rig, 1);
    assert_absent(rig_device(rig, CARD), XID_COUNT);
    sim_nvidia_raise_xid(card, 31);
    nvidia_sample(rig, 3);
    sim_nvidia_raise_xid(card, 31);
    sim_nvidia_raise_xid(card, 13);
    sim_nvidia_raise_xid(card, 999);
    nvidia_sample(rig, 1);
    struct short_text last_seen =
        short_text("%s", values_text(&rig->snapshot->values, METRIC_TIME));
    nvidia_sample(rig, 30);
    const struct erg_values *gpu = rig_device(rig, CARD);
    assert_value(gpu, XID_COUNT, "31", 2);
    assert_value(gpu, XID_COUNT, "13", 1);
    assert_value(gpu, XID_COUNT, "unknown", 1);
    assert_null(values_find(gpu, METRIC_XID_COUNT, "999"));
    assert_string_equal(values_find(gpu, METRIC_XID_TIME, "31")->text, last_seen.text);
}

static void values_of_all_ones_are_unknown(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_RTX_4080_SUPER);
    card->answers_all_ones = true;
    nvidia_sample(rig, 3);
    static const enum metric metrics[] = {
        METRIC_BUSY, METRIC_MEMORY_USED, METRIC_FREQUENCY,   METRIC_POWER,      METRIC_ENERGY,
        METRIC_FAN,  METRIC_FAN_DUTY,    METRIC_TEMPERATURE, METRIC_PCIE_LANES, METRIC_POWER_LIMIT};
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        check_absent(rig_device(rig, CARD), metrics[i], __FILE__, __LINE__);
}

static void static_facts_and_refusals_are_asked_for_once(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia *driver = nvidia_add(rig, NEWEST_DRIVER, &SIM_GB10)->driver;
    nvidia_sample(rig, 30);
    assert_int_equal(sim_nvml_function(driver, "nvmlInit_v2")->call_count, 1);
    assert_int_equal(sim_nvml_function(driver, "nvmlDeviceGetName")->call_count, 1);
    assert_int_equal(sim_nvml_function(driver, "nvmlDeviceGetMaxClockInfo")->call_count, 4);
    assert_int_equal(sim_nvml_function(driver, "nvmlDeviceGetEnforcedPowerLimit")->call_count, 1);
    /* Once in each sample, and once each for the module and the limit of heat. */
    assert_int_equal(sim_nvml_function(driver, "nvmlDeviceGetFieldValues")->call_count, 31 + 2);
}

static void a_passing_refusal_loses_one_sample(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia *driver = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100)->driver;
    struct sim_nvml_function *function = sim_nvml_function(driver, "nvmlDeviceGetClockInfo");
    nvidia_sample(rig, 1);
    function->failure = NV_NOT_SUPPORTED;
    nvidia_sample(rig, 1);
    assert_absent(rig_device(rig, CARD), FREQUENCY);
    function->failure = NV_SUCCESS;
    nvidia_sample(rig, 1);
    assert_value(rig_device(rig, CARD), FREQUENCY, "memory", 2619e6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NVIDIA_TEST(an_h100_gives_every_reading),
        NVIDIA_TEST(a_geforce_gives_fans_media_engines_and_pcie_traffic),
        NVIDIA_TEST(every_driver_from_r470_on_works),
        NVIDIA_TEST(cards_have_nvidia_smis_indices_and_are_listed_once),
        NVIDIA_TEST(a_card_is_chosen_by_its_uuid),
        NVIDIA_TEST(mig_slices_are_parts_with_their_own_processes),
        NVIDIA_TEST(slices_that_share_a_gpu_instance_have_no_load),
        NVIDIA_TEST(unified_memory_is_the_sum_over_processes),
        NVIDIA_TEST(the_modules_power_is_shown_and_not_added),
        NVIDIA_TEST(a_modules_counter_is_not_taken_for_the_gpus),
        NVIDIA_TEST(a_vgpu_has_load_and_no_power),
        NVIDIA_TEST(one_gpu_is_listed_once_however_its_address_is_spelled),
        NVIDIA_TEST(newer_boards_have_more_links_and_only_margins),
        NVIDIA_TEST(xids_are_counted_and_outlast_a_recovery),
        NVIDIA_TEST(values_of_all_ones_are_unknown),
        NVIDIA_TEST(static_facts_and_refusals_are_asked_for_once),
        NVIDIA_TEST(a_passing_refusal_loses_one_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
