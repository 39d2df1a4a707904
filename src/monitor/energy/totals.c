#include "monitor/energy/totals.h"

enum {
    CPU_DRAW = TRAIT_MAY_REPEAT_CPU,
    GPU_DRAW = TRAIT_MAY_REPEAT_GPU
};

/* Bounds the walk up through holders, which a recording could make circular. */
enum {
    DEEPEST_NESTING = 8
};

static bool draws_own_share(const struct erg_device *device)
{
    return device->kind != DEVICE_KIND_SYSTEM && !(device->traits & TRAIT_DISPLAY_ONLY);
}

/* An APU's sensor covers its package too, but it is the package's own. */
bool totals_shares_rail(const struct erg_device *device)
{
    return device_is_accelerator(device) && !device->part_of &&
           (device->covered_cpu_count || values_lists(&device->values, METRIC_COVERS, "soc"));
}

bool totals_encloses(const struct erg_snapshot *snapshot, const struct erg_device *outer,
                     const struct erg_device *inner)
{
    const char *id = inner->id;
    for (int depth = 0; id && depth < DEEPEST_NESTING; depth++) {
        if ((depth && text_equal(id, outer->id)) || values_lists(&outer->values, METRIC_COVERS, id))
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

/* Its sensor is a part of the package's, and so no figure for a GPU elsewhere repeats it. */
static bool is_inside_cpu(const struct erg_device *device)
{
    return device->traits & TRAIT_IN_CPU && !device->covered_cpu_count;
}

static unsigned draw_of(const struct erg_device *device)
{
    if (device_is_node_sensor(device))
        return device->traits & (CPU_DRAW | GPU_DRAW);
    if (device->kind == DEVICE_KIND_CPU || is_inside_cpu(device))
        return CPU_DRAW;
    return device->covered_cpu_count ? CPU_DRAW | GPU_DRAW : GPU_DRAW;
}

/* Whether the node sensor's figure may hold some of the device's draw. */
static bool may_repeat(const struct erg_device *node_sensor, const struct erg_device *device)
{
    unsigned shared = draw_of(node_sensor) & draw_of(device);
    const char *vendor = values_text(&node_sensor->values, METRIC_PCI_VENDOR_ID);
    const char *other_vendor = values_text(&device->values, METRIC_PCI_VENDOR_ID);
    bool may_be_same_gpu = !vendor || !other_vendor || text_equal(vendor, other_vendor);
    return shared & CPU_DRAW || (shared && may_be_same_gpu);
}

/* How many packages or GPUs its sensor measures. */
static unsigned weight_of(const struct erg_device *device)
{
    if (device->kind == DEVICE_KIND_CPU && device->covered_cpu_count)
        return device->covered_cpu_count;
    return !is_inside_cpu(device);
}

static bool is_in_group(const struct erg_device *node_sensor, const struct erg_device *device)
{
    return device_is_node_sensor(device) && device->kind == node_sensor->kind &&
           text_equal(values_text(&device->values, METRIC_DRIVER),
                      values_text(&node_sensor->values, METRIC_DRIVER));
}

struct weights {
    unsigned group;    /* the node sensors of one source and kind */
    unsigned measured; /* those of the group that give energy */
    unsigned others;   /* the devices that count now, and that the group may repeat */
};

static struct weights weigh(const struct erg_snapshot *snapshot,
                            const struct erg_device *node_sensor)
{
    struct weights weights = {0};
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (is_in_group(node_sensor, device)) {
            weights.group += weight_of(device);
            weights.measured += values_has(&device->values, METRIC_ENERGY) ? weight_of(device) : 0;
        } else if (values_flag(&device->values, METRIC_IN_TOTAL) &&
                   may_repeat(node_sensor, device)) {
            weights.others += weight_of(device);
        }
    }
    return weights;
}

static void let_group_count(struct erg_snapshot *snapshot, const struct erg_device *node_sensor)
{
    ARRAY_EACH(struct erg_device, device, &snapshot->devices) {
        if (is_in_group(node_sensor, device))
            values_set(&device->values, METRIC_IN_TOTAL, NULL,
                       values_has(&device->values, METRIC_ENERGY));
        else if (may_repeat(node_sensor, device))
            values_set(&device->values, METRIC_IN_TOTAL, NULL, false);
    }
}

/*
 * One source's node sensors of one kind form a group. Either the group counts or the devices that
 * it may repeat do, never some of each: whichever measure more, and the devices themselves in a
 * tie.
 */
static void choose_node_sensors(struct erg_snapshot *snapshot)
{
    ARRAY_EACH(const struct erg_device, node_sensor, &snapshot->devices) {
        if (!device_is_node_sensor(node_sensor) ||
            values_flag(&node_sensor->values, METRIC_IN_TOTAL) || node_sensor->role == ROLE_HIDDEN)
            continue;
        struct weights weights = weigh(snapshot, node_sensor);
        if (weights.measured > weights.others)
            let_group_count(snapshot, node_sensor);
    }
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
            may_repeat(other, gpu)) {
            node_sensor = other;
            node_sensors++;
        }
    }
    ARRAY_EACH(const struct erg_device, other, &snapshot->devices)
        gpus += node_sensor && may_repeat(node_sensor, other) && is_whole_gpu(snapshot, other);
    return node_sensor && node_sensors >= gpus;
}

static bool is_in_power_total(const struct erg_snapshot *snapshot, const struct erg_device *device)
{
    ARRAY_EACH(const struct erg_device, other, &snapshot->devices) {
        if (adds_power(other) && (other == device || totals_encloses(snapshot, other, device)))
            return true;
    }
    /* A group of node sensors is not missed if the devices that count measure as much. */
    if (device_is_node_sensor(device)) {
        struct weights weights = weigh(snapshot, device);
        return weights.group <= weights.others;
    }
    return device->kind != DEVICE_KIND_CPU && has_some_node_sensor(snapshot, device);
}

void totals_add_up(struct erg_snapshot *snapshot)
{
    struct erg_values *total = &snapshot->values;
    ARRAY_EACH(struct erg_device, device, &snapshot->devices)
        values_set(&device->values, METRIC_IN_TOTAL, NULL, counts(snapshot, device));
    choose_node_sensors(snapshot);
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (values_flag(&device->values, METRIC_IN_TOTAL)) {
            values_add(total, METRIC_POWER, NULL, values_number(&device->values, METRIC_POWER));
            values_add(total, METRIC_ENERGY, NULL, values_number(&device->values, METRIC_ENERGY));
        }
    }
    values_add_word(total, METRIC_UNMEASURED, NULL, NULL);
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (draws_own_share(device) && !is_in_power_total(snapshot, device))
            values_add_word(total, METRIC_UNMEASURED, NULL, device->id);
    }
}
