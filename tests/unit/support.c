#include "support.h"

#include <stdlib.h>
#include <string.h>

/* No machine is so loaded that a simulated read takes this long. */
static const int64_t ENDLESS_PATIENCE_NS = 120 * NS_PER_S;

static _Noreturn void fail_at(const char *file, int line)
{
    _fail(file, line);
    abort();
}

static void fill(struct rig *rig)
{
    *rig = (struct rig){.sim = sim_new(true),
                        .settings = {.interval_ns = NS_PER_S, .patience_ns = ENDLESS_PATIENCE_NS}};
    assert_non_null(rig->sim);
}

static void empty(struct rig *rig)
{
    rig->sim->hangs = false;
    snapshot_free(rig->snapshot);
    sampler_free(rig->sampler);
    os_release(&rig->sim->os);
}

int rig_setup(void **state)
{
    *state = malloc(sizeof(struct rig));
    if (!*state)
        return -1;
    fill(*state);
    return 0;
}

int rig_teardown(void **state)
{
    empty(*state);
    free(*state);
    return 0;
}

void rig_reset(struct rig *rig)
{
    empty(rig);
    fill(rig);
}

void rig_add_host(struct rig *rig)
{
    sim_add_host(rig->sim, "Test CPU", 8, 32 * SIM_GIB);
}

struct sim_process *rig_add_job(struct rig *rig, struct sim_gpu *gpu, double load)
{
    struct sim_process *job = sim_spawn(rig->sim, NULL, USER, "/usr/bin/blender -b scene.blend");
    struct sim_client *client = sim_open_gpu(rig->sim, job, gpu);
    if (!client)
        fail_at(__FILE__, __LINE__);
    client->load[SIM_RENDER] = load;
    client->vram_bytes = 256 * MIB;
    client->system_bytes = 8 * MIB;
    return job;
}

struct sim_client *job_client(const struct sim_process *job)
{
    return job->fds.items[0].client;
}

void rig_start(struct rig *rig)
{
    assert_false(rig->sim->failed);
    assert_int_equal(sampler_new(&rig->sim->os, &rig->settings, &rig->sampler), 0);
    struct buffer complaint = {0};
    int error = sampler_start(rig->sampler, &complaint);
    buffer_release(&complaint);
    assert_int_equal(error, 0);
}

void rig_sample(struct rig *rig, int count)
{
    for (; count > 0; count--) {
        snapshot_free(rig->snapshot);
        rig->snapshot = NULL;
        assert_int_equal(sampler_next(rig->sampler, &rig->snapshot), 0);
    }
}

static const struct erg_device *device_of(const struct rig *rig, const char *id)
{
    const struct erg_device *device = snapshot_find_device(rig->snapshot, id);
    if (!device) {
        print_error("there is no device %s\n", id);
        fail_at(__FILE__, __LINE__);
    }
    return device;
}

const struct erg_values *rig_device(const struct rig *rig, const char *id)
{
    return &device_of(rig, id)->values;
}

const struct erg_values *rig_find_client(const struct rig *rig, const char *id, int pid)
{
    const struct erg_device *device = device_of(rig, id);
    ARRAY_EACH(const struct erg_client, client, &device->clients) {
        if (values_get(&client->values, METRIC_PID, NULL) == pid)
            return &client->values;
    }
    return NULL;
}

const struct erg_values *rig_client(const struct rig *rig, const char *id, int pid)
{
    const struct erg_values *client = rig_find_client(rig, id, pid);
    if (!client) {
        print_error("%s has no client with PID %d\n", id, pid);
        fail_at(__FILE__, __LINE__);
    }
    return client;
}

size_t rig_client_count(const struct rig *rig, const char *id)
{
    return device_of(rig, id)->clients.count;
}

const struct missing_reading *rig_find_missing(const struct rig *rig, const char *id,
                                               const char *cause)
{
    const missing_readings *missing = id ? &device_of(rig, id)->missing : &rig->snapshot->missing;
    ARRAY_EACH(const struct missing_reading, item, missing) {
        if (strstr(item->cause, cause))
            return item;
    }
    return NULL;
}

void check_near(double actual, double expected, double tolerance, const char *what,
                const char *file, int line)
{
    if (fabs(actual - expected) <= tolerance)
        return;
    print_error("%s is %.10g, not %.10g within %g\n", what, actual, expected, tolerance);
    fail_at(file, line);
}

void check_text(const char *actual, const char *expected, const char *what, const char *file,
                int line)
{
    if (actual && text_equal(actual, expected))
        return;
    print_error("%s is '%s', not '%s'\n", what, actual ? actual : "(absent)", expected);
    fail_at(file, line);
}

void check_absent(const struct erg_values *values, enum metric metric, const char *file, int line)
{
    struct value_range range = values_of(values, metric);
    if (!range.count)
        return;
    print_error("%s should be absent, and is %g %s\n", metric_info(metric)->key,
                range.items->number, range.items->text ? range.items->text : "");
    fail_at(file, line);
}

void check_remedy(const struct missing_reading *item, const char *words, const char *file, int line)
{
    if (item && item->remedy && strstr(item->remedy, words))
        return;
    print_error("no remedy with '%s': %s\n", words, item ? item->cause : "there is no such gap");
    fail_at(file, line);
}
