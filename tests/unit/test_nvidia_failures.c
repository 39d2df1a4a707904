/* Drivers that are missing, broken, asleep or hung. */
#include <string.h>

#include "support_nvidia.h"

static void no_gpu_is_said_only_where_there_is_no_other(void **state)
{
    struct rig *rig = *state;
    nvidia_sample(rig, 1);
    assert_non_null(rig_find_missing(rig, NULL, "no GPU of NVIDIA's"));
    sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    nvidia_sample(rig, 1);
    assert_null(rig_find_missing(rig, NULL, "NVIDIA"));
}

static void no_driver(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia *driver = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100)->driver;
    sim_nvidia_unload(driver);
    nvidia_sample(rig, 1);
    assert_remedy(rig_find_missing(rig, NULL, "no driver: the GPU at " CARD), "modprobe nvidia");
    assert_int_equal(sim_nvml_function(driver, "nvmlInit_v2")->call_count, 0);
}

static void no_library(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia *driver = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100)->driver;
    driver->library = SIM_NVML_MISSING;
    nvidia_sample(rig, 1);
    assert_remedy(rig_find_missing(rig, CARD, "no library: libnvidia-ml.so.1"), "libnvidia-ml1");
    assert_text(&rig->snapshot->values, UNMEASURED, CARD);
    driver->library = SIM_NVML_INSTALLED;
    nvidia_await(rig, CARD, "active", METRIC_UUID);
    nvidia_await(rig, CARD, "active", METRIC_POWER);
}

static void the_toolkits_stub_is_named_and_never_called(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia *driver = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100)->driver;
    driver->library = SIM_NVML_STUB;
    nvidia_sample(rig, 1);
    assert_remedy(
        rig_find_missing(rig, CARD, "lib/stubs/libnvidia-ml.so is the CUDA toolkit's stub"),
        "LD_LIBRARY_PATH");
    assert_int_equal(sim_nvml_call_count(driver),
                     sim_nvml_function(driver, "nvmlErrorString")->call_count);
    nvidia_assert_clean_end(rig);
}

static void a_mismatch_names_both_versions(void **state)
{
    struct rig *rig = *state;
    nvidia_add(rig, NEWEST_DRIVER, &SIM_H100)->driver->module_version = "580.95.05";
    nvidia_sample(rig, 1);
    assert_remedy(
        rig_find_missing(rig, CARD, "the library is 590.48.01, the kernel module 580.95.05"),
        "reboot");
    nvidia_assert_clean_end(rig);
}

static void no_permission_for_the_driver_or_for_one_gpu(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
    sim_nvidia_add_card(card->driver, &SIM_H100, SECOND_CARD);
    card->driver->denies_access = true;
    nvidia_sample(rig, 1);
    assert_remedy(rig_find_missing(rig, CARD, "no permission"), "usermod");
    card->driver->denies_access = false;
    card->lookup_error = NV_NO_PERMISSION;
    nvidia_await(rig, SECOND_CARD, "active", METRIC_POWER);
    assert_remedy(rig_find_missing(rig, CARD, "no permission"), "/dev/nvidia");
    assert_value(rig_device(rig, SECOND_CARD), INDEX, NULL, 1);
    /* CUDA's device 0 is the first that it may open. */
    assert_true(snapshot_find_device(rig->snapshot, CARD)->traits & TRAIT_UNNUMBERED);
    assert_false(snapshot_find_device(rig->snapshot, SECOND_CARD)->traits & TRAIT_UNNUMBERED);
}

static void a_loose_cable_and_an_interrupt_fault_are_named(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
    card->lookup_error = NV_INSUFFICIENT_POWER;
    sim_nvidia_add_card(card->driver, &SIM_H100, SECOND_CARD)->lookup_error = NV_IRQ_ISSUE;
    nvidia_sample(rig, 1);
    assert_remedy(rig_find_missing(rig, CARD, "power cables"), "check each GPU's power cables");
    assert_remedy(rig_find_missing(rig, SECOND_CARD, "interrupts"), "dmesg");
}

static void a_lost_gpu_keeps_its_row_while_the_other_carries_on(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
    sim_nvidia_add_card(card->driver, &SIM_L40S, SECOND_CARD);
    nvidia_sample(rig, 10);
    sim_nvidia_raise_xid(card, 79);
    card->is_lost = true;
    for (int i = 0; i < 30; i++) {
        nvidia_sample(rig, 1);
        const struct erg_values *lost = rig_device(rig, CARD);
        assert_text(lost, STATE, "lost");
        assert_text(lost, NAME, "NVIDIA H100 80GB HBM3");
        assert_value(lost, XID_COUNT, "79", 1);
        assert_value_near(lost, ENERGY, NULL, 700, 3);
        assert_absent(lost, POWER);
        assert_value(rig_device(rig, SECOND_CARD), POWER, NULL, 35);
    }
    nvidia_assert_clean_end(rig);
}

static void a_reloaded_driver_is_picked_up_again(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_L40S);
    nvidia_sample(rig, 10);
    for (int samples_without = 3; samples_without >= 0; samples_without -= 3) {
        sim_nvidia_unload(card->driver);
        nvidia_sample(rig, samples_without);
        if (samples_without)
            assert_text(rig_device(rig, CARD), STATE, "lost");
        sim_nvidia_load(card->driver);
        nvidia_sample(rig, 1);
        nvidia_await(rig, CARD, "active", METRIC_POWER);
        nvidia_sample(rig, 3);
        const struct erg_values *gpu = rig_device(rig, CARD);
        double measured_s = values_get(&rig->snapshot->values, METRIC_ELAPSED, NULL) -
                            fmax(values_get(gpu, METRIC_UNMEASURED_TIME, NULL), 0);
        assert_value(gpu, POWER, NULL, 35);
        assert_value_near(gpu, ENERGY, NULL, 35 * measured_s, 4);
    }
}

static void a_reloaded_counter_that_has_passed_the_old_one_loses_no_energy(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_L40S);
    nvidia_sample(rig, 10);
    for (int samples_denied = 0; samples_denied <= 100; samples_denied += 100) {
        sim_nvidia_unload(card->driver);
        sim_nvidia_load(card->driver);
        card->driver->denies_access = true;
        nvidia_sample(rig, samples_denied);
        card->driver->denies_access = false;
        nvidia_sample(rig, 1);
        nvidia_await(rig, CARD, "active", METRIC_POWER);
        nvidia_sample(rig, 3);
    }
    const struct erg_values *gpu = rig_device(rig, CARD);
    double measured_s = values_get(&rig->snapshot->values, METRIC_ELAPSED, NULL) -
                        fmax(values_get(gpu, METRIC_UNMEASURED_TIME, NULL), 0);
    assert_value_near(gpu, ENERGY, NULL, 35 * measured_s, 4);
}

static void a_hung_gpu_holds_up_no_other(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
    sim_nvidia_add_card(card->driver, &SIM_H100, SECOND_CARD);
    rig->settings.patience_ns = 500 * NS_PER_MS;
    nvidia_await(rig, CARD, "active", METRIC_POWER);
    card->hangs = true;
    nvidia_sample(rig, 25);
    nvidia_await(rig, SECOND_CARD, "active", METRIC_POWER);
    assert_text(rig_device(rig, CARD), STATE, "stale");
    card->hangs = false;
    nvidia_await(rig, CARD, "active", METRIC_POWER);
    nvidia_assert_clean_end(rig);
}

static void a_sleeping_gpu_is_not_woken_and_an_idle_one_is_let_go(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_RTX_4080_SUPER);
    card->gpu->can_sleep = true;
    nvidia_wait(rig, 60 * NS_PER_S);
    nvidia_sample(rig, 20);
    assert_text(rig_device(rig, CARD), STATE, "asleep");
    assert_value(rig_device(rig, CARD), INDEX, NULL, 0);
    assert_int_equal(sim_nvml_call_count(card->driver), 0);

    struct sim_process *job = nvidia_add_job(rig, card, 0.5);
    nvidia_sample(rig, 3);
    assert_value(rig_client(rig, CARD, job->pid), BUSY, NULL, 0.5);
    sim_exit(rig->sim, job);
    nvidia_await(rig, CARD, "asleep", METRIC_UUID);
    nvidia_sample(rig, 100);
    assert_text(rig_device(rig, CARD), STATE, "asleep");
    assert_int_equal(card->gpu->wake_count, 0);
    assert_int_equal(card->driver->init_count, 0);
}

static void a_gpu_that_cannot_sleep_is_never_left_unread(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_L40S);
    card->gpu->can_sleep = true;
    sim_touch(rig->sim, card->gpu);
    sim_write(rig->sim, "/proc/driver/nvidia/gpus/" CARD "/power",
              "Runtime D3 status:   Not supported\n");
    for (int i = 0; i < 20; i++) {
        nvidia_sample(rig, 1);
        assert_text(rig_device(rig, CARD), STATE, "active");
    }
}

/* Without these there is no device to read. */
static bool is_essential(const char *name)
{
    return strstr(name, "nvmlInit") || strstr(name, "GetHandleByPciBusId");
}

static void no_missing_symbol_or_error_loses_more_than_its_metric(void **state)
{
    static const int failures[] = {NV_SUCCESS, NV_UNKNOWN, NV_INSUFFICIENT_SIZE, NV_GPU_IS_LOST};
    struct rig *rig = *state;
    size_t count = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100)->driver->functions.count;
    for (size_t i = 0; i < count * COUNT_OF(failures); i++) {
        nvidia_reset(rig);
        struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
        card->is_accounting = true;
        nvidia_add_job(rig, card, 0.5);
        struct sim_nvml_function *function = &card->driver->functions.items[i % count];
        function->failure = failures[i / count];
        function->is_hidden = function->failure == NV_SUCCESS;
        nvidia_sample(rig, 2);
        const struct erg_values *gpu = rig_device(rig, CARD);
        if (is_essential(function->name) || function->failure == NV_GPU_IS_LOST)
            continue;
        if (!values_has(gpu, METRIC_POWER) || !values_has(gpu, METRIC_BUSY))
            fail_msg("%s with result %d loses the device", function->name, function->failure);
        assert_value_near(gpu, POWER, NULL, 385, 1);
        assert_value(&rig->snapshot->values, ENERGY, NULL, values_get(gpu, METRIC_ENERGY, NULL));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NVIDIA_TEST(no_gpu_is_said_only_where_there_is_no_other),
        NVIDIA_TEST(no_driver),
        NVIDIA_TEST(no_library),
        NVIDIA_TEST(the_toolkits_stub_is_named_and_never_called),
        NVIDIA_TEST(a_mismatch_names_both_versions),
        NVIDIA_TEST(no_permission_for_the_driver_or_for_one_gpu),
        NVIDIA_TEST(a_loose_cable_and_an_interrupt_fault_are_named),
        NVIDIA_TEST(a_lost_gpu_keeps_its_row_while_the_other_carries_on),
        NVIDIA_TEST(a_reloaded_driver_is_picked_up_again),
        NVIDIA_TEST(a_reloaded_counter_that_has_passed_the_old_one_loses_no_energy),
        NVIDIA_TEST(a_hung_gpu_holds_up_no_other),
        NVIDIA_TEST(a_sleeping_gpu_is_not_woken_and_an_idle_one_is_let_go),
        NVIDIA_TEST(a_gpu_that_cannot_sleep_is_never_left_unread),
        NVIDIA_TEST(no_missing_symbol_or_error_loses_more_than_its_metric),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
