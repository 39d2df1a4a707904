#include "monitor/device_sampler.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/clock.h"
#include "sources/pools.h"

static const int64_t IDLE_BEFORE_REST_NS = 2 * NS_PER_S;
/* The kernel rounds the delay up to a whole second, and suspending takes time too. */
static const int64_t SUSPEND_MARGIN_NS = 2 * NS_PER_S;
/* If something else keeps the device awake, resting only loses readings: try less often. */
static const int64_t FIRST_BACKOFF_NS = 30 * NS_PER_S;
static const int64_t LONGEST_BACKOFF_NS = 240 * NS_PER_S;
static const double IDLE_BUSY_RATIO = 0.0005;
/* Our own reads power a GT up for a moment, so only a large share proves that others use it. */
static const double IDLE_AWAKE_RATIO = 0.5;

/* All that the worker touches. It outlives the device's sampler if the driver hangs. */
struct read_job {
    struct open_source *opened;
    void *device;
    void *detail;
    char id[OS_NAME_MAX];
    bool is_accelerator;
    struct read_request request;
    struct reading reading;
};

static bool is_in_use(const struct erg_device *device)
{
    const struct erg_values *values = &device->values;
    if (fmax(values_get(values, METRIC_BUSY, NULL), values_highest(values, METRIC_ENGINE_BUSY)) >
        IDLE_BUSY_RATIO)
        return true;
    bool load_is_partial =
        device->busy_method == BUSY_UNMEASURED || device->busy_method == BUSY_FROM_VISIBLE_CLIENTS;
    return load_is_partial && device_awake_ratio(device) > IDLE_AWAKE_RATIO;
}

static void back_off(struct rest *rest, int64_t now_ns)
{
    rest->backoff_ns = min_ns(max_ns(rest->backoff_ns * 2, FIRST_BACKOFF_NS), LONGEST_BACKOFF_NS);
    rest->not_before_ns = now_ns + rest->backoff_ns;
    rest->resting = false;
}

/* Learns from each sample; `device` is what became of `reading`. */
static void rest_observe(struct rest *rest, const struct reading *reading,
                         const struct erg_device *device, int64_t now_ns)
{
    bool has_newcomer = reading->holder_count > rest->holder_count;
    if (reading->state == STATE_ASLEEP || !reading->sleep_delay_ns || has_newcomer ||
        is_in_use(device)) {
        *rest = (struct rest){.holder_count = reading->holder_count};
        return;
    }
    rest->holder_count = reading->holder_count;
    if (reading->state == STATE_RESTING)
        return;
    if (rest->resting)
        back_off(rest, now_ns);
    if (!rest->idle)
        rest->idle_since_ns = now_ns;
    rest->idle = true;

    if (now_ns - rest->idle_since_ns >= IDLE_BEFORE_REST_NS && now_ns >= rest->not_before_ns) {
        rest->resting = true;
        rest->until_ns = now_ns + reading->sleep_delay_ns + SUSPEND_MARGIN_NS;
    }
}

/* The device's own domains come first, so a node sensor counts only where those do not work. */
static void add_node_sensors(struct read_job *job)
{
    struct read_request request = job->request;
    request.detail = job->id;
    for (const struct open_source *sensor = job->opened->next_node_sensor; sensor;
         sensor = sensor->next_node_sensor) {
        request.source = sensor->state;
        if (!job->is_accelerator || sensor->source->adds_to_gpus)
            sensor->source->read_device(sensor->state, &request, &job->reading);
    }
}

/* Gives the state to read the device with, or NULL without memory. */
static void *open_device(struct read_job *job)
{
    const struct source *source = job->opened->source;
    if (!source->device_size)
        return job->opened->state;
    if (job->device)
        return job->device;
    void *device = calloc(1, source->device_size);
    if (device && (!source->open_device || source->open_device(device, &job->request)))
        job->device = device;
    else
        free(device);
    return job->device;
}

static void run_read(void *argument)
{
    struct read_job *job = argument;
    const struct open_source *opened = job->opened;
    void *device = open_device(job);
    reading_clear(&job->reading, opened->os->reading_ns(opened->os));
    if (!device) {
        job->reading.arena.failed = true;
        return;
    }
    opened->source->read_device(device, &job->request, &job->reading);
    add_node_sensors(job);
}

static void finish_reads(void *argument)
{
    struct read_job *job = argument;
    if (job->device && job->opened->source->close_device)
        job->opened->source->close_device(job->device);
    free(job->device);
    arena_release(&job->reading.arena);
    open_source_release(job->opened);
    free(job->detail);
    free(job);
}

void device_sampler_close(struct device_sampler *sampler)
{
    worker_dismiss(sampler->worker, clock_monotonic_ns() + CLOSE_PATIENCE_NS);
    sampler->worker = NULL;
    sampler->job = NULL;
    sampler->pending = false;
    sampler->rest = (struct rest){0};
    rates_forget(&sampler->rates);
    account_restart(&sampler->account);
}

void device_sampler_release(struct device_sampler *sampler)
{
    device_sampler_close(sampler);
    rates_release(&sampler->rates);
    account_release(&sampler->account);
    arena_release(&sampler->arena);
}

int device_sampler_update(struct device_sampler *sampler, struct open_source *opened,
                          const struct found_device *found)
{
    sampler->found = true;
    struct arena arena = {0};
    struct erg_values facts = {.arena = &arena};
    values_merge(&facts, found->facts);
    ARRAY_KEEP(const struct erg_value, fact, &facts.list,
               fact->text || metric_is_plausible(fact->metric, fact->number));
    void *detail = arena_alloc(&arena, found->detail_size);
    if (arena.failed) {
        arena_release(&arena);
        return -ENOMEM;
    }
    if (sampler->opened != opened || sampler->generation != found->generation)
        device_sampler_close(sampler);
    arena_release(&sampler->arena);
    sampler->arena = arena;
    sampler->facts = (struct erg_values){.list = facts.list};
    sampler->id = values_text(&facts, METRIC_ID);
    sampler->detail = memcpy(detail, found->detail, found->detail_size);
    sampler->detail_size = found->detail_size;
    sampler->opened = opened;
    sampler->wanted_index = found->rank == RANK_NUMBERED_GPU ? found->index : -1;
    sampler->rank = found->rank;
    sampler->traits = found->traits;
    sampler->visibility_variables = found->visibility_variables;
    sampler->generation = found->generation;
    return 0;
}

static bool start_worker(struct device_sampler *sampler)
{
    struct read_job *job = calloc(1, sizeof *job);
    if (!job)
        return false;
    job->opened = open_source_retain(sampler->opened);
    text_copy(job->id, sizeof job->id, sampler->id);
    job->is_accelerator = sampler->rank < RANK_CPU;
    if (worker_create(run_read, finish_reads, job, &sampler->worker) != 0) {
        finish_reads(job);
        return false;
    }
    sampler->job = job;
    return true;
}

/* Gives the reading, if one has come. Its energy counts even if it came too late for a rate. */
static const struct reading *take_reading(struct device_sampler *sampler)
{
    if (!sampler->pending || !worker_is_idle(sampler->worker))
        return NULL;
    sampler->pending = false;
    const struct reading *reading = &sampler->job->reading;
    if (reading->arena.failed)
        return NULL;
    bool is_unread = reading->state == STATE_ASLEEP && !reading->energies.count;
    if (is_unread || reading->epoch != sampler->epoch)
        account_restart(&sampler->account);
    sampler->epoch = reading->epoch;
    bool has_no_sensor = reading->state == STATE_ACTIVE && !sampler->account.domains.count &&
                         !reading->energies.count;
    sampler->energy_due_ns = has_no_sensor ? INT64_MAX : reading->energy_due_ns;
    account_feed(&sampler->account, reading);
    return reading;
}

bool device_sampler_prepare_read(struct device_sampler *sampler, struct read_request request)
{
    take_reading(sampler);
    sampler->overdue = sampler->pending;
    if (sampler->pending || !sampler->found || (!sampler->worker && !start_worker(sampler)))
        return false;
    struct read_job *job = sampler->job;
    void *detail = realloc(job->detail, sampler->detail_size + 1);
    if (!detail)
        return false;
    job->detail = memcpy(detail, sampler->detail, sampler->detail_size);

    request.os = job->opened->os;
    request.source = job->opened->state;
    request.detail = job->detail;
    request.rest = sampler->rest.resting && request.sample_ns < sampler->rest.until_ns;
    request.last_busy_ratio = sampler->last_busy_ratio;
    request.last_awake_ratio = sampler->last_awake_ratio;
    job->request = request;
    sampler->pending = true;
    return true;
}

void device_sampler_await_read(struct device_sampler *sampler, int64_t deadline_ns,
                               int64_t patience_ns, const atomic_bool *cancel)
{
    if (sampler->pending && !sampler->overdue &&
        worker_last_duration_ns(sampler->worker) < patience_ns)
        worker_wait(sampler->worker, deadline_ns, cancel);
}

bool device_sampler_has_energy_due(const struct device_sampler *sampler, int64_t now_ns)
{
    return sampler->selected && now_ns >= sampler->energy_due_ns;
}

void device_sampler_take_energy(struct device_sampler *sampler, int64_t now_ns)
{
    if (!take_reading(sampler))
        account_miss(&sampler->account, now_ns);
}

/* A missing reading is of no interest once a fallback has given the value. */
static void report_missing(const struct reading *reading, struct erg_device *device)
{
    const struct erg_values *values = &device->values;
    ARRAY_EACH(const struct missing_reading, missing, &reading->missing) {
        bool is_known = missing->label
                            ? values_find(values, missing->metric, missing->label) != NULL
                            : values_has(values, missing->metric);
        if (missing->title || !is_known)
            missing_add(&device->missing, values->arena, missing);
    }
}

void device_sampler_report(struct device_sampler *sampler, int64_t now_ns, bool all,
                           struct erg_device *device)
{
    const struct reading *reading = take_reading(sampler);
    if (sampler->overdue)
        reading = NULL;

    values_merge(&device->values, &sampler->facts);
    device->traits = sampler->traits;
    device->visibility_variables = sampler->visibility_variables;
    device_parse_values(device);
    if (sampler->index >= 0)
        values_set(&device->values, METRIC_INDEX, NULL, sampler->index);
    if (reading) {
        rates_report(&sampler->rates, reading, all, device);
        rest_observe(&sampler->rest, reading, device, sampler->job->request.sample_ns);
    } else {
        rates_forget(&sampler->rates);
        account_miss(&sampler->account, now_ns);
    }
    account_report(&sampler->account, now_ns, device);
    if (reading) {
        report_missing(reading, device);
        device_set_state(device, reading->state);
    } else {
        device_set_state(device, sampler->found ? STATE_STALE : STATE_LOST);
    }
    pools_choose_main(device);
    sampler->last_busy_ratio = values_get(&device->values, METRIC_BUSY, NULL);
    sampler->last_awake_ratio = device_awake_ratio(device);
}
