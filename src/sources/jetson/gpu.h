/* A Jetson's GPU, apart from its power: under nvgpu all of it, and on Thor what NVML lacks. */
#pragma once

#include "sources/jetson/clients.h"
#include "sources/linux/sensors.h"

#define THOR_CLOCK "/sys/class/devfreq/gpu-gpc-0"

struct gpu_identity {
    const char *chip;
    struct short_text clock; /* its folder of devfreq */
    struct os_name address;  /* on PCI, for Thor; else empty */
};

struct gpu_load {
    struct raw_counter sum; /* of its readings, each weighted with the time since the last */
    int64_t busy_ns;        /* when it was last above 0 */
    int64_t paused_until_ns;
};

/* All zeroes has not been read yet. */
struct jetson_gpu {
    bool is_probed;
    struct sensors sensors;
    struct short_text temperature_path;
    struct gpu_load load;
    struct jetson_clients clients;
};

bool jetson_gpu_find(struct gpu_identity *identity, struct os *os);
void jetson_gpu_read(struct jetson_gpu *gpu, const struct gpu_identity *identity,
                     const struct read_request *request, struct reading *reading);
void jetson_gpu_release(struct jetson_gpu *gpu);
