/*
 * The part of NVML's binary interface that ergtop uses, so that nothing of NVIDIA's is needed to
 * build. A test checks every size, offset, constant and prototype against NVIDIA's own nvml.h.
 */
#pragma once

#include <stdint.h>

typedef struct nvml_device *nvml_device;
typedef struct nvml_event_set *nvml_event_set;
typedef struct nvml_gpm_sample *nvml_gpm_sample;

enum nv_result {
    NV_SUCCESS = 0,
    NV_UNINITIALIZED = 1,
    NV_INVALID_ARGUMENT = 2,
    NV_NOT_SUPPORTED = 3,
    NV_NO_PERMISSION = 4,
    NV_NOT_FOUND = 6,
    NV_INSUFFICIENT_SIZE = 7,
    NV_INSUFFICIENT_POWER = 8,
    NV_DRIVER_NOT_LOADED = 9,
    NV_TIMEOUT = 10,
    NV_IRQ_ISSUE = 11,
    NV_LIBRARY_NOT_FOUND = 12,
    NV_FUNCTION_NOT_FOUND = 13,
    NV_GPU_IS_LOST = 15,
    NV_RESET_REQUIRED = 16,
    NV_OPERATING_SYSTEM = 17,
    NV_LIB_RM_VERSION_MISMATCH = 18,
    NV_GPU_NOT_FOUND = 28,
    NV_UNKNOWN = 999,
};

/* A field that is not available is all ones in its own width, and comes with NV_SUCCESS. */
#define NV_NO_VALUE_32 UINT32_MAX
#define NV_NO_VALUE_64 UINT64_MAX

#define NV_STRUCT_VERSION(type, number) ((unsigned)sizeof(type) | (number) << 24)

enum {
    NV_TEXT_BYTES = 96,
    NV_NVLINK_LIMIT = 36,
    NV_PSTATE_SLOWEST = 15
};
enum {
    NV_CLOCK_GRAPHICS = 0,
    NV_CLOCK_SM = 1,
    NV_CLOCK_MEM = 2,
    NV_CLOCK_VIDEO = 3
};
enum {
    NV_TEMPERATURE_GPU = 0,
    NV_TEMPERATURE_THRESHOLD_SLOWDOWN = 1
};
enum {
    NV_PCIE_UTIL_TX_BYTES = 0,
    NV_PCIE_UTIL_RX_BYTES = 1
};
enum {
    NV_TOTAL_POWER_SAMPLES = 0
};
enum {
    NV_DEVICE_ARCH_TURING = 6
};
enum {
    NV_POWER_SCOPE_MODULE = 1,
    NV_POWER_SCOPE_MEMORY = 2
};
enum {
    NV_EVENT_TYPE_XID = 0x8
};

enum {
    NV_REASON_GPU_IDLE = 0x1,
    NV_REASON_APPLICATION_CLOCKS = 0x2,
    NV_REASON_SW_POWER_CAP = 0x4,
    NV_REASON_HW_SLOWDOWN = 0x8,
    NV_REASON_SYNC_BOOST = 0x10,
    NV_REASON_SW_THERMAL = 0x20,
    NV_REASON_HW_THERMAL = 0x40,
    NV_REASON_HW_POWER_BRAKE = 0x80,
    NV_REASON_DISPLAY_CLOCK = 0x100,
};

enum {
    NV_FI_DEV_ECC_SBE_VOL_TOTAL = 3,
    NV_FI_DEV_ECC_DBE_VOL_TOTAL = 4,
    NV_FI_DEV_ECC_SBE_AGG_TOTAL = 5,
    NV_FI_DEV_ECC_DBE_AGG_TOTAL = 6,
    NV_FI_DEV_MEMORY_TEMP = 82,
    NV_FI_DEV_PCIE_REPLAY_COUNTER = 94,
    NV_FI_DEV_NVLINK_THROUGHPUT_DATA_TX = 138,
    NV_FI_DEV_NVLINK_THROUGHPUT_DATA_RX = 139,
    NV_FI_DEV_REMAPPED_COR = 142,
    NV_FI_DEV_REMAPPED_UNC = 143,
    NV_FI_DEV_REMAPPED_PENDING = 144,
    NV_FI_DEV_REMAPPED_FAILURE = 145,
    NV_FI_DEV_POWER_AVERAGE = 185,
    NV_FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT = 194,
};

enum {
    NV_VALUE_TYPE_DOUBLE = 0,
    NV_VALUE_TYPE_UNSIGNED_INT = 1,
    NV_VALUE_TYPE_UNSIGNED_LONG = 2,
    NV_VALUE_TYPE_UNSIGNED_LONG_LONG = 3,
    NV_VALUE_TYPE_SIGNED_LONG_LONG = 4,
    NV_VALUE_TYPE_SIGNED_INT = 5,
    NV_VALUE_TYPE_UNSIGNED_SHORT = 6,
};

enum {
    NV_GPM_METRIC_GRAPHICS_UTIL = 1,
    NV_GPM_METRIC_SM_UTIL = 2,
    NV_GPM_METRIC_SM_OCCUPANCY = 3,
    NV_GPM_METRIC_ANY_TENSOR_UTIL = 5,
    NV_GPM_METRIC_DRAM_BW_UTIL = 10,
    NV_GPM_METRIC_PCIE_TX_PER_SEC = 20,
    NV_GPM_METRIC_PCIE_RX_PER_SEC = 21,
    NV_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC = 60,
    NV_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC = 61,
};

/* The library's own array has grown under one version number, so there is room to spare. */
enum {
    NV_GPM_VERSION = 1,
    NV_GPM_METRIC_ROOM = 1024
};

struct nv_pci_info {
    char bus_id_legacy[16];
    unsigned domain;
    unsigned bus;
    unsigned device;
    unsigned pci_device_id; /* the device's id above the vendor's */
    unsigned pci_subsystem_id;
    char bus_id[32];
};

struct nv_utilization {
    unsigned gpu;
    unsigned memory;
};

struct nv_memory {
    unsigned long long total;
    unsigned long long free;
    unsigned long long used; /* with the driver's reserve */
};

struct nv_memory_v2 {
    unsigned version;
    unsigned long long total;
    unsigned long long reserved;
    unsigned long long free;
    unsigned long long used;
};

struct nv_temperature {
    unsigned version;
    int sensor;
    int celsius;
};

struct nv_margin {
    unsigned version;
    int celsius;
};

struct nv_fan_speed {
    unsigned version;
    unsigned fan;
    unsigned rpm;
};

union nv_value {
    double real;
    unsigned u32;
    unsigned long long u64;
    long long i64;
    int i32;
    unsigned short u16;
};

struct nv_field {
    unsigned id;
    unsigned scope;
    long long time_us;
    long long latency_us;
    int value_type;
    int result;
    union nv_value value;
};

struct nv_sample {
    unsigned long long time_us;
    union nv_value value;
};

/* The unsuffixed calls fill in only the first 16 bytes of each, and drivers 535.43 to 535.86 32. */
struct nv_process {
    unsigned pid;
    unsigned long long memory_bytes;
    unsigned gpu_instance;
    unsigned compute_instance;
};

enum {
    NV_PROCESS_V1_BYTES = 16,
    NV_PROCESS_WIDEST_BYTES = 32
};

struct nv_process_utilization {
    unsigned pid;
    unsigned long long time_us;
    unsigned sm;
    unsigned memory;
    unsigned encoder;
    unsigned decoder;
};

struct nv_process_utilization_v2 {
    unsigned long long time_us;
    unsigned pid;
    unsigned sm;
    unsigned memory;
    unsigned encoder;
    unsigned decoder;
    unsigned jpeg;
    unsigned optical_flow;
};

struct nv_processes_utilization {
    unsigned version;
    unsigned count;
    unsigned long long since_us;
    struct nv_process_utilization_v2 *entries;
};

struct nv_accounting {
    unsigned gpu_percent;
    unsigned memory_percent;
    unsigned long long peak_memory_bytes;
    unsigned long long run_time_ms; /* 0 until it ends */
    unsigned long long start_us;
    unsigned is_running;
    unsigned reserved[5];
};

struct nv_event {
    nvml_device device;
    unsigned long long type;
    unsigned long long data;
    unsigned gpu_instance;
    unsigned compute_instance;
};

struct nv_gpm_support {
    unsigned version;
    unsigned is_supported;
};

struct nv_gpm_metric {
    unsigned id;
    int result;
    double value;
    char *names[3];
};

struct nv_gpm_metrics {
    unsigned version;
    unsigned count;
    nvml_gpm_sample earlier;
    nvml_gpm_sample later;
    struct nv_gpm_metric metrics[NV_GPM_METRIC_ROOM];
};
