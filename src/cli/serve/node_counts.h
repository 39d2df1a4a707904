/* The counters of all the node's GPUs and clients together, which a restart begins anew. */
#pragma once

#include "analysis/clients.h"
#include "formats/write/series.h"
#include "model/snapshot.h"

/* All zeroes has seen nothing. */
struct node_counts {
    struct short_text since;
    struct consumption used;
    double drawn_j;
    double sampled_s;
};

/* Takes in every sample in turn, with its clients and what its GPUs have drawn since the last. */
void node_counts_add(struct node_counts *counts, const struct erg_snapshot *snapshot,
                     const group_members *clients, double drawn_j, struct series_list *series);
