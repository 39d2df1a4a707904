/* Xid errors. NVML gives events, not a state, so the counts outlast a recovery. */
#pragma once

#include "sources/nvidia/caller.h"

struct nv_xid {
    unsigned long long number;
    unsigned long count;
    int64_t last_wall_us;
};

struct nv_xids {
    bool is_listening;
    nvml_event_set set;
    ARRAY(struct nv_xid) seen; /* free its items */
};

void nv_xids_start(struct nv_xids *xids, struct nv_caller *caller);
void nv_xids_collect(struct nv_xids *xids, struct nv_caller *caller); /* never waits */
void nv_xids_report(const struct nv_xids *xids, struct reading *reading);
void nv_xids_stop(struct nv_xids *xids, struct nv_caller *caller);
