/*
 * NVML, loaded while anyone holds it. While it runs, a laptop's GPU stays awake and the kernel
 * module in place, so the last holder shuts it down, and the next one loads it afresh.
 */
#pragma once

#include <pthread.h>

#include "base/os/files.h"
#include "model/snapshot.h"
#include "sources/nvidia/nvml_abi.h"

enum nv_function {
#define NV_FUNCTION(symbol, ...) NV_ID_##symbol,
#include "sources/nvidia/nvml_functions.def"
#undef NV_FUNCTION
    NV_FUNCTION_COUNT
};

/* Captures hold this, so its layout is part of their format. */
struct nvml_status {
    int32_t result; /* of starting; NV_LIBRARY_NOT_FOUND without a library */
    int32_t is_stub;
    int32_t has_wide_entries; /* in its lists of processes */
    char library_version[NV_TEXT_BYTES];
    char driver_version[NV_TEXT_BYTES];
};

struct nvml {
    struct os *os;
    atomic_int references;
    pthread_mutex_t mutex;
    unsigned holder_count;
    int64_t tried_ns; /* when it was last started */
    struct os_library library;
    /* These stand still for whoever holds the library. */
    struct nvml_status status;
    os_function *functions[NV_FUNCTION_COUNT]; /* NULL where the symbol is missing */
};

/* A failed start, or a lost GPU, is tried again after this long. */
#define NV_RETRY_NS INT64_C(5000000000)

/* Loads nothing; NULL without memory. A holder keeps it alive, as a thread may be left behind. */
struct nvml *nvml_new(struct os *os);
void nvml_release(struct nvml *nvml);

/* Can take seconds, and wakes sleeping GPUs. */
bool nvml_hold(struct nvml *nvml);
void nvml_let_go(struct nvml *nvml);

/* Whether the loader finds the toolkit's stub. It starts nothing. */
bool nvml_is_stub(struct nvml *nvml);

/* Says why the last start failed, and what to do. The strings are the arena's. */
struct missing_reading nvml_explain_failure(struct nvml *nvml, struct arena *arena);

const char *nv_function_name(enum nv_function function);
const char *nv_result_text(int result);

/* The function with its true type. */
#define NV_FUNCTION(symbol, ...) typedef int symbol##_fn(__VA_ARGS__);
#include "sources/nvidia/nvml_functions.def"
#undef NV_FUNCTION
#define NV_SYMBOL(nvml, symbol) ((symbol##_fn *)(nvml)->functions[NV_ID_##symbol])
