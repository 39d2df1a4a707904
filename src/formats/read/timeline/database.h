/* A timeline in SQLite. Each profiler's tables are read by a list of queries. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* What a query's rows are, with their columns. */
enum database_rows {
    ROWS_OF_KERNELS,  /* start, end, pid, device, stream, correlation, name */
    ROWS_OF_COPIES,   /* the same */
    ROWS_OF_LAUNCHES, /* start, pid, tid, correlation */
    ROWS_OF_RANGES,   /* start, end or NULL, pid, tid, name; after the launches */
    ROWS_OF_GPUS,     /* pid, device, PCI address */
    ROWS_OF_AGENTS,   /* pid, device, PCI domain, ROCm's location_id */
    ROWS_OF_HOSTS,    /* name */
    ROWS_OF_BASES,    /* nanoseconds to add to every time */
    ROWS_OF_REMARKS   /* a warning, which follows the file's name */
};

struct database_query {
    enum database_rows rows;
    /* The query is run if the file has this table. With NULL, it is run if the file can answer. */
    const char *table;
    const char *sql;
};

struct database_schema {
    const char *sign; /* a table that only this profiler's files have */
    bool uses_boot_clock;
    const char *without_kernels; /* the refusal of such a file */
    const struct database_query *queries;
    size_t query_count;
};

extern const struct database_schema NSYS_SCHEMA, ROCPD_SCHEMA;
