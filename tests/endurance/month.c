/*
 * Usage: month DAYS INTERVAL_S MACHINE...
 * Watches simulated machines for that long, and adds up the lines as `report` does. The heap must
 * not grow after the first quarter, and neither the schedule nor the energy may drift.
 */
#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/analysis.h"
#include "base/parse.h"
#include "monitor/sampler.h"
#include "sim/machines.h"
#include "support_invariants.h"

/* A leak of one byte in each sample of a month, a minute apart, would be twice this. */
static const long HEAP_SLACK_BYTES = 16384;
static const double ENERGY_ERROR = 1e-3;

struct vigil {
    struct sim *sim;
    struct sampler *sampler;
    struct analysis *analysis;
    struct erg_snapshot *latest;
    struct sim_process *visitor;
    struct buffer faults;
};

static long heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (long)(heap.uordblks + heap.hblkhd);
}

/* Besides the machine's own jobs, each sample sees a new process on the GPU. */
static void replace_visitor(struct vigil *vigil)
{
    struct sim *sim = sim_enter(&vigil->sim->os);
    if (vigil->visitor)
        sim_exit(sim, vigil->visitor);
    vigil->visitor = sim_spawn(sim, NULL, 1000, "visitor");
    sim_open_gpu(sim, vigil->visitor, sim->gpus.items[0])->vram_bytes = 1 << 20;
    sim_leave(sim, 0);
}

/* Gives the most that the heap held. */
static long watch(struct vigil *vigil, uint64_t sample_count)
{
    long most_bytes = 0;
    for (uint64_t i = 0; i < sample_count && !vigil->faults.length; i++) {
        struct erg_snapshot *sample;
        replace_visitor(vigil);
        if (sampler_next(vigil->sampler, &sample) != 0)
            abort();
        check_sums(sample, &vigil->faults);
        if (vigil->latest)
            check_growth(vigil->latest, sample, &vigil->faults);
        analysis_add(vigil->analysis, &(struct record){RECORD_SAMPLE, .snapshot = sample});
        snapshot_free(vigil->latest);
        vigil->latest = sample;
        long bytes = i % 16 ? 0 : heap_bytes();
        most_bytes = bytes > most_bytes ? bytes : most_bytes;
    }
    return most_bytes;
}

static double true_energy_j(const struct sim *sim, const char *id)
{
    ARRAY_EACH(struct sim_gpu *const, gpu, &sim->gpus) {
        if (text_equal((*gpu)->address.text, id))
            return (*gpu)->energy_j;
    }
    return text_equal(id, "cpu0") ? sim->cpu.energy_j + sim->cpu.dram_energy_j : NAN;
}

/* The simulator's truth runs from the moment at which sampling began. */
static void check_energy(struct vigil *vigil)
{
    analysis_add(vigil->analysis, &(struct record){RECORD_END, .exit_status = 0});
    const struct result *result = analysis_finish(vigil->analysis);
    ARRAY_EACH(const struct device_result, device, &result->devices) {
        double true_j = true_energy_j(vigil->sim, device->id);
        if (!device->in_total || isnan(true_j))
            continue;
        const struct erg_device *last = snapshot_find_device(vigil->latest, device->id);
        double error = values_number(&last->values, METRIC_ENERGY) / true_j - 1;
        double report_error = device->figures.energy_j / true_j - 1;
        printf("  %s: %.1f MJ, off by %.1e in the lines and %.1e in the report\n", device->id,
               true_j / 1e6, error, report_error);
        /* A GPU that may sleep is left unread at times, and its line says for how long. */
        double missing_j = fmax(device->unmeasured_s * device->figures.mean_power_w, 0);
        if (!(error < ENERGY_ERROR && error > -ENERGY_ERROR - missing_j / true_j &&
              fabs(report_error - error) < ENERGY_ERROR))
            buffer_format(&vigil->faults, "the energy of %s has drifted\n", device->id);
    }
    buffer_add(&vigil->faults, result->total.energy_j > 0 ? "" : "nothing was measured\n");
}

static bool endures(const char *machine, uint64_t days, uint64_t interval_s)
{
    struct vigil vigil = {.analysis = analysis_new(false)};
    struct sampler_settings settings = {.interval_ns = (int64_t)interval_s * NS_PER_S};
    if (sim_build_machine(machine, true, &vigil.sim) != 0 ||
        sampler_new(&vigil.sim->os, &settings, &vigil.sampler) != 0 ||
        sampler_start(vigil.sampler, &vigil.faults) != 0) {
        fprintf(stderr, "cannot watch a machine '%s'\n", machine);
        exit(EXIT_FAILURE);
    }
    analysis_add(vigil.analysis, &(struct record){RECORD_START, .header = {.rank = -1}});
    uint64_t quarter = days * 86400 / interval_s / 4;
    long early_bytes = watch(&vigil, quarter), late_bytes = watch(&vigil, 3 * quarter);
    printf("%s for %lu days: the heap held %ld bytes, and later %ld\n", machine,
           (unsigned long)days, early_bytes, late_bytes);
    if (!early_bytes || late_bytes > early_bytes + HEAP_SLACK_BYTES)
        buffer_add(&vigil.faults, "the heap has grown, or a sanitizer hides it\n");
    if (values_number(&vigil.latest->values, METRIC_ELAPSED) != (double)(4 * quarter * interval_s))
        buffer_add(&vigil.faults, "the schedule has drifted\n");
    check_energy(&vigil);

    bool is_sound = !vigil.faults.length;
    fputs(buffer_text(&vigil.faults), stdout);
    buffer_release(&vigil.faults);
    snapshot_free(vigil.latest);
    analysis_free(vigil.analysis);
    sampler_free(vigil.sampler);
    os_release(&vigil.sim->os);
    return is_sound;
}

int main(int argc, char **argv)
{
    uint64_t days, interval_s;
    if (argc < 4 || !parse_u64(argv[1], &days) || !parse_u64(argv[2], &interval_s) || !days ||
        !interval_s || interval_s > 3600) {
        fprintf(stderr, "usage: month DAYS INTERVAL_S MACHINE...\n");
        return EXIT_FAILURE;
    }
    bool is_sound = true;
    for (int i = 3; i < argc; i++)
        is_sound &= endures(argv[i], days, interval_s);
    return is_sound ? EXIT_SUCCESS : EXIT_FAILURE;
}
