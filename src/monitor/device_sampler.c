#include "monitor/device_sampler.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/os/clock.h"
#include "sources/pools.h"

static const int64_t CLOSE_PATIENCE_NS = 250 * NS_PER_MS;

/* All that the worker touches. It outlives the watch if the driver hangs. */
struct read_job {
    struct open_source *open_source;
    void *device;
    void *detail;
    struct read_request request;
    struct reading reading;
};

static void run_read(void *argument)
{
    struct read_job *job = argument;
    const struct open_source *open_source = job->open_source;
    if (!job->device)
        job->device = open_source->source->open_device(open_source->state, job->detail);
    reading_clear(&job->reading, open_source->os->reading_ns(open_source->os));
    if (job->device)
        open_source->source->read_device(job->device, &job->request, &job->reading);
    else
        job->reading.arena.failed = true;
}

static void finish_reads(void *argument)
{
    struct read_job *job = argument;
    if (job->device)
        job->open_source->source->close_device(job->device);
    arena_release(&job->reading.arena);
    open_source_release(job->open_source);
    free(job->detail);
    free(job);
}

struct device_sampler *device_sampler_new(void)
{
    struct device_sampler *device_sampler = malloc(sizeof *device_sampler);
    if (device_sampler)
        *device_sampler =
            (struct device_sampler){.index = -1, .last_busy_ratio = NAN, .last_awake_ratio = NAN};
    return device_sampler;
}

void device_sampler_close(struct device_sampler *device_sampler)
{
    worker_dismiss(device_sampler->worker, clock_monotonic_ns() + CLOSE_PATIENCE_NS);
    device_sampler->worker = NULL;
    device_sampler->job = NULL;
    device_sampler->pending = false;
    device_sampler->rest = (struct rest){0};
    rates_forget(&device_sampler->rates);
    account_restart(&device_sampler->account);
}

void device_sampler_free(struct device_sampler *device_sampler)
{
    device_sampler_close(device_sampler);
    rates_release(&device_sampler->rates);
    account_release(&device_sampler->account);
    arena_release(&device_sampler->arena);
    free(device_sampler);
}

const char *device_sampler_id(const struct device_sampler *device_sampler)
{
    return values_text(&device_sampler->facts, METRIC_ID);
}

static void drop_impossible_facts(struct erg_values *facts)
{
    for (size_t i = facts->list.count; i--;) {
        const struct erg_value *fact = &facts->list.items[i];
        if (!fact->text && !metric_is_plausible(fact->metric, fact->number))
            ARRAY_REMOVE(&facts->list, i);
    }
}

int device_sampler_update(struct device_sampler *device_sampler, struct open_source *open_source,
                          const struct found_device *found)
{
    struct arena arena = {0};
    struct erg_values facts = {.arena = &arena};
    values_merge(&facts, found->facts);
    drop_impossible_facts(&facts);
    void *detail = arena_alloc(&arena, found->detail_size);
    if (arena.failed) {
        arena_release(&arena);
        return -ENOMEM;
    }
    if (device_sampler->open_source != open_source ||
        device_sampler->generation != found->generation)
        device_sampler_close(device_sampler);
    arena_release(&device_sampler->arena);
    device_sampler->arena = arena;
    device_sampler->facts =
        (struct erg_values){.arena = &device_sampler->arena, .list = facts.list};
    device_sampler->detail = memcpy(detail, found->detail, found->detail_size);
    device_sampler->detail_size = found->detail_size;
    device_sampler->open_source = open_source;
    device_sampler->wanted_index = found->rank == RANK_NUMBERED_GPU ? found->index : -1;
    device_sampler->rank = found->rank;
    device_sampler->traits = found->traits;
    device_sampler->visibility_variables = found->visibility_variables;
    device_sampler->generation = found->generation;
    return 0;
}

static bool hire_worker(struct device_sampler *device_sampler)
{
    struct read_job *job = calloc(1, sizeof *job);
    if (!job)
        return false;
    job->open_source = open_source_retain(device_sampler->open_source);
    if (worker_create(run_read, finish_reads, job, &device_sampler->worker) != 0) {
        finish_reads(job);
        return false;
    }
    device_sampler->job = job;
    return true;
}

/* The reading, if one has come. Its energy is booked here, even if it came too late for a rate. */
static const struct reading *take_reading(struct device_sampler *device_sampler)
{
    if (!device_sampler->pending || !worker_is_idle(device_sampler->worker))
        return NULL;
    device_sampler->pending = false;
    const struct reading *reading = &device_sampler->job->reading;
    if (reading->arena.failed)
        return NULL;
    if (reading->state == STATE_ASLEEP || reading->epoch != device_sampler->epoch)
        account_restart(&device_sampler->account);
    device_sampler->epoch = reading->epoch;
    bool has_no_sensor = reading->state == STATE_ACTIVE && !device_sampler->account.domains.count &&
                         !reading->energies.count;
    device_sampler->energy_due_ns = has_no_sensor ? INT64_MAX : reading->energy_due_ns;
    account_feed(&device_sampler->account, reading);
    return reading;
}

bool device_sampler_prepare_read(struct device_sampler *device_sampler, struct read_request request)
{
    take_reading(device_sampler);
    device_sampler->overdue = device_sampler->pending;
    if (device_sampler->pending || !device_sampler->found ||
        (!device_sampler->worker && !hire_worker(device_sampler)))
        return false;
    struct read_job *job = device_sampler->job;
    void *detail = realloc(job->detail, device_sampler->detail_size + 1);
    if (!detail)
        return false;
    job->detail = memcpy(detail, device_sampler->detail, device_sampler->detail_size);

    request.detail = job->detail;
    request.rest = rest_is_due(&device_sampler->rest, request.sample_ns);
    request.last_busy_ratio = device_sampler->last_busy_ratio;
    request.last_awake_ratio = device_sampler->last_awake_ratio;
    job->request = request;
    device_sampler->pending = true;
    return true;
}

void device_sampler_await_read(struct device_sampler *device_sampler, int64_t deadline_ns,
                               int64_t patience_ns, const atomic_bool *cancel)
{
    if (device_sampler->pending && !device_sampler->overdue &&
        worker_last_duration_ns(device_sampler->worker) < patience_ns)
        worker_wait(device_sampler->worker, deadline_ns, cancel);
}

bool device_sampler_has_energy_due(const struct device_sampler *device_sampler, int64_t now_ns)
{
    return device_sampler->selected && now_ns >= device_sampler->energy_due_ns;
}

void device_sampler_take_energy(struct device_sampler *device_sampler, int64_t now_ns)
{
    if (!take_reading(device_sampler))
        account_miss(&device_sampler->account, now_ns);
}

/* A gap that a fallback has closed is of no interest. */
static void report_open_missing(const struct reading *reading, struct erg_device *device)
{
    const struct erg_values *values = &device->values;
    ARRAY_EACH(const struct missing_reading, missing, &reading->missing) {
        bool closed = missing->label ? values_find(values, missing->metric, missing->label) != NULL
                                     : values_has(values, missing->metric);
        if (missing->title || !closed)
            missing_add(&device->missing, values->arena, missing);
    }
}

void device_sampler_report(struct device_sampler *device_sampler, int64_t now_ns, bool all,
                           struct erg_device *device)
{
    const struct reading *reading = take_reading(device_sampler);
    if (device_sampler->overdue)
        reading = NULL;

    values_merge(&device->values, &device_sampler->facts);
    device->traits = device_sampler->traits;
    device->visibility_variables = device_sampler->visibility_variables;
    device_parse_values(device);
    if (device_sampler->index >= 0)
        values_set(&device->values, METRIC_INDEX, NULL, device_sampler->index);
    if (reading) {
        rates_report(&device_sampler->rates, reading, all, device);
        rest_observe(&device_sampler->rest, reading, device,
                     device_sampler->job->request.sample_ns);
    } else {
        rates_forget(&device_sampler->rates);
        account_miss(&device_sampler->account, now_ns);
    }
    account_report(&device_sampler->account, now_ns, device);
    if (reading)
        report_open_missing(reading, device);

    if (reading)
        device_set_state(device, reading->state);
    else
        device_set_state(device, device_sampler->found ? STATE_STALE : STATE_LOST);
    pools_choose_main(device);
    device_sampler->last_busy_ratio = values_get(&device->values, METRIC_BUSY, NULL);
    device_sampler->last_awake_ratio = device_awake_ratio(device);
}
