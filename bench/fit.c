/* Fits a made-up run of 200 kernels, and prints the fit's CPU seconds, the peak of resident KiB,
 * and the share of the energy that it misplaced. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "analysis/fit/fit.h"
#include "base/parse.h"

enum {
    KERNEL_COUNT = 200,
    BINS_PER_S = 1000,
    BINS_PER_MIX = 250,
    MOST_MARKS_PER_BIN = 200,
    POLL_BINS = 20
};

struct workload {
    int64_t marks_per_bin;
    int64_t period_bins;
    unsigned short random[3];
    uint32_t mix[KERNEL_COUNT]; /* kernels to draw from, some of them several times */
    double true_j[KERNEL_COUNT];
    double unread_j;
    double total_j;

    /* The latest second. */
    uint32_t kernels[BINS_PER_S * MOST_MARKS_PER_BIN];
    struct fit_step steps[BINS_PER_S];
    size_t step_count;
};

static double cpu_s(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static uint32_t any_kernel(struct workload *workload)
{
    return (uint32_t)nrand48(workload->random) % KERNEL_COUNT;
}

static void make_bin(struct workload *workload, int64_t bin)
{
    for (size_t i = 0; bin % BINS_PER_MIX == 0 && i < KERNEL_COUNT; i++)
        workload->mix[i] = any_kernel(workload);
    for (int64_t i = 0; i < workload->marks_per_bin; i++) {
        uint32_t kernel = workload->mix[any_kernel(workload)];
        double watts = 70 + 310.0 * kernel / (KERNEL_COUNT - 1);
        double joules = watts * seconds_of(FIT_BIN_NS) / (double)workload->marks_per_bin;
        workload->kernels[bin % BINS_PER_S * workload->marks_per_bin + i] = kernel;
        workload->true_j[kernel] += joules;
        workload->unread_j += joules;
    }
    if ((bin + 1) % workload->period_bins)
        return;
    double noise = 0.02 * sqrt(12) * (erand48(workload->random) - 0.5);
    int64_t seen_ns = (bin + 1 + POLL_BINS / 4) * FIT_BIN_NS;
    workload->steps[workload->step_count++] =
        (struct fit_step){seen_ns - workload->period_bins * FIT_BIN_NS, seen_ns,
                          workload->unread_j * (1 + noise), false};
    workload->total_j += workload->unread_j * (1 + noise);
    workload->unread_j = 0;
}

/* Gives the CPU seconds that the fit took. */
static double run_second(struct workload *workload, struct fit *fit, int64_t first_bin)
{
    workload->step_count = 0;
    for (int64_t bin = 0; bin < BINS_PER_S; bin++)
        make_bin(workload, first_bin + bin);

    double start_s = cpu_s();
    const uint32_t *kernel = workload->kernels;
    int64_t self_ns = FIT_BIN_NS / workload->marks_per_bin;
    for (int64_t bin = 0; bin < BINS_PER_S; bin++)
        for (int64_t i = 0; i < workload->marks_per_bin; i++)
            fit_add_bin(fit, *kernel++, first_bin + bin, self_ns, i * self_ns + self_ns / 2, 1);
    for (size_t i = 0; i < workload->step_count; i++)
        fit_add_step(fit, &workload->steps[i]);
    return cpu_s() - start_s;
}

static double misplaced(const struct workload *workload, const struct fit_result *result)
{
    double errors_j = result->outside.self.joules;
    for (size_t kernel = 0; kernel < result->path_count; kernel++)
        errors_j += fabs(result->paths[kernel].self.joules - workload->true_j[kernel]);
    return errors_j / workload->total_j;
}

static bool parse_between(const char *text, int64_t most, int64_t *value)
{
    return parse_i64(text, value) && *value >= 1 && *value <= most;
}

int main(int argc, char **argv)
{
    static struct workload workload;
    int64_t seconds;
    if (argc != 4 || !parse_between(argv[1], INT32_MAX, &seconds) ||
        !parse_between(argv[2], MOST_MARKS_PER_BIN, &workload.marks_per_bin) ||
        !parse_between(argv[3], BINS_PER_S, &workload.period_bins)) {
        fputs("usage: bench_fit SECONDS KERNELS_PER_MS SENSOR_PERIOD_MS\n", stderr);
        return 2;
    }
    struct fit *fit = fit_create(&(struct fit_hints){0});
    if (!fit)
        return 1;
    double fit_s = 0;
    for (int64_t second = 0; second < seconds; second++)
        fit_s += run_second(&workload, fit, second * BINS_PER_S);

    struct fit_result result;
    double start_s = cpu_s();
    int error = fit_finish(fit, 0, seconds * NS_PER_S, workload.total_j, &result);
    fit_s += cpu_s() - start_s;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (!error)
        printf("%.3f %ld %.5f\n", fit_s, usage.ru_maxrss, misplaced(&workload, &result));
    fit_result_release(&result);
    fit_destroy(fit);
    return error ? 1 : 0;
}
