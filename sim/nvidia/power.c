/* Power, its history, and the energy counter. */
#include <math.h>

#include "sim/nvidia/internal.h"

/* Real periods are not quite the nominal 100 ms, so they drift against any poller's. */
static const int64_t UPDATE_PERIOD_NS = 101150 * NS_PER_US;
static const int64_t UPDATE_PHASE_NS = 37 * NS_PER_MS;
static const int64_t HISTORY_PERIOD_NS = 20 * NS_PER_MS;

void sim_nvidia_start_power(struct sim_nvidia_card *card, int64_t start_ns)
{
    double watts = card->gpu->power_w;
    struct sim_sensor_shape shape = {.period_ns = UPDATE_PERIOD_NS, .phase_ns = UPDATE_PHASE_NS};
    shape.window_ns = card->board.power_window_ns;
    sim_sensor_start(&card->power, &shape, start_ns, watts);
    shape.window_ns = card->board.instant_window_ns;
    sim_sensor_start(&card->instant_power, &shape, start_ns, watts);
    shape.period_ns = shape.window_ns = HISTORY_PERIOD_NS;
    sim_sensor_start(&card->power_history, &shape,
                     start_ns - SIM_NVIDIA_POWER_SAMPLES * HISTORY_PERIOD_NS, watts);
    card->counter.period_ns = UPDATE_PERIOD_NS;
    card->counter.now_ns = card->counter.next_step_ns = card->power.first_update_ns;
    card->counter.blind_until_ns = card->counter.now_ns;
}

void sim_nvidia_measure_power(struct sim_nvidia_card *card)
{
    int64_t now_ns = card->driver->sim->now_ns;
    const struct sim_gpu *gpu = card->gpu;
    double watts = gpu->power_w + gpu->errors.power_w;
    sim_sensor_feed(&card->power, now_ns, watts);
    sim_sensor_feed(&card->instant_power, now_ns, watts);
    sim_sensor_feed(&card->power_history, now_ns, watts);
    double counted_w = gpu->power_w + (card->board.has_module_power ? SIM_NVIDIA_MODULE_REST_W : 0);
    sim_counter_feed(&card->counter, now_ns, counted_w * (1 + gpu->errors.counter_ratio));
}

static double power_mw(const struct sim_nvidia_card *card, unsigned is_limit)
{
    if (is_limit)
        return card->board.lacks_power_limit ? UNSUPPORTED : card->board.model.full_w * 1000;
    return card->board.lacks_power ? UNSUPPORTED : sim_sensor_read_w(&card->power) * 1000;
}

static int nvmlDeviceGetPowerUsage(nvml_device device, unsigned *milliwatts)
{
    return sim_nvml_answer(__func__, device, power_mw, false, milliwatts);
}

static int nvmlDeviceGetEnforcedPowerLimit(nvml_device device, unsigned *milliwatts)
{
    return sim_nvml_answer(__func__, device, power_mw, true, milliwatts);
}

unsigned long long sim_nvidia_read_counter_mj(struct sim_nvidia_card *card)
{
    int64_t now_ns = card->driver->sim->now_ns;
    if (card->counter_read_count++) {
        card->shortest_counter_gap_ns =
            min_ns(card->shortest_counter_gap_ns, now_ns - card->last_counter_read_ns);
    }
    card->last_counter_read_ns = now_ns;
    sim_counter_blind(&card->counter, card->erased_by_read_ns);
    return card->answers_all_ones ? NV_NO_VALUE_64 : (uint64_t)(card->counter.shown_j * 1000);
}

static int nvmlDeviceGetTotalEnergyConsumption(nvml_device device, unsigned long long *millijoules)
{
    struct call call;
    if (sim_nvml_begin_on(&call, __func__, ON_CARD, device, millijoules) &&
        sim_nvml_require(&call, !call.card->board.lacks_energy_counter, NV_NOT_SUPPORTED))
        *millijoules = sim_nvidia_read_counter_mj(call.card);
    return sim_nvml_end(&call);
}

/* Oldest first, and as many as fit. The union's upper half is left as it was. */
static unsigned copy_history(struct sim_nvidia_card *card, uint64_t since_us, unsigned room,
                             struct nv_sample *samples)
{
    const struct sim_power_sensor *history = &card->power_history;
    int64_t newest = sim_sensor_newest_update(history);
    unsigned count = 0;
    for (int64_t i = newest - SIM_NVIDIA_POWER_SAMPLES + 1; i <= newest && count < room; i++) {
        uint64_t time_us = sim_nvidia_wall_us(card->driver, sim_sensor_update_ns(history, i));
        if (time_us <= since_us)
            continue;
        unsigned milliwatts = (unsigned)lround(sim_sensor_update_w(history, i) * 1000);
        samples[count].time_us = time_us;
        samples[count++].value.u32 = card->answers_all_ones ? NV_NO_VALUE_32 : milliwatts;
    }
    return count;
}

static int nvmlDeviceGetSamples(nvml_device device, int type, unsigned long long since_us,
                                int *value_type, unsigned *count, struct nv_sample *samples)
{
    struct call call;
    bool has_arguments = value_type && count && (!samples || *count);
    if (sim_nvml_begin_on(&call, __func__, ON_CARD, device, has_arguments) &&
        sim_nvml_require(&call, type == NV_TOTAL_POWER_SAMPLES, NV_NOT_SUPPORTED) &&
        sim_nvml_require(&call, !call.card->board.lacks_power_history, NV_NOT_SUPPORTED)) {
        *value_type = NV_VALUE_TYPE_UNSIGNED_INT;
        *count =
            samples ? copy_history(call.card, since_us, *count, samples) : SIM_NVIDIA_POWER_SAMPLES;
        sim_nvml_require(&call, *count > 0, NV_NOT_FOUND);
    }
    return sim_nvml_end(&call);
}

const struct sim_nvml_function SIM_NVML_POWER[] = {
    EXPORT(nvmlDeviceGetPowerUsage, 0),
    EXPORT(nvmlDeviceGetEnforcedPowerLimit, 0),
    EXPORT(nvmlDeviceGetTotalEnergyConsumption, 0),
    EXPORT(nvmlDeviceGetSamples, 0),
    {0},
};
