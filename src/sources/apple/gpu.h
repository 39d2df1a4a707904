/* The GPU's load, frequency and memory, and its clients. */
#pragma once

#include "sources/apple/levels.h"
#include "sources/apple/report.h"
#include "sources/owners.h"
#include "sources/source.h"

#define ACCELERATOR_CLASS "AGXAccelerator"
#define GPU_CLIENT_CLASS "AGXDeviceUserClient"
#define GPU_LABEL "gpu"

struct apple_gpu {
    const struct apple_library *library;
    io_handle accelerator;
    struct report report;
    struct levels levels;
    struct owners owners;
};

void apple_gpu_open(struct apple_gpu *gpu, const struct power_manager *manager);
void apple_gpu_close(struct apple_gpu *gpu);
void apple_gpu_describe(const struct apple_gpu *gpu, struct erg_values *facts);
void apple_gpu_read(struct apple_gpu *gpu, const struct read_request *request,
                    struct reading *reading);

/* The sum over a client's command queues, which any user can read. A queue's time goes with it. */
struct client_time {
    bool is_read;
    unsigned queue_count;
    uint64_t busy_ns;
};

struct client_time apple_client_time(const struct apple_library *library, io_handle client);
