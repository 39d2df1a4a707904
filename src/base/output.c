#include "base/output.h"

#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "base/canvas.h"

/* After a signal to stop, the reader has this long to take more of a line that has begun. */
enum {
    LAST_LINE_PATIENCE_MS = 1000,
    LEAST_PIPE_ROOM = 512
};

static atomic_bool is_hurried;

void output_hurry(void)
{
    is_hurried = true;
}

void print_error(const char *format, ...)
{
    char message[4096];
    FORMAT_ARGUMENTS(message, format);

    /* The process need not have loaded the user's encoding. Without one, the thread keeps its own.
     */
    locale_t encoding = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
    locale_t before = uselocale(encoding);
    struct buffer line = {0};
    struct canvas canvas = canvas_for_text(&line, CANVAS_UNLIMITED, 1);
    canvas_put(&canvas, STYLE_PLAIN, "ergtop: ");
    canvas_put(&canvas, STYLE_PLAIN, message);
    buffer_add(&line, "\n");
    uselocale(before);
    if (encoding)
        freelocale(encoding);
    /* Not through stdio, whose lock a host program may hold. */
    output_write(STDERR_FILENO, &line);
    buffer_release(&line);
}

static void take_back(int fd, size_t length)
{
    struct stat status;
    off_t end = lseek(fd, 0, SEEK_CUR);
    bool is_at_end = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == end;
    if (length && is_at_end && ftruncate(fd, end - (off_t)length) == 0)
        lseek(fd, 0, SEEK_END);
}

static ssize_t write_some(int fd, const char *bytes, size_t length)
{
    struct pollfd stream = {.fd = fd, .events = POLLOUT};
    if (is_hurried) {
        if (poll(&stream, 1, LAST_LINE_PATIENCE_MS) <= 0)
            return -EINTR;
        length = length < LEAST_PIPE_ROOM ? length : LEAST_PIPE_ROOM;
    }
    ssize_t written = write(fd, bytes, length);
    if (written >= 0)
        return written;
    if (errno == EAGAIN)
        poll(&stream, 1, LAST_LINE_PATIENCE_MS);
    else if (errno != EINTR)
        return -errno;
    return 0;
}

int output_write(int fd, const struct buffer *text)
{
    if (text->failed)
        return -ENOMEM;
    for (size_t done = 0; done < text->length;) {
        ssize_t written = write_some(fd, text->bytes + done, text->length - done);
        if (written < 0) {
            take_back(fd, done);
            return (int)written;
        }
        done += (size_t)written;
    }
    return 0;
}

int output_status(int error, const char *destination)
{
    if (!error || error == -EPIPE || error == -EINTR)
        return EXIT_SUCCESS;
    return FAIL_WITH("cannot write to %s: %s", destination, strerror(-error));
}

int output_print(struct buffer *text)
{
    int error = output_write(STDOUT_FILENO, text);
    buffer_release(text);
    return output_status(error, "standard output");
}
