/*
 * The CPU packages, with their load and temperature, and the machine as a whole: memory, swap, the
 * memory controllers' traffic and platform power. The scan sorts the logical CPUs into packages.
 */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/parse.h"
#include "sources/linux/hwmon.h"
#include "sources/linux/memory.h"
#include "sources/linux/pci.h"
#include "sources/linux/rapl.h"
#include "sources/linux/remedies.h"
#include "sources/node_sensor.h"

enum {
    CPU_LIMIT = 8192,
    MEMORY_CONTROLLER_LIMIT = 4
};

struct host_detail {
    unsigned package_id; /* first, to be found by it */
    bool is_system;
    unsigned package_count;      /* of the machine; at least 1 */
    uint8_t cpus[CPU_LIMIT / 8]; /* a bit for each logical CPU of the package */
};

/* A memory controller's PMU, with its events for reads and for writes. */
struct memory_controller {
    struct pmu pmu;
    double bytes_per_count;
};

struct host_device {
    struct os *os;
    struct host_detail detail;
    struct rapl rapl;
    struct sensors sensors;
    char *stat_text;
    size_t stat_size;
    struct memory_controller controllers[MEMORY_CONTROLLER_LIMIT];
    size_t controller_count;
    int controller_error;
};

/* Columns of /proc/stat. Later ones, for guests, repeat time that is already in USER and NICE. */
enum {
    USER,
    NICE,
    SYSTEM,
    IDLE,
    IO_WAIT,
    IRQ,
    SOFT_IRQ,
    STEAL,
    COLUMNS
};
enum {
    FIRST_STAT_BYTES = 4096,
    MOST_STAT_BYTES = CPU_LIMIT * 256
};

enum {
    DIRECTIONS = 2
};

struct host_source {
    struct os *os; /* NULL until the first scan */
    char model[OS_NAME_MAX];
    struct arena arena;
    ARRAY(struct host_detail) packages; /* by their physical id */
    bool has_system;
};

/*
 * Reads /proc/stat into a buffer that grows until it holds the lines of all CPUs. The long lines
 * after those of the CPUs are not needed.
 */
static int cpu_read_stat(struct os *os, char **text, size_t *size)
{
    for (size_t wanted = *size ? *size : FIRST_STAT_BYTES;; wanted *= 2) {
        if (wanted > *size) {
            char *larger = realloc(*text, wanted);
            if (!larger)
                return -ENOMEM;
            *text = larger;
            *size = wanted;
        }
        int length = os_read_text(os, "/proc/stat", *text, *size);
        if (length < (int)*size - 1 || strstr(*text, "\nintr"))
            return length < 0 ? length : 0;
        if (wanted >= MOST_STAT_BYTES)
            return -EFBIG;
    }
}

/* Gives the N of its next "cpuN" line, and the text after that name; -1 at the end. */
static int cpu_next_line(char **cursor, const char **ticks)
{
    for (char *line; (line = text_next(cursor, '\n'));) {
        const char *name = text_next(&line, ' ');
        int cpu = name ? parse_numbered(name, "cpu", "") : -1;
        *ticks = line;
        if (cpu >= 0 && cpu < CPU_LIMIT)
            return cpu;
    }
    return -1;
}

/* Gives false for a garbled line. */
static bool add_ticks(struct raw_counter *busy, const char *text)
{
    uint64_t ticks;
    int column = USER;
    for (; column < COLUMNS && scan_u64(&text, &ticks); column++) {
        busy->clock += ticks;
        busy->count += column == IDLE || column == IO_WAIT || column == STEAL ? 0 : ticks;
    }
    return column > IDLE;
}

static int read_load(struct host_device *device, struct reading *reading)
{
    struct os *os = device->os;
    int error = cpu_read_stat(os, &device->stat_text, &device->stat_size);
    struct raw_counter busy = {.metric = METRIC_BUSY, .time_ns = os->reading_ns(os), .scale = 1};
    if (error)
        return error;
    unsigned cpu_count = 0;
    char *cursor = device->stat_text;
    const char *ticks;
    for (int cpu; (cpu = cpu_next_line(&cursor, &ticks)) >= 0;) {
        if (!(device->detail.cpus[cpu / 8] >> cpu % 8 & 1))
            continue;
        if (!add_ticks(&busy, ticks))
            return -EBADMSG;
        cpu_count++;
    }
    if (!cpu_count)
        return -EBADMSG;
    if (busy.clock)
        reading_put_counter(reading, &reading->counters, &busy);
    else
        reading_put_cause(reading, METRIC_BUSY, NULL,
                          "/proc/stat counts no time, as in a sandbox such as gVisor");
    reading_put(reading, METRIC_CPU_COUNT, NULL, cpu_count);
    return 0;
}

static void cpu_probe(struct host_device *device)
{
    rapl_probe(&device->rapl, device->os, RAPL_CPU, device->detail.package_id);
    hwmon_probe_cpu_temperature(device->os, device->detail.package_id, device->detail.package_count,
                                &device->sensors);
}

static void cpu_read(struct host_device *device, struct reading *reading)
{
    int error = read_load(device, reading);
    if (error)
        reading_put_failure(reading, METRIC_BUSY, NULL, "/proc/stat", error, NULL);
    sensors_read(&device->sensors, device->os, false, reading);
    struct missing_reading no_rapl = {
        .metric = METRIC_DOMAIN_POWER,
        .cause = "the kernel shows no RAPL counter for this package",
        .remedy = "on Intel or AMD: sudo modprobe intel_rapl_msr; most virtual "
                  "machines and Arm CPUs have none"};
    if (!device->rapl.counters.count)
        reading_put_missing(reading, &no_rapl);
}

/* The scale leads to MiB. */
static int open_controller(struct host_device *device, const char *name, const char *event_suffix)
{
    static const char *const events[DIRECTIONS] = {"data_read", "data_write"};
    struct memory_controller *controller = &device->controllers[device->controller_count];
    int error = pmu_find(&controller->pmu, device->os, name);
    for (size_t i = 0; error >= 0 && i < DIRECTIONS; i++) {
        uint64_t config;
        double scale = 0;
        error = pmu_describe_event(&controller->pmu, PATH("%s%s", events[i], event_suffix), &config,
                                   &scale);
        if (!error)
            error = pmu_add_event(&controller->pmu, config);
        controller->bytes_per_count = scale * 1024 * 1024;
    }
    if (error >= 0) {
        device->controller_count++;
        return 0;
    }
    pmu_close(&controller->pmu);
    if (error != -ENOENT)
        device->controller_error = error;
    return error;
}

static void system_probe(struct host_device *device)
{
    rapl_probe(&device->rapl, device->os, RAPL_PLATFORM, 0);
    if (open_controller(device, "uncore_imc", "s") != -ENOENT)
        return;
    for (int i = 0; i < MEMORY_CONTROLLER_LIMIT; i++)
        open_controller(device, PATH("uncore_imc_free_running_%d", i), "");
}

static int read_traffic(const struct host_device *device, struct reading *reading)
{
    struct raw_counter sums[DIRECTIONS] = {{.label = "read"}, {.label = "write"}};
    for (size_t i = 0; i < device->controller_count; i++) {
        struct pmu_counts counts;
        int error = pmu_read(&device->controllers[i].pmu, &counts);
        if (error)
            return error;
        for (size_t direction = 0; direction < DIRECTIONS; direction++) {
            struct raw_counter *sum = &sums[direction];
            sum->metric = METRIC_MEMORY_TRAFFIC;
            sum->count += counts.values[direction];
            sum->clock = counts.enabled_ns;
            sum->time_ns = counts.time_ns;
            sum->scale = device->controllers[i].bytes_per_count * 1e9;
        }
    }
    for (size_t direction = 0; device->controller_count && direction < DIRECTIONS; direction++)
        reading_put_counter(reading, &reading->counters, &sums[direction]);
    return 0;
}

static void put_known(struct reading *reading, enum metric metric, const char *label, double bytes)
{
    if (!isnan(bytes))
        reading_put(reading, metric, label, bytes);
}

static void system_read(struct host_device *device, struct reading *reading)
{
    struct main_memory memory;
    int error = main_memory_read(device->os, &memory);
    put_known(reading, METRIC_MEMORY_TOTAL, "system", memory.total_bytes);
    put_known(reading, METRIC_MEMORY_USED, "system", memory.total_bytes - memory.available_bytes);
    put_known(reading, METRIC_SWAP_TOTAL, NULL, memory.swap_total_bytes);
    put_known(reading, METRIC_SWAP_USED, NULL, memory.swap_total_bytes - memory.swap_free_bytes);
    if (!values_has(&reading->values, METRIC_MEMORY_USED))
        reading_put_failure(reading, METRIC_MEMORY_USED, NULL, "/proc/meminfo",
                            error ? error : -EBADMSG, NULL);

    error = device->controller_error ? device->controller_error : read_traffic(device, reading);
    if (error)
        reading_put_failure(reading, METRIC_MEMORY_TRAFFIC, NULL, "the perf PMU 'uncore_imc'",
                            error, REMEDY_PERF_EVENTS);
}

static struct host_detail *find_or_add_package(struct host_source *source, unsigned id)
{
    return ARENA_INTERN(&source->arena, &source->packages, order_unsigneds,
                        &(struct host_detail){.package_id = id});
}

static void find_packages(struct host_source *source)
{
    char *text = NULL;
    size_t size = 0;
    int error = cpu_read_stat(source->os, &text, &size);
    char *cursor = text;
    const char *ticks;
    bool is_guess = false;
    for (int cpu; !error && (cpu = cpu_next_line(&cursor, &ticks)) >= 0;) {
        struct host_detail *package =
            find_or_add_package(source, package_of_cpu(source->os, (unsigned)cpu, &is_guess));
        if (package)
            package->cpus[cpu / 8] |= (uint8_t)(1U << cpu % 8);
    }
    free(text);
    /* With one CPU in the wrong package, two counts and two loads would be wrong. */
    for (size_t i = 0; is_guess && source->packages.count > 1 && i < source->packages.count; i++)
        memset(source->packages.items[i].cpus, 0, sizeof source->packages.items[i].cpus);

    /* A container may be shown only some of the CPUs, and yet every package's energy. */
    for (struct os_walk zone = os_walk(source->os, POWERCAP_DIRECTORY); os_walk_next(&zone);) {
        int id = rapl_package_of_zone(source->os, zone.name);
        if (id >= 0)
            find_or_add_package(source, (unsigned)id);
    }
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
