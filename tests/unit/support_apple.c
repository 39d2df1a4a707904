#include "support_apple.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/os/clock.h"
#include "sim/apple/scenario.h"

#define M2_E_MHZ "912,1284,1752,2004,2256,2424"
#define M2_P_MHZ "702,948,1188,1452,1704,1968,2208,2400,2568,2724,2868,3000,3132,3264,3360,3504"
#define M2_GPU_MHZ "0,444,612,808,968,1110,1236,1338,1398"
#define M5_P_MHZ "1344,2400,4380"

const struct sim_chip M1 = {
    .name = "Apple M1",
    .model = "MacBookAir10,1",
    .macos = "13.6",
    .tiers = "Performance,4,Efficiency,4",
    .clusters = {{"PCPU", 0, 4, "voltage-states5-sram", "600,1296,2388,3204"},
                 {"ECPU", 0, 4, "voltage-states1-sram", "600,972,1332,1704,2064"}},
    .gpu_core_count = 8,
    .gpu_levels_mhz = "0,396,528,720,924,1128,1278",
    .energy_channels = "ECPU0,ECPU,PCPU0,PCPU,CPU Energy,GPU",
    .pmp_channels = "ANE,DRAM,DCS",
    .hid_sensors = "pACC MTR Temp Sensor2,eACC MTR Temp Sensor0,GPU MTR Temp Sensor1",
};

const struct sim_chip M2_ULTRA = {
    .name = "Apple M2 Ultra",
    .model = "Mac14,14",
    .macos = "15.2",
    .tiers = "Performance,12,Efficiency,8",
    .clusters = {{"DIE_1_PCPU1_CPU", 0, 4, "voltage-states5-sram", M2_P_MHZ},
                 {"DIE_0_ECPU_CPU", 0, 4, "voltage-states1-sram", M2_E_MHZ},
                 {"DIE_0_PCPU_CPU", 0, 4, "voltage-states5-sram", M2_P_MHZ},
                 {"DIE_1_ECPU_CPU", 0, 4, "voltage-states1-sram", M2_E_MHZ},
                 {"DIE_1_PCPU_CPU", 0, 4, "voltage-states5-sram", M2_P_MHZ}},
    .gpu_core_count = 60,
    .gpu_levels_mhz = M2_GPU_MHZ,
    .energy_channels = "DIE_0_EACC_CPU0,DIE_0_EACC_CPU,DIE_0_PACC0_CPM,DIE_0_CPU Energy,"
                       "DIE_1_PACC0_CPU,DIE_1_CPU Energy,PCPUDTL010,GPU0_0,GPU CS SRAM0_0,ANE0_0,"
                       "ANE0_1,DCS0_0,DCS0_1,DRAM0_0,DRAM0_1,AMCC0_0",
    .temperature_keys = "Te04,Tg0D,Tp01",
    .fan_count = 2,
};

const struct sim_chip M4_PRO = {
    .name = "Apple M4 Pro",
    .model = "Mac16,8",
    .macos = "26.1",
    .tiers = "Performance,10,Efficiency,4",
    .clusters = {{"PCPU", 0, 5, "voltage-states5-sram", "1260,2616,3852,4512"},
                 {"PCPU", 100, 5, "voltage-states5-sram", "1260,2616,3852,4512"},
                 {"ECPU", 0, 4, "voltage-states1-sram", "1020,1404,1788,2112,2352,2532,2592"}},
    .has_tables_in_khz = true,
    .has_down_state = true,
    .gpu_core_count = 20,
    .gpu_levels_mhz = "0,338,618,796,924,952,1056,1062,1182,1182,1312,1242,1380,1326,1470,1578",
    .energy_channels = "EACC_CPU0,EACC_CPU,PACC0_CPU,CPU Energy,GPU,GPU SRAM,ANE,DCS,DRAM",
    .temperature_keys = "Te05,Tg0G,Tp01",
    .fan_count = 2,
};

const struct sim_chip A18_PRO = {
    .name = "Apple A18 Pro",
    .model = "Mac17,5",
    .macos = "26.5",
    .tiers = "Performance,2,Efficiency,4",
    .clusters = {{"PCPU", 0, 2, "voltage-states5-sram", "1104,2400,4044"},
                 {"ECPU", 0, 4, "voltage-states1-sram", "816,1140,1464,1788,2112,2424"}},
    .gpu_core_count = 5,
    .gpu_levels_mhz = "0,338,796,1470",
    .energy_channels = "CPU Energy,PCPUDTL110,GPU,GPU SRAM,ANE,AMCC,DCS,DRAM,SOC_AON",
    .temperature_keys = "Te05,Tg0G,Tp01",
};

const struct sim_chip M5_MAX = {
    .name = "Apple M5 Max",
    .model = "Mac17,7",
    .macos = "26.4",
    .tiers = "Super,6,Performance,12",
    .clusters = {{"PCPU", 0, 6, "voltage-states5-sram", "1308,2400,3600,4608"},
                 {"MCPU0", 0, 6, "voltage-states22-sram", M5_P_MHZ},
                 {"MCPU1", 0, 6, "voltage-states23-sram", M5_P_MHZ}},
    .has_tables_in_khz = true,
    .has_down_state = true,
    .gpu_core_count = 40,
    .gpu_levels_mhz = "0,338,796,1620",
    .energy_channels = "MCPU0_0,MCPU0,PACC_0,PCPU,CPU Energy,GPU,ANE,DCS,DRAM",
    .temperature_keys = "Tg0G,Tp01",
    .fan_count = 2,
};

static void abort_on_misuse(const char *fault)
{
    fprintf(stderr, "the simulated Mac met %s\n", fault);
    abort();
}

__attribute__((constructor)) static void explain_misuses(void)
{
    sim_apple_on_misuse = abort_on_misuse;
}

static struct sim_apple *checked(struct sim_apple *apple)
{
    assert_non_null(apple);
    if (!apple)
        abort();
    return apple;
}

struct sim_apple *apple_build(struct rig *rig, const struct sim_chip *chip)
{
    nvidia_reset(rig);
    struct sim_apple *apple = checked(sim_add_chip(rig->sim, chip));
    rig_add_job(rig, rig->sim->gpus.items[0], 0.5)->cpu_load = 2;
    nvidia_wait(rig, 60 * NS_PER_S);
    return apple;
}

const struct sim_process *apple_job(const struct rig *rig)
{
    return rig->sim->processes.items[0];
}

struct sim_apple *apple_load(struct rig *rig, const char *records)
{
    struct buffer text = {0}, complaint = {0};
    nvidia_reset(rig);
    buffer_format(&text, "ergtop-apple-scenario | 1\n%s\nend\n", records);
    sim_load_scenario(rig->sim, buffer_text(&text), &complaint);
    assert_string_equal(buffer_text(&complaint), "");
    buffer_release(&text);
    return checked(rig->sim->apple);
}

void apple_sample_listed(struct rig *rig)
{
    for (int tries = 0; tries < 30000; tries++) {
        nvidia_sample(rig, 1);
        if (!rig_find_missing(rig, "cpu0", "still being listed")) {
            nvidia_sample(rig, 1);
            return;
        }
        sim_leave(rig->sim, 0);
        clock_wait_until(clock_monotonic_ns() + 2 * NS_PER_MS, -1);
        sim_enter(&rig->sim->os);
    }
    fail_msg("the SMC's keys were never listed");
}

/* On a loaded machine the thread that lists the keys is left behind, and cleans up later. */
void apple_assert_clean_end(struct rig *rig)
{
    nvidia_end_sampler(rig);
    sim_leave(rig->sim, 0);
    for (int tries = 0; tries < 30000 && (rig->sim->apple->open_count || sim_apple_object_count());
         tries++)
        clock_wait_until(clock_monotonic_ns() + 2 * NS_PER_MS, -1);
    unsigned long object_count = sim_apple_object_count();
    sim_enter(&rig->sim->os);
    assert_int_equal(rig->sim->apple->open_count, 0);
    assert_int_equal(object_count, 0);
}
