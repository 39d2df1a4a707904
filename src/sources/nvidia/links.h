/* PCIe and NVLink. */
#pragma once

#include "sources/nvidia/caller.h"

struct nv_links {
    double highest_transfers_per_s; /* NaN where unknown */
    double most_lanes;
    unsigned nvlink_count;
    uint32_t nvlinks_up; /* a bit each */
    uint32_t nvlinks_known;
    unsigned next_nvlink;

    /* Asking for PCIe traffic blocks for 20 ms each way, so that has a thread of its own. */
    struct nv_job traffic_job;
    int64_t traffic_asked_ns;
    double traffic_bytes_per_s[2];
};

void nv_links_start(struct nv_links *links, struct nv_caller *caller);
void nv_links_read(struct nv_links *links, struct nv_caller *caller, bool needs_traffic,
                   struct reading *reading);
