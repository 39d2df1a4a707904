/* Whatever Apple's libraries lack or fail at costs values, and never makes one up. */
#include <string.h>

#include "support_apple.h"

enum {
    SAMPLES = 3
};

static const char *const SYMBOLS[] = {
#define APPLE_FUNCTION(library, name, ...) #name,
#include "sources/apple/functions.def"
#undef APPLE_FUNCTION
    "kCFTypeArrayCallBacks", "kCFTypeDictionaryKeyCallBacks", "kCFTypeDictionaryValueCallBacks",
    "mach_task_self_"};

/* Every kind of channel and sensor, and few of each. */
static const struct sim_chip SMALL = {
    .name = "Apple M1",
    .model = "Mac1,1",
    .macos = "14.0",
    .tiers = "Performance,2,Efficiency,1",
    .clusters = {{"DIE_0_PCPU_CPU", 0, 2, "voltage-states5-sram", "600,3204"},
                 {"DIE_1_ECPU_CPU", 0, 1, "voltage-states1-sram", "600,2064"}},
    .gpu_core_count = 8,
    .gpu_levels_mhz = "0,396,1278",
    .energy_channels = "DIE_0_CPU Energy,DIE_1_CPU Energy,DRAM0_0,DRAM0_1,GPU",
    .pmp_channels = "ANE",
    .temperature_keys = "Tp01",
    .hid_sensors = "GPU MTR Temp Sensor1",
    .fan_count = 1,
};

static const enum metric COMPARED[] = {
    METRIC_DOMAIN_POWER,   METRIC_BUSY,       METRIC_SCALED_BUSY,      METRIC_ENGINE_BUSY,
    METRIC_FREQUENCY,      METRIC_CORE_COUNT, METRIC_FREQUENCY_MAX,    METRIC_ENGINE_INSTANCE_BUSY,
    METRIC_CORE_FREQUENCY, METRIC_FAN,        METRIC_TEMPERATURE,      METRIC_MEMORY_USED,
    METRIC_MEMORY_TOTAL,   METRIC_SWAP_USED,  METRIC_MEMORY_ALLOCATED, METRIC_CPU_COUNT};

/* Gives the number of values compared. */
static unsigned compare_values(const struct erg_values *values, const struct erg_values *truth,
                               const char *where)
{
    unsigned count = 0;
    for (size_t i = 0; i < COUNT_OF(COMPARED); i++) {
        struct value_range range = values_of(values, COMPARED[i]);
        ARRAY_EACH(const struct erg_value, value, &range) {
            double expected = values_get(truth, COMPARED[i], value->label);
            if (!(fabs(value->number - expected) <= 0.01 * fabs(expected) + 0.002))
                fail_msg("%s: %s %s is %g, not %g", where, metric_info(COMPARED[i])->key,
                         value->label ? value->label : "", value->number, expected);
            count++;
        }
    }
    return count;
}

static unsigned compare(const struct rig *rig, const struct erg_snapshot *truth, const char *fault)
{
    unsigned count = 0;
    ARRAY_EACH(const struct erg_device, device, &rig->snapshot->devices) {
        const struct erg_device *whole = snapshot_find_device(truth, device->id);
        struct short_text where = short_text("%s, %s", fault, device->id);
        count += compare_values(&device->values, &whole->values, where.text);
        ARRAY_EACH(const struct erg_client, client, &device->clients)
            count += compare_values(&client->values, &whole->clients.items->values, where.text);
    }
    return count;
}

/* A machine in its steady state, where every sample is like the last. */
static struct sim_apple *build(struct rig *rig, const struct sim_chip *chip)
{
    struct sim_apple *apple = apple_build(rig, chip);
    nvidia_wait(rig, 60 * NS_PER_S);
    if (chip->clpc_bundle)
        sim_apple_freeze(apple, 2 * NS_PER_S);
    return apple;
}

static struct erg_snapshot *take_truth(struct rig *rig, const struct sim_chip *chip)
{
    build(rig, chip);
    apple_sample_listed(rig);
    struct erg_snapshot *truth = rig->snapshot;
    rig->snapshot = NULL;
    return truth;
}

static void a_missing_symbol_loses_values(void **state)
{
    struct rig *rig = *state;
    struct erg_snapshot *truth = take_truth(rig, &SMALL);
    for (size_t i = 0; i < COUNT_OF(SYMBOLS); i++) {
        build(rig, &SMALL)->missing = SYMBOLS[i];
        apple_sample_listed(rig);
        assert_true(compare(rig, truth, SYMBOLS[i]) > 0);
        assert_non_null(rig_find_missing(rig, NULL, SYMBOLS[i]));
        apple_assert_clean_end(rig);
    }
    snapshot_free(truth);
}

static void one_missing_function_leaves_the_rest(void **state)
{
    struct rig *rig = *state;
    struct erg_snapshot *truth = take_truth(rig, &SMALL);
    build(rig, &SMALL);
    apple_sample_listed(rig);
    unsigned whole_count = compare(rig, truth, "nothing");
    build(rig, &SMALL)->missing = "host_statistics64";
    apple_sample_listed(rig);
    assert_int_equal(compare(rig, truth, "host_statistics64"), whole_count - 1);
    snapshot_free(truth);
}

static void a_refused_group_leaves_the_others(void **state)
{
    struct rig *rig = *state;
    build(rig, &SMALL)->refused_group = "GPU Stats";
    nvidia_sample(rig, 1);
    assert_absent(rig_device(rig, "gpu0"), FREQUENCY);
    assert_value(rig_device(rig, "gpu0"), BUSY, NULL, 0.5);
    assert_true(values_has(rig_device(rig, "gpu0"), METRIC_POWER));
    assert_true(values_has(rig_device(rig, "cpu0"), METRIC_FREQUENCY));
}

static void fail_each_call(struct rig *rig, const struct sim_chip *chip)
{
    struct erg_snapshot *truth = take_truth(rig, chip);
    unsigned long call = 1;
    for (bool is_reached = true; is_reached; call++) {
        struct sim_apple *apple = build(rig, chip);
        apple->failing_call = call;
        for (int i = 0; i < SAMPLES; i++) {
            nvidia_sample(rig, 1);
            assert_true(compare(rig, truth, PATH("call %lu", call)) > 0);
        }
        apple_assert_clean_end(rig);
        is_reached = apple->call_count >= call;
    }
    print_message("%s: %lu calls failed in turn\n", chip->macos, call - 2);
    assert_true(call > 100);
    snapshot_free(truth);
}

static void each_call_may_fail(void **state)
{
    struct sim_chip frozen = SMALL;
    frozen.macos = "27.0";
    frozen.clpc_bundle = SIM_M6.clpc_bundle;
    memcpy(frozen.clpc_ids, SIM_M6.clpc_ids, sizeof frozen.clpc_ids);
    frozen.energy_channels = "CPU Energy,DRAM,ANE";
    fail_each_call(*state, &SMALL);
    fail_each_call(*state, &frozen);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        APPLE_TEST(a_missing_symbol_loses_values),
        APPLE_TEST(one_missing_function_leaves_the_rest),
        APPLE_TEST(a_refused_group_leaves_the_others),
        APPLE_TEST(each_call_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
