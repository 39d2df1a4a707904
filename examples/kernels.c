/*
 * A marked program for `ergtop run --demo=kernels`. A real one would launch each kernel and wait
 * for it; this one waits while the simulated GPU runs it. It prints each kernel's true joules.
 *
 * Usage: example_kernels [SECONDS]
 */
#include <ergtop.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/os/clock.h"
#include "sim/kernel_schedule.h"

int main(int count, char **words)
{
    int64_t end_ns =
        clock_monotonic_ns() + (int64_t)((count > 1 ? strtod(words[1], NULL) : 10) * 1e9);
    struct kernel_schedule schedule = {0};
    double true_j[SCHEDULE_KERNELS] = {0};

    erg_region_begin("solve");
    for (int64_t start_ns; (start_ns = clock_monotonic_ns()) < end_ns;) {
        schedule_seek(&schedule, start_ns);
        const struct scheduled_kernel *kernel = &SCHEDULED_KERNELS[schedule.kernel];
        erg_region_begin(kernel->name);
        while (clock_monotonic_ns() < schedule.to_ns)
            continue;
        erg_region_end();
        true_j[schedule.kernel] += kernel->watts * (double)(clock_monotonic_ns() - start_ns) / 1e9;
    }
    erg_region_end();

    for (int i = 0; i < SCHEDULE_KERNELS; i++)
        printf("%s %.3f\n", SCHEDULED_KERNELS[i].name, true_j[i]);
    return 0;
}
