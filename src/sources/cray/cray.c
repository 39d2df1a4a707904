/* The energy counters of an HPE Cray node. It is a node sensor: see sources/node_sensor.h. */
#include <errno.h>
#include <stdlib.h>

#include "base/os/files.h"
#include "base/parse.h"
#include "sources/node_sensor.h"

#define COUNTERS "/sys/cray/pm_counters"
#define ALL_CPUS "cpus"

enum {
    USUAL_SCAN_HZ = 10,
    HIGHEST_SCAN_HZ = 1000,
    HIGHEST_W = 20000
};

enum role {
    ROLE_NODE,
    ROLE_CPU,
    ROLE_MEMORY,
    ROLE_ACCELERATOR
};

struct last_read {
    int64_t read_ns;
    int64_t time_ns;   /* that the count was taken to be of */
    uint64_t stamp_us; /* 0 for none */
};

struct cray_counter {
    enum role role;
    struct os_name file;
    struct os_name device;
    struct last_read last; /* only that device's thread touches it */
};

struct cray {
    struct os *os;
    atomic_bool is_surveyed; /* the rest is constant from then on */
    struct node_survey node;
    bool has_superchips;
    int64_t period_ns;
    ARRAY(struct cray_counter) counters;
};

static bool is_present(struct os *os)
{
    return os_exists(os, COUNTERS);
}

/* Other names end in "_energy" too, and are no parts of the node. */
static bool classify(const struct cray *cray, const char *file, struct cray_counter *counter)
{
    struct short_text device;
    int accelerator = parse_numbered(file, "accel", "_energy");
    if (text_equal(file, "energy")) {
        counter->role = ROLE_NODE;
        device = short_text("system");
    } else if (text_equal(file, "cpu_energy") || text_equal(file, "memory_energy")) {
        counter->role = text_equal(file, "cpu_energy") ? ROLE_CPU : ROLE_MEMORY;
        device = short_text(cray->node.package_count == 1 ? "cpu0" : "cray/" ALL_CPUS);
    } else if (accelerator >= 0 || text_equal(file, "accel_energy")) {
        counter->role = ROLE_ACCELERATOR;
        device =
            accelerator >= 0 ? short_text("cray/accel%d", accelerator) : short_text("cray/accel");
    } else {
        return false;
    }
    text_copy(counter->device.text, sizeof counter->device.text, device.text);
    return true;
}

static bool survey(struct cray *cray, struct os *os)
{
    cray->os = os;
    uint64_t scan_hz;
    if (os_read_u64(cray->os, COUNTERS "/raw_scan_hz", &scan_hz) != 0 || !scan_hz ||
        scan_hz > HIGHEST_SCAN_HZ)
        scan_hz = USUAL_SCAN_HZ;
    cray->period_ns = NS_PER_S / (int64_t)scan_hz;
    cray->node = node_sensor_survey(cray->os);
    cray->counters.count = 0;

    bool has_memory = true;
    os_names files = os_list_names(cray->os, COUNTERS);
    ARRAY_EACH(const struct os_name, file, &files) {
        struct cray_counter counter = {.file = *file};
        cray->has_superchips |= text_equal(file->text, "cpu0_energy");
        if (classify(cray, file->text, &counter) && !ARRAY_APPEND(&cray->counters, &counter))
            has_memory = false;
    }
    free(files.items);
    return has_memory;
}

static void add_all_cpus(const struct cray *cray, struct scan *scan)
{
    struct erg_values *facts =
        node_sensor_add_unmatched(scan, "cray", ALL_CPUS, "cpu", "All CPUs and memory");
    for (unsigned i = 0; facts && i < cray->node.package_count; i++)
        values_add_word(facts, METRIC_COVERS, NULL, PATH("cpu%u", i));
}

/*
 * Nothing says which GPU has which number. An APU's figure holds its CPU, and whether a Grace
 * Hopper superchip's does is not documented.
 */
static void add_accelerator(const struct cray *cray, const char *id, struct scan *scan)
{
    const char *part = text_after(id, "cray/");
    struct erg_values *facts = node_sensor_add_unmatched(scan, "cray", part, "gpu", "Accelerator");
    if (facts && (cray->node.has_amd_apu || cray->has_superchips))
        values_add_word(facts, METRIC_OVERLAPS, NULL, "cpu");
}

static void scan_source(void *opaque, struct scan *scan)
{
    struct cray *cray = opaque;
    if (!cray->is_surveyed && !survey(cray, scan->os)) {
        scan->arena.failed = true;
        return;
    }
    cray->is_surveyed = true;
    ARRAY_EACH(const struct cray_counter, counter, &cray->counters) {
        const char *id = counter->device.text;
        if (counter->role == ROLE_NODE)
            node_sensor_add_device(scan, id, "system", "System");
        else if (counter->role == ROLE_CPU && cray->node.package_count == 1)
            node_sensor_add_device(scan, id, "cpu", "CPU");
        else if (counter->role == ROLE_CPU)
            add_all_cpus(cray, scan);
        else if (counter->role == ROLE_ACCELERATOR)
            add_accelerator(cray, id, scan);
    }
    struct missing_reading none = {.title = "Cray counters",
                                   .cause = COUNTERS " holds no energy counter here"};
    if (!cray->counters.count)
        missing_add(&scan->missing, &scan->arena, &none);
}

/* "12044825101 J 7810213855886 us", and before version 3 without the time. */
static int read_counter(struct os *os, const char *path, uint64_t *joules, uint64_t *stamp_us)
{
    char line[OS_NAME_MAX];
    int error = os_read_line(os, path, line, sizeof line);
    const char *rest = line;
    *stamp_us = 0;
    if (error || !scan_u64(&rest, joules) || !(rest = text_after(rest, " J")))
        return error ? error : -EBADMSG;
    return !*rest || (scan_u64(&rest, stamp_us) && text_equal(rest, " us")) ? 0 : -EBADMSG;
}

/*
 * Reads 250 ms apart see two updates or three, which would make a steady power swing by a fifth.
 * The stamps tell how far apart the counts really are, though on a clock of their own. Where reads
 * are more frequent than updates, the updates are seen as they come.
 */
static int64_t date_count(struct last_read *last, int64_t period_ns, int64_t read_ns,
                          uint64_t stamp_us)
{
    int64_t gap_ns = read_ns - last->read_ns;
    uint64_t stamp_gap_us = stamp_us - last->stamp_us;
    int64_t time_ns = read_ns;
    if (last->stamp_us && stamp_gap_us && gap_ns >= period_ns * 3 / 2 &&
        stamp_gap_us <= (uint64_t)((gap_ns + 2 * period_ns) / NS_PER_US)) {
        int64_t stamped_ns = last->time_ns + (int64_t)stamp_gap_us * NS_PER_US;
        time_ns = max_ns(min_ns(stamped_ns, read_ns), read_ns - period_ns * 5 / 4);
    }
    *last = (struct last_read){read_ns, time_ns, stamp_us};
    return time_ns;
}

static void put_counter(struct cray *cray, struct cray_counter *counter, struct reading *reading)
{
    static const char *const domains[] = {[ROLE_NODE] = "cray_node",
                                          [ROLE_CPU] = "cray_cpu",
                                          [ROLE_MEMORY] = "cray_memory",
                                          [ROLE_ACCELERATOR] = "cray_accel"};
    struct raw_energy energy = {
        .domain = domains[counter->role],
        .part = node_sensor_cpu_part(reading, counter->role == ROLE_MEMORY),
        .has_count = true,
        .joules_per_count = 1,
        .traits = {.most_per_s = HIGHEST_W, .period_ns = cray->period_ns},
    };
    struct short_text path = short_text(COUNTERS "/%s", counter->file.text);
    uint64_t stamp_us;
    int error = read_counter(cray->os, path.text, &energy.count, &stamp_us);
    if (error) {
        reading_put_failure(reading, METRIC_DOMAIN_POWER, energy.domain, path.text, error,
                            "ask the site's administrators to make these files readable");
        return;
    }
    energy.time_ns =
        date_count(&counter->last, cray->period_ns, cray->os->reading_ns(cray->os), stamp_us);
    reading_put_energy(reading, &energy);
}

static void read_device(void *opaque, const struct read_request *request, struct reading *reading)
{
    struct cray *cray = opaque;
    if (!cray->is_surveyed)
        return;
    ARRAY_EACH(struct cray_counter, counter, &cray->counters) {
        if (text_equal(counter->device.text, request->detail))
            put_counter(cray, counter, reading);
    }
}

static void close_source(void *opaque)
{
    struct cray *cray = opaque;
    free(cray->counters.items);
}

const struct source CRAY_SOURCE = {
    .name = "cray",
    .size = sizeof(struct cray),
    .is_node_sensor = true,
    .is_default = is_present,
    .scan = scan_source,
    .close = close_source,
    .read_device = read_device,
};
