#include "sources/nvidia/parts.h"

#include <math.h>
#include <stdlib.h>

enum {
    HISTORY_ROOM = 512
};

/* On some cards each read of the counter erases 10 ms of energy, for every program. */
static const int64_t COUNTER_GAP_NS = NS_PER_S;
/* A sample that comes a little early still gets its read; the next is then due no sooner. */
static const int64_t COUNTER_JITTER_NS = 15 * NS_PER_MS;
static const int64_t UPDATE_PERIOD_NS = 102 * NS_PER_MS;
/* Asked more often, some drivers answer with 0 or an error. */
static const int64_t USAGE_GAP_NS = 50 * NS_PER_MS;
static const int64_t HISTORY_PERIOD_NS = 20 * NS_PER_MS;
/* The history is 2.4 s long. Where it is sparser than this, as on idle boards, polling is finer. */
static const int64_t HISTORY_GAP_NS = 500 * NS_PER_MS;
static const int64_t SPARSE_HISTORY_NS = 250 * NS_PER_MS;
static const double HIGHEST_POWER_W = 5000;

struct history {
    int value_type;
    unsigned count;
    struct nv_sample samples[HISTORY_ROOM];
};

/* Measured by Yang, Adamek and Armour, "Part-time Power Measurements" (2024). */
static int64_t usage_window_ns(struct nv_caller *caller)
{
    unsigned architecture = 0;
    int capability[2] = {0};
    if (!NV_ASK(caller, nvmlDeviceGetArchitecture, &architecture))
        return NS_PER_S;
    if (architecture <= NV_DEVICE_ARCH_TURING)
        return architecture == NV_DEVICE_ARCH_TURING ? 100 * NS_PER_MS : 10 * NS_PER_MS;
    bool is_known = NV_ASK_PAIR(caller, nvmlDeviceGetCudaComputeCapability, capability);
    if (is_known && capability[0] == 8 && capability[1] == 0) /* GA100 */
        return 25 * NS_PER_MS;
    return text_after(caller->nvml->status.driver_version, "530.") ? 100 * NS_PER_MS : NS_PER_S;
}

static bool has_module_power(struct nv_caller *caller)
{
    struct nv_field field = {.id = NV_FI_DEV_POWER_AVERAGE, .scope = NV_POWER_SCOPE_MODULE};
    return NV_CALL(caller, nvmlDeviceGetFieldValues, NV_FI_DEV_POWER_AVERAGE, &field,
                   caller->handle, 1, &field) &&
           field.result == NV_SUCCESS && nv_typed_number(field.value_type, &field.value) > 0;
}

void nv_power_start(struct nv_power *power, struct nv_caller *caller)
{
    *power = (struct nv_power){.window_ns = usage_window_ns(caller),
                               .is_on_module = has_module_power(caller),
                               .counter_due_ns = power->counter_due_ns};
}

static void add_power(struct reading *reading, struct raw_energy *energy, int64_t end_ns,
                      double watts)
{
    if (watts > 0)
        ARENA_APPEND(&reading->arena, &energy->shape,
                     &(struct raw_power){.end_ns = end_ns, .watts = watts});
}

/* Gives whether the history is fine enough, and reaches up to the present. */
static bool read_history(struct nv_power *power, struct nv_caller *caller, struct reading *reading,
                         struct raw_energy *energy)
{
    struct history history = {.count = HISTORY_ROOM};
    struct os *os = caller->nvml->os;
    int64_t now_us = nv_wall_us(caller);
    int64_t now_ns = os->reading_ns(os);
    if (power->history_cursor_us > now_us)
        power->history_cursor_us = 0;
    if (!NV_CALL(caller, nvmlDeviceGetSamples, 0, &history, caller->handle, NV_TOTAL_POWER_SAMPLES,
                 (uint64_t)power->history_cursor_us, &history.value_type, &history.count,
                 history.samples) ||
        history.count > HISTORY_ROOM)
        history.count = 0;
    qsort(history.samples, history.count, sizeof *history.samples, order_u64s);
    for (const struct nv_sample *sample = history.samples; sample < history.samples + history.count;
         sample++) {
        if (sample->time_us <= (uint64_t)power->history_cursor_us ||
            sample->time_us > (uint64_t)(now_us + HISTORY_PERIOD_NS / NS_PER_US))
            continue;
        power->history_cursor_us = (int64_t)sample->time_us;
        add_power(reading, energy, now_ns - (now_us - power->history_cursor_us) * NS_PER_US,
                  nv_typed_number(history.value_type, &sample->value) / 1000);
    }
    size_t count = energy->shape.count;
    int64_t span_ns = count ? now_ns - energy->shape.items[0].end_ns : 0;
    bool is_fresh = (now_us - power->history_cursor_us) * NS_PER_US < SPARSE_HISTORY_NS;
    return is_fresh &&
           (count ? span_ns / (int64_t)count < SPARSE_HISTORY_NS / 2 : power->has_history);
}

/* A reading is half an update old. With a window longer than the gap, it tells of the middle. */
static void read_usage(const struct nv_power *power, struct nv_caller *caller,
                       struct reading *reading, struct raw_energy *energy)
{
    unsigned milliwatts = 0;
    if (!NV_ASK(caller, nvmlDeviceGetPowerUsage, &milliwatts)) {
        nv_put(caller, reading, METRIC_POWER, NULL, NAN);
        return;
    }
    int64_t gap_ns = power->shape_read_ns ? reading->time_ns - power->shape_read_ns : 0;
    int64_t lag_ns = UPDATE_PERIOD_NS / 2 + max_ns(power->window_ns - gap_ns, 0) / 2;
    add_power(reading, energy, reading->time_ns - lag_ns, nv_number_32(milliwatts) / 1000);
}

static void read_shape(struct nv_power *power, struct nv_caller *caller, struct reading *reading,
                       struct raw_energy *energy)
{
    /* A history that is missing or sparse is looked for again with each read of the counter. */
    if (power->has_history || reading->time_ns + COUNTER_JITTER_NS >= power->counter_due_ns)
        power->has_history = read_history(power, caller, reading, energy);
    if (!power->has_history) {
        energy->shape.count = 0;
        read_usage(power, caller, reading, energy);
    }
    energy->shape_period_ns = power->has_history ? HISTORY_PERIOD_NS : UPDATE_PERIOD_NS;
    energy->window_ns = power->has_history ? HISTORY_PERIOD_NS : power->window_ns;
    power->shape_read_ns = reading->time_ns;
}

static void read_counter(struct nv_power *power, struct nv_caller *caller,
                         struct raw_energy *energy)
{
    unsigned long long millijoules = 0;
    bool has_answer =
        !power->is_on_module && NV_ASK(caller, nvmlDeviceGetTotalEnergyConsumption, &millijoules);
    /* After a call that hung, the count is not of the reading's time. */
    int64_t now_ns = caller->nvml->os->reading_ns(caller->nvml->os);
    energy->has_count =
        has_answer && millijoules != NV_NO_VALUE_64 && now_ns - energy->time_ns < UPDATE_PERIOD_NS;
    energy->count = millijoules;
    power->counter_due_ns = max_ns(power->counter_due_ns, now_ns) + COUNTER_GAP_NS;
}

void nv_power_read(struct nv_power *power, struct nv_caller *caller, bool energy_only,
                   struct reading *reading)
{
    bool counter_is_due = reading->time_ns + COUNTER_JITTER_NS >= power->counter_due_ns;
    int64_t gap_ns = energy_only && power->has_history ? HISTORY_GAP_NS : USAGE_GAP_NS;
    struct raw_energy energy = power->latest;
    if (counter_is_due || reading->time_ns - power->shape_read_ns >= gap_ns) {
        energy = (struct raw_energy){
            .domain = "board",
            .time_ns = reading->time_ns,
            .joules_per_count = 1e-3,
            .traits = {.most_per_s = HIGHEST_POWER_W * 1e3, .period_ns = UPDATE_PERIOD_NS},
            .is_paced = true};
        power->latest = energy;
        read_shape(power, caller, reading, &energy);
        if (counter_is_due)
            read_counter(power, caller, &energy);
    }
    if (energy.domain)
        reading_put_energy(reading, &energy);
    reading->energy_due_ns =
        min_ns(power->counter_due_ns - COUNTER_JITTER_NS,
               power->shape_read_ns + (power->has_history ? HISTORY_GAP_NS : USAGE_GAP_NS));
    if (energy_only)
        return;
    unsigned milliwatts = 0;
    NV_ASK(caller, nvmlDeviceGetEnforcedPowerLimit, &milliwatts);
    nv_put(caller, reading, METRIC_POWER_LIMIT, NULL, nv_number_32(milliwatts) / 1000);
}
