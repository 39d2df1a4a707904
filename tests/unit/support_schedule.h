/* Five kernels, in a mix that changes every 50 to 500 ms. The clock decides which runs when. */
#pragma once

#include <stdint.h>

enum {
    SCHEDULE_KERNELS = 5
};

struct scheduled_kernel {
    const char *name;
    double duration_ms;
    double effort; /* 0 at idle power, and 1 at the limit */
};

extern const struct scheduled_kernel SCHEDULED_KERNELS[SCHEDULE_KERNELS];

/* All zeroes has not begun. */
struct kernel_schedule {
    int kernel; /* that runs from `from_ns` until `to_ns` */
    int64_t from_ns;
    int64_t to_ns;
    uint64_t random;
    double odds[SCHEDULE_KERNELS];
    int64_t mix_end_ns;
};

/* Goes on to the kernel that runs at that time. */
void schedule_seek(struct kernel_schedule *schedule, int64_t time_ns);
