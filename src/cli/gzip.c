/* gzip for --record. It is the program's, as the library may use nothing but the C library. */
#include "cli/gzip.h"

#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "base/files/gzip_hooks.h"
#include "base/os/self.h"

#define ZLIB_FUNCTIONS(X) X(deflateInit2_) X(deflate) X(deflateEnd) X(gzdopen) X(gzread) X(gzclose)

static struct {
    ZLIB_FUNCTIONS(FUNCTION_POINTER)
} zlib;

enum {
    GZIP_WINDOW = 16 + MAX_WBITS,
    MEMORY_LEVEL = 6 /* a smaller table than usual, for less memory */
};

static void *begin(void)
{
    z_stream *stream = calloc(1, sizeof *stream);
    if (stream &&
        zlib.deflateInit2_(stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                           Z_DEFAULT_STRATEGY, ZLIB_VERSION, sizeof *stream) == Z_OK)
        return stream;
    free(stream);
    return NULL;
}

/* Each line is flushed, so that a recording that is killed opens up to its last. */
static void compress_text(void *state, const struct buffer *text, struct buffer *compressed)
{
    z_stream *stream = state;
    stream->next_in = text ? (Bytef *)text->bytes : NULL;
    stream->avail_in = text ? (uInt)text->length : 0;
    do {
        Bytef block[4096];
        stream->next_out = block;
        stream->avail_out = sizeof block;
        zlib.deflate(stream, text ? Z_SYNC_FLUSH : Z_FINISH);
        buffer_add_bytes(compressed, block, sizeof block - stream->avail_out);
    } while (!stream->avail_out);
    if (!text) {
        zlib.deflateEnd(stream);
        free(stream);
    }
}

static void read_start(int fd, char *out, size_t size)
{
    gzFile file = zlib.gzdopen(fd, "r");
    if (!file) {
        close(fd);
        return;
    }
    if (zlib.gzread(file, out, (unsigned)size) <= 0)
        *out = '\0';
    zlib.gzclose(file);
}

void gzip_enable(void)
{
    static const struct gzip_hooks hooks = {begin, compress_text, read_start};
    static const char *const names[] = {ZLIB_FUNCTIONS(FUNCTION_NAME) NULL};
    if (!self_load_functions(ZLIB_FILE, names, &zlib))
        gzip_hooks = &hooks;
}
