/* Enters the lines of recordings in a analysis. */
#pragma once

#include "formats/read/reader.h"

/* Set the analysis, and leave the rest zero. */
struct merge {
    struct analysis *analysis;
    bool is_in_run;
};

void merge_add_record(struct merge *merge, const struct record *line);
void merge_end_file(struct merge *merge);
