#include "run/sampler_thread.h"

#include <string.h>

#include "base/os/process.h"

static void fetch(void *job)
{
    struct sampler_thread *own = job;
    erg_monitor_next(own->monitor, &own->fetched);
    waker_wake(&own->arrived);
}

static void keep_job(void *job)
{
    (void)job;
}

static void receive(struct snapshot_stream *stream)
{
    struct sampler_thread *own = (struct sampler_thread *)stream;
    if (own->ready)
        return;
    worker_wait(own->worker, INT64_MAX, NULL);
    waker_clear(&own->arrived);
    own->ready = own->fetched;
    own->fetched = NULL;
    if (own->ready)
        return;
    stream->fd = -1;
    text_copy(stream->complaint, sizeof stream->complaint, erg_monitor_error(own->monitor));
}

static enum stream_event next(struct snapshot_stream *stream, struct erg_snapshot **snapshot)
{
    struct sampler_thread *own = (struct sampler_thread *)stream;
    *snapshot = own->ready;
    own->ready = NULL;
    if (*snapshot)
        worker_start(own->worker);
    return *snapshot ? STREAM_SNAPSHOT : STREAM_NOTHING;
}

static void sample_request(struct snapshot_stream *stream, int64_t time_ns)
{
    if (stream->fd >= 0)
        sampler_hasten(((struct sampler_thread *)stream)->monitor->sampler, time_ns);
}

int sampler_thread_open(struct sampler_thread *own, erg_monitor *monitor)
{
    *own = (struct sampler_thread){
        .stream = {.fd = -1, .receive = receive, .next = next, .sample_request = sample_request},
        .monitor = monitor};
    int error = erg_monitor_start(monitor);
    error = error ? error : waker_open(&own->arrived);
    if (!error && (error = worker_create(fetch, keep_job, own, &own->worker)))
        waker_close(&own->arrived);
    if (error) {
        const char *cause = erg_monitor_error(monitor);
        text_copy(own->stream.complaint, sizeof own->stream.complaint,
                  *cause ? cause : strerror(-error));
        return error;
    }
    machine_read_boot_id(monitor->os, own->stream.boot_id);
    own->stream.fd = own->arrived.read_fd;
    own->ready = sampler_take_baseline(monitor->sampler);
    return 0;
}

/* The sampler itself leaves a hung driver behind, so this wait is short. */
void sampler_thread_close(struct sampler_thread *own)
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
