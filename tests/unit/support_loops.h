/* Judges the fit of a workload on a sensor like a real one. ERGTOP_SEEDS sets how often. */
#pragma once

#include "support_fit.h"

enum {
    RUN_S = 30
};

struct workload {
    const char *title;
    void (*play)(struct scene *scene, const struct workload *workload);
    double stretch;
    const struct step *step;
    struct marking marking;
};

/* The limit is on the median. */
void check_workload(struct workload workload, int period_ms, double most_misplaced);

/* The steady loops of docs/fit.md. */
void check_loops(struct marking marking);
