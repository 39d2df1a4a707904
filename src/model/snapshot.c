#include "model/snapshot.h"

#include <math.h>
#include <stdlib.h>

enum {
    USUAL_CLIENT_VALUES = 32
};

struct erg_snapshot *snapshot_new(void)
{
    struct erg_snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (snapshot)
        snapshot->values.arena = &snapshot->arena;
    return snapshot;
}

struct erg_device *snapshot_add_device(struct erg_snapshot *snapshot)
{
    struct erg_device *device = ARENA_PUSH(&snapshot->arena, &snapshot->devices);
    if (device)
        device->values.arena = &snapshot->arena;
    return device;
}

struct erg_client *device_add_client(struct erg_device *device)
{
    struct erg_client *client = ARENA_PUSH(device->values.arena, &device->clients);
    if (!client)
        return NULL;
    *client = (struct erg_client){.values.arena = device->values.arena};
    values_reserve(&client->values, USUAL_CLIENT_VALUES);
    return client;
}

struct erg_client *device_add_correction(struct erg_device *device)
{
    struct erg_client *correction = ARENA_PUSH(device->values.arena, &device->corrections);
    if (correction)
        correction->values.arena = device->values.arena;
    return correction;
}

void snapshot_free(struct erg_snapshot *snapshot)
{
    if (snapshot)
        arena_release(&snapshot->arena);
    free(snapshot);
}

static void round_values(struct erg_values *values)
{
    ARRAY_EACH(struct erg_value, value, &values->list) {
        double scale = pow(10, metric_unit(value->metric)->decimals);
        value->number = round(value->number * scale) / scale;
    }
}

void snapshot_round(struct erg_snapshot *snapshot)
{
    round_values(&snapshot->values);
    ARRAY_EACH(struct erg_device, device, &snapshot->devices)
        round_values(&device->values);
}

bool device_add_point(struct erg_device *device, struct energy_point point)
{
    struct energy_point *added = ARENA_PUSH(device->values.arena, &device->points);
    if (added)
        *added = point;
    return added;
}

const char *device_id(const struct erg_device *device)
{
    return values_text(&device->values, METRIC_ID);
}

const struct erg_device *snapshot_find_device(const struct erg_snapshot *snapshot, const char *id)
{
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (id && text_equal(device_id(device), id))
            return device;
    }
    return NULL;
}

bool device_is_kind(const struct erg_device *device, const char *kind)
{
    return text_equal(values_text(&device->values, METRIC_KIND), kind);
}

bool device_has_tiers(const struct erg_device *device)
{
    return device && device_is_kind(device, "cpu") &&
           values_has(&device->values, METRIC_CORE_COUNT);
}

bool device_is_accelerator(const struct erg_device *device)
{
    return (device_is_kind(device, "gpu") || device_is_kind(device, "npu")) &&
           !values_flag(&device->values, METRIC_DISPLAY_ONLY);
}

bool snapshot_has_accelerator(const struct erg_snapshot *snapshot)
{
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (device_is_accelerator(device))
            return true;
    }
    return false;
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
           text_equal(values_text(&device->values, METRIC_ENERGY_METHOD), "integrated");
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
    struct missing_reading *added = copy.cause ? ARENA_PUSH(arena, missing) : NULL;
    if (added)
        *added = copy;
}
