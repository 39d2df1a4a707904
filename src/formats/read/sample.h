/* A `sample` line as a snapshot. */
#pragma once

#include "formats/read/reader.h"

enum {
    SAMPLE_USUAL_DEVICE_VALUES = 96,
    SAMPLE_LONGEST_QUICK_BYTES = 8 << 20 /* which bounds the memory that it can take */
};

/* Finds metrics by their keys. All zeroes is ready. */
struct sample_keys {
    struct arena arena;
    struct index metrics;
};

/* What is unknown, or cannot be, is left out. NULL if the reader has failed. */
struct erg_snapshot *sample_from_json(struct reader *reader, struct sample_keys *keys,
                                      json_t *line);

/* The same, quickly, for a line as we write it. NULL for any other line, with no failure. */
struct erg_snapshot *sample_from_text(struct reader *reader, struct sample_keys *keys,
                                      const char *text, size_t length);

bool sample_keys_prepare(struct sample_keys *keys); /* false without memory */
void sample_keys_release(void *state);
