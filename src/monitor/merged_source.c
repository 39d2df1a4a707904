#include "monitor/merged_source.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

struct merged_source {
    struct source source; /* under the primary's name */
    struct open_source *primary;
    struct open_source *node_sensors[MOST_NODE_SENSORS];
    size_t node_sensor_count;
};

/* The primary's own detail follows it. */
struct merged_detail {
    alignas(max_align_t) char id[OS_NAME_MAX];
};

struct merged_device {
    struct merged_source *merged;
    void *primary;
};

static void scan_source(void *opaque, struct scan *scan)
{
    const struct open_source *primary = ((struct merged_source *)opaque)->primary;
    primary->source->scan(primary->state, scan);
    ARRAY_EACH(struct found_device, found, &scan->devices) {
        struct merged_detail *detail =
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
    struct merged_source *merged = opaque;
    open_source_release(merged->primary);
    for (size_t i = 0; i < merged->node_sensor_count; i++)
        open_source_release(merged->node_sensors[i]);
    free(merged);
}

static void *open_device(void *opaque, const void *detail)
{
    struct merged_source *merged = opaque;
    struct merged_device *device = malloc(sizeof *device);
    if (!device)
        return NULL;
    device->merged = merged;
    device->primary = merged->primary->source->open_device(
        merged->primary->state, (const struct merged_detail *)detail + 1);
    if (device->primary)
        return device;
    free(device);
    return NULL;
}

/* The primary's domains come first, so a meter's count only where those do not work. */
static void read_device(void *opaque, const struct read_request *request, struct reading *reading)
{
    const struct merged_device *device = opaque;
    const struct merged_source *merged = device->merged;
    const struct merged_detail *detail = request->detail;
    struct read_request passed = *request;
    passed.detail = detail + 1;
    merged->primary->source->read_device(device->primary, &passed, reading);
    passed.detail = detail->id;
    for (size_t i = 0; i < merged->node_sensor_count; i++)
        merged->node_sensors[i]->source->read_device(merged->node_sensors[i]->state, &passed,
                                                     reading);
}

static void close_device(void *opaque)
{
    struct merged_device *device = opaque;
    device->merged->primary->source->close_device(device->primary);
    free(device);
}

static void *open_source(struct os *os)
{
    (void)os;
    return calloc(1, sizeof(struct merged_source));
}

struct open_source *merged_source_open(struct open_source *primary,
                                       struct open_source *const *node_sensors, size_t count)
{
    static const struct source MERGED_SOURCE = {
        .open = open_source,
        .scan = scan_source,
        .close = close_source,
        .open_device = open_device,
        .read_device = read_device,
        .close_device = close_device,
    };
    struct open_source *open_source = open_source_new(&MERGED_SOURCE, primary->os);
    if (!open_source)
        return NULL;
    struct merged_source *merged = open_source->state;
    merged->source = MERGED_SOURCE;
    merged->source.name = primary->source->name;
    merged->primary = open_source_retain(primary);
    for (size_t i = 0; i < count && i < MOST_NODE_SENSORS; i++)
        merged->node_sensors[merged->node_sensor_count++] = open_source_retain(node_sensors[i]);
    open_source->source = &merged->source;
    return open_source;
}
