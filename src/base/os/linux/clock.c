#include "base/os/clock.h"

#include <errno.h>
#include <poll.h>
#include <time.h>

#include "base/duration.h"

static int64_t read_clock_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

int64_t clock_monotonic_ns(void)
{
    return read_clock_ns(CLOCK_MONOTONIC);
}

int64_t clock_wall_ns(void)
{
    return read_clock_ns(CLOCK_REALTIME);
}

int64_t clock_suspended_ns(void)
{
    /* In this order, being preempted between the two reads can only make the result too small. */
    int64_t boot_ns = read_clock_ns(CLOCK_BOOTTIME);
    return boot_ns - clock_monotonic_ns();
}

int clock_wait_until(int64_t deadline_ns, int wake_fd)
{
    struct pollfd wake = {.fd = wake_fd, .events = POLLIN};
    do {
        struct timespec left = timespec_of(max_ns(deadline_ns - clock_monotonic_ns(), 0));
        if (ppoll(&wake, 1, &left, NULL) > 0)
            return -EINTR;
    } while (clock_monotonic_ns() < deadline_ns);
    return 0;
}

int clock_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    int error = pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
    return -error;
}

int clock_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_ns)
{
    struct timespec deadline = timespec_of(deadline_ns);
    return -pthread_cond_timedwait(condition, mutex, &deadline);
}
