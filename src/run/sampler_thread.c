#include "run/sampler_thread.h"

#include <string.h>

#include "base/os/process.h"

static void fetch(void *job)
{
    struct own_supply *own = job;
    erg_monitor_next(own->monitor, &own->fetched);
    waker_wake(&own->arrived);
}

static void keep_job(void *job)
{
    (void)job;
}

static void receive(struct supply *supply)
{
    struct own_supply *own = (struct own_supply *)supply;
    if (own->ready)
        return;
    worker_wait(own->worker, INT64_MAX, NULL);
    waker_clear(&own->arrived);
    own->ready = own->fetched;
    own->fetched = NULL;
    if (own->ready)
        return;
    supply->fd = -1;
    text_copy(supply->complaint, sizeof supply->complaint, erg_monitor_error(own->monitor));
}

static enum supply_event next(struct supply *supply, struct erg_snapshot **snapshot)
{
    struct own_supply *own = (struct own_supply *)supply;
    *snapshot = own->ready;
    own->ready = NULL;
    if (*snapshot)
        worker_start(own->worker);
    return *snapshot ? SUPPLY_SNAPSHOT : SUPPLY_NOTHING;
}

static void wish(struct supply *supply, int64_t time_ns)
{
    if (supply->fd >= 0)
        sampler_hasten(((struct own_supply *)supply)->monitor->sampler, time_ns);
}

int own_supply_open(struct own_supply *own, erg_monitor *monitor)
{
    *own = (struct own_supply){.supply = {.fd = -1, .receive = receive, .next = next, .wish = wish},
                               .monitor = monitor};
    int error = erg_monitor_start(monitor);
    error = error ? error : waker_open(&own->arrived);
    if (!error && (error = worker_create(fetch, keep_job, own, &own->worker)))
        waker_close(&own->arrived);
    if (error) {
        const char *cause = erg_monitor_error(monitor);
        text_copy(own->supply.complaint, sizeof own->supply.complaint,
                  *cause ? cause : strerror(-error));
        return error;
    }
    machine_read_boot_id(monitor->os, own->supply.boot_id);
    own->supply.fd = own->arrived.read_fd;
    own->ready = sampler_take_baseline(monitor->sampler);
    return 0;
}

/* The sampler itself leaves a hung driver behind, so this wait is short. */
void own_supply_close(struct own_supply *own)
{
    if (!own->worker)
        return;
    erg_monitor_interrupt(own->monitor);
    worker_wait(own->worker, INT64_MAX, NULL);
    worker_dismiss(own->worker, clock_monotonic_ns() + NS_PER_S);
    own->worker = NULL;
    waker_close(&own->arrived);
    snapshot_free(own->fetched);
    snapshot_free(own->ready);
}
