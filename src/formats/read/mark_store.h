/* Batches of marks in a temporary file, as they lie in memory, for this process to take back. */
#pragma once

#include "base/files/out_file.h"
#include "model/marks.h"

/* All zeroes is empty. */
struct mark_store {
    struct out_file file;
    int64_t size_bytes; /* where the next batch will begin */
};

/* Its calls are not kept. A failure shows in the file's `error`. */
void mark_store_add(struct mark_store *store, const struct mark_batch *batch);

/* Fills an empty batch from a file that has been flushed, and moves the offset past it. */
bool mark_store_take(struct mark_store *store, int64_t *offset, struct mark_batch *batch);
