/* Times are signed nanoseconds throughout. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

static inline double seconds_of(int64_t duration_ns)
{
    return (double)duration_ns / 1e9;
}

static inline int64_t ns_of(double duration_s)
{
    return (int64_t)(duration_s * 1e9 + (duration_s < 0 ? -0.5 : 0.5));
}

/* Times in a recording are whole microseconds, and must be below this to fit. */
#define LATEST_MONOTONIC_S 4e9

static inline int64_t ns_of_written(double time_s)
{
    return (int64_t)(time_s * 1e6 + 0.5) * NS_PER_US;
}

static inline struct timespec timespec_of(int64_t time_ns)
{
    return (struct timespec){.tv_sec = time_ns / NS_PER_S, .tv_nsec = time_ns % NS_PER_S};
}

static inline int64_t min_ns(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_ns(int64_t a, int64_t b)
{
    return a > b ? a : b;
}
