#include "run/sampler_thread.h"

#include <string.h>

#include "base/os/process.h"

static void fetch(void *job)
{
    struct sampler_thread *thread = job;
    erg_monitor_next(thread->monitor, &thread->fetched);
    waker_wake(&thread->arrived);
}

static void receive(struct snapshot_stream *stream)
{
    struct sampler_thread *thread = (struct sampler_thread *)stream;
    if (thread->ready)
        return;
    worker_wait(thread->worker, INT64_MAX, NULL);
    waker_clear(&thread->arrived);
    thread->ready = thread->fetched;
    thread->fetched = NULL;
    if (thread->ready)
        return;
    stream->fd = -1;
    text_copy(stream->error, sizeof stream->error, erg_monitor_error(thread->monitor));
}

struct erg_snapshot *sampler_thread_take(struct sampler_thread *thread)
{
    receive(&thread->stream);
    struct erg_snapshot *snapshot = thread->ready;
    thread->ready = NULL;
    return snapshot;
}

static enum stream_event next(struct snapshot_stream *stream, struct erg_snapshot **snapshot)
{
    struct sampler_thread *thread = (struct sampler_thread *)stream;
    if (!thread->ready)
        return STREAM_NOTHING;
    *snapshot = sampler_thread_take(thread);
    worker_start(thread->worker);
    return STREAM_SNAPSHOT;
}

static void request_sample(struct snapshot_stream *stream, int64_t time_ns)
{
    if (stream->fd >= 0)
        sampler_hasten(((struct sampler_thread *)stream)->monitor->sampler, time_ns);
}

int sampler_thread_open(struct sampler_thread *thread, erg_monitor *monitor)
{
    *thread = (struct sampler_thread){
        .stream = {.fd = -1, .receive = receive, .next = next, .request_sample = request_sample},
        .monitor = monitor};
    int error = erg_monitor_start(monitor);
    if (!error)
        error = waker_open(&thread->arrived);
    if (!error && (error = worker_create(fetch, NULL, thread, &thread->worker)))
        waker_close(&thread->arrived);
    if (error) {
        const char *cause = erg_monitor_error(monitor);
        text_copy(thread->stream.error, sizeof thread->stream.error,
                  *cause ? cause : strerror(-error));
        return error;
    }
    machine_read_boot_id(monitor->os, thread->stream.boot_id);
    thread->stream.fd = thread->arrived.read_fd;
    thread->ready = sampler_take_baseline(monitor->sampler);
    return 0;
}

/* The sampler itself leaves a hung driver behind, so this wait is short. */
void sampler_thread_close(struct sampler_thread *thread)
{
    if (!thread->worker)
        return;
    erg_monitor_interrupt(thread->monitor);
    worker_wait(thread->worker, INT64_MAX, NULL);
    worker_dismiss(thread->worker, clock_monotonic_ns() + NS_PER_S);
    thread->worker = NULL;
    waker_close(&thread->arrived);
    snapshot_free(thread->fetched);
    snapshot_free(thread->ready);
}
