#include "monitor/energy/overlap.h"

enum {
    CPU_DRAW = TRAIT_MAY_REPEAT_CPU,
    GPU_DRAW = TRAIT_MAY_REPEAT_GPU
};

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

bool overlap_may_repeat(const struct erg_device *node_sensor, const struct erg_device *device)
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
                   overlap_may_repeat(node_sensor, device)) {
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
        else if (overlap_may_repeat(node_sensor, device))
            values_set(&device->values, METRIC_IN_TOTAL, NULL, false);
    }
}

void overlap_choose(struct erg_snapshot *snapshot)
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

bool overlap_node_sensor_is_missed(const struct erg_snapshot *snapshot,
                                   const struct erg_device *node_sensor)
{
    struct weights weights = weigh(snapshot, node_sensor);
    return weights.group > weights.others;
}
