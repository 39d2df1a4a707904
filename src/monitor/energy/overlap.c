#include "monitor/energy/overlap.h"

#include <string.h>

enum {
    CPU_DRAW = 1,
    GPU_DRAW = 2
};

bool device_is_node_sensor(const struct erg_device *device)
{
    return values_has(&device->values, METRIC_OVERLAPS);
}

static unsigned count_cpus_in(const struct erg_device *device, enum metric metric)
{
    const char *ids = values_text(&device->values, metric);
    unsigned count = 0;
    for (; ids && (ids = strstr(ids, "cpu")); ids++)
        count++;
    return count;
}

/* Its sensor is a part of the package's, and so no figure for a GPU elsewhere repeats it. */
static bool is_inside_cpu(const struct erg_device *device)
{
    return count_cpus_in(device, METRIC_PART_OF) && !count_cpus_in(device, METRIC_COVERS);
}

static unsigned draw_of(const struct erg_device *device)
{
    const struct erg_values *values = &device->values;
    if (device_is_node_sensor(device))
        return (values_lists(values, METRIC_OVERLAPS, "cpu") ? CPU_DRAW : 0) |
               (values_lists(values, METRIC_OVERLAPS, "gpu") ? GPU_DRAW : 0);
    if (device_is_kind(device, "cpu") || is_inside_cpu(device))
        return CPU_DRAW;
    return count_cpus_in(device, METRIC_COVERS) ? CPU_DRAW | GPU_DRAW : GPU_DRAW;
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
    unsigned packages = device_is_kind(device, "cpu") ? count_cpus_in(device, METRIC_COVERS) : 0;
    return packages ? packages : !is_inside_cpu(device);
}

static bool is_in_group(const struct erg_device *node_sensor, const struct erg_device *device)
{
    return device_is_node_sensor(device) &&
           device_is_kind(device, values_text(&node_sensor->values, METRIC_KIND)) &&
           text_equal(values_text(&device->values, METRIC_DRIVER),
                      values_text(&node_sensor->values, METRIC_DRIVER));
}

struct contest {
    unsigned group;
    unsigned measured; /* of the group */
    unsigned rivals;   /* that count now, and that the group may repeat */
};

static struct contest weigh(const struct erg_snapshot *snapshot,
                            const struct erg_device *node_sensor)
{
    struct contest contest = {0};
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (is_in_group(node_sensor, device)) {
            contest.group += weight_of(device);
            contest.measured += values_has(&device->values, METRIC_ENERGY) ? weight_of(device) : 0;
        } else if (values_flag(&device->values, METRIC_IN_TOTAL) &&
                   overlap_may_repeat(node_sensor, device)) {
            contest.rivals += weight_of(device);
        }
    }
    return contest;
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
            values_flag(&node_sensor->values, METRIC_IN_TOTAL) ||
            text_equal(values_text(&node_sensor->values, METRIC_COMMAND_ROLE), "hidden"))
            continue;
        struct contest contest = weigh(snapshot, node_sensor);
        if (contest.measured > contest.rivals)
            let_group_count(snapshot, node_sensor);
    }
}

bool overlap_node_sensor_is_missed(const struct erg_snapshot *snapshot,
                                   const struct erg_device *node_sensor)
{
    struct contest contest = weigh(snapshot, node_sensor);
    return contest.group > contest.rivals;
}
