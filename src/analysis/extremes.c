/* The lowest and the highest power, as means over blocks of time that all devices share. */
#include "analysis/internal.h"

static const int64_t SHORTEST_BLOCK_NS = 100 * NS_PER_MS;
static const double COARSE_BELOW_W = 200;
/* Bounds the work that one sample can cause, whatever times it gives. */
static const int64_t MOST_BLOCKS_AT_ONCE = 1000;

enum command_role run_state_gpu_role(const struct run_state *run)
{
    enum command_role best = ROLE_OTHER;
    for (enum command_role role = ROLE_VISIBLE; role < ROLE_ALWAYS; role++)
        best = run->resting_counts[role] ? role : best;
    EACH_LIVE_DEVICE(device, run) {
        if (device->role != ROLE_ALWAYS && device->role > best)
            best = device->role;
    }
    return best;
}

struct totals {
    double block_w;
    struct extremes extremes;
};

/* Which devices count can change as the command goes, so each keeps its part of both extremes. */
static struct totals add_up(const struct run_state *run)
{
    struct totals totals = {0};
    enum command_role gpu_role = run_state_gpu_role(run);
    bool has_any = false;
    if (run->resting_counts[gpu_role] || run->resting_counts[ROLE_ALWAYS])
        totals.block_w = NAN;
    EACH_LIVE_DEVICE(device, run) {
        if (!device->counts_in_samples || !role_counts(device->role, gpu_role))
            continue;
        totals.block_w += device->block_w;
        totals.extremes.min_w += device->at_total.min_w;
        totals.extremes.peak_w += device->at_total.peak_w;
        has_any = true;
    }
    return has_any ? totals : (struct totals){NAN, {NAN, NAN}};
}

struct extremes extremes_of_total(const struct run_state *run)
{
    return add_up(run).extremes;
}

static void take_block(struct run_state *run, int64_t from_ns, int64_t to_ns)
{
    EACH_LIVE_DEVICE(device, run) {
        struct extremes *extremes = &device->totals->extremes;
        device->block_w = series_mean_power_w(&device->series, run->span, from_ns, to_ns);
        extremes->min_w = fmin(extremes->min_w, device->block_w);
        extremes->peak_w = fmax(extremes->peak_w, device->block_w);
    }
    struct totals totals = add_up(run);
    if (isnan(totals.block_w))
        return;
    EACH_LIVE_DEVICE(device, run) {
        if (!(totals.block_w >= totals.extremes.min_w))
            device->at_total.min_w = device->block_w;
        if (!(totals.block_w <= totals.extremes.peak_w))
            device->at_total.peak_w = device->block_w;
    }
}

/* A sensor that counts whole joules needs several of them for a power. */
static int64_t shortest_block_ns(const struct energy_series *series)
{
    bool is_coarse = !series->has_fractions && sensor_is_slow(series->sensor) &&
                     series->own.joules < COARSE_BELOW_W * seconds_of(series->own.measured_ns);
    is_coarse |= series->sensor.step_j > 0;
    return max_ns(sensor_shortest_mean_ns(series->sensor), is_coarse ? NS_PER_S : 0);
}

void extremes_follow(struct run_state *run, int64_t until_ns)
{
    int64_t block_ns =
        max_ns(SHORTEST_BLOCK_NS, (until_ns - run->blocks_until_ns) / MOST_BLOCKS_AT_ONCE);
    EACH_LIVE_DEVICE(device, run)
        block_ns = max_ns(block_ns, shortest_block_ns(&device->series));
    for (; run->blocks_until_ns + block_ns <= until_ns; run->blocks_until_ns += block_ns)
        take_block(run, run->blocks_until_ns, run->blocks_until_ns + block_ns);
}
