/* The parts of a GPU's reading that need no process. Each has a file of its own. */
#pragma once

#include "sources/nvidia/probe.h"

enum {
    NV_CLOCK_COUNT = 4
};

/* Of load, memory, clocks, heat, fans and errors: what is asked only once. NaN is unknown. */
struct nv_sensors {
    double highest_hz[NV_CLOCK_COUNT];
    double slowdown_c;
    unsigned fan_count;
};

void nv_sensors_start(struct nv_sensors *sensors, struct nv_caller *caller);
void nv_sensors_read(const struct nv_sensors *sensors, struct nv_caller *caller,
                     struct reading *reading);

/* Also for a slice. Where the GPU has no memory of its own, this sets METRIC_MEMORY_IS_SHARED. */
void nv_read_memory(struct nv_caller *caller, struct reading *reading);

/* The energy counter, read sparingly, and the readings of power that give the shape in between. */
struct nv_power {
    int64_t window_ns; /* that a reading of power is the mean of */
    int64_t counter_due_ns;
    int64_t history_cursor_us;
    bool has_history;
    bool is_on_module; /* with a CPU, which its counter includes and its readings do not */
    int64_t shape_read_ns;
    struct raw_energy latest; /* given again when there is no need to read */
};

void nv_power_start(struct nv_power *power, struct nv_caller *caller);
void nv_power_read(struct nv_power *power, struct nv_caller *caller, bool energy_only,
                   struct reading *reading);

/* PCIe and NVLink. */
struct nv_links {
    double highest_transfers_per_s; /* NaN where unknown */
    double most_lanes;
    unsigned nvlink_count;
    uint64_t nvlinks_up; /* a bit each */
    uint64_t nvlinks_known;
    unsigned next_nvlink;

    /* Asking for PCIe traffic blocks for 20 ms each way, so that has a thread of its own. */
    struct nv_job traffic_job;
    int64_t traffic_asked_ns;
    double traffic_bytes_per_s[2];
};

void nv_links_start(struct nv_links *links, struct nv_caller *caller);
void nv_links_read(struct nv_links *links, struct nv_caller *caller, bool needs_traffic,
                   struct reading *reading);

/* GPM, the profiling counters of Hopper and later. The driver compares two samples for us. */
struct nv_gpm {
    bool is_supported;
    nvml_device gpu;
    bool is_slice;
    unsigned gpu_instance;
    struct nv_gpm_metrics *request; /* holds both samples */
    bool has_earlier;
    int64_t sampled_ns;
    bool has_answers; /* the request holds those of the last two samples */
};

/* `slice` is NULL for the whole GPU. */
void nv_gpm_start(struct nv_gpm *gpm, struct nv_caller *caller, nvml_device gpu,
                  const struct nv_slice *slice);
void nv_gpm_read(struct nv_gpm *gpm, struct nv_caller *caller, struct reading *reading);

/* In place of a read, for a slice that is one of several in its GPU instance. */
void nv_gpm_skip_shared(struct nv_gpm *gpm, struct reading *reading);

void nv_gpm_stop(struct nv_gpm *gpm, struct nv_caller *caller);
