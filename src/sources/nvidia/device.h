/* One GPU or MIG slice: taking hold of it, letting it go, and the order of its reads. */
#pragma once

#include "sources/nvidia/clients.h"
#include "sources/nvidia/parts.h"

/* Xid errors. NVML gives events, not a state, so the counts outlast a recovery. */
struct nv_xid {
    uint64_t number; /* first, to be found by it */
    unsigned long count;
    int64_t last_wall_us;
};

struct nv_xids {
    bool is_listening;
    nvml_event_set set;
    ARRAY(struct nv_xid) seen; /* free its items */
};

struct nv_detail {
    struct nvml *nvml;
    struct os_name id;
    struct os_name address;       /* empty if it is not known */
    struct short_text sysfs_path; /* likewise */
    int index;                    /* -1 if it is not known */
    bool is_refused;
    bool is_withheld; /* the bus has it, and NVML does not show it to us */
    bool is_slice;
    struct nv_slice slice;
};

/* All zeroes has never been attached. */
struct nv_device {
    struct nv_caller caller;
    bool is_attached;
    bool never_sleeps;
    int64_t attach_from_ns;
    int64_t support_checked_ns;
    struct arena arena;
    struct missing_reading failure; /* why it is not attached */
    unsigned loss_count;
    bool is_lost;
    bool has_been_attached;

    nvml_device gpu_handle; /* a slice's parent */
    struct nv_sensors sensors;
    struct nv_power power;
    struct nv_links links;
    struct nv_gpm gpm;
    struct nv_xids xids;
    struct nv_clients clients;
};

void nv_device_read(void *opaque, const struct read_request *request, struct reading *reading);
void nv_device_close(void *opaque);
