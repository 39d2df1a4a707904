#include "support_nvidia.h"

#include "base/os/clock.h"

int nvidia_setup(void **state)
{
    int error = rig_setup(state);
    if (!error)
        sim_enter(&((struct rig *)*state)->sim->os);
    return error;
}

void nvidia_end_sampler(struct rig *rig)
{
    const struct sim_nvidia *driver = rig->sim->nvidia;
    sim_leave(rig->sim, 0);
    sampler_free(rig->sampler);
    rig->sampler = NULL;
    sim_enter(&rig->sim->os);
    for (int tries = 0; driver && driver->open_library_count && tries < 30000; tries++) {
        sim_leave(rig->sim, 0);
        clock_wait_until(clock_monotonic_ns() + NS_PER_MS, -1);
        sim_enter(&rig->sim->os);
    }
}

int nvidia_teardown(void **state)
{
    nvidia_end_sampler(*state);
    sim_leave(((struct rig *)*state)->sim, 0);
    return rig_teardown(state);
}

void nvidia_reset(struct rig *rig)
{
    nvidia_end_sampler(rig);
    sim_leave(rig->sim, 0);
    rig_reset(rig);
    sim_enter(&rig->sim->os);
}

struct sim_nvidia_card *nvidia_add(struct rig *rig, const char *version,
                                   const struct sim_nvidia_board *board)
{
    return sim_nvidia_add_card(sim_add_nvidia(rig->sim, version), board, CARD);
}

struct sim_process *nvidia_add_job(struct rig *rig, const struct sim_nvidia_card *card, double load)
{
    struct sim_process *job = rig_add_job(rig, card->gpu, 0);
    job_client(job)->load[SIM_COMPUTE] = load;
    job_client(job)->vram_bytes = 1024 * MIB;
    return job;
}

void nvidia_sample(struct rig *rig, int count)
{
    sim_leave(rig->sim, 0);
    if (!rig->sampler)
        rig_start(rig);
    rig_sample(rig, count);
    sim_enter(&rig->sim->os);
}

void nvidia_wait(struct rig *rig, int64_t duration_ns)
{
    rig->sim->clock_ns += duration_ns;
    sim_advance(rig->sim);
}

void nvidia_await(struct rig *rig, const char *id, const char *state, enum metric metric)
{
    for (int tries = 0; tries < 5000; tries++) {
        nvidia_sample(rig, 1);
        const struct erg_device *device = snapshot_find_device(rig->snapshot, id);
        if (device && text_equal(values_text(&device->values, METRIC_STATE), state) &&
            values_has(&device->values, metric))
            return;
        clock_wait_until(clock_monotonic_ns() + 2 * NS_PER_MS, -1);
    }
    fail_msg("%s never became %s with %s", id, state, metric_info(metric)->key);
}

void nvidia_assert_clean_end(struct rig *rig)
{
    const struct sim_nvidia *driver = rig->sim->nvidia;
    nvidia_end_sampler(rig);
    assert_int_equal(driver->open_library_count, 0);
    assert_int_equal(driver->init_count, 0);
    assert_int_equal(driver->misuse_count, 0);
    assert_int_equal(sim_nvml_allocation_count(driver), 0);
}
