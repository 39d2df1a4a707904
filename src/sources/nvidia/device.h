/* One GPU or MIG slice: taking hold of it, letting it go, and the order of its reads. */
#pragma once

#include "sources/nvidia/probe.h"
#include "sources/source.h"

struct nv_detail {
    struct os_name id;
    struct os_name address;       /* empty if it is not known */
    struct short_text sysfs_path; /* likewise */
    int index;                    /* -1 if it is not known */
    bool is_withheld;             /* the bus has it, and NVML does not show it to us */
    bool is_slice;
    struct nv_slice slice;
};

void *nv_device_open(struct nvml *nvml, const struct nv_detail *detail);
void nv_device_read(void *opaque, const struct read_request *request, struct reading *reading);
void nv_device_close(void *opaque);
