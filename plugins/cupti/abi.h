/*
 * CUPTI from CUDA 11.6 on, as far as it is used here. A record's later versions only add members at
 * its end. tests/nvidia/test_cupti_header.py compares all of this with NVIDIA's headers.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    CU_SUCCESS = 0,
    CU_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED = 39,

    CU_CB_DOMAIN_DRIVER_API = 1,
    CU_CB_DOMAIN_RUNTIME_API = 2,
    CU_API_ENTER = 0,

    CU_ACTIVITY_FLAG_FLUSH_FORCED = 1,
    CU_ACTIVITY_KIND_MEMCPY = 1,
    CU_ACTIVITY_KIND_MEMSET = 2,
    CU_ACTIVITY_KIND_CONCURRENT_KERNEL = 10,
    CU_ACTIVITY_KIND_MEMCPY2 = 22,

    CU_ACTIVITY_MEMCPY_KIND_HTOD = 1,
    CU_ACTIVITY_MEMCPY_KIND_DTOH = 2,
    CU_ACTIVITY_MEMCPY_KIND_DTOD = 8,
    CU_ACTIVITY_MEMCPY_KIND_PTOP = 10
};

struct cu_call {
    uint32_t callback_site;
    const void *unused_pointers[5];
    uint32_t unused_context;
    const void *unused_data;
    uint32_t correlation_id;
};

struct cu_kernel {
    uint32_t kind;
    uint32_t unused_settings[3];
    uint64_t start;
    uint64_t end;
    uint64_t unused_time;
    uint32_t device_id;
    uint32_t unused_sizes[12];
    uint32_t correlation_id;
    int64_t unused_grid;
    const char *name;
};

/* A memset's record has the same members in the same places, but for `copy_kind`. */
struct cu_copy {
    uint32_t kind;
    uint8_t copy_kind;
    uint64_t unused_bytes;
    uint64_t start;
    uint64_t end;
    uint32_t device_id;
    uint32_t unused_ids[2];
    uint32_t correlation_id;
};

struct cu_peer_copy {
    uint32_t kind;
    uint64_t unused_bytes;
    uint64_t start;
    uint64_t end;
    uint32_t device_id;
    uint32_t unused_ids[6];
    uint32_t correlation_id;
};

typedef void cu_call_fn(void *context, unsigned domain, uint32_t id, const void *call);
typedef void cu_request_fn(uint8_t **buffer, size_t *size, size_t *most_records);
typedef void cu_complete_fn(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                            size_t valid_size);
typedef uint64_t cu_clock_fn(void);

/* Each is named without its "cupti", and gives CU_SUCCESS or an error. */
/* clang-format off */
#define CUPTI_FUNCTIONS(X) \
    X(GetResultString, (unsigned, const char **)) \
    X(GetCallbackName, (unsigned, uint32_t, const char **)) \
    X(Subscribe, (void **, cu_call_fn *, void *)) \
    X(Unsubscribe, (void *)) \
    X(EnableCallback, (uint32_t, void *, unsigned, uint32_t)) \
    X(ActivityRegisterTimestampCallback, (cu_clock_fn *)) \
    X(ActivityRegisterCallbacks, (cu_request_fn *, cu_complete_fn *)) \
    X(ActivityEnable, (unsigned)) \
    X(ActivityFlushAll, (uint32_t)) \
    X(ActivityGetNextRecord, (uint8_t *, size_t, void **)) \
    X(ActivityGetNumDroppedRecords, (void *, uint32_t, size_t *))
/* clang-format on */
