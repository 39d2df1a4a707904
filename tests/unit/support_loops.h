/* Judges the fit of a workload on a sensor like a real one. ERGTOP_SEEDS sets how often. */
#pragma once

#include "support_fit.h"
#include "support_seeds.h"

enum {
    RUN_S = REPEATS(30, 2),
    MOST_SEEDS = 100
};

struct workload {
    const char *title;
    void (*play)(struct scene *scene, const struct workload *workload);
    double stretch;
    const struct step *step;
    struct marking marking;
};

/* ERGTOP_SEEDS, or else the usual. */
size_t count_seeds(size_t usual);

/* The limit is on the median. */
void check_workload(struct workload workload, int period_ms, double most_misplaced);

/* The steady loops of docs/fit.md. */
void check_loops(struct marking marking);
