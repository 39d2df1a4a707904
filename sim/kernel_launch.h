/*
 * How a real program launches kernels on the machine `kernels`: it appends these to the file that
 * the variable names. The simulated GPU idles between them, as a real one does when its host is
 * late. A program that holds the file's flock while it dates and appends a launch can be preempted
 * there, and the simulator will still not have passed that time.
 */
#pragma once

#include <stdint.h>

#define LAUNCHES_VARIABLE "ERGTOP_DEMO_LAUNCHES"

/* Times are on the monotonic clock. */
struct kernel_launch {
    int64_t from_ns;
    int64_t to_ns;
    double above_idle_w;
};
