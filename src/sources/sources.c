#include "sources/source.h"

#include <string.h>

const struct source *const SOURCES[] = {
#define SOURCE(name) &(name),
#include "sources/sources.def"
#undef SOURCE
    NULL,
};

const struct driver_files *sources_driver_files(size_t index)
{
    return SOURCES[index] ? &SOURCES[index]->files : NULL;
}

struct erg_values *scan_add_device(struct scan *scan, const struct found_device *device)
{
    struct erg_values *facts = arena_alloc(&scan->arena, sizeof *facts);
    void *detail = arena_alloc(&scan->arena, device->detail_size);
    struct found_device *added =
        facts && detail ? ARENA_APPEND(&scan->arena, &scan->devices, device) : NULL;
    if (!added)
        return NULL;
    facts->arena = &scan->arena;
    if (device->facts)
        values_merge(facts, device->facts);
    values_set_text(facts, METRIC_ID, device->id);
    values_set_text(facts, METRIC_KIND, device->kind);
    values_set_text(facts, METRIC_NAME, device->name);
    if (device->detail)
        memcpy(detail, device->detail, device->detail_size);
    added->facts = facts;
    added->detail = detail;
    return facts;
}
