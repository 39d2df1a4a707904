/* A card's load, memory, clocks, heat and links. */
#include <math.h>

#include "sim/nvidia/internal.h"

enum {
    IDLE_PSTATE = 8,
    IDLE_MEMORY_MHZ = 405,
    FULL_FAN_RPM = 3000,
    SHUTDOWN_MARGIN_C = 5
};
static const int64_t PCIE_WINDOW_NS = 20 * NS_PER_MS;

static bool is_idling_deeply(const struct sim_nvidia_card *card)
{
    return card->board.idles_deeply && card->gpu->load == 0;
}

static double if_reported(double number)
{
    return number > 0 ? number : UNSUPPORTED;
}

static unsigned percent_of(const struct sim_nvidia_card *card, double ratio)
{
    return card->answers_all_ones ? NV_NO_VALUE_32 : (unsigned)lround(100 * ratio);
}

static int nvmlDeviceGetUtilizationRates(nvml_device device, struct nv_utilization *out)
{
    struct call call;
    if (sim_nvml_begin_on(&call, __func__, ON_CARD, device, out) &&
        sim_nvml_require(&call, !call.card->is_mig_enabled, NV_NOT_SUPPORTED)) {
        double busy = sim_nvidia_sampled_load(call.card, SIM_NVIDIA_SM);
        out->gpu = percent_of(call.card, busy);
        out->memory = percent_of(call.card, busy * SIM_NVIDIA_MEMORY_SHARE);
    }
    return sim_nvml_end(&call);
}

static int answer_media_load(const char *function, nvml_device device,
                             enum sim_nvidia_engine engine, unsigned *percent, unsigned *period_us)
{
    struct call call;
    if (sim_nvml_begin_on(&call, function, ON_CARD, device, percent && period_us) &&
        sim_nvml_require(&call, !call.card->is_mig_enabled, NV_NOT_SUPPORTED)) {
        *percent = percent_of(call.card, sim_nvidia_sampled_load(call.card, engine));
        *period_us = SIM_NVIDIA_LOAD_PERIOD_NS / NS_PER_US;
    }
    return sim_nvml_end(&call);
}

static int nvmlDeviceGetEncoderUtilization(nvml_device device, unsigned *percent,
                                           unsigned *period_us)
{
    return answer_media_load(__func__, device, SIM_NVIDIA_ENCODER, percent, period_us);
}

static int nvmlDeviceGetDecoderUtilization(nvml_device device, unsigned *percent,
                                           unsigned *period_us)
{
    return answer_media_load(__func__, device, SIM_NVIDIA_DECODER, percent, period_us);
}

static bool measure_memory(struct call *call, nvml_device device, struct nv_memory_v2 *memory)
{
    const struct sim *sim = call->driver->sim;
    const struct sim_nvidia_board *board = &call->card->board;
    bool needs_privilege = call->card->is_mig_enabled && !call->slice;
    if (!sim_nvml_require(call, !board->lacks_memory_info, NV_NOT_SUPPORTED) ||
        !sim_nvml_require(call, !needs_privilege || !sim->uid, NV_NO_PERMISSION))
        return false;
    double used_bytes = 0;
    ARRAY_EACH(struct sim_client *const, client, &sim->clients)
        used_bytes += sim_nvidia_runs_on(*client, device) ? (*client)->vram_bytes : 0;
    memory->total = (uint64_t)(call->slice ? call->slice->memory_bytes : board->model.vram_bytes);
    memory->reserved = call->slice ? 0 : (uint64_t)board->reserved_bytes;
    memory->used = (uint64_t)used_bytes;
    memory->free = memory->total - memory->reserved - memory->used;
    if (call->card->answers_all_ones)
        memory->total = memory->reserved = memory->used = memory->free = NV_NO_VALUE_64;
    return true;
}

static int nvmlDeviceGetMemoryInfo(nvml_device device, struct nv_memory *out)
{
    struct call call;
    struct nv_memory_v2 memory;
    if (sim_nvml_begin_on(&call, __func__, ON_CARD_OR_SLICE, device, out) &&
        measure_memory(&call, device, &memory)) {
        *out = (struct nv_memory){memory.total, memory.free, memory.used};
        out->used += call.card->answers_all_ones ? 0 : memory.reserved;
    }
    return sim_nvml_end(&call);
}

static int nvmlDeviceGetMemoryInfo_v2(nvml_device device, struct nv_memory_v2 *out)
{
    struct call call;
    if (sim_nvml_begin_on(&call, __func__, ON_CARD_OR_SLICE, device, out) &&
        sim_nvml_require(&call, out->version == 0x02000028, NV_ARGUMENT_VERSION_MISMATCH))
        measure_memory(&call, device, out);
    return sim_nvml_end(&call);
}

static double highest_mhz(const struct sim_nvidia_card *card, unsigned clock)
{
    const struct sim_nvidia_board *board = &card->board;
    const double clocks_mhz[] = {board->model.highest_mhz, board->model.highest_mhz,
                                 board->memory_mhz, board->video_mhz};
    return clock < COUNT_OF(clocks_mhz) ? if_reported(clocks_mhz[clock]) : UNSUPPORTED;
}

static double current_mhz(const struct sim_nvidia_card *card, unsigned clock)
{
    if (clock == NV_CLOCK_GRAPHICS || clock == NV_CLOCK_SM)
        return card->gpu->frequency_mhz;
    if (clock == NV_CLOCK_MEM && is_idling_deeply(card))
        return IDLE_MEMORY_MHZ;
    return highest_mhz(card, clock);
}

static int nvmlDeviceGetClockInfo(nvml_device device, int clock, unsigned *mhz)
{
    return sim_nvml_answer(__func__, device, current_mhz, (unsigned)clock, mhz);
}

static int nvmlDeviceGetMaxClockInfo(nvml_device device, int clock, unsigned *mhz)
{
    return sim_nvml_answer(__func__, device, highest_mhz, (unsigned)clock, mhz);
}

static int nvmlDeviceGetPerformanceState(nvml_device device, int *state)
{
    enum {
        UNKNOWN_PSTATE = 32
    };
    struct call call;
    if (sim_nvml_begin_on(&call, __func__, ON_CARD, device, state)) {
        int known = is_idling_deeply(call.card) ? IDLE_PSTATE : 0;
        *state = call.card->answers_all_ones ? UNKNOWN_PSTATE : known;
    }
    return sim_nvml_end(&call);
}

static int answer_clock_reasons(const char *function, nvml_device device,
                                unsigned long long *reasons)
{
    struct call call;
    if (sim_nvml_begin_on(&call, function, ON_CARD, device, reasons)) {
        const struct sim_gpu *gpu = call.card->gpu;
        *reasons = call.card->forced_clock_reasons | (gpu->load == 0 ? NV_REASON_GPU_IDLE : 0) |
                   (gpu->throttled > 0 ? NV_REASON_SW_POWER_CAP : 0);
    }
    return sim_nvml_end(&call);
}

static int nvmlDeviceGetCurrentClocksEventReasons(nvml_device device, unsigned long long *reasons)
{
    return answer_clock_reasons(__func__, device, reasons);
}

static int nvmlDeviceGetCurrentClocksThrottleReasons(nvml_device device,
                                                     unsigned long long *reasons)
{
    return answer_clock_reasons(__func__, device, reasons);
}

static double temperature_c(const struct sim_nvidia_card *card, unsigned sensor)
{
    return sensor == NV_TEMPERATURE_GPU ? card->gpu->temperature_mc / 1000 : UNSUPPORTED;
}

static int nvmlDeviceGetTemperature(nvml_device device, int sensor, unsigned *celsius)
{
    return sim_nvml_answer(__func__, device, temperature_c, (unsigned)sensor, celsius);
}

static int nvmlDeviceGetTemperatureV(nvml_device device, struct nv_temperature *out)
{
    struct call call;
    if (sim_nvml_begin_on(&call, __func__, ON_CARD, device, out && !out->sensor) &&
        sim_nvml_require(&call, out->version == 0x0100000C, NV_ARGUMENT_VERSION_MISMATCH))
        out->celsius = call.card->answers_all_ones ? -1 : (int)lround(temperature_c(call.card, 0));
    return sim_nvml_end(&call);
}

static int nvmlDeviceGetMarginTemperature(nvml_device device, struct nv_margin *out)
{
    struct call call;
    if (sim_nvml_begin_on(&call, __func__, ON_CARD, device, out) &&
        sim_nvml_require(&call, out->version == 0x01000008, NV_ARGUMENT_VERSION_MISMATCH) &&
        sim_nvml_require(&call, call.card->board.lacks_thresholds, NV_NOT_SUPPORTED))
        out->celsius = (int)call.card->board.slowdown_c + SIM_NVIDIA_SLOWDOWN_MARGIN_C -
                       (int)lround(temperature_c(call.card, 0));
    return sim_nvml_end(&call);
}

static double threshold_c(const struct sim_nvidia_card *card, unsigned kind)
{
    if (!card->board.slowdown_c || card->board.lacks_thresholds ||
        kind > NV_TEMPERATURE_THRESHOLD_SLOWDOWN)
        return UNSUPPORTED;
    return card->board.slowdown_c + (kind ? 0 : SHUTDOWN_MARGIN_C);
}

static int nvmlDeviceGetTemperatureThreshold(nvml_device device, int kind, unsigned *celsius)
{
    return sim_nvml_answer(__func__, device, threshold_c, (unsigned)kind, celsius);
}

static int nvmlDeviceGetNumFans(nvml_device device, unsigned *count)
{
    struct call call;
    if (sim_nvml_begin_on(&call, __func__, ON_CARD, device, count))
        *count = call.card->board.fan_count;
    return sim_nvml_end(&call);
}

static double fan_percent(const struct sim_nvidia_card *card, unsigned fan)
{
    return fan < card->board.fan_count ? 100 * card->gpu->fan_rpm / FULL_FAN_RPM : UNSUPPORTED;
}

static int nvmlDeviceGetFanSpeed_v2(nvml_device device, unsigned fan, unsigned *percent)
{
    return sim_nvml_answer(__func__, device, fan_percent, fan, percent);
}

static int nvmlDeviceGetFanSpeedRPM(nvml_device device, struct nv_fan_speed *out)
{
    struct call call;
    if (sim_nvml_begin_on(&call, __func__, ON_CARD, device, out) &&
        sim_nvml_require(&call, out->version == 0x0100000C, NV_ARGUMENT_VERSION_MISMATCH) &&
        sim_nvml_require(&call, out->fan < call.card->board.fan_count, NV_NOT_SUPPORTED))
        out->rpm = call.card->answers_all_ones ? NV_NO_VALUE_32 : (unsigned)call.card->gpu->fan_rpm;
    return sim_nvml_end(&call);
}

static double pcie_generation(const struct sim_nvidia_card *card, unsigned is_current)
{
    return is_current && is_idling_deeply(card) ? 1 : card->board.pcie_generation;
}

static double pcie_lanes(const struct sim_nvidia_card *card, unsigned is_current)
{
    (void)is_current;
    return card->board.pcie_lanes;
}

static int nvmlDeviceGetCurrPcieLinkGeneration(nvml_device device, unsigned *generation)
{
    return sim_nvml_answer(__func__, device, pcie_generation, true, generation);
}

static int nvmlDeviceGetMaxPcieLinkGeneration(nvml_device device, unsigned *generation)
{
    return sim_nvml_answer(__func__, device, pcie_generation, false, generation);
}

static int nvmlDeviceGetCurrPcieLinkWidth(nvml_device device, unsigned *lanes)
{
    return sim_nvml_answer(__func__, device, pcie_lanes, true, lanes);
}

static int nvmlDeviceGetMaxPcieLinkWidth(nvml_device device, unsigned *lanes)
{
    return sim_nvml_answer(__func__, device, pcie_lanes, false, lanes);
}

static double pcie_kib_per_s(const struct sim_nvidia_card *card, unsigned direction)
{
    double full = direction == NV_PCIE_UTIL_TX_BYTES ? SIM_NVIDIA_PCIE_TX_BYTES_PER_S
                                                     : SIM_NVIDIA_PCIE_RX_BYTES_PER_S;
    return sim_nvidia_load_now(card, SIM_NVIDIA_SM) * full / 1024;
}

static int nvmlDeviceGetPcieThroughput(nvml_device device, int direction, unsigned *kib_per_s)
{
    if (device)
        sim_nvml_take_time(device->card->driver, PCIE_WINDOW_NS);
    return sim_nvml_answer(__func__, device, pcie_kib_per_s, (unsigned)direction, kib_per_s);
}

static int nvmlDeviceGetNvLinkState(nvml_device device, unsigned link, int *is_active)
{
    struct call call;
    if (sim_nvml_begin_on(&call, __func__, ON_CARD, device, is_active && link < NV_NVLINK_LIMIT) &&
        sim_nvml_require(&call, link < call.card->board.nvlink_count, NV_NOT_SUPPORTED))
        *is_active = 1;
    return sim_nvml_end(&call);
}

const struct sim_nvml_function SIM_NVML_DEVICE[] = {
    EXPORT(nvmlDeviceGetUtilizationRates, 0),
    EXPORT(nvmlDeviceGetEncoderUtilization, 0),
    EXPORT(nvmlDeviceGetDecoderUtilization, 0),
    EXPORT(nvmlDeviceGetMemoryInfo, 0),
    EXPORT(nvmlDeviceGetMemoryInfo_v2, RELEASE(510, 0)),
    EXPORT(nvmlDeviceGetClockInfo, 0),
    EXPORT(nvmlDeviceGetMaxClockInfo, 0),
    EXPORT(nvmlDeviceGetPerformanceState, 0),
    EXPORT(nvmlDeviceGetCurrentClocksEventReasons, RELEASE(535, 0)),
    EXPORT(nvmlDeviceGetCurrentClocksThrottleReasons, 0),
    EXPORT(nvmlDeviceGetTemperature, 0),
    EXPORT(nvmlDeviceGetTemperatureV, RELEASE(570, 0)),
    EXPORT(nvmlDeviceGetMarginTemperature, RELEASE(570, 0)),
    EXPORT(nvmlDeviceGetTemperatureThreshold, 0),
    EXPORT(nvmlDeviceGetNumFans, RELEASE(510, 0)),
    EXPORT(nvmlDeviceGetFanSpeed_v2, 0),
    EXPORT(nvmlDeviceGetFanSpeedRPM, RELEASE(570, 0)),
    EXPORT(nvmlDeviceGetCurrPcieLinkGeneration, 0),
    EXPORT(nvmlDeviceGetMaxPcieLinkGeneration, 0),
    EXPORT(nvmlDeviceGetCurrPcieLinkWidth, 0),
    EXPORT(nvmlDeviceGetMaxPcieLinkWidth, 0),
    EXPORT(nvmlDeviceGetPcieThroughput, 0),
    EXPORT(nvmlDeviceGetNvLinkState, 0),
    {0},
};
