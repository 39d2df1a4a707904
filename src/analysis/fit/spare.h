/* A coarse memory of the time in no region, from which marks that come late take their part. */
#pragma once

#include "analysis/fit/paths.h"

enum {
    SPARE_CELLS = 2048
};

struct fit_spare_cell {
    double marked_s;
    double read_s; /* time outside that readings stood for */
    double read_j;
};

/* All zeroes is empty. Cells double in length whenever the run outgrows them. */
struct fit_spare {
    int64_t origin_ns;
    int64_t cell_ns;
    struct fit_spare_cell cells[SPARE_CELLS];
};

/* The first call sets the origin; earlier times count for the first cell. */
struct fit_spare_cell *fit_spare_cell(struct fit_spare *spare, int64_t time_ns);

/* Takes what is still outside between two times. Gives its seconds, and adds to `evidence`. */
double fit_spare_take(struct fit_spare *spare, int64_t from_ns, int64_t to_ns,
                      struct fit_evidence *evidence);
