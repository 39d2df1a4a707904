#include "sim/jetson.h"

#include <math.h>

#include "sim/nvidia/nvidia.h"
#include "sim/workload.h"

enum {
    USER = 1000,
    CHANNELS = 3,
    MOST_RAILS = 6,
    NVMAP_MINOR = 127 /* that of a GPU with `has_misc_node` */
};

enum feeds {
    FEEDS_GPU = 1,
    FEEDS_CPU = 2,
    FEEDS_REST = 4,
    FEEDS_ALL = 7
};

/* 512 samples of three channels, each with two conversions of 140 us. */
static const double FILTER_S = 0.43;

struct rail {
    const char *name;
    unsigned feeds;
    double rest_ratio; /* of the rest, if it feeds only a part of it */
    double volts;
    double step_ma; /* 40 uV across its shunt */
};

struct module {
    const char *chip; /* NULL for Thor */
    unsigned jetpack, cores, cluster_cores, memory_gib;
    double gpu_idle_w, gpu_full_w, highest_mhz, cpu_idle_w, core_w, rest_w;
    struct rail rails[MOST_RAILS];
};

/* clang-format off */
#define NX_RAILS {{"VDD_IN", FEEDS_ALL, 0, 5, 8}, {"VDD_CPU_GPU_CV", FEEDS_GPU | FEEDS_CPU, 0, 5, 8}, \
                  {"VDD_SOC", 0, 0.35, 5, 8}}
static const struct module MODULES[SIM_JETSON_KINDS] = {
    {"gm20b", 4, 4, 4, 4, 0.16, 4, 921, 0.3, 0.7, 1.2,
     {{"POM_5V_IN", FEEDS_ALL, 0, 5, 8}, {"POM_5V_GPU", FEEDS_GPU, 0, 5, 8},
      {"POM_5V_CPU", FEEDS_CPU, 0, 5, 8}}},
    {"gv11b", 4, 8, 2, 32, 1.15, 19, 1377, 0.6, 1.2, 5.4,
     {{"GPU", FEEDS_GPU, 0, 19, 8}, {"CPU", FEEDS_CPU, 0, 19, 8}, {"SOC", 0, 0.45, 19, 8},
      {"CV", 0, 0, 19, 8}, {"VDDRQ", 0, 0.05, 19, 8}, {"SYS5V", 0, 0.5, 5, 8}}},
    {"gv11b", 5, 6, 2, 8, 0.3, 9, 1109, 0.35, 0.9, 3.9, NX_RAILS},
    {"ga10b", 6, 12, 4, 64, 2.8, 38, 1300, 0.8, 1.2, 3.5,
     {{"VDD_GPU_SOC", FEEDS_GPU, 0, 19.9, 20}, {"VDD_CPU_CV", FEEDS_CPU, 0, 19.9, 20},
      {"VIN_SYS_5V0", FEEDS_REST, 0, 5, 20}, {"NC", 0, 0, 0, 20},
      {"VDDQ_VDD2_1V8AO", 0, 0.1, 5, 20}, {"NC", 0, 0, 0, 20}}},
    {"ga10b", 6, 8, 4, 16, 0.3, 13, 918, 0.4, 0.8, 4.4, NX_RAILS},
    {"ga10b", 6, 6, 4, 8, 0.25, 8, 1020, 0.3, 0.6, 4, NX_RAILS},
    {NULL, 7, 14, 14, 128, 2, 90, 1575, 5.9, 1.8, 11.9,
     {{"VDD_GPU", FEEDS_GPU, 0, 19.7, 20}, {"VDD_CPU_SOC_MSS", FEEDS_CPU, 0, 19.7, 20},
      {"VIN_SYS_5V0", 0, 0.47, 5, 20}}},
};

static const struct sim_job JOBS[] = {
    /* command                          user gpu engine       load  swing cpu   vram  system period start running */
    {"python3 detect.py",               USER, 0, SIM_COMPUTE, 0.55, 0.2,  1.2,  1400, 1400,  0,  0,  0},
    {NULL, 0, 0, SIM_RENDER, 0, 0, 0, 0, 0, 0, 0, 0}};
/* clang-format on */

struct channel {
    const struct rail *rail;
    double watts; /* as the chip has it; NaN before the start */
    double milliamperes;
    double milliwatts;
};

struct sim_jetson {
    const struct module *module;
    struct sim_model model;
    struct sim_gpu *gpu;
    struct channel channels[MOST_RAILS];
    double load_permille;
    double input_uw;
};

double sim_jetson_rest_w(enum sim_jetson_kind kind)
{
    return MODULES[kind].rest_w;
}

static double true_w(const struct sim *sim, unsigned feeds, double rest_ratio)
{
    const struct sim_jetson *jetson = sim->jetson;
    return (feeds & FEEDS_GPU ? jetson->gpu->power_w : 0) +
           (feeds & FEEDS_CPU ? sim->cpu.power_w : 0) +
           (feeds & FEEDS_REST ? 1 : rest_ratio) * jetson->module->rest_w;
}

void sim_advance_jetson(struct sim *sim, double elapsed_s)
{
    struct sim_jetson *jetson = sim->jetson;
    double kept = jetson->module->jetpack > 4 ? exp(-elapsed_s / FILTER_S) : 0;
    for (struct channel *channel = jetson->channels;
         channel < jetson->channels + MOST_RAILS && channel->rail; channel++) {
        const struct rail *rail = channel->rail;
        double watts = true_w(sim, rail->feeds, rail->rest_ratio);
        channel->watts = isnan(channel->watts) ? watts : watts + (channel->watts - watts) * kept;
        double steps = rail->volts > 0 ? 1e3 * channel->watts / rail->volts / rail->step_ma : 0;
        channel->milliamperes = round(steps) * rail->step_ma;
        channel->milliwatts = channel->milliamperes * rail->volts;
    }
    jetson->load_permille = round(jetson->gpu->load * 1000);
    jetson->input_uw = true_w(sim, FEEDS_ALL, 0) * 1e6;
}

static void add_channel(struct sim *sim, unsigned place)
{
    struct sim_jetson *jetson = sim->jetson;
    struct channel *channel = &jetson->channels[place];
    *channel = (struct channel){&jetson->module->rails[place], .watts = NAN};
    unsigned chip = place / CHANNELS, i = place % CHANNELS;
    if (jetson->module->jetpack == 4) {
        struct short_text iio =
            short_text("/sys/bus/i2c/drivers/ina3221x/1-004%u/iio:device%u", chip, chip);
        sim_write(sim, PATH("%s/rail_name_%u", iio.text, i), "%s\n", channel->rail->name);
        sim_show_number(sim, PATH("%s/in_power%u_input", iio.text, i), &channel->milliwatts);
        sim_write(sim, PATH("%s/in_voltage%u_input", iio.text, i), "%.0f\n",
                  channel->rail->volts * 1e3);
        return;
    }
    struct short_text hwmon =
        short_text("/sys/bus/i2c/drivers/ina3221/1-004%u/hwmon/hwmon%u", chip, chip + 1);
    sim_write(sim, PATH("%s/in%u_label", hwmon.text, i + 1), "%s\n", channel->rail->name);
    sim_write(sim, PATH("%s/in%u_input", hwmon.text, i + 1), "%.0f\n", channel->rail->volts * 1e3);
    sim_show_number(sim, PATH("%s/curr%u_input", hwmon.text, i + 1), &channel->milliamperes);
    sim_write(sim, PATH("%s/shunt%u_resistor", hwmon.text, i + 1), "%.0f\n",
              40e3 / channel->rail->step_ma);
    if (i)
        return;
    sim_write(sim, PATH("%s/in7_label", hwmon.text), "sum of shunt voltages\n");
    sim_write(sim, PATH("%s/samples", hwmon.text), "512\n");
    sim_write(sim, PATH("%s/update_interval", hwmon.text), "1\n");
}

static void print_clients(struct sim *sim, void *subject, struct buffer *out)
{
    (void)subject;
    double total_kib = 0;
    buffer_format(out, "%-18s %18s %8s %11s\n", "CLIENT", "PROCESS", "PID", "SIZE");
    ARRAY_EACH(struct sim_client *const, client, &sim->clients) {
        const struct sim_process *process = sim_find_process(sim, (*client)->pid);
        double kib = (*client)->system_bytes / 1024;
        buffer_format(out, "%-18s %18s %8d %10.0fK\n", "user", process ? process->name.text : "",
                      (*client)->pid, kib);
        total_kib += kib;
    }
    buffer_format(out, "%-18s %18s %8s %10.0fK\n", "total", "", "", total_kib);
}

static void add_clock(struct sim *sim, const char *device, const char *name)
{
    struct sim_gpu *gpu = sim->jetson->gpu;
    struct short_text clock = short_text("%s/devfreq/%s", device, name);
    sim_show_number(sim, PATH("%s/cur_freq", clock.text), &gpu->frequency_hz);
    sim_write(sim, PATH("%s/min_freq", clock.text), "%.0f\n", gpu->model->lowest_mhz * 1e6);
    sim_write(sim, PATH("%s/max_freq", clock.text), "%.0f\n", gpu->model->highest_mhz * 1e6);
    sim_link(sim, PATH("%s/device", clock.text), device);
    sim_link(sim, PATH("/sys/class/devfreq/%s", name), clock.text);
}

static void add_nvgpu(struct sim *sim)
{
    struct sim_jetson *jetson = sim->jetson;
    struct sim_gpu **place = ARENA_PUSH(&sim->arena, &sim->gpus);
    struct sim_gpu *gpu = place ? arena_alloc(&sim->arena, sizeof *gpu) : NULL;
    if (!gpu) {
        sim->gpus.count -= place != NULL;
        return;
    }
    *gpu = (struct sim_gpu){.model = &jetson->model, .is_present = true, .has_misc_node = true};
    jetson->gpu = *place = gpu;
    sim_directory(sim, "/sys/bus/platform/drivers/gk20a");
    sim_write(sim, SIM_JETSON_GPU "/uevent", "DRIVER=gk20a\nOF_COMPATIBLE_0=nvidia,%s\n",
              jetson->module->chip);
    sim_show_number(sim, SIM_JETSON_GPU "/load", &jetson->load_permille);
    add_clock(sim, SIM_JETSON_GPU, "17000000.gpu");
    sim_write(sim, "/sys/class/misc/nvmap/dev", "10:%d\n", NVMAP_MINOR);
    sim_show(sim, SIM_JETSON_CLIENTS, print_clients, NULL)->root_only = true;
}

/* Its NVML gives the load and the processes, and no power. */
static void add_thors_gpu(struct sim *sim)
{
    struct sim_jetson *jetson = sim->jetson;
    struct sim_nvidia_board board = SIM_GB10;
    board.name = "NVIDIA Thor";
    board.model.device_id = 0x2B00;
    board.model.idle_w = jetson->model.idle_w;
    board.model.full_w = jetson->model.full_w;
    board.model.lowest_mhz = jetson->model.lowest_mhz;
    board.model.highest_mhz = jetson->model.highest_mhz;
    board.lacks_power = board.lacks_power_history = board.lacks_energy_counter = true;
    struct sim_nvidia_card *card =
        sim_nvidia_add_card(sim_add_nvidia(sim, "580.00"), &board, "0000:01:00.0");
    if (!card)
        return;
    jetson->gpu = card->gpu;
    add_clock(sim, PATH("%s/gpu-gpc-0", card->gpu->path.text), "gpu-gpc-0");
    sim_write(sim, "/sys/bus/i2c/drivers/ina238/2-0044/hwmon/hwmon5/label", "VIN\n");
    sim_show_number(sim, "/sys/bus/i2c/drivers/ina238/2-0044/hwmon/hwmon5/power1_input",
                    &jetson->input_uw);
}

/* Before Linux 6.0, and so up to JetPack 6, each cluster of cores passes for a package. */
static void add_cpu(struct sim *sim, const struct module *module)
{
    sim_add_host(sim, "ARMv8 Processor", module->cores, module->memory_gib * SIM_GIB);
    sim_remove(sim, "/sys/class/powercap");
    sim_remove(sim, "/sys/class/hwmon/hwmon0");
    sim_remove(sim, "/sys/bus/event_source");
    sim->cpu.idle_w = module->cpu_idle_w;
    sim->cpu.busy_core_w = module->core_w;
    sim->cpu.dram_w = 0;
    sim->cpu.is_apart_from_gpu = true;
    for (unsigned core = 0; core < module->cores; core++)
        sim_write(sim, PATH("/sys/devices/system/cpu/cpu%u/topology/physical_package_id", core),
                  "%u\n", core / module->cluster_cores);
}

struct sim_gpu *sim_add_jetson(struct sim *sim, enum sim_jetson_kind kind)
{
    static const struct sim_driver nvgpu = {.name = "gk20a"};
    const struct module *module = &MODULES[kind];
    struct sim_jetson *jetson = sim->jetson = arena_alloc(&sim->arena, sizeof *jetson);
    if (jetson) {
        jetson->module = module;
        jetson->model = (struct sim_model){&nvgpu,
                                           .idle_w = module->gpu_idle_w,
                                           .full_w = module->gpu_full_w,
                                           .lowest_mhz = 306,
                                           .highest_mhz = module->highest_mhz,
                                           .engine_capacity = {1, 1, 1, 1, 1}};
        add_cpu(sim, module);
        (module->chip ? add_nvgpu : add_thors_gpu)(sim);
    }
    if (!jetson || !jetson->gpu) {
        sim->jetson = NULL;
        sim->failed = true;
        return NULL;
    }
    for (unsigned i = 0; i < MOST_RAILS && module->rails[i].name; i++)
        add_channel(sim, i);
    sim_write(sim, "/sys/class/thermal/thermal_zone1/type",
              module->jetpack < 6 ? "GPU-therm\n" : "gpu-thermal\n");
    sim_show_number(sim, "/sys/class/thermal/thermal_zone1/temp", &jetson->gpu->temperature_mc);
    return jetson->gpu;
}

#define EQUIP(function, kind)                                                                      \
    void function(struct sim *sim)                                                                 \
    {                                                                                              \
        if (sim_add_jetson(sim, kind))                                                             \
            sim_run_jobs(sim, JOBS);                                                               \
    }

EQUIP(sim_equip_jetson_nano, SIM_JETSON_NANO)
EQUIP(sim_equip_agx_xavier, SIM_JETSON_AGX_XAVIER)
EQUIP(sim_equip_xavier_nx, SIM_JETSON_XAVIER_NX)
EQUIP(sim_equip_agx_orin, SIM_JETSON_AGX_ORIN)
EQUIP(sim_equip_orin_nx, SIM_JETSON_ORIN_NX)
EQUIP(sim_equip_orin_nano, SIM_JETSON_ORIN_NANO)
EQUIP(sim_equip_thor, SIM_JETSON_THOR)
