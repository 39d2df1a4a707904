/*
 * The sums in a run's samples lag with their sensors. The analysis corrects the run's two ends, so
 * a bill follows the run with one, and then scales what it has counted to agree with `report`.
 */
#pragma once

#include "analysis/analysis.h"
#include "cli/bill/bill.h"

/* All zeroes is between two runs, when the functions that add do nothing. */
struct run_ends {
    struct analysis *analysis;
    struct arena arena; /* it fails if memory runs out */
    struct index gpus;
};

void run_ends_add_record(struct run_ends *ends, const struct record *record);

/* That GPU's sum grew by `drawn_j`, and that ratio of it is in the bill. */
void run_ends_add_drawn(struct run_ends *ends, const char *id, double drawn_j, double ratio);

/* The row was charged this for the GPU. A NULL row is the node's. */
void run_ends_add_held(struct run_ends *ends, const char *id, struct bill_row *row,
                       struct consumption used);

/* Corrects the rows, unless `node` is NULL. Gives false without memory. */
bool run_ends_close(struct run_ends *ends, struct bill_row *node, bool tells_holders);
