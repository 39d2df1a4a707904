/* Writing to the user: whole lines to a stream, and one-line errors. */
#pragma once

#include <stdlib.h>

#include "base/buffer.h"

enum {
    EXIT_USAGE = 2,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_BY_SIGNAL = 128 /* plus its number */
};

/* Prints "ergtop: " and the message on standard error, as one line of plain text. */
void print_error(const char *format, ...) PRINTF_LIKE(1, 2);

/* The same, and then the exit status of a failure, or of a command line that cannot be used. */
#define FAIL_WITH(...) (print_error(__VA_ARGS__), EXIT_FAILURE)
#define REFUSE_WITH(...) (print_error(__VA_ARGS__), EXIT_USAGE)

/*
 * Writes all of the text. If that fails, a regular file is cut back to where the text began, so it
 * never ends in part of a line. Gives -EINTR if a signal to stop finds the reader not reading.
 */
int output_write(int fd, const struct buffer *text);

/* Notes a signal to stop. Safe in its handler. */
void output_hurry(void);

/* The exit status for the outcome of a write. A reader that has left is no failure. */
int output_status(int error, const char *destination);

/* Writes to standard output, releases the text, and gives the exit status. */
int output_print(struct buffer *text);
