#include "sim/apple/machines.h"

#include "base/duration.h"
#include "sim/workload.h"

#define M4_FAST_MHZ                                                                                \
    "1260,1512,1800,2088,2352,2616,2868,3096,3300,3468,3624,3756,3852,3924,3996,4044,4104,4416,"   \
    "4512"
#define M6_FAST_MHZ                                                                                \
    "1440,1728,2040,2340,2640,2940,3216,3468,3696,3924,4092,4272,4416,4476,4512,4536,4584,4644,"   \
    "4692,4788"

const struct sim_chip SIM_M4 = {
    .name = "Apple M4",
    .model = "Mac16,10",
    .macos = "15.5",
    .tiers = "Performance,4,Efficiency,6",
    .clusters = {{"PCPU", 0, 2, "voltage-states5-sram", M4_FAST_MHZ},
                 {"ECPU", 0, 6, "voltage-states1-sram", "1020,1404,1788,2112,2352,2532,2592"},
                 {"PCPU", 2, 2, "voltage-states5-sram", M4_FAST_MHZ}},
    .has_tables_in_khz = true,
    .has_down_state = true,
    .gpu_core_count = 10,
    .gpu_levels_mhz = "0,338,618,796,924,952,1056,1062,1182,1182,1312,1242,1380,1326,1470,1578",
    .energy_channels =
        "ECPU0,ECPU,PCPU0,PCPU,PCPUDTL00,CPU Energy,GPU,GPU SRAM,ANE,ISP,AMCC,DCS,DRAM",
    .temperature_keys = "Te05,Tg0G,Tg0H,Tp01,Tp05",
    .fan_count = 1,
};

const struct sim_chip SIM_M6 = {
    .name = "Apple M6",
    .model = "Mac18,1",
    .macos = "27.2.1",
    .tiers = "Super,2,Performance,4,Efficiency,6",
    .clusters = {{"PACC0_PCPU", 0, 2, "voltage-states5-sram", M6_FAST_MHZ},
                 {"PACC0_MCPU", 2, 1, "voltage-states5-sram", M6_FAST_MHZ},
                 {"EACC_ECPU", 0, 6, "voltage-states1-sram", "972,1152,1584,1980,2304,2640,2940"},
                 {"PACC0_MCPU", 3, 3, "voltage-states5-sram", M6_FAST_MHZ}},
    .power_manager = "pmgr-child",
    .has_tables_in_khz = true,
    .gpu_core_count = 12,
    .gpu_levels_mhz = "0,502,669,834,1002,1090,1178,1266,1354,1442,1530,1620,1680,1735",
    .energy_channels = "CPU Energy,GPU,GPU SRAM,ANE,DCS,DRAM",
    .temperature_keys = "Te05,Tg0G,Tp01",
    .fan_count = 1,
    .clpc_bundle = "com.apple.driver.AppleT8152CLPC",
    .clpc_ids = {0x10485d4bfc, 0x189380c6bb, 0x1ae17c13bf, 0x1b4e80dc41},
};

/* clang-format off */
static const struct sim_job JOBS[] = {
    /* command                        user  gpu engine      load  swing cpu   vram system period start running */
    {"WindowServer -daemon",          88,   0, SIM_RENDER, 0.08, 0.04, 0.3,  0,   420,   0,  0, 0},
    {"/Applications/Safari",          1000, 0, SIM_RENDER, 0.06, 0.05, 0.6,  0,   310,   0,  0, 0},
    {"ollama runner --model llama3",  1000, 0, SIM_RENDER, 0.45, 0.25, 1.9,  0,   5200,  0,  0, 0},
    {"ffmpeg -i talk.mov talk.mp4",   1000, 0, SIM_RENDER, 0.05, 0.03, 3.5,  0,   180,   41, 0, 17},
    {NULL, 0, 0, SIM_RENDER, 0, 0, 0, 0, 0, 0, 0, 0}};
/* clang-format on */

void sim_equip_m4(struct sim *sim)
{
    if (sim_add_chip(sim, &SIM_M4))
        sim_run_jobs(sim, JOBS);
}

void sim_equip_m6(struct sim *sim)
{
    struct sim_apple *apple = sim_add_chip(sim, &SIM_M6);
    if (!apple)
        return;
    sim_apple_freeze(apple, 7 * NS_PER_S);
    apple->wanted_page_words = 104;
    sim_run_jobs(sim, JOBS);
}
