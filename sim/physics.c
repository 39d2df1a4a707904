/* How loads become power, energy, clocks and heat. Loads are constant between two advances. */
#include <math.h>

#include "base/duration.h"
#include "sim/cray.h"
#include "sim/jetson.h"

/* How much of the GPU's full power each kind of engine draws when it is fully busy. */
static const double ENGINE_POWER_SHARES[SIM_ENGINES] = {1, 0.1, 0.2, 0.1, 1};
static const double CHIP_SHARE_OF_CARD = 0.8;
static const double THROTTLING_SHARE = 0.92;
static const double DRIVER_VRAM_BYTES = 96 * 1024 * 1024;
static const double THERMAL_TIME_S = 8;

/* A machine that has just been built is as warm as its load makes it. */
static double approach(double value, double target, double elapsed_s)
{
    return value == 0 ? target : target + (value - target) * exp(-elapsed_s / THERMAL_TIME_S);
}

static void add_up_clients(const struct sim *sim, struct sim_gpu *gpu)
{
    for (int engine = 0; engine < SIM_ENGINES; engine++)
        gpu->engine_load[engine] = 0;
    gpu->engine_load[SIM_RENDER] = gpu->virtual_count * gpu->virtual_load;
    gpu->vram_used_bytes = DRIVER_VRAM_BYTES;
    gpu->system_used_bytes = DRIVER_VRAM_BYTES / 8;
    ARRAY_EACH(struct sim_client *const, place, &sim->clients) {
        const struct sim_client *client = *place;
        if (client->gpu != gpu)
            continue;
        for (int engine = 0; engine < SIM_ENGINES; engine++)
            gpu->engine_load[engine] += client->load[engine];
        gpu->vram_used_bytes += client->vram_bytes;
        gpu->system_used_bytes += client->system_bytes;
    }
}

static void sleep_or_wake(struct sim_gpu *gpu, int64_t now_ns)
{
    if (gpu->load > 0 || gpu->is_held_awake ||
        (gpu->open_perf_events && gpu->model->driver->perf_holds_awake))
        gpu->touched_ns = now_ns;
    bool asleep = gpu->can_sleep && now_ns - gpu->touched_ns >= gpu->model->driver->sleep_delay_ns;
    /* The register loses its count with the power, and the driver takes that for a wrap. */
    if (asleep && !gpu->asleep)
        gpu->energy_uj += 100000e6;
    gpu->asleep = asleep;
}

/* What a counter that is updated once a period has gained. */
static double show_energy(const struct sim *sim, double *unshown_j, double watts, double elapsed_s)
{
    double age_s = sim->counter_period_ns ? seconds_of(sim->now_ns % sim->counter_period_ns) : 0;
    double gathered_j = *unshown_j + watts * elapsed_s;
    *unshown_j = age_s < elapsed_s || age_s == 0 ? watts * age_s : gathered_j;
    return gathered_j - *unshown_j;
}

static double filter_power_w(struct sim_gpu *gpu, double elapsed_s)
{
    int64_t filter_ns = gpu->model->power_filter_ns;
    double kept = filter_ns && gpu->filtered_w > 0 ? exp(-elapsed_s / seconds_of(filter_ns)) : 0;
    return gpu->filtered_w = gpu->power_w + (gpu->filtered_w - gpu->power_w) * kept;
}

static void advance_gpu(const struct sim *sim, struct sim_gpu *gpu, double elapsed_s)
{
    const struct sim_model *model = gpu->model;
    add_up_clients(sim, gpu);
    double effort = 0;
    gpu->load = 0;
    for (int engine = 0; engine < SIM_ENGINES; engine++) {
        gpu->load = fmax(gpu->load, gpu->engine_load[engine]);
        gpu->engine_busy_ns[engine] += gpu->engine_load[engine] * elapsed_s * 1e9;
        effort = fmin(effort + gpu->engine_load[engine] * ENGINE_POWER_SHARES[engine], 1);
    }
    gpu->virtual_busy_ns += gpu->virtual_load * elapsed_s * 1e9;
    sleep_or_wake(gpu, sim->now_ns);
    bool is_powered = gpu->is_present && !gpu->asleep;
    gpu->power_w =
        is_powered ? gpu->stray_w + model->idle_w + (model->full_w - model->idle_w) * effort : 0;
    gpu->energy_j += gpu->power_w * elapsed_s;

    double gain = 1 + gpu->errors.counter_ratio;
    bool held_awake = gpu->open_perf_events && model->driver->perf_holds_awake;
    gpu->energy_uj += show_energy(sim, &gpu->unshown_j, gpu->power_w, elapsed_s) * gain * 1e6;
    gpu->chip_energy_uj += gpu->power_w * gain * elapsed_s * 1e6 * CHIP_SHARE_OF_CARD;
    gpu->power_uw = (filter_power_w(gpu, elapsed_s) + gpu->errors.power_w) * 1e6;
    gpu->busy_percent = round(gpu->load * 100);
    gpu->throttled = effort >= THROTTLING_SHARE;
    gpu->frequency_mhz = round(model->lowest_mhz + (model->highest_mhz - model->lowest_mhz) *
                                                       fmin(sqrt(gpu->load) * 1.1, 0.98));
    gpu->frequency_hz = gpu->frequency_mhz * 1e6;
    gpu->idle_ms += held_awake ? 0 : (1 - gpu->load) * elapsed_s * 1e3;
    gpu->suspended_ms += gpu->asleep ? elapsed_s * 1e3 : 0;
    gpu->interrupts += gpu->load * 2000 * elapsed_s;
    gpu->temperature_mc = approach(gpu->temperature_mc, 38000 + 36000 * effort, elapsed_s);
    gpu->hotspot_mc = gpu->temperature_mc + 3000 + 12000 * effort;
    gpu->fan_rpm = gpu->temperature_mc > 45000 ? (gpu->temperature_mc - 30000) / 22 : 0;
}

static void count_energy(double *counter_uj, double joules)
{
    *counter_uj = fmod(*counter_uj + joules * 1e6, SIM_RAPL_WRAP_UJ);
}

static void advance_cpu(struct sim *sim, double elapsed_s)
{
    struct sim_cpu *cpu = &sim->cpu;
    double cores = 0;
    ARRAY_EACH(struct sim_process *const, process, &sim->processes) {
        (*process)->cpu_ns += (*process)->cpu_load * elapsed_s * 1e9;
        cores += (*process)->cpu_load;
    }
    double uncore_w = 0;
    ARRAY_EACH(struct sim_gpu *const, gpu, &sim->gpus)
        uncore_w += (*gpu)->model->vram_bytes > 0 || cpu->is_apart_from_gpu ? 0 : (*gpu)->power_w;

    cpu->load = fmin(cores / cpu->core_count, 1);
    double core_w = cpu->busy_core_w * cpu->load * cpu->core_count;
    cpu->power_w = cpu->idle_w + cpu->stray_w + core_w + uncore_w;
    cpu->energy_j += cpu->power_w * elapsed_s;
    cpu->dram_energy_j += cpu->dram_w * elapsed_s;
    count_energy(&cpu->package_uj, show_energy(sim, &cpu->unshown_j, cpu->power_w, elapsed_s) *
                                       (1 + cpu->errors.counter_ratio));
    count_energy(&cpu->core_uj, (core_w + cpu->idle_w / 9) * elapsed_s);
    count_energy(&cpu->uncore_uj, uncore_w * elapsed_s);
    count_energy(&cpu->dram_uj, cpu->dram_w * elapsed_s);
    cpu->busy_ticks += cpu->load * elapsed_s * 100;
    cpu->idle_ticks += (1 - cpu->load) * elapsed_s * 100;
    cpu->temperature_mc = approach(cpu->temperature_mc, 36000 + 400 * cpu->power_w, elapsed_s);
    cpu->memory_lines += (1e6 + 2e7 * cores) * elapsed_s;
}

static void advance_to(struct sim *sim, int64_t time_ns)
{
    int64_t from_ns = sim->now_ns;
    double elapsed_s = seconds_of(time_ns - from_ns);
    sim->now_ns = time_ns;
    ARRAY_EACH(struct sim_client *const, place, &sim->clients) {
        struct sim_client *client = *place;
        for (int engine = 0; engine < SIM_ENGINES; engine++)
            client->busy_ns[engine] += client->load[engine] * elapsed_s * 1e9;
        client->peak_vram_bytes = fmax(client->peak_vram_bytes, client->vram_bytes);
    }
    ARRAY_EACH(struct sim_gpu *const, gpu, &sim->gpus) {
        advance_gpu(sim, *gpu, elapsed_s);
        if ((*gpu)->model->driver->advance)
            (*gpu)->model->driver->advance(sim, *gpu, from_ns);
    }
    if (sim->cpu.core_count)
        advance_cpu(sim, elapsed_s);
    if (sim->jetson)
        sim_advance_jetson(sim, elapsed_s);
    sim_latch_cray_counters(sim);
}

static void ring_alarms_until(struct sim *sim, int64_t time_ns)
{
    while (sim->alarm && sim->alarm_ns <= time_ns) {
        void (*alarm)(struct sim *) = sim->alarm;
        sim->alarm = NULL;
        advance_to(sim, max_ns(sim->alarm_ns, sim->now_ns));
        alarm(sim);
    }
}

void sim_advance(struct sim *sim)
{
    int64_t now_ns = sim->os.now_ns(&sim->os);
    /* On the real clock, the many reads of one sample need not each move the whole machine. */
    if (!sim->has_own_clock && now_ns - sim->now_ns < 20 * NS_PER_US)
        return;
    for (int64_t tick_ns = (sim->now_ns / SIM_SCRIPT_PERIOD_NS + 1) * SIM_SCRIPT_PERIOD_NS;
         tick_ns <= now_ns; tick_ns += SIM_SCRIPT_PERIOD_NS) {
        ring_alarms_until(sim, tick_ns);
        advance_to(sim, tick_ns);
        if (sim->script)
            sim->script(sim);
    }
    ring_alarms_until(sim, now_ns);
    advance_to(sim, now_ns);
}

void sim_touch(struct sim *sim, struct sim_gpu *gpu)
{
    gpu->wake_count += gpu->asleep;
    gpu->asleep = false;
    gpu->touched_ns = sim->now_ns;
}
