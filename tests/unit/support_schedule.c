#include "support_schedule.h"

#include <math.h>

/* The dice are seeded afresh this often, so that nobody has to replay more than this. */
static const int64_t EPOCH_NS = 2000000000;

const struct scheduled_kernel SCHEDULED_KERNELS[SCHEDULE_KERNELS] = {{"gemm", 1.2, 1},
                                                                     {"fft", 0.6, 0.75},
                                                                     {"spmv", 1.8, 0.45},
                                                                     {"axpy", 0.3, 0.25},
                                                                     {"halo_wait", 3, 0}};

static double uniform(struct kernel_schedule *schedule)
{
    uint64_t bits = schedule->random += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return (double)((bits ^ bits >> 31) >> 11) / 0x1p53;
}

static int draw_kernel(struct kernel_schedule *schedule)
{
    double sum = 0;
    for (int i = 0; i < SCHEDULE_KERNELS; i++)
        sum += schedule->odds[i];
    double left = uniform(schedule) * sum;
    int kernel = 0;
    while (kernel < SCHEDULE_KERNELS - 1 && (left -= schedule->odds[kernel]) > 0)
        kernel++;
    return kernel;
}

static void step(struct kernel_schedule *schedule)
{
    int64_t now_ns = schedule->from_ns = schedule->to_ns;
    if (now_ns % EPOCH_NS == 0) {
        schedule->random = (uint64_t)now_ns;
        schedule->mix_end_ns = now_ns;
    }
    if (now_ns >= schedule->mix_end_ns) {
        schedule->mix_end_ns = now_ns + llround(50e6 + 450e6 * uniform(schedule));
        for (int i = 0; i < SCHEDULE_KERNELS; i++)
            schedule->odds[i] = pow(uniform(schedule), 2) / SCHEDULED_KERNELS[i].duration_ms;
    }
    schedule->kernel = draw_kernel(schedule);
    int64_t end_ns = now_ns + llround(SCHEDULED_KERNELS[schedule->kernel].duration_ms * 1e6);
    int64_t epoch_end_ns = now_ns - now_ns % EPOCH_NS + EPOCH_NS;
    schedule->to_ns = end_ns < epoch_end_ns ? end_ns : epoch_end_ns;
}

void schedule_seek(struct kernel_schedule *schedule, int64_t time_ns)
{
    if (schedule->to_ns < time_ns - time_ns % EPOCH_NS)
        schedule->to_ns = time_ns - time_ns % EPOCH_NS;
    while (schedule->to_ns <= time_ns)
        step(schedule);
}
