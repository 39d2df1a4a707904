#include <errno.h>
#include <poll.h>
#include <time.h>

#include "base/duration.h"
#include "base/os/clock.h"

/* There is no ppoll(), and select() cannot take a host program's high descriptors. */
int clock_wait_until(int64_t deadline_ns, int wake_fd)
{
    struct pollfd wake = {.fd = wake_fd, .events = POLLIN};
    do {
        int64_t left_ns = min_ns(max_ns(deadline_ns - clock_monotonic_ns(), 0), 3600 * NS_PER_S);
        if (poll(&wake, 1, (int)(left_ns / NS_PER_MS)) > 0)
            return -EINTR;
        if (left_ns > 0 && left_ns < NS_PER_MS)
            nanosleep(&(struct timespec){.tv_nsec = left_ns}, NULL);
    } while (clock_monotonic_ns() < deadline_ns);
    return 0;
}
