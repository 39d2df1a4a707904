/* The library may use only the C library, so the program hands it gzip through these functions. */
#pragma once

#include "base/buffer.h"

struct gzip_hooks {
    /* Gives the state of a new stream, or NULL without memory. */
    void *(*begin)(void);
    /* A NULL text ends the stream, and frees the state. */
    void (*compress)(void *state, const struct buffer *text, struct buffer *compressed);
    /* Reads the first bytes of a file, whether it is in gzip or not, and closes it. */
    void (*read_start)(int fd, char *out, size_t size);
};

/* While this is NULL, a file that should be in gzip is refused. */
extern const struct gzip_hooks *gzip_hooks;
