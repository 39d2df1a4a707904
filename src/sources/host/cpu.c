/* A CPU package's load and temperature. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/parse.h"
#include "sources/host/parts.h"
#include "sources/linux/hwmon.h"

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

/* The buffer grows until it holds the CPUs' lines; the long ones after them are not needed. */
static int read_stat(struct os *os, char **text, size_t *size)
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

int cpu_each_line(struct os *os, char **text, size_t *size, cpu_line_fn *visit, void *context)
{
    int error = read_stat(os, text, size);
    char *cursor = *text;
    for (char *line; !error && (line = text_next(&cursor, '\n'));) {
        const char *name = text_next(&line, ' ');
        int cpu = name ? parse_numbered(name, "cpu", "") : -1;
        if (cpu >= 0 && cpu < CPU_LIMIT)
            visit(context, (unsigned)cpu, line);
    }
    return error;
}

struct tally {
    const struct host_detail *package;
    struct raw_counter counter;
    unsigned cpu_count;
    bool garbled;
};

static void add_ticks(void *context, unsigned cpu, const char *text)
{
    struct tally *tally = context;
    if (!(tally->package->cpus[cpu / 8] >> cpu % 8 & 1))
        return;
    uint64_t ticks;
    int column = USER;
    for (; column < COLUMNS && scan_u64(&text, &ticks); column++) {
        tally->counter.clock += ticks;
        tally->counter.count += column == IDLE || column == IO_WAIT || column == STEAL ? 0 : ticks;
    }
    tally->cpu_count++;
    tally->garbled |= column <= IDLE;
}

void cpu_probe(struct host_device *device)
{
    rapl_probe(&device->rapl, device->os, RAPL_CPU, device->detail.package_id);
    hwmon_probe_cpu_temperature(device->os, device->detail.package_id, device->detail.package_count,
                                &device->sensors);
}

void cpu_read(struct host_device *device, struct reading *reading)
{
    struct os *os = device->os;
    struct tally tally = {.package = &device->detail,
                          .counter = {.metric = METRIC_BUSY, .scale = 1}};
    int error = cpu_each_line(os, &device->stat_text, &device->stat_size, add_ticks, &tally);
    tally.counter.time_ns = os->reading_ns(os);
    if (error || tally.garbled || !tally.counter.clock) {
        reading_put_failure(reading, METRIC_BUSY, NULL, "/proc/stat", error ? error : -EBADMSG,
                            NULL);
    } else {
        reading_put_counter(reading, &reading->counters, &tally.counter);
        reading_put(reading, METRIC_CPU_COUNT, NULL, tally.cpu_count);
    }

    sensors_read(&device->sensors, os, false, reading);
    struct missing_reading no_rapl = {
        .metric = METRIC_DOMAIN_POWER,
        .cause = "the kernel shows no RAPL counter for this package",
        .remedy = "on Intel or AMD: sudo modprobe intel_rapl_msr; most virtual "
                  "machines and Arm CPUs have none"};
    if (!device->rapl.counters.count)
        reading_put_missing(reading, &no_rapl);
}
