/* The calls of a Kokkos trace, as the marks that `run` would have taken. */
#pragma once

#include "formats/read/import/kokkos_tables.h"

/* All zeroes is empty. */
struct kokkos_marks {
    struct mark_batch first; /* the paths and the faults */
    struct index paths;
    mark_sums spans; /* by start */
    size_t next_span;
    size_t next_event;
    mark_sums open_spans;
};

/* Sorts the events by their ends. False without memory. */
bool kokkos_marks_make(struct kokkos_marks *marks, struct kokkos_tables *tables);

/* Adds what has not been taken, up to that time. */
void kokkos_marks_take(struct kokkos_marks *marks, const struct kokkos_tables *tables,
                       int64_t until_ns, struct mark_batch *batch);
void kokkos_marks_release(struct kokkos_marks *marks);
