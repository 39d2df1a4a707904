/* Each family of Apple's chips, against the simulator's truth. */
#include "support_apple.h"

static void check_powers(const struct rig *rig)
{
    const struct sim *sim = rig->sim;
    double gpu_w = sim->gpus.items[0]->power_w, cpu_w = sim->cpu.power_w + sim->cpu.dram_w;
    assert_value_near(rig_device(rig, "gpu0"), POWER, NULL, gpu_w, 0.003);
    assert_value_near(rig_device(rig, "npu0"), POWER, NULL, SIM_ANE_W, 0.003);
    assert_value_near(rig_device(rig, "cpu0"), POWER, NULL, cpu_w, 0.005);
    assert_value_near(rig_device(rig, "cpu0"), DOMAIN_POWER, "dram", sim->cpu.dram_w, 0.003);
    assert_value_near(rig_device(rig, "cpu0"), DOMAIN_POWER, "dcs", SIM_DCS_W, 0.003);
    assert_value_near(rig_device(rig, "system"), POWER, NULL, sim->apple->system_w, 0.003);
    assert_value_near(&rig->snapshot->values, POWER, NULL, gpu_w + cpu_w + SIM_ANE_W, 0.01);
}

static void every_chip_gives_its_true_figures(void **state)
{
    const struct sim_chip *chips[] = {&M1, &M2_ULTRA, &SIM_M4, &M4_PRO, &A18_PRO, &M5_MAX, &SIM_M6};
    struct rig *rig = *state;
    for (size_t i = 0; i < COUNT_OF(chips); i++) {
        print_message("%s\n", chips[i]->name);
        apple_build(rig, chips[i]);
        apple_sample_listed(rig);
        const struct sim_cpu *truth = &rig->sim->cpu;
        const struct erg_values *cpu = rig_device(rig, "cpu0"), *gpu = rig_device(rig, "gpu0");
        check_powers(rig);
        assert_text(cpu, NAME, chips[i]->name);
        assert_value(cpu, CPU_COUNT, NULL, truth->core_count);
        assert_value(cpu, BUSY, NULL, 2.0 / truth->core_count);
        assert_value_near(cpu, TEMPERATURE, "mean", truth->temperature_mc / 1000, 0.01);
        assert_value_near(gpu, TEMPERATURE, "mean", rig->sim->gpus.items[0]->temperature_mc / 1000,
                          0.01);
        assert_value(gpu, BUSY, NULL, 0.5);
        assert_value(gpu, CORE_COUNT, "gpu", chips[i]->gpu_core_count);
        assert_value(rig_client(rig, "gpu0", apple_job(rig)->pid), BUSY, NULL, 0.5);
        assert_value(rig_device(rig, "system"), MEMORY_USED, "system", SIM_MAC_USED_BYTES);
        assert_value(rig_device(rig, "system"), SWAP_USED, NULL, 512 * MIB);
        assert_int_equal(values_of(rig_device(rig, "system"), METRIC_FAN).count,
                         chips[i]->fan_count);
        apple_assert_clean_end(rig);
    }
}

static void set_ticks(struct sim_channel *channel, size_t state, double ticks_per_s)
{
    channel->states.items[state].ticks.per_s = ticks_per_s;
}

/* Residencies of an M2 Ultra, and what macmon makes of them. */
static void the_worked_figures_come_out_exactly(void **state)
{
    struct rig *rig = *state;
    struct sim_apple *apple = apple_build(rig, &M2_ULTRA);
    struct sim_channel *gpu = sim_apple_channel(apple, "GPU Stats", "GPUPH");
    struct sim_channel *core = sim_apple_channel(apple, "CPU Stats", "DIE_0_ECPU_CPU2");
    set_ticks(gpu, 0, 2246524);
    set_ticks(gpu, 1, 54648);
    set_ticks(gpu, 5, 338048);
    set_ticks(core, 0, 2586005);
    set_ticks(core, 1, 98329);
    set_ticks(core, 6, 15336);
    /* Neither follows the simulator's loads any longer. */
    apple->gpu_level_count = 0;
    core->states.items[0].ticks.per_s -= 24e6;
    nvidia_sample(rig, 1);
    assert_value(rig_device(rig, "gpu0"), FREQUENCY, "gpu", 1017e6);
    assert_value_near(rig_device(rig, "gpu0"), BUSY, NULL, 0.148792, 5e-7);
    assert_value_near(rig_device(rig, "gpu0"), SCALED_BUSY, NULL, 0.108276, 5e-7);
    assert_value(rig_device(rig, "cpu0"), CORE_FREQUENCY, "E2", 1116e6);
    assert_value_near(rig_device(rig, "cpu0"), ENGINE_INSTANCE_BUSY, "E2", 0.042103, 5e-7);
    assert_value_near(rig_device(rig, "cpu0"), CORE_SCALED_BUSY, "E2", 0.019384, 5e-7);
}

static void tables_in_hz_and_in_khz_give_the_same_unit(void **state)
{
    struct rig *rig = *state;
    apple_build(rig, &M4_PRO);
    nvidia_sample(rig, 1);
    assert_value(rig_device(rig, "cpu0"), FREQUENCY, "E", 1020e6);
    assert_value(rig_device(rig, "cpu0"), FREQUENCY_MAX, "P", 4512e6);
    assert_value(rig_device(rig, "gpu0"), FREQUENCY_MAX, "gpu", 1578e6);
    apple_build(rig, &A18_PRO);
    rig->sim->processes.items[0]->cpu_load = 1;
    nvidia_sample(rig, 1);
    assert_value(rig_device(rig, "cpu0"), FREQUENCY, "E", 816e6);
}

static void a_core_that_is_down_is_idle(void **state)
{
    struct rig *rig = *state;
    apple_build(rig, &M4_PRO);
    nvidia_sample(rig, 1);
    const struct erg_values *cpu = rig_device(rig, "cpu0");
    assert_value(cpu, ENGINE_BUSY, "E", 0);
    assert_value(cpu, ENGINE_BUSY, "P", 0.2);
    assert_value(cpu, ENGINE_INSTANCE_BUSY, "P0", 0.8);
    assert_value(cpu, CORE_FREQUENCY, "P0", 3852e6);
    assert_value(cpu, ENGINE_INSTANCE_BUSY, "P104", 0);
}

static void the_cores_of_two_dies_stay_apart(void **state)
{
    struct rig *rig = *state;
    apple_build(rig, &M2_ULTRA);
    nvidia_sample(rig, 1);
    const struct erg_values *cpu = rig_device(rig, "cpu0");
    assert_int_equal(values_of(cpu, METRIC_ENGINE_INSTANCE_BUSY).count, 20);
    assert_value(cpu, ENGINE_INSTANCE_BUSY, "die1.P4", 0.8);
    assert_value(cpu, ENGINE_INSTANCE_BUSY, "die1.P0", 0);
    assert_value(cpu, ENGINE_INSTANCE_BUSY, "P0", 0);
}

static void tiers_take_apples_names(void **state)
{
    struct rig *rig = *state;
    apple_build(rig, &SIM_M6);
    nvidia_sample(rig, 1);
    const struct erg_values *cpu = rig_device(rig, "cpu0");
    assert_value(cpu, CORE_COUNT, "E", 6);
    assert_value(cpu, CORE_COUNT, "P", 4);
    assert_value(cpu, CORE_COUNT, "S", 2);
    assert_value(cpu, ENGINE_BUSY, "S", 0.8);
    assert_value(cpu, ENGINE_BUSY, "P", 0.1);

    apple_build(rig, &M5_MAX);
    nvidia_sample(rig, 1);
    cpu = rig_device(rig, "cpu0");
    assert_int_equal(values_of(cpu, METRIC_CORE_COUNT).count, 2);
    assert_value(cpu, CORE_COUNT, "P", 12);
    assert_value(cpu, FREQUENCY_MAX, "P", 4380e6);
    assert_value(cpu, FREQUENCY_MAX, "S", 4608e6);
}

static void a_missing_table_loses_only_the_frequency(void **state)
{
    struct rig *rig = *state;
    struct sim_chip chip = M5_MAX;
    chip.clusters[1].table = chip.clusters[2].table = NULL;
    apple_build(rig, &chip)->sim->processes.items[0]->cpu_load = 7.2;
    nvidia_sample(rig, 1);
    const struct erg_values *cpu = rig_device(rig, "cpu0");
    assert_int_equal(values_of(cpu, METRIC_ENGINE_INSTANCE_BUSY).count, 18);
    assert_value(cpu, ENGINE_BUSY, "P", 0.2);
    assert_null(values_find(cpu, METRIC_FREQUENCY, "P"));
    assert_value(cpu, FREQUENCY, "S", 3600e6);
    assert_non_null(rig_find_missing(rig, "cpu0", "no table of frequencies"));
}

static void a_cold_sensor_is_left_out(void **state)
{
    struct rig *rig = *state;
    struct sim_apple *apple = apple_build(rig, &SIM_M4);
    sim_apple_set_smc(apple, "Tg0G", "flt", sim_constant(5));
    sim_apple_set_smc(apple, "Tg0H", "flt", sim_constant(48));
    apple_sample_listed(rig);
    assert_value(rig_device(rig, "gpu0"), TEMPERATURE, "mean", 48);
    sim_apple_set_smc(apple, "Tg0H", "flt", sim_constant(0));
    nvidia_sample(rig, 1);
    assert_absent(rig_device(rig, "gpu0"), TEMPERATURE);
    assert_non_null(rig_find_missing(rig, "gpu0", "powered down"));
}

static void the_supply_stands_for_the_system_only_without_a_battery(void **state)
{
    struct rig *rig = *state;
    for (int has_battery = 0; has_battery < 2; has_battery++) {
        struct sim_apple *apple = apple_build(rig, &M2_ULTRA);
        sim_apple_set_smc(apple, "PSTR", "flt", sim_constant(0));
        sim_apple_set_smc(apple, "PDTR", "flt", sim_constant(41));
        sim_apple_set(apple, sim_apple_add_service(apple, "AppleSmartBattery", "battery"),
                      "BatteryInstalled", NULL,
                      (struct sim_value){.type = SIM_FLAG, .number.start = has_battery});
        nvidia_sample(rig, 2);
        if (has_battery)
            assert_absent(rig_device(rig, "system"), POWER);
        else
            assert_value(rig_device(rig, "system"), POWER, NULL, 41);
    }
}

static void memory_is_asked_for_again_at_the_length_that_macos_wants(void **state)
{
    struct rig *rig = *state;
    struct sim_apple *apple = apple_build(rig, &SIM_M6);
    nvidia_sample(rig, 1);
    apple->wanted_page_words = 104;
    nvidia_sample(rig, 1);
    assert_value(rig_device(rig, "system"), MEMORY_USED, "system", SIM_MAC_USED_BYTES);
}

static void a_queue_that_vanishes_takes_no_load_away(void **state)
{
    struct rig *rig = *state;
    struct sim_apple *apple = apple_build(rig, &SIM_M4);
    struct sim_entry *client = sim_apple_add_client(apple, 77, "pid 9223, trainer");
    client->queue_count = 2;
    client->queues_ns[0].per_s = 0.2e9;
    client->queues_ns[1].per_s = 0.1e9;
    nvidia_sample(rig, 2);
    assert_value(rig_client(rig, "gpu0", 9223), BUSY, NULL, 0.3);
    assert_text(rig_client(rig, "gpu0", 9223), NAME, "trainer");

    client->queue_count = 1;
    nvidia_sample(rig, 1);
    const struct erg_values *shown = rig_find_client(rig, "gpu0", 9223);
    assert_false(shown && values_number(shown, METRIC_BUSY) > 0.3);
    nvidia_sample(rig, 1);
    assert_value(rig_client(rig, "gpu0", 9223), BUSY, NULL, 0.2);
}

static void a_virtual_machine_has_memory_and_no_watts(void **state)
{
    struct rig *rig = *state;
    apple_load(rig, "sysctl | hw.model | \"VirtualMac2,1\"\n"
                    "sysctl | hw.memsize | 8589934592\n"
                    "sysctl | hw.nperflevels | 1\n"
                    "sysctl | hw.perflevel0.name | \"Standard\"");
    apple_sample_listed(rig);
    assert_int_equal(rig->snapshot->devices.count, 2);
    assert_value(rig_device(rig, "system"), MEMORY_TOTAL, "system", 8 * SIM_GIB);
    assert_absent(rig_device(rig, "system"), POWER);
    assert_absent(rig_device(rig, "cpu0"), POWER);
    assert_absent(&rig->snapshot->values, POWER);
    assert_non_null(rig_find_missing(rig, NULL, "virtual machine"));
    apple_assert_clean_end(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        APPLE_TEST(every_chip_gives_its_true_figures),
        APPLE_TEST(the_worked_figures_come_out_exactly),
        APPLE_TEST(tables_in_hz_and_in_khz_give_the_same_unit),
        APPLE_TEST(a_core_that_is_down_is_idle),
        APPLE_TEST(the_cores_of_two_dies_stay_apart),
        APPLE_TEST(tiers_take_apples_names),
        APPLE_TEST(a_missing_table_loses_only_the_frequency),
        APPLE_TEST(a_cold_sensor_is_left_out),
        APPLE_TEST(the_supply_stands_for_the_system_only_without_a_battery),
        APPLE_TEST(memory_is_asked_for_again_at_the_length_that_macos_wants),
        APPLE_TEST(a_queue_that_vanishes_takes_no_load_away),
        APPLE_TEST(a_virtual_machine_has_memory_and_no_watts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
