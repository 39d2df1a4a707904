/* The processes that have a context on a device, from NVML's three lists. */
#pragma once

#include "sources/nvidia/caller.h"

enum nv_context {
    NV_COMPUTE = 1,
    NV_GRAPHICS = 2,
    NV_MPS = 4
};

struct nv_listed_process {
    unsigned pid;
    unsigned contexts;   /* of nv_context */
    double memory_bytes; /* NaN if unknown */
};

struct nv_process_list {
    bool is_whole;                         /* every list could be read */
    ARRAY(struct nv_listed_process) items; /* each PID once; in the reading's arena */
};

struct nv_process_list nv_list_processes(struct nv_caller *caller, struct reading *reading);

/* In an array whose elements begin with an unsigned PID: the one for `pid`, or NULL. */
#define NV_FIND_PID(array, pid) ARRAY_FIND(array, &(unsigned){pid}, order_unsigneds)

bool nv_is_listed(const struct nv_process_list *list, unsigned pid);

/* Where the processes' memory is, once the device's own has been read. */
const char *nv_memory_pool(const struct reading *reading);
