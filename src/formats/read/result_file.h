/* Reads back what `run --json` and `report --json` wrote, as far as a comparison needs it. */
#pragma once

#include "analysis/result.h"

/* All zeroes is empty. */
struct stored_results {
    struct arena arena;
    ARRAY(struct result) list;
    struct short_text fault; /* what follows the file's name in a message */
};

/* Looks at its start, so it must not be a pipe. */
bool result_file_recognises(const char *path);

/* Adds its result, or those of a report of several runs. Gives false with `fault`. */
bool result_file_read(const char *path, struct stored_results *results);
