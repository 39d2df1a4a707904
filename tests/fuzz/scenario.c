/* A Mac's scenario, through the stand-in, the Apple source and the sampler. */
#include <stdlib.h>

#include "monitor/sampler.h"
#include "sim/apple/scenario.h"
#include "targets.h"

static void check_two_samples(struct sampler *sampler, struct buffer *faults)
{
    struct erg_snapshot *samples[2];
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        if (sampler_next(sampler, &samples[i]) != 0)
            abort();
        check_sample(samples[i], faults);
        check_sums(samples[i], faults);
    }
    check_growth(samples[0], samples[1], faults);
    snapshot_free(samples[0]);
    snapshot_free(samples[1]);
}

void fuzz_scenario(char *input, size_t size, struct buffer *faults)
{
    (void)size;
    struct sim *sim = sim_new(true);
    struct buffer complaint = {0};
    struct sampler *sampler = NULL;
    struct sampler_settings settings = {.interval_ns = NS_PER_S, .patience_ns = 120 * NS_PER_S};
    if (sim_load_scenario(sim, input, &complaint) != 0)
        EXPECT(complaint.length > 0);
    else if (sampler_new(&sim->os, &settings, &sampler) == 0 &&
             sampler_start(sampler, &complaint) == 0)
        check_two_samples(sampler, faults);
    sampler_free(sampler);
    os_release(&sim->os);
    buffer_release(&complaint);
    EXPECT(sim_apple_object_count() == 0);
}
