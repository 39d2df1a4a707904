/* What the host source's files share. */
#pragma once

#include "sources/linux/rapl.h"
#include "sources/linux/sensors.h"
#include "sources/source.h"

enum {
    CPU_LIMIT = 8192,
    MEMORY_CONTROLLER_LIMIT = 4
};

struct host_detail {
    bool is_system;
    unsigned package_id;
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

unsigned host_count_packages(struct os *os);

void cpu_probe(struct host_device *device);
void cpu_read(struct host_device *device, struct reading *reading);

void system_probe(struct host_device *device);
void system_read(struct host_device *device, struct reading *reading);

/* Reads /proc/stat into a buffer that grows until it holds the lines of all CPUs. */
int cpu_read_stat(struct os *os, char **text, size_t *size);

/* Gives the N of its next "cpuN" line, and the text after that name; -1 at the end. */
int cpu_next_line(char **cursor, const char **ticks);
