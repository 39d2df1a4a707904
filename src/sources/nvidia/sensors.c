#include "sources/nvidia/parts.h"

#include <math.h>

#include "sources/linux/memory.h"
#include "sources/nvidia/throttle.h"

enum {
    FAN_LIMIT = 8
};

static const char *const CLOCK_NAMES[NV_CLOCK_COUNT] = {[NV_CLOCK_GRAPHICS] = "graphics",
                                                        [NV_CLOCK_SM] = "sm",
                                                        [NV_CLOCK_MEM] = "memory",
                                                        [NV_CLOCK_VIDEO] = "video"};

/* Neither the energy counter nor the instant power is here: reading them can erase energy. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order of the columns */
static const struct field_row {
    unsigned id;
    unsigned scope;
    enum metric metric;
    const char *label;
    double scale;
    bool is_counter;
} FIELDS[] = {
    {NV_FI_DEV_ECC_SBE_VOL_TOTAL, 0, METRIC_ECC_ERRORS, "corrected", 1, false},
    {NV_FI_DEV_ECC_DBE_VOL_TOTAL, 0, METRIC_ECC_ERRORS, "uncorrected", 1, false},
    {NV_FI_DEV_ECC_SBE_AGG_TOTAL, 0, METRIC_ECC_ERRORS, "lifetime_corrected", 1, false},
    {NV_FI_DEV_ECC_DBE_AGG_TOTAL, 0, METRIC_ECC_ERRORS, "lifetime_uncorrected", 1, false},
    {NV_FI_DEV_REMAPPED_COR, 0, METRIC_REMAPPED_ROWS, "correctable", 1, false},
    {NV_FI_DEV_REMAPPED_UNC, 0, METRIC_REMAPPED_ROWS, "uncorrectable", 1, false},
    {NV_FI_DEV_REMAPPED_PENDING, 0, METRIC_REMAPPED_ROWS, "pending", 1, false},
    {NV_FI_DEV_REMAPPED_FAILURE, 0, METRIC_REMAPPED_ROWS, "failed", 1, false},
    {NV_FI_DEV_MEMORY_TEMP, 0, METRIC_TEMPERATURE, "memory", 1, false},
    {NV_FI_DEV_PCIE_REPLAY_COUNTER, 0, METRIC_PCIE_REPLAYS, NULL, 1, false},
    {NV_FI_DEV_POWER_AVERAGE, NV_POWER_SCOPE_MODULE, METRIC_DOMAIN_POWER, "module", 1e-3, false},
    {NV_FI_DEV_POWER_AVERAGE, NV_POWER_SCOPE_MEMORY, METRIC_DOMAIN_POWER, "memory", 1e-3, false},
    /* KiB over all links, for each nanosecond. */
    {NV_FI_DEV_NVLINK_THROUGHPUT_DATA_TX, UINT32_MAX, METRIC_NVLINK_TRAFFIC, "tx", 1024e9, true},
    {NV_FI_DEV_NVLINK_THROUGHPUT_DATA_RX, UINT32_MAX, METRIC_NVLINK_TRAFFIC, "rx", 1024e9, true},
};

static double ask_temperature_c(struct nv_caller *caller)
{
    struct nv_temperature temperature = {.version = NV_STRUCT_VERSION(struct nv_temperature, 1),
                                         .sensor = NV_TEMPERATURE_GPU};
    unsigned celsius = 0;
    if (NV_ASK(caller, nvmlDeviceGetTemperatureV, &temperature))
        celsius = (unsigned)temperature.celsius;
    else if (!NV_ASK_FOR(caller, nvmlDeviceGetTemperature, NV_TEMPERATURE_GPU, &celsius))
        return NAN;
    return celsius == NV_NO_VALUE_32 ? NAN : (double)(int)celsius;
}

/* From Ada on, limits are margins: the GPU slows down when its own has fallen to the field's. */
static double slowdown_by_margin_c(struct nv_caller *caller)
{
    struct nv_field limit = {.id = NV_FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT};
    struct nv_margin margin = {.version = NV_STRUCT_VERSION(struct nv_margin, 1)};
    if (!NV_CALL(caller, nvmlDeviceGetFieldValues, NV_FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT, &limit,
                 caller->handle, 1, &limit) ||
        limit.result != NV_SUCCESS || !NV_ASK(caller, nvmlDeviceGetMarginTemperature, &margin))
        return NAN;
    return ask_temperature_c(caller) + margin.celsius -
           nv_typed_number(limit.value_type, &limit.value);
}

void nv_sensors_start(struct nv_sensors *sensors, struct nv_caller *caller)
{
    unsigned value = 0;
    for (int clock = 0; clock < NV_CLOCK_COUNT; clock++) {
        bool is_known = NV_ASK_FOR(caller, nvmlDeviceGetMaxClockInfo, clock, &value);
        sensors->highest_hz[clock] = is_known ? nv_number_32(value) * 1e6 : NAN;
    }
    bool has_limit = NV_ASK_FOR(caller, nvmlDeviceGetTemperatureThreshold,
                                NV_TEMPERATURE_THRESHOLD_SLOWDOWN, &value);
    sensors->slowdown_c = has_limit && value ? nv_number_32(value) : slowdown_by_margin_c(caller);
    /* Drivers that cannot count the fans can still be asked about the first. */
    sensors->fan_count = NV_ASK(caller, nvmlDeviceGetNumFans, &value) && value <= FAN_LIMIT
                             ? value
                             : caller->result == NV_FUNCTION_NOT_FOUND;
}

static void read_load(struct nv_caller *caller, struct reading *reading)
{
    struct nv_utilization rates = {0};
    NV_ASK(caller, nvmlDeviceGetUtilizationRates, &rates);
    nv_put(caller, reading, METRIC_BUSY, NULL, nv_number_32(rates.gpu) / 100);
    nv_put(caller, reading, METRIC_ENGINE_BUSY, "sm", nv_number_32(rates.gpu) / 100);
    nv_put(caller, reading, METRIC_MEMORY_BUSY, NULL, nv_number_32(rates.memory) / 100);

    unsigned reply[2] = {0}; /* percent, and its period */
    NV_ASK_PAIR(caller, nvmlDeviceGetEncoderUtilization, reply);
    nv_put(caller, reading, METRIC_ENGINE_BUSY, "enc", nv_number_32(reply[0]) / 100);
    NV_ASK_PAIR(caller, nvmlDeviceGetDecoderUtilization, reply);
    nv_put(caller, reading, METRIC_ENGINE_BUSY, "dec", nv_number_32(reply[0]) / 100);
}

void nv_read_memory(struct nv_caller *caller, struct reading *reading)
{
    struct nv_memory_v2 memory = {.version = NV_STRUCT_VERSION(struct nv_memory_v2, 2)};
    struct nv_memory old = {0};
    bool is_known = NV_ASK(caller, nvmlDeviceGetMemoryInfo_v2, &memory);
    /* The old call counts reserved memory as used, so it is no stand-in after a passing failure. */
    if (!is_known && !caller->has_worked[NV_ID_nvmlDeviceGetMemoryInfo_v2]) {
        is_known = NV_ASK(caller, nvmlDeviceGetMemoryInfo, &old);
        memory =
            (struct nv_memory_v2){.total = old.total, .reserved = NV_NO_VALUE_64, .used = old.used};
    }
    bool has_ever_answered = caller->has_worked[NV_ID_nvmlDeviceGetMemoryInfo] ||
                             caller->has_worked[NV_ID_nvmlDeviceGetMemoryInfo_v2];
    if (is_known ? !memory.total : caller->result == NV_NOT_SUPPORTED && !has_ever_answered) {
        struct main_memory host;
        reading_put(reading, METRIC_MEMORY_IS_SHARED, NULL, true);
        if (main_memory_read(caller->nvml->os, &host) == 0)
            values_set(&reading->values, METRIC_MEMORY_TOTAL, "system", host.total_bytes);
        return;
    }
    nv_put(caller, reading, METRIC_MEMORY_USED, "vram", nv_number_64(memory.used));
    nv_put(caller, reading, METRIC_MEMORY_TOTAL, "vram", nv_number_64(memory.total));
    if (is_known)
        values_set(&reading->values, METRIC_MEMORY_RESERVED, "vram", nv_number_64(memory.reserved));
}

static void read_clocks(const struct nv_sensors *sensors, struct nv_caller *caller,
                        struct reading *reading)
{
    for (int clock = 0; clock < NV_CLOCK_COUNT; clock++) {
        unsigned megahertz = 0;
        NV_ASK_FOR(caller, nvmlDeviceGetClockInfo, clock, &megahertz);
        nv_put(caller, reading, METRIC_FREQUENCY, CLOCK_NAMES[clock],
               nv_number_32(megahertz) * 1e6);
        if (!isnan(sensors->highest_hz[clock]))
            reading_put(reading, METRIC_FREQUENCY_MAX, CLOCK_NAMES[clock],
                        sensors->highest_hz[clock]);
    }
    int state = 0;
    NV_ASK(caller, nvmlDeviceGetPerformanceState, &state);
    nv_put(caller, reading, METRIC_PERFORMANCE_STATE, NULL,
           state >= 0 && state <= NV_PSTATE_SLOWEST ? (double)state : NAN);
}

static void read_throttling(struct nv_caller *caller, struct reading *reading)
{
    unsigned long long reasons = 0;
    bool is_known = NV_ASK(caller, nvmlDeviceGetCurrentClocksEventReasons, &reasons) ||
                    NV_ASK(caller, nvmlDeviceGetCurrentClocksThrottleReasons, &reasons);
    if (!is_known || reasons == NV_NO_VALUE_64) {
        nv_put(caller, reading, METRIC_THROTTLE, NULL, NAN);
        return;
    }
    nv_name_throttle_reasons(&reading->values, reasons);
}

static void read_temperature(const struct nv_sensors *sensors, struct nv_caller *caller,
                             struct reading *reading)
{
    nv_put(caller, reading, METRIC_TEMPERATURE, "gpu", ask_temperature_c(caller));
    if (!isnan(sensors->slowdown_c))
        reading_put(reading, METRIC_TEMPERATURE_CRITICAL, "gpu", sensors->slowdown_c);
}

static void read_fan(struct nv_caller *caller, unsigned fan, struct reading *reading)
{
    struct short_text name = short_text("fan%u", fan);
    unsigned percent = 0;
    NV_ASK_FOR(caller, nvmlDeviceGetFanSpeed_v2, fan, &percent);
    /* A fan can be driven past its nominal top speed. */
    nv_put(caller, reading, METRIC_FAN_DUTY, name.text,
           percent > 100 && percent <= 200 ? 1 : nv_number_32(percent) / 100);
    struct nv_fan_speed speed = {.version = NV_STRUCT_VERSION(struct nv_fan_speed, 1), .fan = fan};
    NV_CALL(caller, nvmlDeviceGetFanSpeedRPM, fan, &speed, caller->handle, &speed);
    nv_put(caller, reading, METRIC_FAN, name.text, nv_number_32(speed.rpm));
}

static void put_field(const struct field_row *row, double number, struct reading *reading)
{
    /* Boards without the sensor say 0 where others say that it is not supported. */
    bool is_sensor = row->metric == METRIC_TEMPERATURE || row->metric == METRIC_DOMAIN_POWER;
    if (!(number >= 0 && number < 0x1p63) || (is_sensor && number == 0))
        return;
    struct raw_counter counter =
        counter_in_time(row->metric, row->label, (uint64_t)number, reading->time_ns, row->scale);
    if (row->is_counter)
        reading_put_counter(reading, &reading->counters, &counter);
    else
        reading_put(reading, row->metric, row->label, number * row->scale);
}

static void read_fields(struct nv_caller *caller, struct reading *reading)
{
    struct nv_field fields[COUNT_OF(FIELDS)];
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++)
        fields[i] = (struct nv_field){.id = FIELDS[i].id, .scope = FIELDS[i].scope};
    if (!NV_CALL(caller, nvmlDeviceGetFieldValues, 0, &fields, caller->handle, COUNT_OF(FIELDS),
                 fields)) {
        nv_put(caller, reading, METRIC_ECC_ERRORS, NULL, NAN);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
        if (fields[i].result == NV_SUCCESS)
            put_field(&FIELDS[i], nv_typed_number(fields[i].value_type, &fields[i].value), reading);
    }
}

void nv_sensors_read(const struct nv_sensors *sensors, struct nv_caller *caller,
                     struct reading *reading)
{
    read_load(caller, reading);
    nv_read_memory(caller, reading);
    read_clocks(sensors, caller, reading);
    read_throttling(caller, reading);
    read_temperature(sensors, caller, reading);
    for (unsigned fan = 0; fan < sensors->fan_count; fan++)
        read_fan(caller, fan, reading);
    read_fields(caller, reading);
}
