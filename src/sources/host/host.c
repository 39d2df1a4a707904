/*
 * The CPU packages, and the machine as a whole.
 * The host source's scan, which sorts the logical CPUs into packages.
 */
#include <stdlib.h>

#include "base/parse.h"
#include "sources/host/parts.h"
#include "sources/linux/pci.h"
#include "sources/source.h"

struct host_source {
    struct os *os; /* NULL until the first scan */
    char model[OS_NAME_MAX];
    struct arena arena;
    ARRAY(struct host_detail) packages; /* by their physical id */
    bool has_system;
};

static int compare_package_ids(const void *package, const void *id)
{
    return ORDER_OF(((const struct host_detail *)package)->package_id, *(const unsigned *)id);
}

static struct host_detail *find_or_add_package(struct host_source *source, unsigned id)
{
    size_t index = ARRAY_LOWER_BOUND(&source->packages, &id, compare_package_ids);
    if (index < source->packages.count && source->packages.items[index].package_id == id)
        return &source->packages.items[index];
    struct host_detail *package = ARENA_INSERT(&source->arena, &source->packages, index);
    if (package)
        package->package_id = id;
    return package;
}

static void find_packages(struct host_source *source)
{
    char *text = NULL;
    size_t size = 0;
    int error = cpu_read_stat(source->os, &text, &size);
    char *cursor = text;
    const char *ticks;
    for (int cpu; !error && (cpu = cpu_next_line(&cursor, &ticks)) >= 0;) {
        struct host_detail *package =
            find_or_add_package(source, package_of_cpu(source->os, (unsigned)cpu));
        if (package)
            package->cpus[cpu / 8] |= (uint8_t)(1U << cpu % 8);
    }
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

unsigned host_count_packages(struct os *os)
{
    struct host_source source = {.os = os};
    find_packages(&source);
    arena_release(&source.arena);
    return (unsigned)source.packages.count;
}

static void survey(struct host_source *source, struct os *os)
{
    char cpuinfo[1024];
    source->os = os;
    os_read_text(os, "/proc/cpuinfo", cpuinfo, sizeof cpuinfo);
    if (!find_line_text(cpuinfo, "model name\t:", source->model, sizeof source->model))
        text_copy(source->model, sizeof source->model, "CPU");
    find_packages(source);
    source->has_system = source->packages.count || os_exists(os, "/proc/meminfo");
}

static void add_part(struct scan *scan, const char *id, const char *name,
                     const struct host_detail *detail)
{
    struct found_device found = {.id = id,
                                 .kind = detail->is_system ? "system" : "cpu",
                                 .name = name,
                                 .rank = detail->is_system ? RANK_SYSTEM : RANK_CPU,
                                 .detail = detail,
                                 .detail_size = sizeof *detail};
    scan_add_device(scan, &found);
}

static void scan_source(void *opaque, struct scan *scan)
{
    struct host_source *source = opaque;
    if (!source->os)
        survey(source, scan->os);
    scan->arena.failed = source->arena.failed;
    for (size_t i = 0; i < source->packages.count; i++) {
        source->packages.items[i].package_count = (unsigned)source->packages.count;
        add_part(scan, TEXT("cpu%zu", i), source->model, &source->packages.items[i]);
    }
    if (source->has_system)
        add_part(scan, "system", "System", &(struct host_detail){.is_system = true});
}

static void close_source(void *opaque)
{
    struct host_source *source = opaque;
    arena_release(&source->arena);
}

static bool open_device(void *opaque, const struct read_request *request)
{
    struct host_device *device = opaque;
    device->os = request->os;
    device->detail = *(const struct host_detail *)request->detail;
    if (device->detail.is_system)
        system_probe(device);
    else
        cpu_probe(device);
    return true;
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
    arena_release(&device->sensors.arena);
    free(device->stat_text);
}

const struct source HOST_SOURCE = {
    .name = "host",
    .size = sizeof(struct host_source),
    .device_size = sizeof(struct host_device),
    .is_default = os_is_linux,
    .scan = scan_source,
    .close = close_source,
    .open_device = open_device,
    .read_device = read_device,
    .close_device = close_device,
};
