/* The lines of a file or a pipe, gzipped or not. */
#pragma once

#include <stdint.h>
#include <zlib.h>

#include "base/buffer.h"

enum {
    LONGEST_LINE_BYTES = 32 << 20,
    INPUT_BLOCK_BYTES = 1 << 16
};

struct line_place {
    int64_t offset;
    uint64_t number; /* from 1; 0 where a seek has lost count */
};

struct text_input {
    int fd;
    int error; /* an errno; EFBIG for a line that is too long, and EBADMSG for damaged gzip */
    bool is_gzip;
    bool has_ended;
    char line_end;
    bool lacks_line_end;   /* the latest line does, and so may be cut */
    struct buffer waiting; /* read, and taken up to `taken` */
    size_t taken;
    struct line_place place; /* of the latest line */
    struct line_place next;
    z_stream gzip;
    unsigned char *compressed;
};

/* Gives false with `error`. Close it either way. */
bool text_input_open(struct text_input *input, const char *path);
bool text_input_open_fd(struct text_input *input, int fd); /* which it closes; -1 with errno */
void text_input_close(struct text_input *input);

/* What follows any byte-order mark and blank space at the start: a line at least, or a block. */
const char *text_input_peek(struct text_input *input);

/*
 * The next line that is not blank, without a byte-order mark or its end. The caller may change it
 * until the next call. NULL at the end, and with `error`.
 */
char *text_input_next(struct text_input *input, size_t *length);

/* The same, with blank lines, for text in which they may matter. */
char *text_input_next_any(struct text_input *input, size_t *length);

/* The next bytes, whatever lines they hold, until the next call. NULL as above. */
const char *text_input_next_block(struct text_input *input, size_t *length);

/* In a plain file: goes on from the first line that begins at or after the offset. */
bool text_input_seek(struct text_input *input, struct line_place place);
