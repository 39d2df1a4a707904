/*
 * The files of a Kokkos "v1" folder, or of a run of the earlier NVML connector. They are read
 * whole, as their rows come in any order.
 */
#pragma once

#include "formats/read/import/calls.h"
#include "formats/read/reader.h"

struct kokkos_sensor {
    const char *id; /* first, to be found by it */
    enum device_kind kind;
    ARRAY(struct kokkos_reading {
        int64_t time_ns;
        double watts;
    }) readings;

    /* The rest is worked out from the readings. */
    int64_t poll_ns;
    int64_t period_ns; /* with which its value changes */
    int64_t lag_ns;    /* 0 unless it is polled faster than that */
    size_t next;       /* the first reading that no sample has taken */
    double joules;     /* up to there */
};

/* All zeroes is empty. */
struct kokkos_tables {
    struct arena arena;
    struct calls calls;
    ARRAY(struct kokkos_sensor) sensors;
    size_t reading_count;
    size_t title_count; /* of the file that is being read */
    const char *program;
    const char *host;
    bool runs_on_host; /* its kernels, and else on a GPU */
    int rank;
    bool is_simulated;
};

/* Of the reader's folder or file. False once the reader has failed. */
bool kokkos_tables_read(struct kokkos_tables *tables, struct reader *reader);
void kokkos_tables_release(struct kokkos_tables *tables);
