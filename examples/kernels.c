/*
 * The marked program of `make demo`: five kernels in a steady loop. It launches each on the GPU of
 * `ergtop run --demo=kernels` and waits for it, and at the end prints each kernel's true joules.
 *
 * Usage: ERGTOP_DEMO_LAUNCHES=EMPTY_FILE ergtop run --demo=kernels -- example_kernels [SECONDS]
 */
#include <ergtop.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>

#include "base/duration.h"
#include "base/os/clock.h"
#include "sim/kernel_launch.h"

enum {
    KERNEL_COUNT = 5
};

static const double IDLE_W = 70;
static const double CALL_SPREAD = 0.02;

/* A sleeper wakes up to this late, so the last of a wait is spent spinning. */
static const int64_t WAKING_NS = 400000;

/* The kernels of a real workload differ in power by 1.2 to 2.4 times. This GPU's limit is 700 W. */
static const struct kernel {
    const char *name;
    double length_s;
    double watts;
} KERNELS[KERNEL_COUNT] = {{"gemm", 4.8e-3, 660},
                           {"fft", 2.4e-3, 560},
                           {"spmv", 7.2e-3, 450},
                           {"axpy", 2.8e-3, 390},
                           {"halo", 12e-3, 300}};

static void exit_if(bool has_failed)
{
    if (!has_failed)
        return;
    perror(LAUNCHES_VARIABLE);
    exit(1);
}

/* Gives the joules that the GPU drew meanwhile. No call that may be preempted comes between the
 * mark and the kernel's start. */
static double mark_and_run(FILE *gpu, const struct kernel *kernel)
{
    double length_s = kernel->length_s * (1 + CALL_SPREAD * (2 * drand48() - 1));
    exit_if(gpu && flock(fileno(gpu), LOCK_EX));
    erg_region_begin(kernel->name);
    int64_t now_ns = clock_monotonic_ns();
    struct kernel_launch launch = {now_ns, now_ns + ns_of(length_s), kernel->watts - IDLE_W};
    exit_if(gpu && (fwrite(&launch, sizeof launch, 1, gpu) != 1 || fflush(gpu) ||
                    flock(fileno(gpu), LOCK_UN)));
    clock_wait_until(launch.to_ns - WAKING_NS, -1);
    while (now_ns < launch.to_ns)
        now_ns = clock_monotonic_ns();
    erg_region_end();
    return launch.above_idle_w * length_s + IDLE_W * seconds_of(now_ns - launch.from_ns);
}

int main(int count, char **words)
{
    int64_t end_ns = clock_monotonic_ns() + ns_of(count > 1 ? strtod(words[1], NULL) : 10);
    const char *path = getenv(LAUNCHES_VARIABLE);
    FILE *gpu = path ? fopen(path, "ab") : NULL;
    double true_j[KERNEL_COUNT] = {0};

    erg_region_begin("solve");
    while (clock_monotonic_ns() < end_ns)
        for (int i = 0; i < KERNEL_COUNT; i++)
            true_j[i] += mark_and_run(gpu, &KERNELS[i]);
    erg_region_end();

    if (!gpu)
        return 0;
    for (int i = 0; i < KERNEL_COUNT; i++)
        printf("%s %.3f\n", KERNELS[i].name, true_j[i]);
    return fclose(gpu) != 0;
}
