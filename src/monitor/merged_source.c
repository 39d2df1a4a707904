#include "monitor/merged_source.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

struct joint {
    struct source source; /* under the primary's name */
    struct instance *primary;
    struct instance *meters[JOINT_METER_LIMIT];
    size_t meter_count;
};

/* The primary's own detail follows it. */
struct joint_detail {
    alignas(max_align_t) char id[OS_NAME_MAX];
};

struct joint_device {
    struct joint *joint;
    void *primary;
};

static void scan_source(void *opaque, struct scan *scan)
{
    const struct instance *primary = ((struct joint *)opaque)->primary;
    primary->source->scan(primary->state, scan);
    ARRAY_EACH(struct found_device, found, &scan->devices) {
        struct joint_detail *detail =
            arena_alloc(&scan->arena, sizeof *detail + found->detail_size);
        if (scan->arena.failed)
            return;
        text_copy(detail->id, sizeof detail->id, values_text(found->facts, METRIC_ID));
        memcpy(detail + 1, found->detail, found->detail_size);
        found->detail = detail;
        found->detail_size += sizeof *detail;
    }
}

static void close_source(void *opaque)
{
    struct joint *joint = opaque;
    instance_release(joint->primary);
    for (size_t i = 0; i < joint->meter_count; i++)
        instance_release(joint->meters[i]);
    free(joint);
}

static void *open_device(void *opaque, const void *detail)
{
    struct joint *joint = opaque;
    struct joint_device *device = malloc(sizeof *device);
    if (!device)
        return NULL;
    device->joint = joint;
    device->primary = joint->primary->source->open_device(joint->primary->state,
                                                          (const struct joint_detail *)detail + 1);
    if (device->primary)
        return device;
    free(device);
    return NULL;
}

/* The primary's domains come first, so a meter's count only where those do not work. */
static void read_device(void *opaque, const struct read_request *request, struct reading *reading)
{
    const struct joint_device *device = opaque;
    const struct joint *joint = device->joint;
    const struct joint_detail *detail = request->detail;
    struct read_request passed = *request;
    passed.detail = detail + 1;
    joint->primary->source->read_device(device->primary, &passed, reading);
    passed.detail = detail->id;
    for (size_t i = 0; i < joint->meter_count; i++)
        joint->meters[i]->source->read_device(joint->meters[i]->state, &passed, reading);
}

static void close_device(void *opaque)
{
    struct joint_device *device = opaque;
    device->joint->primary->source->close_device(device->primary);
    free(device);
}

static void *open_source(struct os *os)
{
    (void)os;
    return calloc(1, sizeof(struct joint));
}

struct instance *joint_open(struct instance *primary, struct instance *const *meters, size_t count)
{
    static const struct source JOINT_SOURCE = {
        .open = open_source,
        .scan = scan_source,
        .close = close_source,
        .open_device = open_device,
        .read_device = read_device,
        .close_device = close_device,
    };
    struct instance *instance = instance_open(&JOINT_SOURCE, primary->os);
    if (!instance)
        return NULL;
    struct joint *joint = instance->state;
    joint->source = JOINT_SOURCE;
    joint->source.name = primary->source->name;
    joint->primary = instance_retain(primary);
    for (size_t i = 0; i < count && i < JOINT_METER_LIMIT; i++)
        joint->meters[joint->meter_count++] = instance_retain(meters[i]);
    instance->source = &joint->source;
    return instance;
}
