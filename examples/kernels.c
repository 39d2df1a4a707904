/*
 * The marked program of `make demo`: five kernels in a steady loop. It launches each on the GPU of
 * `ergtop run --demo=kernels` and waits for it, and at the end prints each kernel's true joules.
 *
 * Usage: ERGTOP_DEMO_LAUNCHES=EMPTY_FILE ergtop run --demo=kernels -- example_kernels [SECONDS]
 */
#include <ergtop.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/duration.h"
#include "base/os/clock.h"
#include "sim/kernel_launch.h"

enum {
    KERNEL_COUNT = 5
};

static const double IDLE_W = 70;
static const double CALL_SPREAD = 0.02;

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

/* Gives the joules that the GPU drew meanwhile. */
static double launch_and_wait(FILE *gpu, const struct kernel *kernel)
{
    double length_s = kernel->length_s * (1 + CALL_SPREAD * (2 * drand48() - 1));
    int64_t now_ns = clock_monotonic_ns();
    struct kernel_launch launch = {now_ns, now_ns + ns_of(length_s), kernel->watts - IDLE_W};
    if (gpu && (fwrite(&launch, sizeof launch, 1, gpu) != 1 || fflush(gpu) != 0)) {
        perror(LAUNCHES_VARIABLE);
        exit(1);
    }
    while (now_ns < launch.to_ns)
        now_ns = clock_monotonic_ns();
    return launch.above_idle_w * length_s + IDLE_W * seconds_of(now_ns - launch.from_ns);
}

int main(int count, char **words)
{
    int64_t end_ns = clock_monotonic_ns() + ns_of(count > 1 ? strtod(words[1], NULL) : 10);
    const char *path = getenv(LAUNCHES_VARIABLE);
    FILE *gpu = path ? fopen(path, "ab") : NULL;
    double true_j[KERNEL_COUNT] = {0};

    erg_region_begin("solve");
    while (clock_monotonic_ns() < end_ns) {
        for (int i = 0; i < KERNEL_COUNT; i++) {
            erg_region_begin(KERNELS[i].name);
            true_j[i] += launch_and_wait(gpu, &KERNELS[i]);
            erg_region_end();
        }
    }
    erg_region_end();

    if (!gpu)
        return 0;
    for (int i = 0; i < KERNEL_COUNT; i++)
        printf("%s %.3f\n", KERNELS[i].name, true_j[i]);
    return fclose(gpu) != 0;
}
