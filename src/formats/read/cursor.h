/* Moves about among the samples of a recording, without reading more of it than it must. */
#pragma once

#include "formats/read/reader.h"

/* A sample, which is the caller's to free, and where its line lies. */
struct placed_sample {
    struct erg_snapshot *snapshot; /* NULL for none */
    int64_t offset;
    int64_t end;
};

int64_t cursor_size_bytes(const struct reader *reader);

/* The first sample whose line begins at or after the offset; the last that begins before it. */
struct placed_sample cursor_read_from(struct reader *reader, int64_t offset);
struct placed_sample cursor_read_before(struct reader *reader, int64_t offset);

/* By the wall clock, which runs on through recordings that are joined; else its elapsed time. */
double cursor_time_s(const struct erg_snapshot *snapshot);

/* Between two offsets: the one from which the first sample is not earlier than `time_s`. */
int64_t cursor_find_time(struct reader *reader, int64_t low, int64_t high, double time_s);
