/*
 * A file that ergtop writes. A writer adds to `text` and flushes it. A write that fails is taken
 * back, and nothing is written after it.
 */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/files/overwrite.h"
#include "base/files/paths.h"

/* One of the first three, with any of the others. A device, a pipe or a stream is only added to. */
enum out_file_mode {
    /* Each flush adds to the file. */
    OUT_APPEND = 0,
    /*
     * The old text stays until the file is closed. If something else has written the file by then,
     * ours goes beside it. A new file that gets no text is removed.
     */
    OUT_REPLACE = 1 << 0,
    /* The file has no name, and lies under TMPDIR. It holds text that is too long for memory. */
    OUT_TEMPORARY = 1 << 1,

    OUT_CUT = 1 << 2,   /* Opening empties the file. */
    OUT_YIELD = 1 << 3, /* Appending fails with -EBUSY once something else has written the file. */
    OUT_GZIP = 1 << 4,  /* A name that ends in .gz is written in gzip. */
    OUT_DASH = 1 << 5   /* The name "-" means standard output. */
};

/* All zeroes is not open, and takes no writes. */
struct out_file {
    struct buffer text; /* that waits for the next flush */
    int error;          /* the first failure, as a negative errno */
    bool is_open;
    int fd;
    struct file_path path; /* as it was given */

    unsigned mode;
    void *gzip_state;
    bool is_new;
    bool is_stream;             /* It is the file behind standard output or error. */
    bool is_plain;              /* It is a regular file with a name, and no stream. */
    struct file_path real_path; /* absolute, as a program with a plug-in may change its folder */
    struct stat opened;         /* how the file was then */
    int draft_fd; /* of a nameless file that takes the flushes under OUT_REPLACE; else -1 */
};

/*
 * Asks overwrite_check(), and opens the file unless the path is NULL. Gives an exit status, once it
 * has said what is wrong. Close the file either way.
 */
int out_file_open(struct out_file *file, const char *path, unsigned mode, enum output_kind kind,
                  const struct overwrite_rules *rules);

/* For a library: prints nothing, and takes no file that is there. Gives a negative errno. */
int out_file_create(struct out_file *file, const char *path);

void out_file_open_stdout(struct out_file *file);

/* These give false once anything has failed. */
bool out_file_open_temporary(struct out_file *file);
bool out_file_flush(struct out_file *file);
bool out_file_spill(struct out_file *file);  /* flushes if much text waits */
bool out_file_rewind(struct out_file *file); /* so that `fd` reads a temporary file's text */

/* Writes the rest, and gives `error`. The path stays. */
int out_file_close(struct out_file *file);

/* Closes the file, and gives `status`, or EXIT_FAILURE once it has said what failed. */
int out_file_finish(struct out_file *file, int status);

/* Replaces a file whole or not at all, through any link. Gives 0 or a negative errno. */
int out_file_save(const char *path, const struct buffer *text);

/* Whether the file is open, and is the one behind `fd`. */
bool out_file_is(const struct out_file *file, int fd);

/* Gives EXIT_USAGE, once it has said so, if two options have opened the same file. */
int out_file_check_apart(const struct out_file *first, const char *first_option,
                         const struct out_file *second, const char *second_option);
