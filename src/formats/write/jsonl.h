/* The lines of `pipe` and of a recording; see docs/output.md. */
#pragma once

#include "analysis/analysis.h"
#include "formats/write/json.h"

enum {
    JSONL_FORMAT = 1
};

/* A line of any type is its members between these two. */
void jsonl_begin_line(struct buffer *out, const char *type);
void jsonl_end_line(struct buffer *out);

/* Writes each value as a member of the open object. */
void jsonl_add_values(struct buffer *out, const struct erg_values *values);

void jsonl_add_sample(struct buffer *out, const struct erg_snapshot *snapshot);
void jsonl_add_marks(struct buffer *out, const struct mark_batch *batch);

/* `exit_status` is -1 for none, and `losses` may be NULL. */
void jsonl_add_end(struct buffer *out, int exit_status, const text_list *losses);

void jsonl_add_start(struct buffer *out, const struct run_header *header);
