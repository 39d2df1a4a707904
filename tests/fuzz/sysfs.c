/*
 * The text of /sys and /proc, through the sources and the sampler. The first byte picks a machine.
 * Then each part is "PATH=TEXT", which replaces a file, or "PATH>TARGET", which makes a link, or is
 * empty, which takes a sample. A relative path is under the GPU's directory.
 */
#include <stdlib.h>
#include <string.h>

#include "monitor/sampler.h"
#include "sim/cray.h"
#include "sim/sim.h"
#include "targets.h"

enum {
    MOST_SAMPLES = 6
};

struct bench {
    struct sim *sim;
    const char *folder;
    struct sampler *sampler;
    struct erg_snapshot *latest;
    int sample_count;
};

static struct bench build(unsigned char choice)
{
    static const struct sim_model *const models[] = {&SIM_ARC_A770,    &SIM_ARC_B580, &SIM_IRIS_XE,
                                                     &SIM_RX_7900_XTX, &SIM_MI210,    NULL};
    const struct sim_model *model = models[choice % COUNT_OF(models)];
    struct bench bench = {.sim = sim_new(true), .folder = "/sys"};
    struct sim *sim = bench.sim;
    if (model) {
        struct sim_gpu *gpu = sim_add_gpu(sim, model, "0000:03:00.0");
        sim_open_gpu(sim, sim_spawn(sim, NULL, 1000, "game"), gpu)->load[SIM_RENDER] = 0.5;
        bench.folder = gpu->path.text;
    } else {
        sim_add_host(sim, "Test CPU", 2, SIM_GIB);
        sim_add_cray(sim, 1);
    }
    struct sampler_settings settings = {.interval_ns = NS_PER_S,
                                        .sources = model ? "drm" : "host,cray",
                                        .patience_ns = 120 * NS_PER_S};
    if (sampler_new(&sim->os, &settings, &bench.sampler) != 0)
        abort();
    return bench;
}

static void change_file(struct bench *bench, char *part)
{
    char *sign = strpbrk(part, "=>");
    if (!sign)
        return;
    struct short_text path =
        short_text("%s/%.*s", *part == '/' ? "" : bench->folder, (int)(sign - part), part);
    const struct sim_file *old = sim_find(bench->sim, path.text);
    if (*sign == '>')
        sim_link(bench->sim, path.text, sign + 1);
    else if (!old || !old->is_directory)
        sim_write(bench->sim, path.text, "%s", sign + 1);
}

static void sample(struct bench *bench, struct buffer *faults)
{
    struct erg_snapshot *snapshot = NULL;
    if (!bench->sample_count++) {
        EXPECT(sampler_start(bench->sampler, faults) == 0);
        return;
    }
    if (sampler_next(bench->sampler, &snapshot) != 0)
        abort();
    check_sample(snapshot, faults);
    check_sums(snapshot, faults);
    if (bench->latest)
        check_growth(bench->latest, snapshot, faults);
    snapshot_free(bench->latest);
    bench->latest = snapshot;
}

void fuzz_sysfs(char *input, size_t size, struct buffer *faults)
{
    struct bench bench = build((unsigned char)*input);
    input += size > 0;
    for (char *part; bench.sample_count < MOST_SAMPLES && (part = text_next(&input, PART_END));) {
        if (*part)
            change_file(&bench, part);
        else
            sample(&bench, faults);
    }
    do
        sample(&bench, faults);
    while (!bench.latest);
    snapshot_free(bench.latest);
    sampler_free(bench.sampler);
    os_release(&bench.sim->os);
}
