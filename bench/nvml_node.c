/*
 * Samples the simulated node of eight H100s, whose NVML calls take real time: first as it is, and
 * then with one GPU hung. Prints a line of JSON for each sample.
 */
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/duration.h"
#include "base/os/clock.h"
#include "monitor/sampler.h"
#include "sim/machines.h"
#include "sim/nvidia/nvidia.h"

enum {
    HEALTHY_SAMPLES = 15,
    HUNG_SAMPLES = 8,
    HUNG_CARD = 0
};

struct tally {
    double cpu_s;
    unsigned long call_count;
};

static struct tally take_tally(struct sim *sim)
{
    struct timespec cpu;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    sim_enter(&sim->os);
    unsigned long call_count = sim_nvml_call_count(sim->nvidia);
    sim_leave(sim, 0);
    return (struct tally){(double)cpu.tv_sec + seconds_of(cpu.tv_nsec), call_count};
}

/* Counts the GPUs that gave their load and their process's, and notes when the last one was done.
 */
static int count_answers(struct sim *sim, const struct erg_snapshot *snapshot, int64_t start_ns,
                         double *latest_s)
{
    int count = 0;
    sim_enter(&sim->os);
    ARRAY_EACH(struct sim_nvidia_card *const, card, &sim->nvidia->cards) {
        const struct erg_device *gpu = snapshot_find_device(snapshot, (*card)->gpu->address.text);
        if (!gpu || !(values_get(&gpu->values, METRIC_BUSY, NULL) > 0) || !gpu->clients.count ||
            !values_has(&gpu->clients.items[0].values, METRIC_BUSY))
            continue;
        count++;
        /* The counter is among the first things read, so this is a little too late. */
        double began_s = fmax(seconds_of((*card)->last_counter_read_ns - start_ns), 0);
        *latest_s = fmax(*latest_s, began_s + values_get(&gpu->values, METRIC_DRIVER_TIME, NULL));
    }
    return sim_leave(sim, count);
}

static void time_sample(struct sim *sim, struct sampler *sampler, int64_t due_ns)
{
    struct tally before = take_tally(sim);
    clock_wait_until(due_ns, -1);
    int64_t start_ns = clock_monotonic_ns();
    struct erg_snapshot *snapshot;
    if (sampler_sample(sampler, &snapshot) != 0)
        errx(1, "a sample failed");
    double wall_s = seconds_of(clock_monotonic_ns() - start_ns);
    struct tally after = take_tally(sim);
    double latest_s = 0;
    int answer_count = count_answers(sim, snapshot, start_ns, &latest_s);
    printf("{\"is_hung\": %s, \"wall_ms\": %f, \"cpu_ms\": %f, \"calls\": %lu, \"gpus\": %d, "
           "\"last_gpu_ms\": %f}\n",
           sim->nvidia->cards.items[HUNG_CARD]->hangs ? "true" : "false", wall_s * 1e3,
           (after.cpu_s - before.cpu_s) * 1e3, after.call_count - before.call_count, answer_count,
           latest_s * 1e3);
    snapshot_free(snapshot);
}

int main(void)
{
    struct sim *sim;
    struct sampler *sampler;
    struct buffer complaint = {0};
    if (sim_build_machine("nvidia-node", false, &sim) != 0 ||
        sampler_new(&sim->os, &(struct sampler_settings){.interval_ns = NS_PER_S}, &sampler) != 0 ||
        sampler_start(sampler, &complaint) != 0)
        errx(1, "cannot start on the simulated node. %s", buffer_text(&complaint));
    int64_t start_ns = clock_monotonic_ns();
    for (int number = 1; number <= HEALTHY_SAMPLES + HUNG_SAMPLES; number++) {
        sim->nvidia->cards.items[HUNG_CARD]->hangs = number > HEALTHY_SAMPLES;
        time_sample(sim, sampler, start_ns + number * NS_PER_S);
    }
    sampler_free(sampler);
    os_release(&sim->os);
    return 0;
}
