/* The counters of all the node's GPUs and clients together, which a restart begins anew. */
#pragma once

#include "analysis/clients.h"
#include "base/os/os.h"
#include "formats/write/series.h"
#include "model/snapshot.h"

/* All zeroes has seen nothing. The boot may be set before the first sample. */
struct node_counts {
    char boot_id[OS_NAME_MAX];
    struct short_text serve_id; /* no other start has it, on any node */
    struct short_text host;
    struct short_text gpus_id;
    struct short_text since;
    struct consumption used;
    double drawn_j;
    double sampled_s;
    double unmeasured_s;
};

/* Takes in every sample in turn, with its clients and what its GPUs have drawn since the last. */
void node_counts_add(struct node_counts *counts, const struct erg_snapshot *snapshot,
                     const group_members *clients, double drawn_j, struct series_list *series);
