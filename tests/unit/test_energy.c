/* Sensors that mislead, and totals that count no joule twice. */
#include <errno.h>
#include <string.h>

#include "support.h"

#define RAPL "/sys/class/powercap/intel-rapl:"

static struct sim_gpu *add_busy_gpu(struct rig *rig, const struct sim_model *model,
                                    const char *address)
{
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, model, address);
    rig_add_job(rig, gpu, 0.6);
    return gpu;
}

static double cpu_power_w(const struct rig *rig)
{
    const struct sim_cpu *cpu = &rig->sim->cpu;
    double elapsed_s = values_get(&rig->snapshot->values, METRIC_ELAPSED, NULL);
    return (cpu->energy_j + cpu->dram_energy_j) / elapsed_s;
}

static void an_impossible_jump_is_flagged_and_kept_out(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_busy_gpu(rig, &SIM_ARC_B580, CARD);
    rig_start(rig);
    rig_sample(rig, 3);
    gpu->energy_uj += (3868 - gpu->power_w) * 1e6;
    rig_sample(rig, 1);
    assert_text(rig_device(rig, CARD), WARNINGS, "energy_jump");
    assert_absent(rig_device(rig, CARD), POWER);
    assert_absent(&rig->snapshot->values, POWER);
    assert_text(&rig->snapshot->values, UNMEASURED, CARD);

    rig_sample(rig, 1);
    assert_absent(rig_device(rig, CARD), WARNINGS);
    assert_value(rig_device(rig, CARD), POWER, NULL, gpu->power_w);
    assert_value(rig_device(rig, CARD), BRIDGED_ENERGY, NULL, gpu->power_w);
    assert_value(&rig->snapshot->values, ENERGY, NULL, 5 * gpu->power_w);
}

static void a_frozen_counter_leaves_its_time_unmeasured(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_busy_gpu(rig, &SIM_ARC_B580, CARD);
    rig_start(rig);
    rig_sample(rig, 3);
    gpu->errors.counter_ratio = -1;
    rig_sample(rig, 4);
    gpu->errors.counter_ratio = 0;
    rig_sample(rig, 1);
    assert_text(rig_device(rig, CARD), WARNINGS, "energy_freeze");
    rig_sample(rig, 2);
    assert_value(rig_device(rig, CARD), UNMEASURED_TIME, NULL, 5);
    assert_value(rig_device(rig, CARD), ENERGY, NULL, 5 * gpu->power_w);
}

static void a_power_far_beyond_the_limit_is_not_believed(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_busy_gpu(rig, &SIM_RX_7900_XTX, CARD);
    rig_start(rig);
    rig_sample(rig, 2);
    gpu->errors.power_w = 1000;
    rig_sample(rig, 1);
    assert_text(rig_device(rig, CARD), WARNINGS, "power_spike");
    assert_absent(rig_device(rig, CARD), POWER);
    gpu->errors.power_w = 0;
    rig_sample(rig, 2);
    assert_value(rig_device(rig, CARD), ENERGY, NULL, 5 * gpu->power_w);
}

static void an_apus_filter_is_undone(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_STRIX_HALO, CARD);
    rig->settings.interval_ns = 100 * NS_PER_MS;
    rig_start(rig);
    rig_add_job(rig, gpu, 1);
    rig_sample(rig, 5);
    assert_value_near(rig_device(rig, CARD), POWER, NULL, gpu->power_w, 0.5);
    assert_value_near(rig_device(rig, CARD), ENERGY, NULL, gpu->energy_j, 0.2);
}

static void delay_energy_reads(struct sim *sim, const char *path)
{
    if (!strstr(path, "energy1_input"))
        return;
    sim->clock_ns += sim->clock_ns / (50 * NS_PER_MS) % 2 * 10 * NS_PER_MS;
    sim_advance(sim);
}

static void a_lines_energy_is_as_of_its_own_time(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_busy_gpu(rig, &SIM_ARC_A770, CARD);
    rig->settings.interval_ns = 50 * NS_PER_MS;
    rig->sim->before_read = delay_energy_reads;
    rig_start(rig);
    for (int line = 0; line < 4; line++) {
        rig_sample(rig, 1);
        double elapsed_s = values_number(&rig->snapshot->values, METRIC_ELAPSED);
        assert_value(rig_device(rig, CARD), ENERGY, NULL, gpu->power_w * elapsed_s);
    }
}

static void the_card_holds_the_package(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_busy_gpu(rig, &SIM_ARC_B580, CARD);
    double chip_before_uj = gpu->chip_energy_uj;
    rig_start(rig);
    rig_sample(rig, 1);
    const struct erg_values *device = rig_device(rig, CARD);
    assert_value(device, POWER, NULL, gpu->power_w);
    assert_value(device, DOMAIN_POWER, "pkg", (gpu->chip_energy_uj - chip_before_uj) / 1e6);
    assert_text(device, ENERGY_DOMAINS, "card");
    assert_text(device, ENERGY_METHOD, "counter");
}

static void the_package_is_used_while_the_card_stands_at_zero(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_busy_gpu(rig, &SIM_ARC_B580, CARD);
    sim_add_constant(rig->sim, gpu, "hwmon/hwmon4/energy1_input", 0);
    double before_uj = gpu->chip_energy_uj;
    rig_start(rig);
    for (int second = 1; second <= 5; second++) {
        rig_sample(rig, 1);
        double chip_j = (gpu->chip_energy_uj - before_uj) / 1e6;
        assert_value(rig_device(rig, CARD), POWER, NULL, chip_j / second);
        assert_value(rig_device(rig, CARD), ENERGY, NULL, chip_j);
        assert_text(rig_device(rig, CARD), ENERGY_DOMAINS, "pkg");
        assert_null(values_find(rig_device(rig, CARD), METRIC_DOMAIN_POWER, "card"));
    }
    assert_non_null(rig_find_missing(rig, CARD, "does not move"));
}

static void power_is_integrated_where_the_accumulator_is_0_or_crawls(void **state)
{
    struct rig *rig = *state;
    for (int crawls = 0; crawls < 2; crawls++) {
        rig_reset(rig);
        struct sim_gpu *gpu = add_busy_gpu(rig, crawls ? &SIM_MI210 : &SIM_RX_7900_XTX, CARD);
        rig_start(rig);
        for (int second = 1; second <= 5; second++) {
            gpu->energy_uj -= 0.999e6 * gpu->power_w;
            rig_sample(rig, 1);
            assert_value(rig_device(rig, CARD), POWER, NULL, gpu->power_w);
            assert_value(rig_device(rig, CARD), ENERGY, NULL, gpu->energy_j);
            assert_text(rig_device(rig, CARD), ENERGY_METHOD, "integrated");
        }
    }
}

static void zones_are_chosen_by_name(void **state)
{
    struct rig *rig = *state;
    struct sim *sim = rig->sim;
    static const char *const names[] = {"psys", "package-1"};
    rig_add_host(rig);
    for (int zone = 1; zone <= 2; zone++) {
        sim_write(sim, PATH(RAPL "%d/name", zone), "%s\n", names[zone - 1]);
        sim_write(sim, PATH(RAPL "%d/energy_uj", zone), "1000000\n");
    }
    sim_write(sim, "/sys/class/powercap/intel-rapl-mmio:0/name", "package-0\n");
    sim_show_number(sim, "/sys/class/powercap/intel-rapl-mmio:0/energy_uj", &sim->cpu.package_uj);
    rig_start(rig);
    sim_write(sim, RAPL "1/energy_uj", "501000000\n");
    sim_write(sim, RAPL "2/energy_uj", "71000000\n");
    rig_sample(rig, 1);
    assert_value(rig_device(rig, "cpu0"), POWER, NULL, cpu_power_w(rig));
    assert_value(rig_device(rig, "cpu1"), POWER, NULL, 70);
    assert_value(rig_device(rig, "system"), POWER, NULL, 500);
    assert_value(rig_device(rig, "system"), IN_TOTAL, NULL, false);
    assert_value(&rig->snapshot->values, POWER, NULL, cpu_power_w(rig) + 70);
}

static void rapl_for_root_only_is_unmeasured_and_never_zero(void **state)
{
    struct rig *rig = *state;
    rig->sim->uid = USER;
    rig_add_host(rig);
    struct sim_gpu *gpu = add_busy_gpu(rig, &SIM_ARC_A770, CARD);
    rig_start(rig);
    rig_sample(rig, 2);
    assert_absent(rig_device(rig, "cpu0"), ENERGY);
    assert_absent(rig_device(rig, "cpu0"), POWER);
    assert_value(rig_device(rig, "cpu0"), IN_TOTAL, NULL, false);
    assert_text(&rig->snapshot->values, UNMEASURED, "cpu0");
    assert_value(&rig->snapshot->values, ENERGY, NULL, gpu->energy_j);
    assert_remedy(rig_find_missing(rig, "cpu0", "energy_uj: Permission denied"), "udev/rules.d");
}

static void rapl_comes_through_perf_where_powercap_is_closed_or_absent(void **state)
{
    struct rig *rig = *state;
    for (int is_absent = 0; is_absent < 2; is_absent++) {
        rig_reset(rig);
        rig_add_host(rig);
        sim_spawn(rig->sim, NULL, USER, "solver")->cpu_load = 3;
        sim_find(rig->sim, RAPL "0/energy_uj")->error = -EACCES;
        sim_find(rig->sim, RAPL "0:2/energy_uj")->error = -EACCES;
        if (is_absent)
            sim_remove(rig->sim, "/sys/class/powercap");
        rig_start(rig);
        rig_sample(rig, 2);
        assert_value(rig_device(rig, "cpu0"), POWER, NULL, cpu_power_w(rig));
        assert_text(rig_device(rig, "cpu0"), ENERGY_DOMAINS, "package dram");
    }
}

static void an_igpu_has_its_power_from_rapl_and_is_not_added(void **state)
{
    struct rig *rig = *state;
    rig_add_host(rig);
    struct sim_gpu *igpu = add_busy_gpu(rig, &SIM_IRIS_XE, IGPU);
    struct sim_gpu *card = add_busy_gpu(rig, &SIM_ARC_A770, CARD);
    rig_start(rig);
    rig_sample(rig, 2);
    const struct erg_values *device = rig_device(rig, IGPU);
    assert_text(device, FORM, "integrated");
    assert_text(device, PART_OF, "cpu0");
    assert_value(device, POWER, NULL, igpu->power_w);
    assert_value(device, IN_TOTAL, NULL, false);
    assert_value(&rig->snapshot->values, POWER, NULL, cpu_power_w(rig) + card->power_w);
    assert_text(&rig->snapshot->values, UNMEASURED, "");
}

static void an_apu_counts_only_when_its_package_is_not_measured(void **state)
{
    struct rig *rig = *state;
    for (int is_root = 0; is_root < 2; is_root++) {
        rig_reset(rig);
        rig->sim->uid = is_root ? ROOT : USER;
        rig_add_host(rig);
        struct sim_gpu *apu = add_busy_gpu(rig, &SIM_RX_7900_XTX, CARD);
        sim_add_constant(rig->sim, apu, "hwmon/hwmon3/in1_input", 900);
        rig_start(rig);
        rig_sample(rig, 2);
        assert_text(rig_device(rig, CARD), FORM, "integrated");
        assert_value(rig_device(rig, CARD), IN_TOTAL, NULL, !is_root);
        assert_value(&rig->snapshot->values, POWER, NULL,
                     is_root ? cpu_power_w(rig) : apu->power_w);
        assert_text(&rig->snapshot->values, UNMEASURED, "");
    }
}

static void the_apus_of_several_sockets_all_count(void **state)
{
    struct rig *rig = *state;
    static struct sim_model mi300a;
    mi300a = SIM_MI210;
    mi300a.device_id = 0x74A0;
    struct sim_gpu *first = add_busy_gpu(rig, &mi300a, CARD);
    struct sim_gpu *second = sim_add_gpu(rig->sim, &mi300a, SECOND_CARD);
    sim_write(rig->sim, PATH("%s/local_cpulist", first->path.text), "0-23,96-119\n");
    sim_write(rig->sim, PATH("%s/local_cpulist", second->path.text), "24-47,120-143\n");
    sim_write(rig->sim, "/sys/devices/system/cpu/cpu24/topology/physical_package_id", "1\n");
    rig_start(rig);
    rig_sample(rig, 2);
    assert_text(rig_device(rig, SECOND_CARD), PART_OF, "cpu1");
    assert_value_near(&rig->snapshot->values, POWER, NULL, first->power_w + second->power_w, 0.01);
}

static void an_npu_inside_an_apu_is_not_added_to_it(void **state)
{
    static const char npu[] = "/sys/devices/pci0000:00/0000:c5:00.1";
    struct rig *rig = *state;
    struct sim_gpu *apu = add_busy_gpu(rig, &SIM_RX_7900_XTX, CARD);
    sim_add_constant(rig->sim, apu, "hwmon/hwmon3/in1_input", 900);
    sim_write(rig->sim, PATH("%s/uevent", npu), "DRIVER=amdxdna\n");
    sim_write(rig->sim, PATH("%s/hwmon/hwmon7/power1_input", npu), "2000000\n");
    sim_link(rig->sim, "/sys/class/accel/accel0/device", npu);
    rig_start(rig);
    rig_sample(rig, 2);
    assert_value(rig_device(rig, "0000:c5:00.1"), POWER, NULL, 2);
    assert_value(&rig->snapshot->values, POWER, NULL, apu->power_w);
}

static void the_tiles_of_a_card_are_shown_and_not_added(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_busy_gpu(rig, &SIM_ARC_A770, CARD);
    sim_write(rig->sim, PATH("%s/hwmon/hwmon1/name", gpu->path.text), "i915_gt1\n");
    sim_add_sensor(rig->sim, gpu, "hwmon/hwmon1/energy1_input", &gpu->chip_energy_uj);
    sim_write(rig->sim, "/sys/class/drm/card0/gt/gt1/rps_act_freq_mhz", "1250\n");
    rig_start(rig);
    rig_sample(rig, 2);
    assert_value(rig_device(rig, CARD), POWER, NULL, gpu->power_w);
    assert_value(rig_device(rig, CARD), DOMAIN_POWER, "gt1", 0.8 * gpu->power_w);
    assert_value(rig_device(rig, CARD), FREQUENCY, "gt1", 1250e6);
}

static void an_mi250_is_counted_once(void **state)
{
    static struct sim_model mi250;
    mi250 = SIM_MI210;
    mi250.device_id = 0x740C;
    struct rig *rig = *state;
    /* The second die has no sensor, or on older kernels one that says 0. */
    for (int form = 0; form < 2; form++) {
        rig_reset(rig);
        struct sim_gpu *first = add_busy_gpu(rig, &mi250, CARD);
        struct sim_gpu *second = add_busy_gpu(rig, &mi250, SECOND_CARD);
        sim_remove(rig->sim, PATH("%s/gpu_metrics", second->path.text));
        sim_add_constant(rig->sim, second, "hwmon/hwmon3/power1_average", 0);
        if (form == 0)
            sim_remove(rig->sim, PATH("%s/hwmon/hwmon3/power1_average", second->path.text));
        rig_start(rig);
        rig_sample(rig, 2);
        assert_text(rig_device(rig, CARD), COVERS, SECOND_CARD);
        assert_value(&rig->snapshot->values, POWER, NULL, first->power_w);
        assert_text(&rig->snapshot->values, UNMEASURED, "");
        assert_absent(rig_device(rig, SECOND_CARD), POWER);
    }
}

static void a_slow_sensor_gives_no_zero_and_no_spike(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_busy_gpu(rig, &SIM_ARC_A770, CARD);
    rig->settings.interval_ns = 100 * NS_PER_MS;
    sim_add_constant(rig->sim, gpu, "hwmon/hwmon2/energy1_input", 1e6);
    rig_start(rig);
    int known = 0;
    for (int tenth = 1; tenth <= 200; tenth++) {
        if (tenth % 10 == 0)
            sim_add_constant(rig->sim, gpu, "hwmon/hwmon2/energy1_input", 1e6 + 15e6 * tenth);
        rig_sample(rig, 1);
        if (values_has(rig_device(rig, CARD), METRIC_POWER)) {
            assert_value_near(rig_device(rig, CARD), POWER, NULL, 150, 1.5);
            known++;
        }
    }
    assert_true(known >= 150);
    assert_value(rig_device(rig, CARD), ENERGY, NULL, 150 * 20);
}

static void an_interval_of_an_hour_loses_no_turn_of_a_counter(void **state)
{
    struct rig *rig = *state;
    rig_add_host(rig);
    sim_spawn(rig->sim, NULL, USER, "solver")->cpu_load = 8;
    struct sim_gpu *gpu = add_busy_gpu(rig, &SIM_ARC_A770, CARD);
    rig->settings.interval_ns = 3600 * NS_PER_S;
    rig_start(rig);
    rig_sample(rig, 1);
    assert_true(rig->sim->cpu.energy_j * 1e6 > SIM_RAPL_WRAP_UJ);
    assert_value(rig_device(rig, "cpu0"), POWER, NULL, cpu_power_w(rig));
    assert_value(rig_device(rig, CARD), ENERGY, NULL, gpu->energy_j);
    assert_value(rig_device(rig, CARD), BUSY, NULL, 0.6);
}

static void energy_across_a_failed_read_goes_into_no_power(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_busy_gpu(rig, &SIM_ARC_B580, CARD);
    struct sim_file *counter =
        sim_find(rig->sim, PATH("%s/hwmon/hwmon4/energy1_input", gpu->path.text));
    rig_start(rig);
    rig_sample(rig, 2);
    counter->error = -EIO;
    rig_sample(rig, 1);
    assert_absent(rig_device(rig, CARD), POWER);
    counter->error = 0;
    rig_sample(rig, 1);
    assert_absent(rig_device(rig, CARD), POWER);
    rig_sample(rig, 1);
    assert_value(rig_device(rig, CARD), POWER, NULL, gpu->power_w);
    assert_value(rig_device(rig, CARD), ENERGY, NULL, gpu->energy_j);
}

static void the_host_has_load_memory_swap_and_traffic(void **state)
{
    struct rig *rig = *state;
    rig_add_host(rig);
    sim_spawn(rig->sim, NULL, USER, "solver")->cpu_load = 2;
    sim_write(rig->sim, "/proc/meminfo",
              "MemTotal: 4096 kB\nMemAvailable: 1024 kB\nSwapTotal: 2048 kB\nSwapFree: 1024 kB\n");
    rig_start(rig);
    rig_sample(rig, 1);
    const struct erg_values *system = rig_device(rig, "system");
    assert_value_near(rig_device(rig, "cpu0"), BUSY, NULL, 0.25, 0.01);
    assert_value(system, MEMORY_USED, "system", 3 * MIB);
    assert_value(system, MEMORY_TOTAL, "system", 4 * MIB);
    assert_value(system, SWAP_USED, NULL, MIB);
    assert_value(system, SWAP_TOTAL, NULL, 2 * MIB);
    assert_value(system, MEMORY_TRAFFIC, "read", rig->sim->cpu.memory_lines * 64);
    assert_value(system, MEMORY_TRAFFIC, "write", rig->sim->cpu.memory_lines * 32);
}

static void a_read_of_0_joules_from_xe_loses_no_energy(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_ARC_B580, CARD);
    rig_add_job(rig, gpu, 0.5);
    rig_start(rig);
    rig_sample(rig, 2);
    struct short_text card = short_text("%s/hwmon/hwmon4/energy1_input", gpu->path.text);
    struct short_text chip = short_text("%s/hwmon/hwmon4/energy2_input", gpu->path.text);
    sim_write(rig->sim, card.text, "0\n");
    sim_write(rig->sim, chip.text, "0\n");
    rig_sample(rig, 1);
    assert_absent(rig_device(rig, CARD), POWER);
    assert_absent(rig_device(rig, CARD), WARNINGS);
    sim_show_number(rig->sim, card.text, &gpu->energy_uj);
    sim_show_number(rig->sim, chip.text, &gpu->chip_energy_uj);
    rig_sample(rig, 2);
    assert_value_near(rig_device(rig, CARD), ENERGY, NULL, 5 * gpu->power_w, 0.01);
    assert_absent(rig_device(rig, CARD), UNMEASURED_TIME);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(an_impossible_jump_is_flagged_and_kept_out),
        RIG_TEST(a_frozen_counter_leaves_its_time_unmeasured),
        RIG_TEST(a_power_far_beyond_the_limit_is_not_believed),
        RIG_TEST(an_apus_filter_is_undone),
        RIG_TEST(a_lines_energy_is_as_of_its_own_time),
        RIG_TEST(the_card_holds_the_package),
        RIG_TEST(the_package_is_used_while_the_card_stands_at_zero),
        RIG_TEST(power_is_integrated_where_the_accumulator_is_0_or_crawls),
        RIG_TEST(zones_are_chosen_by_name),
        RIG_TEST(rapl_for_root_only_is_unmeasured_and_never_zero),
        RIG_TEST(rapl_comes_through_perf_where_powercap_is_closed_or_absent),
        RIG_TEST(an_igpu_has_its_power_from_rapl_and_is_not_added),
        RIG_TEST(an_apu_counts_only_when_its_package_is_not_measured),
        RIG_TEST(the_apus_of_several_sockets_all_count),
        RIG_TEST(an_npu_inside_an_apu_is_not_added_to_it),
        RIG_TEST(the_tiles_of_a_card_are_shown_and_not_added),
        RIG_TEST(an_mi250_is_counted_once),
        RIG_TEST(a_slow_sensor_gives_no_zero_and_no_spike),
        RIG_TEST(an_interval_of_an_hour_loses_no_turn_of_a_counter),
        RIG_TEST(energy_across_a_failed_read_goes_into_no_power),
        RIG_TEST(the_host_has_load_memory_swap_and_traffic),
        RIG_TEST(a_read_of_0_joules_from_xe_loses_no_energy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
