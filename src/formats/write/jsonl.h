/* The lines of `pipe` and of a recording; see docs/output.md. */
#pragma once

#include "formats/write/json.h"
#include "model/record.h"

enum {
    JSONL_FORMAT = 1
};

/* A record that was read from a file of ours keeps its text, with any keys of a later release. */
void jsonl_add_record(struct buffer *out, const struct record *record);

void jsonl_add_sample(struct buffer *out, const struct erg_snapshot *snapshot);
void jsonl_add_marks(struct buffer *out, const struct mark_batch *batch);

/* Opens the object of a line. */
void jsonl_begin_line(struct buffer *out, const char *type);
