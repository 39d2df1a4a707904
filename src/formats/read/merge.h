/* Enters the lines of recordings in a ledger. */
#pragma once

#include "formats/read/reader.h"

/* Set the ledger, and leave the rest zero. */
struct merge {
    struct ledger *ledger;
    bool is_in_run;
};

void merge_add_line(struct merge *merge, const struct recording_line *line);
void merge_end_file(struct merge *merge);
