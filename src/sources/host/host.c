/*
 * The CPU packages, and the machine as a whole.
 * The host source's scan, which sorts the logical CPUs into packages.
 */
#include <stdlib.h>

#include "base/parse.h"
#include "sources/host/parts.h"
#include "sources/source.h"

struct host_part {
    struct host_detail detail;
    struct erg_values facts;
};

struct host_source {
    struct os *os;
    bool is_surveyed;
    struct arena arena;
    ARRAY(struct host_part) parts; /* the packages by their physical id, then the system */
};

static int compare_package_ids(const void *part, const void *id)
{
    return ORDER_OF(((const struct host_part *)part)->detail.package_id, *(const unsigned *)id);
}

static struct host_part *find_or_add_package(struct host_source *source, unsigned id)
{
    size_t index = ARRAY_LOWER_BOUND(&source->parts, &id, compare_package_ids);
    if (index < source->parts.count && source->parts.items[index].detail.package_id == id)
        return &source->parts.items[index];
    struct host_part *part = ARENA_INSERT(&source->arena, &source->parts, index);
    if (part)
        part->detail.package_id = id;
    return part;
}

static void place_cpu(void *context, unsigned cpu, const char *ticks)
{
    (void)ticks;
    struct host_source *source = context;
    uint64_t id = 0;
    os_read_u64(source->os, PATH("/sys/devices/system/cpu/cpu%u/topology/physical_package_id", cpu),
                &id);
    struct host_part *part = find_or_add_package(source, (unsigned)id);
    if (part)
        part->detail.cpus[cpu / 8] |= (uint8_t)(1U << cpu % 8);
}

static void find_packages(struct host_source *source)
{
    char *text = NULL;
    size_t size = 0;
    cpu_each_line(source->os, &text, &size, place_cpu, source);
    free(text);

    /* A container may be shown only some of the CPUs, and yet every package's energy. */
    os_names zones = os_list_names(source->os, POWERCAP_DIRECTORY);
    ARRAY_EACH(const struct os_name, zone, &zones) {
        int id = rapl_package_of_zone(source->os, zone->text);
        if (id >= 0)
            find_or_add_package(source, (unsigned)id);
    }
    free(zones.items);
}

static void describe(struct host_source *source, struct host_part *part, const char *id,
                     const char *name)
{
    part->facts.arena = &source->arena;
    values_set_text(&part->facts, METRIC_ID, id);
    values_set_text(&part->facts, METRIC_KIND, part->detail.is_system ? "system" : "cpu");
    values_set_text(&part->facts, METRIC_NAME, name);
}

static void survey(struct host_source *source)
{
    char cpuinfo[1024];
    char model[OS_NAME_MAX];
    os_read_text(source->os, "/proc/cpuinfo", cpuinfo, sizeof cpuinfo);
    bool has_model = find_line_text(cpuinfo, "model name\t:", model, sizeof model);

    find_packages(source);
    for (size_t i = 0; i < source->parts.count; i++) {
        source->parts.items[i].detail.package_count = (unsigned)source->parts.count;
        describe(source, &source->parts.items[i], PATH("cpu%zu", i), has_model ? model : "CPU");
    }
    bool has_system = source->parts.count || os_exists(source->os, "/proc/meminfo");
    struct host_part *system = has_system ? ARENA_PUSH(&source->arena, &source->parts) : NULL;
    if (system) {
        system->detail.is_system = true;
        describe(source, system, "system", "System");
    }
    source->is_surveyed = true;
}

static void scan_source(void *opaque, struct scan *scan)
{
    struct host_source *source = opaque;
    if (!source->is_surveyed)
        survey(source);
    scan->arena.failed = source->arena.failed;
    ARRAY_EACH(const struct host_part, part, &source->parts) {
        struct found_device found = {.facts = &part->facts,
                                     .rank = part->detail.is_system ? RANK_SYSTEM : RANK_CPU,
                                     .detail_size = sizeof part->detail};
        struct host_detail *detail = scan_add_device(scan, &found);
        if (detail)
            *detail = part->detail;
    }
}

static void *open_source(struct os *os)
{
    struct host_source *source = calloc(1, sizeof *source);
    if (source)
        source->os = os;
    return source;
}

static void close_source(void *opaque)
{
    struct host_source *source = opaque;
    arena_release(&source->arena);
    free(source);
}

static void *open_device(void *source, const void *detail)
{
    struct host_device *device = calloc(1, sizeof *device);
    if (!device)
        return NULL;
    device->os = ((struct host_source *)source)->os;
    device->detail = *(const struct host_detail *)detail;
    if (device->detail.is_system)
        system_probe(device);
    else
        cpu_probe(device);
    return device;
}

static void read_device(void *opaque, const struct read_request *request, struct reading *reading)
{
    struct host_device *device = opaque;
    rapl_read(&device->rapl, device->os, reading);
    if (request->energy_only)
        return;
    if (device->detail.is_system)
        system_read(device, reading);
    else
        cpu_read(device, reading);
}

static void close_device(void *opaque)
{
    struct host_device *device = opaque;
    for (size_t i = 0; i < device->controller_count; i++)
        pmu_close(&device->controllers[i].pmu);
    rapl_release(&device->rapl);
    sensors_release(&device->sensors);
    free(device->stat_text);
    free(device);
}

const struct source HOST_SOURCE = {
    .name = "host",
    .is_default = os_is_linux,
    .open = open_source,
    .scan = scan_source,
    .close = close_source,
    .open_device = open_device,
    .read_device = read_device,
    .close_device = close_device,
};
