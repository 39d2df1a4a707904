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

/* The long lines after those of the CPUs are not needed. */
int cpu_read_stat(struct os *os, char **text, size_t *size)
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

int cpu_next_line(char **cursor, const char **ticks)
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
    if (!busy.clock)
        return -EBADMSG;
    reading_put_counter(reading, &reading->counters, &busy);
    reading_put(reading, METRIC_CPU_COUNT, NULL, cpu_count);
    return 0;
}

void cpu_probe(struct host_device *device)
{
    rapl_probe(&device->rapl, device->os, RAPL_CPU, device->detail.package_id);
    hwmon_probe_cpu_temperature(device->os, device->detail.package_id, device->detail.package_count,
                                &device->sensors);
}

void cpu_read(struct host_device *device, struct reading *reading)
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
