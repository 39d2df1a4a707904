/* A command that runs for a simulated week. Prints the heap's size in KiB after each day. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/analysis.h"
#include "formats/write/jsonl.h"
#include "monitor/monitor.h"
#include "run/measure/measurement.h"
#include "run/measure/tree.h"
#include "sim/machines.h"

enum {
    DAYS = 7
};
static const int64_t DAY_NS = 24 * 3600 * NS_PER_S;
/* Memory does not depend on these, and at the defaults the week would take an hour to simulate. */
static const struct sampler_settings SETTINGS = {
    .interval_ns = 10 * NS_PER_S, .energy_period_ns = NS_PER_S, .patience_ns = 60 * NS_PER_S};

static bool run_day(struct sampler *sampler, struct measurement *measurement,
                    struct analysis *analysis)
{
    struct buffer text = {0};
    bool is_sound = true;
    for (int64_t done_ns = 0; done_ns < DAY_NS && is_sound; done_ns += SETTINGS.interval_ns) {
        struct erg_snapshot *snapshot = NULL;
        struct erg_snapshot *line =
            sampler_next(sampler, &snapshot) == 0 ? measurement_add(measurement, snapshot) : NULL;
        is_sound =
            line && analysis_add(analysis, &(struct record){RECORD_SAMPLE, .snapshot = line});
        buffer_clear(&text);
        if (line)
            jsonl_add_sample(&text, line);
        snapshot_free(line);
    }
    buffer_release(&text);
    return is_sound;
}

int main(void)
{
    struct sim *sim;
    struct sampler *sampler;
    struct buffer complaint = {0};
    struct analysis *analysis = analysis_new(false);
    if (!analysis || sim_build_machine("desktop", true, &sim) != 0 ||
        sampler_new(&sim->os, &SETTINGS, &sampler) != 0 || sampler_start(sampler, &complaint) != 0)
        return EXIT_FAILURE;
    struct measurement measurement = {0};
    struct tree tree;
    measurement_add(&measurement, sampler_take_baseline(sampler));
    tree_open(&tree, &sim->os, sim->processes.items[0]->pid, false);
    measurement_begin(&measurement, &tree.process_set, sim->clock_ns);
    analysis_add(
        analysis,
        &(struct record){RECORD_START, .header = {RECORDING_RUN, .rank = -1,
                                                  .energy_period_ns = SETTINGS.energy_period_ns}});
    for (int day = 0; day < DAYS; day++) {
        if (!run_day(sampler, &measurement, analysis))
            return EXIT_FAILURE;
        struct mallinfo2 heap = mallinfo2();
        printf("%zu\n", (heap.uordblks + heap.hblkhd) / 1024);
    }
    return EXIT_SUCCESS;
}
