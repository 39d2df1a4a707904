#include "model/device.h"

#include <math.h>
#include <string.h>

const struct sensor_warning SENSOR_WARNINGS[] = {
    {"energy_jump", "its energy counter jumped by more than is possible, and was not believed"},
    {"energy_reset", "its energy counter fell back, or started again"},
    {"energy_freeze", "its energy counter stood still for a time"},
    {"power_spike", "it gave a power that it cannot draw, which was not believed"},
    {"energy_disagreement", "its energy counter and its readings of power differ by more than 5%"},
    {0},
};

enum {
    USUAL_CLIENT_VALUES = 34
};

static const char *const KINDS[] = {NULL, "gpu", "npu", "cpu", "system"};
static const char *const STATES[] = {"active", "asleep", "resting", "stale", "lost", NULL};
static const char *const ENERGY_METHODS[] = {NULL, "counter", "integrated"};
static const char *const BUSY_METHODS[] = {NULL, "driver", "clients", "visible_clients"};
static const char *const ROLES[] = {"hidden", "other", "visible", "used", "always"};

const char *device_kind_name(enum device_kind kind)
{
    return KINDS[kind];
}

const char *device_state_name(enum device_state state)
{
    return STATES[state];
}

const char *energy_method_name(enum energy_method method)
{
    return ENERGY_METHODS[method];
}

void device_set_state(struct erg_device *device, enum device_state state)
{
    device->state = state;
    values_set_text(&device->values, METRIC_STATE, STATES[state]);
}

void device_set_energy_method(struct erg_device *device, enum energy_method method)
{
    device->energy_method = method;
    values_set_text(&device->values, METRIC_ENERGY_METHOD, ENERGY_METHODS[method]);
}

void device_set_busy_method(struct erg_device *device, enum busy_method method)
{
    device->busy_method = method;
    values_set_text(&device->values, METRIC_BUSY_METHOD, BUSY_METHODS[method]);
}

void device_set_engine_busy_method(struct erg_device *device, enum busy_method method)
{
    device->engine_busy_method = method;
    values_set_text(&device->values, METRIC_ENGINE_BUSY_METHOD, BUSY_METHODS[method]);
}

void device_set_role(struct erg_device *device, enum command_role role)
{
    device->role = role;
    values_set_text(&device->values, METRIC_COMMAND_ROLE, ROLES[role]);
}

#define PARSE(metric, words, otherwise)                                                            \
    text_place(values_text(values, metric), words, COUNT_OF(words), otherwise)

/* The id of a CPU package is "cpu" and its number. */
static unsigned count_cpus_in(const char *ids)
{
    unsigned count = 0;
    for (; ids && (ids = strstr(ids, KINDS[DEVICE_KIND_CPU])); ids++)
        count++;
    return count;
}

void device_parse_values(struct erg_device *device)
{
    const struct erg_values *values = &device->values;
    device->id = values_text(values, METRIC_ID);
    device->part_of = values_text(values, METRIC_PART_OF);
    device->kind = PARSE(METRIC_KIND, KINDS, DEVICE_KIND_UNKNOWN);
    device->state = PARSE(METRIC_STATE, STATES, STATE_UNKNOWN);
    device->energy_method = PARSE(METRIC_ENERGY_METHOD, ENERGY_METHODS, ENERGY_UNMEASURED);
    device->busy_method = PARSE(METRIC_BUSY_METHOD, BUSY_METHODS, BUSY_UNMEASURED);
    device->engine_busy_method = PARSE(METRIC_ENGINE_BUSY_METHOD, BUSY_METHODS, BUSY_UNMEASURED);
    device->role = PARSE(METRIC_COMMAND_ROLE, ROLES, ROLE_ALWAYS);
    device->covered_cpu_count = count_cpus_in(values_text(values, METRIC_COVERS));
    if (values_flag(values, METRIC_DISPLAY_ONLY))
        device->traits |= TRAIT_DISPLAY_ONLY;
    if (count_cpus_in(device->part_of))
        device->traits |= TRAIT_IN_CPU;
    if (values_lists(values, METRIC_OVERLAPS, KINDS[DEVICE_KIND_CPU]))
        device->traits |= TRAIT_MAY_REPEAT_CPU;
    if (values_lists(values, METRIC_OVERLAPS, KINDS[DEVICE_KIND_GPU]))
        device->traits |= TRAIT_MAY_REPEAT_GPU;
}

struct erg_client *device_add_client(struct erg_device *device)
{
    struct erg_client client = {.values.arena = device->values.arena};
    values_reserve(&client.values, USUAL_CLIENT_VALUES);
    return ARENA_APPEND(device->values.arena, &device->clients, &client);
}

struct erg_client *device_add_correction(struct erg_device *device)
{
    struct erg_client correction = {.values.arena = device->values.arena};
    return ARENA_APPEND(device->values.arena, &device->corrections, &correction);
}

bool device_add_point(struct erg_device *device, struct energy_point point)
{
    return ARENA_APPEND(device->values.arena, &device->points, &point);
}

bool device_has_tiers(const struct erg_device *device)
{
    return device && device->kind == DEVICE_KIND_CPU &&
           values_has(&device->values, METRIC_CORE_COUNT);
}

bool device_is_accelerator(const struct erg_device *device)
{
    return (device->kind == DEVICE_KIND_GPU || device->kind == DEVICE_KIND_NPU) &&
           !(device->traits & TRAIT_DISPLAY_ONLY);
}

bool device_is_node_sensor(const struct erg_device *device)
{
    return device->traits & (TRAIT_MAY_REPEAT_CPU | TRAIT_MAY_REPEAT_GPU);
}

double device_awake_ratio(const struct erg_device *device)
{
    struct value_range residencies = values_of(&device->values, METRIC_IDLE);
    double awake = NAN;
    ARRAY_EACH(const struct erg_value, residency, &residencies)
        awake = fmax(awake, 1 - residency->number);
    return awake;
}

bool device_energy_follows_power(const struct erg_device *device)
{
    return values_has(&device->values, METRIC_ENERGY_ADJUSTMENT) ||
           device->energy_method == ENERGY_INTEGRATED;
}

const char *missing_title(const struct missing_reading *item)
{
    return item->title ? item->title : metric_info(item->metric)->title;
}

void missing_add(missing_readings *missing, struct arena *arena, const struct missing_reading *item)
{
    ARRAY_EACH(const struct missing_reading, known, missing) {
        bool same_subject = !item->label || text_equal(known->label, item->label);
        if (same_subject && text_equal(missing_title(known), missing_title(item)))
            return;
    }
    struct missing_reading copy = *item;
    copy.label = arena_copy(arena, item->label);
    copy.title = arena_copy(arena, item->title);
    copy.cause = arena_copy(arena, item->cause);
    copy.remedy = arena_copy(arena, item->remedy);
    if (copy.cause)
        ARENA_APPEND(arena, missing, &copy);
}
