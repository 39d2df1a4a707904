/* A group of perf events of one PMU, counted for the whole system and read in one call. */
#pragma once

#include "base/os/files.h"

enum {
    PMU_EVENT_LIMIT = 96,
    PMU_CPU_LIMIT = 64
};

struct pmu {
    struct os *os;
    struct os_name name;
    uint32_t type;
    int cpus[PMU_CPU_LIMIT]; /* one for each package or die that it measures */
    size_t cpu_count;
    int handles[PMU_EVENT_LIMIT];
    size_t event_count;
    int shortage; /* that kept an event out, so that the rest would pass for the whole; else 0 */
};

struct pmu_counts {
    int64_t time_ns;
    uint64_t enabled_ns;
    uint64_t values[PMU_EVENT_LIMIT]; /* in the order in which the events were added */
};

/* Gives -ENOENT if the kernel has no such PMU. */
int pmu_find(struct pmu *pmu, struct os *os, const char *name);

/* Looks an event up by name. `scale` may be NULL; else the kernel must give one. */
int pmu_describe_event(const struct pmu *pmu, const char *event, uint64_t *config, double *scale);

/* Opens an event on cpus[0], and gives its place in the counts. */
int pmu_add_event(struct pmu *pmu, uint64_t config);

int pmu_read(const struct pmu *pmu, struct pmu_counts *counts);

/* Closes the events. More can be added afterwards. */
void pmu_close(struct pmu *pmu);
