#include "monitor/energy/totals.h"

#include "monitor/energy/overlap.h"

/* Bounds the walk up through holders, which a recording could make circular. */
enum {
    DEEPEST_NESTING = 8
};

static bool draws_own_share(const struct erg_device *device)
{
    return device->kind != DEVICE_KIND_SYSTEM && !(device->traits & TRAIT_DISPLAY_ONLY);
}

static bool covers(const struct erg_device *wider, const char *id)
{
    return values_lists(&wider->values, METRIC_COVERS, id);
}

bool totals_encloses(const struct erg_snapshot *snapshot, const struct erg_device *outer,
                     const struct erg_device *inner)
{
    const char *id = inner->id;
    for (int depth = 0; id && depth < DEEPEST_NESTING; depth++) {
        if ((depth && text_equal(id, outer->id)) || covers(outer, id))
            return true;
        const struct erg_device *device = snapshot_find_device(snapshot, id);
        id = device ? device->part_of : NULL;
    }
    return false;
}

/*
 * Two devices can enclose each other: an APU is part of the CPU package, and its sensor covers that
 * package. Then the holder counts; and of two equals, the first.
 */
static bool prevails(const struct erg_snapshot *snapshot, const struct erg_device *outer,
                     const struct erg_device *inner)
{
    if (outer == inner || !draws_own_share(outer) || device_is_node_sensor(outer) ||
        !totals_encloses(snapshot, outer, inner))
        return false;
    if (!totals_encloses(snapshot, inner, outer))
        return true;
    if (text_equal(inner->part_of, outer->id))
        return true;
    return !text_equal(outer->part_of, inner->id) && outer < inner;
}

static bool counts(const struct erg_snapshot *snapshot, const struct erg_device *device)
{
    if (!draws_own_share(device) || device_is_node_sensor(device) ||
        !values_has(&device->values, METRIC_ENERGY))
        return false;
    ARRAY_EACH(const struct erg_device, other, &snapshot->devices) {
        if (values_has(&other->values, METRIC_ENERGY) && prevails(snapshot, other, device))
            return false;
    }
    return true;
}

static bool adds_power(const struct erg_device *device)
{
    return values_flag(&device->values, METRIC_IN_TOTAL) &&
           values_has(&device->values, METRIC_POWER);
}

/* A GPU that would count if every GPU were measured: no partition, and no second die. */
static bool is_whole_gpu(const struct erg_snapshot *snapshot, const struct erg_device *device)
{
    if (!draws_own_share(device) || device->kind == DEVICE_KIND_CPU ||
        device_is_node_sensor(device))
        return false;
    ARRAY_EACH(const struct erg_device, other, &snapshot->devices) {
        if (other->kind != DEVICE_KIND_CPU && prevails(snapshot, other, device))
            return false;
    }
    return true;
}

/* No node sensor is known to be this GPU's, but one must be if there is one for every GPU. */
static bool has_some_node_sensor(const struct erg_snapshot *snapshot, const struct erg_device *gpu)
{
    const struct erg_device *node_sensor = NULL;
    size_t node_sensors = 0, gpus = 0;
    ARRAY_EACH(const struct erg_device, other, &snapshot->devices) {
        if (device_is_node_sensor(other) && other->kind == DEVICE_KIND_GPU && adds_power(other) &&
            overlap_may_repeat(other, gpu)) {
            node_sensor = other;
            node_sensors++;
        }
    }
    ARRAY_EACH(const struct erg_device, other, &snapshot->devices)
        gpus +=
            node_sensor && overlap_may_repeat(node_sensor, other) && is_whole_gpu(snapshot, other);
    return node_sensor && node_sensors >= gpus;
}

static bool is_in_power_total(const struct erg_snapshot *snapshot, const struct erg_device *device)
{
    ARRAY_EACH(const struct erg_device, other, &snapshot->devices) {
        if (adds_power(other) && (other == device || totals_encloses(snapshot, other, device)))
            return true;
    }
    if (device_is_node_sensor(device))
        return !overlap_node_sensor_is_missed(snapshot, device);
    return device->kind != DEVICE_KIND_CPU && has_some_node_sensor(snapshot, device);
}

void totals_add_up(struct erg_snapshot *snapshot)
{
    struct erg_values *total = &snapshot->values;
    ARRAY_EACH(struct erg_device, device, &snapshot->devices)
        values_set(&device->values, METRIC_IN_TOTAL, NULL, counts(snapshot, device));
    overlap_choose(snapshot);
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (values_flag(&device->values, METRIC_IN_TOTAL)) {
            values_add(total, METRIC_POWER, NULL, values_get(&device->values, METRIC_POWER, NULL));
            values_add(total, METRIC_ENERGY, NULL,
                       values_get(&device->values, METRIC_ENERGY, NULL));
        }
    }
    values_add_word(total, METRIC_UNMEASURED, NULL, NULL);
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (draws_own_share(device) && !is_in_power_total(snapshot, device))
            values_add_word(total, METRIC_UNMEASURED, NULL, device->id);
    }
}
