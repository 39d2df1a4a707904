#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/descriptors.h"

int waker_open(struct waker *waker)
{
    int fds[2];
    if (descriptors_open_pipe(fds, O_NONBLOCK) != 0)
        return -errno;
    *waker = (struct waker){.read_fd = fds[0], .write_fd = fds[1]};
    return 0;
}

void waker_wake(const struct waker *waker)
{
    int saved_errno = errno;
    /* Only a full pipe refuses the byte, and that wakes the waiter just as well. */
    if (write(waker->write_fd, "", 1) < 0)
        errno = saved_errno;
}

void waker_clear(const struct waker *waker)
{
    char bytes[64];
    while (read(waker->read_fd, bytes, sizeof bytes) > 0)
        continue;
}

void waker_close(struct waker *waker)
{
    close(waker->read_fd);
    close(waker->write_fd);
}
