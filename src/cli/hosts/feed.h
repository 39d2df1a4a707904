/* A child process whose output is a recording. Nothing here waits for it, or trusts it. */
#pragma once

#include <sys/types.h>

#include "formats/read/reader.h"

/* Set the first four members, and zero the rest. */
struct feed {
    struct reader *reader; /* from reader_open_lines(); feeds may share one */
    record_receiver *receive;
    void *context;
    size_t most_bytes; /* from one record to the next */

    pid_t pid; /* 0 unless it runs */
    int output_fd;
    int error_fd;
    bool is_behind;  /* more output is likely to be there at once */
    int exit_status; /* once it has ended by itself; else -1 */
    struct buffer waiting;
    size_t skipped_bytes;
    struct buffer complaint; /* the end of its standard error since its latest record */
    char chatter[128];       /* its latest line of output that was no record */
};

/*
 * The child exits with what `run` gives. It has no terminal to ask questions on, and ends with
 * this process. Gives false if it could not be started.
 */
bool feed_start(struct feed *feed, int (*run)(const void *argument), const void *argument);

/* Passes on the records that have come. Gives false once the child has ended, or was stopped. */
bool feed_read(struct feed *feed);

/* Ends the child, and all that it has started. */
void feed_stop(struct feed *feed);
void feed_release(struct feed *feed);

/* What best tells why it has ended; may be "". */
const char *feed_last_words(struct feed *feed);
