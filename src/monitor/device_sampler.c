#include "monitor/device_sampler.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/os/clock.h"

static const int64_t CLOSE_PATIENCE_NS = 250 * NS_PER_MS;

/* All that the worker touches. It outlives the watch if the driver hangs. */
struct read_job {
    struct instance *instance;
    void *device;
    void *detail;
    struct read_request request;
    struct reading reading;
};

static void run_read(void *argument)
{
    struct read_job *job = argument;
    const struct instance *instance = job->instance;
    if (!job->device)
        job->device = instance->source->open_device(instance->state, job->detail);
    reading_clear(&job->reading, instance->os->reading_ns(instance->os));
    if (job->device)
        instance->source->read_device(job->device, &job->request, &job->reading);
    else
        job->reading.arena.failed = true;
}

static void finish_reads(void *argument)
{
    struct read_job *job = argument;
    if (job->device)
        job->instance->source->close_device(job->device);
    arena_release(&job->reading.arena);
    instance_release(job->instance);
    free(job->detail);
    free(job);
}

struct watch *watch_new(void)
{
    struct watch *watch = malloc(sizeof *watch);
    if (watch)
        *watch = (struct watch){.index = -1, .last_busy_ratio = NAN, .last_awake_ratio = NAN};
    return watch;
}

void watch_close(struct watch *watch)
{
    worker_dismiss(watch->worker, clock_monotonic_ns() + CLOSE_PATIENCE_NS);
    watch->worker = NULL;
    watch->job = NULL;
    watch->pending = false;
    watch->rest = (struct rest){0};
    rates_forget(&watch->rates);
    account_restart(&watch->account);
}

void watch_free(struct watch *watch)
{
    watch_close(watch);
    rates_release(&watch->rates);
    account_release(&watch->account);
    arena_release(&watch->arena);
    free(watch);
}

const char *watch_id(const struct watch *watch)
{
    return values_text(&watch->facts, METRIC_ID);
}

static void drop_impossible_facts(struct erg_values *facts)
{
    for (size_t i = facts->list.count; i--;) {
        const struct erg_value *fact = &facts->list.items[i];
        if (!fact->text && !metric_is_plausible(fact->metric, fact->number))
            ARRAY_REMOVE(&facts->list, i);
    }
}

int watch_update(struct watch *watch, struct instance *instance, const struct found_device *found)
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
    if (watch->instance != instance || watch->generation != found->generation)
        watch_close(watch);
    arena_release(&watch->arena);
    watch->arena = arena;
    watch->facts = (struct erg_values){.arena = &watch->arena, .list = facts.list};
    watch->detail = memcpy(detail, found->detail, found->detail_size);
    watch->detail_size = found->detail_size;
    watch->instance = instance;
    watch->wanted_index = found->rank == RANK_NUMBERED_GPU ? found->index : -1;
    watch->rank = found->rank;
    watch->generation = found->generation;
    return 0;
}

static bool hire_worker(struct watch *watch)
{
    struct read_job *job = calloc(1, sizeof *job);
    if (!job)
        return false;
    job->instance = instance_retain(watch->instance);
    if (worker_create(run_read, finish_reads, job, &watch->worker) != 0) {
        finish_reads(job);
        return false;
    }
    watch->job = job;
    return true;
}

/* The reading, if one has come. Its energy is booked here, even if it came too late for a rate. */
static const struct reading *take_reading(struct watch *watch)
{
    if (!watch->pending || !worker_is_idle(watch->worker))
        return NULL;
    watch->pending = false;
    const struct reading *reading = &watch->job->reading;
    if (reading->arena.failed)
        return NULL;
    if (reading->state == STATE_ASLEEP || reading->epoch != watch->epoch)
        account_restart(&watch->account);
    watch->epoch = reading->epoch;
    bool has_no_sensor =
        reading->state == STATE_ACTIVE && !watch->account.domains.count && !reading->energies.count;
    watch->energy_due_ns = has_no_sensor ? INT64_MAX : reading->energy_due_ns;
    account_feed(&watch->account, reading);
    return reading;
}

bool watch_prepare_read(struct watch *watch, struct read_request request)
{
    take_reading(watch);
    watch->overdue = watch->pending;
    if (watch->pending || !watch->found || (!watch->worker && !hire_worker(watch)))
        return false;
    struct read_job *job = watch->job;
    void *detail = realloc(job->detail, watch->detail_size + 1);
    if (!detail)
        return false;
    job->detail = memcpy(detail, watch->detail, watch->detail_size);

    request.detail = job->detail;
    request.rest = rest_is_due(&watch->rest, request.sample_ns);
    request.last_busy_ratio = watch->last_busy_ratio;
    request.last_awake_ratio = watch->last_awake_ratio;
    job->request = request;
    watch->pending = true;
    return true;
}

void watch_await_read(struct watch *watch, int64_t deadline_ns, int64_t patience_ns,
                      const atomic_bool *cancel)
{
    if (watch->pending && !watch->overdue && worker_last_duration_ns(watch->worker) < patience_ns)
        worker_wait(watch->worker, deadline_ns, cancel);
}

bool watch_has_energy_due(const struct watch *watch, int64_t now_ns)
{
    return watch->selected && now_ns >= watch->energy_due_ns;
}

void watch_take_energy(struct watch *watch, int64_t now_ns)
{
    if (!take_reading(watch))
        account_miss(&watch->account, now_ns);
}

/* A gap that a fallback has closed is of no interest. */
static void report_open_gaps(const struct reading *reading, struct erg_device *device)
{
    const struct erg_values *values = &device->values;
    ARRAY_EACH(const struct gap, gap, &reading->gaps) {
        bool closed = gap->label ? values_find(values, gap->metric, gap->label) != NULL
                                 : values_has(values, gap->metric);
        if (gap->title || !closed)
            gaps_add(&device->gaps, values->arena, gap);
    }
}

void watch_report(struct watch *watch, int64_t now_ns, bool all, struct erg_device *device)
{
    const struct reading *reading = take_reading(watch);
    if (watch->overdue)
        reading = NULL;

    values_merge(&device->values, &watch->facts);
    if (watch->index >= 0)
        values_set(&device->values, METRIC_INDEX, NULL, watch->index);
    if (reading) {
        rates_report(&watch->rates, reading, all, device);
        rest_observe(&watch->rest, reading, device, watch->job->request.sample_ns);
    } else {
        rates_forget(&watch->rates);
        account_miss(&watch->account, now_ns);
    }
    account_report(&watch->account, now_ns, device);
    if (reading)
        report_open_gaps(reading, device);

    enum device_state state = reading ? reading->state : watch->found ? STATE_STALE : STATE_LOST;
    values_set_text(&device->values, METRIC_STATE, device_state_name(state));
    watch->last_busy_ratio = values_get(&device->values, METRIC_BUSY, NULL);
    watch->last_awake_ratio = device_awake_ratio(device);
}
