/* The files of a Kokkos "v1" trace. They are read whole, as their rows come in any order. */
#pragma once

#include "formats/read/reader.h"

enum {
    KOKKOS_MOST_ROWS = 1000000
};

struct kokkos_event {
    int64_t id;
    int64_t parent_id;
    int64_t from_ns;
    int64_t to_ns;
    uint16_t name; /* a place in `names` */
    uint16_t depth;
    uint32_t path;
};

struct kokkos_name {
    const char *text;
    enum mark_kind kind;
};

struct kokkos_sensor {
    const char *id;
    const char *kind;
    ARRAY(struct kokkos_reading {
        int64_t time_ns;
        double watts;
    }) readings;
};

/* All zeroes is empty. */
struct kokkos_tables {
    struct arena arena;
    struct index names_by_text;
    ARRAY(struct kokkos_name) names;
    ARRAY(struct kokkos_event) events;
    ARRAY(struct kokkos_sensor) sensors;
    size_t reading_count;
    const char *program;
    const char *host;
    const char *backend;
    int rank;
    bool is_simulated;
};

/* Of the reader's folder. False once the reader has failed. */
bool kokkos_tables_read(struct kokkos_tables *tables, struct reader *reader);
void kokkos_tables_release(struct kokkos_tables *tables);
