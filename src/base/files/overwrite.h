/* The one place that decides whether an output may take the place of a file. */
#pragma once

#include <stdbool.h>

enum output_kind {
    OUTPUT_RECORDING,
    OUTPUT_COMPARISON, /* before a result, which its start could pass for */
    OUTPUT_MARKDOWN,
    OUTPUT_RESULT,
    OUTPUT_REGIONS,
    OUTPUT_BILL_JSON,
    OUTPUT_BILL_CSV,
    OUTPUT_TRACE,
    OUTPUT_PAGE,
    OUTPUT_CHART,
    OUTPUT_KOKKOS_TABLE,
    OUTPUT_KOKKOS_METADATA,
    OUTPUT_INTEL_JSON,
    OUTPUT_INTEL_CSV,
    OUTPUT_INTEL_TEXT,
    OUTPUT_QMASSA,
    OUTPUT_KIND_COUNT
};

/* Each list is NULL, or ends in NULL. All zeroes is for a program that has no --force. */
struct overwrite_rules {
    bool force;
    bool offers_force;
    char *const *recordings; /* files and folders that are to be read; "-" is standard input */
    char *const *command;    /* its program, the files that it names, and standard input */
};

/*
 * Lets an output replace an empty file, one that ergtop wrote as the same kind of output, and with
 * `force` any other but an input. A NULL path passes. Gives an exit status, once it has said why.
 */
int overwrite_check(const char *path, enum output_kind kind, const struct overwrite_rules *rules);
