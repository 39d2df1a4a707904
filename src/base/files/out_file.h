/* A file that is written bit by bit. After a write has failed, it stays as it was before that. */
#pragma once

#include "base/buffer.h"
#include "base/files/claim.h"

/* A NULL text ends the stream, and frees the state. */
struct gzip_functions {
    void *(*begin)(void);
    void (*pack)(void *state, const struct buffer *text, struct buffer *packed);
    bool (*unpack_start)(int fd, char *out, size_t size); /* as out_file_read_start() */
};

/* For names that end in .gz. Without one, they are refused. */
void out_file_use_gzip(const struct gzip_functions *gzip_functions);

/* Reads the first bytes of a file, unpacked if they can be, and closes it. */
bool out_file_read_start(int fd, char *out, size_t size);

/* All zeroes is not open, and takes no writes. */
struct out_file {
    bool is_open;
    int fd;
    struct file_path path;
    struct buffer text; /* that waits for the next flush */
    void *gzip_state;
    int error;
    struct claim claim;
    bool yields;    /* to another writer, with -EBUSY, so that the two texts are not mixed */
    bool has_draft; /* which then gets the writes */
    int draft_fd;
};

/* Gives 0 or a negative errno. Ask overwrite_check() first, and close the file either way. */
int out_file_open(struct out_file *file, const struct file_path *path, bool cuts);

/*
 * The same for a file that a command may write too. The text gathers in a nameless draft, and
 * closing puts it in the file, or beside that if it is no longer ours.
 */
int out_file_open_deferred(struct out_file *file, const struct file_path *path);

/* Gives false once a write has failed. */
bool out_file_flush(struct out_file *file);

/* Gives the first failure to write, as a negative errno. The path stays. */
int out_file_close(struct out_file *file);
