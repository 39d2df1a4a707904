/* CLOCK_MONOTONIC is not used: here it counts sleep, and only whole microseconds. */
#include "base/os/clock.h"

#include <errno.h>
#include <time.h>

#include "base/duration.h"

int64_t clock_monotonic_ns(void)
{
    return (int64_t)clock_gettime_nsec_np(CLOCK_UPTIME_RAW);
}

int64_t clock_wall_ns(void)
{
    return (int64_t)clock_gettime_nsec_np(CLOCK_REALTIME);
}

int64_t clock_suspended_ns(void)
{
    /* In this order, being preempted between the two reads can only make the result too small. */
    int64_t with_sleep_ns = (int64_t)clock_gettime_nsec_np(CLOCK_MONOTONIC_RAW);
    return with_sleep_ns - clock_monotonic_ns();
}

int clock_condition_init(pthread_cond_t *condition)
{
    return -pthread_cond_init(condition, NULL);
}

/* A condition's own deadlines go by the wall clock. A far one is met in steps, as if by wakes. */
int clock_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_ns)
{
    int64_t left_ns = deadline_ns - clock_monotonic_ns();
    if (left_ns <= 0)
        return -ETIMEDOUT;
    struct timespec step = timespec_of(min_ns(left_ns, 3600 * NS_PER_S));
    int error = pthread_cond_timedwait_relative_np(condition, mutex, &step);
    return error == ETIMEDOUT && clock_monotonic_ns() < deadline_ns ? 0 : -error;
}
