#include "run/run.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#include "formats/write/privacy.h"
#include "run/marks/crowds.h"
#include "run/marks/delivery.h"

static const int64_t GATHERING_PERIOD_NS = 50 * NS_PER_MS;
static const int64_t FIRST_MARK_PERIOD_NS = 150 * NS_PER_MS;
/* Marks are passed on before each sample, and sooner if they are this many or this old. */
static const int64_t LONGEST_BATCH_NS = NS_PER_S;
enum {
    LARGEST_BATCH = 50000
};

int run_open(struct run *run, erg_monitor *monitor)
{
    if (!monitor->settings.energy_period_ns)
        monitor->settings.energy_period_ns = DEFAULT_ENERGY_PERIOD_NS;
    run->energy_period_ns = monitor->settings.energy_period_ns;
    run->measurement.shares.poll_ns = run->energy_period_ns;
    run->measurement.takes_all_devices = monitor->settings.devices;
    run->launch = launch_from_environment();
    run->analysis = analysis_new(false);
    return run->analysis ? os_open_native(NULL, &run->os) : -ENOMEM;
}

static bool takes_marks(const struct run *run)
{
    return run->collector && run->collector->shared && run->measurement.phase == PHASE_RUNNING;
}

static void hand_out_marks(struct run *run)
{
    struct shared_marks *shared = run->collector ? run->collector->shared : NULL;
    delivery_serve(shared, &run->marks_file, &run->marks_socket, run->os);
}

/* A long fit calls this now and then, so that the program's buffers of marks do not overflow. */
static void gather_during_fit(void *context)
{
    struct run *run = context;
    hand_out_marks(run);
    if (takes_marks(run))
        collector_gather(run->collector, clock_monotonic_ns());
}

struct shared_marks *run_take_marks(struct run *run, bool of_command)
{
    analysis_set_pause(run->analysis, (struct fit_pause){gather_during_fit, run});
    run->collector = calloc(1, sizeof *run->collector);
    if (!run->collector)
        return NULL;
    struct shared_marks *shared =
        shared_marks_create(run->trace_file.is_open || run->kokkos, of_command, &run->marks_file);
    if (shared)
        text_copy(shared->socket_name, sizeof shared->socket_name, run->marks_socket.name);
    return run->collector->shared = shared;
}

void run_drop_marks(struct run *run)
{
    handover_close(&run->marks_socket);
    if (run->collector)
        shared_marks_close(run->collector->shared, &run->marks_file);
    free(run->collector);
    run->collector = NULL;
}

bool run_wait(struct run *run, int fd, int64_t deadline_ns)
{
    struct snapshot_stream *stream = run->stream;
    int socket_fd = *run->marks_socket.name ? run->marks_socket.fd : -1;
    struct pollfd events[] = {{.fd = run->waker->read_fd, .events = POLLIN},
                              {.fd = stream->fd, .events = POLLIN},
                              {.fd = fd, .events = POLLIN},
                              {.fd = socket_fd, .events = POLLIN}};
    int64_t longest_ns = run->window ? LONGEST_BATCH_NS : 3600 * NS_PER_S;
    if (takes_marks(run))
        longest_ns =
            collector_is_needed(run->collector) ? GATHERING_PERIOD_NS : FIRST_MARK_PERIOD_NS;
    int64_t left_ns = min_ns(max_ns(deadline_ns - clock_monotonic_ns(), 0), longest_ns);
    poll(events, COUNT_OF(events), (int)((left_ns + NS_PER_MS - 1) / NS_PER_MS));
    if (events[0].revents)
        waker_clear(run->waker);
    if (events[1].revents)
        stream->receive(stream);
    if (events[3].revents)
        hand_out_marks(run);
    return events[2].revents;
}

static void pass_on(struct run *run, struct record record)
{
    run_write(run, &record);
    analysis_add(run->analysis, &record);
}

static struct mark_batch take_batch(struct run *run)
{
    if (run->window)
        return window_take_marks(run->window);
    if (!run->collector)
        return (struct mark_batch){0};
    struct mark_batch batch = run->collector->batch;
    run->collector->batch = (struct mark_batch){0};
    if (!run->collector->takes_gpu_work)
        crowds_fold(&batch);
    return batch;
}

static void pass_on_marks(struct run *run)
{
    int64_t before_ns = max_ns(run->passed_on_ns, run->measurement.start_ns);
    run->passed_on_ns = clock_monotonic_ns();
    if (takes_marks(run))
        collector_gather_work(run->collector, before_ns + (run->passed_on_ns - before_ns) / 2);
    struct mark_batch batch = take_batch(run);
    if (!mark_batch_is_empty(&batch) || batch.arena.failed)
        pass_on(run, (struct record){RECORD_REGIONS, .marks = batch});
    mark_batch_clear(&batch);
}

static void pass_on_whole_work(struct run *run)
{
    struct record record = {.type = RECORD_REGIONS};
    ARRAY_EACH(const struct work_amount, work, &run->whole_work)
        mark_batch_add_work(&record.marks,
                            (struct mark_work){run->measurement.end_ns, MARK_ROOT, *work});
    if (run->whole_work.count)
        pass_on(run, record);
    mark_batch_clear(&record.marks);
}

static void gather_marks(struct run *run)
{
    const struct mark_batch *batch = &run->collector->batch;
    int64_t now_ns = clock_monotonic_ns();
    collector_gather(run->collector, now_ns);
    if (now_ns - run->passed_on_ns >= LONGEST_BATCH_NS ||
        batch->bins.count + batch->spans.count + batch->events.count >= LARGEST_BATCH)
        pass_on_marks(run);
}

/* Frees the sample, which is NULL where a snapshot completes none. */
static void pass_on_sample(struct run *run, struct erg_snapshot *sample)
{
    if (!sample)
        return;
    pass_on_marks(run);
    pass_on(run, (struct record){RECORD_SAMPLE, .snapshot = sample});
    snapshot_free(sample);
    if (run->window)
        window_follow(run->window, run->analysis, run->measurement.phase == PHASE_BEFORE);
}

static void note_lost_devices(struct run *run, const struct erg_snapshot *snapshot)
{
    ARRAY_EACH(const struct missing_reading, missing, &snapshot->missing) {
        if (run->lacks_source || !missing->loses_devices)
            continue;
        analysis_note_loss(run->analysis, "devices, at least at the start, as %s", missing->cause);
        run->lacks_source = true;
    }
}

static void add_snapshot(struct run *run, struct erg_snapshot *snapshot)
{
    note_lost_devices(run, snapshot);
    const char *host = values_text(&snapshot->values, METRIC_HOST);
    text_copy(run->host, sizeof run->host, host ? host : "");
    run->is_simulated = snapshot->is_simulated;
    pass_on_sample(run, measurement_add(&run->measurement, snapshot));
}

void run_catch_up(struct run *run)
{
    struct snapshot_stream *stream = run->stream;
    if (takes_marks(run))
        gather_marks(run);
    else if (run->window && stream->fd < 0)
        pass_on_marks(run);
    struct erg_snapshot *snapshot;
    for (enum stream_event event; (event = stream->next(stream, &snapshot));) {
        if (event == STREAM_SNAPSHOT)
            add_snapshot(run, snapshot);
        else
            measurement_note_new_sampler(&run->measurement);
    }
    if (run->measurement.phase != PHASE_BEFORE)
        stream->request_sample(stream, measurement_next_sample_ns(&run->measurement));
}

bool run_begin(struct run *run, struct run_header header)
{
    header.host = *run->host ? run->host : NULL;
    header.boot_id = *run->stream->boot_id ? run->stream->boot_id : NULL;
    header.knows_suspension = true;
    header.suspended_ns = clock_suspended_ns();
    header.job = run->launch.job;
    header.rank = run->launch.rank;
    header.ranks = run->launch.ranks;
    header.launch = run->launch.id;
    header.energy_period_ns = run->energy_period_ns;
    header.kind = RECORDING_RUN;
    header.is_simulated = run->is_simulated;
    struct arena arena = {0};
    privacy_mask_command(&header, &arena);
    pass_on(run, (struct record){RECORD_START, .header = header});
    arena_release(&arena);
    return !run->recording.error;
}

void run_measure(struct run *run, int64_t start_ns)
{
    run->demo_process = demo_process_for_rank(run->launch.rank);
    measurement_begin(&run->measurement,
                      run->is_simulated ? &run->demo_process.process_set : &run->tree.process_set,
                      start_ns);
}

void run_end(struct run *run, int64_t end_ns, double cpu_s, int exit_status)
{
    struct measurement *measurement = &run->measurement;
    const struct snapshot_stream *stream = run->stream;
    bool has_marks = takes_marks(run);
    measurement_end(measurement, end_ns, cpu_s);
    if (has_marks) {
        collector_finish(run->collector, measurement->end_ns);
        collector_note_missing_gpu_work(run->collector, run->analysis);
    }
    if (has_marks && run->collector->shared->lacks_process)
        analysis_note_loss(run->analysis,
                           "the marks of a process that was another user's, or had no "
                           "room for them under 'ulimit -v'");
    handover_close(&run->marks_socket);
    pass_on_marks(run);
    pass_on_whole_work(run);
    run_catch_up(run);
    while (stream->fd >= 0 && !measurement_is_settled(measurement, clock_monotonic_ns())) {
        run_wait(run, -1, measurement_deadline_ns(measurement));
        run_catch_up(run);
    }
    if (!measurement->last_record)
        analysis_note_loss(run->analysis, "the reader of the sensors %s%s%s",
                           stream->fd < 0 ? "ended for good" : "stopped answering",
                           *stream->error ? ": " : "", stream->error);
    pass_on_sample(run, measurement_finish(measurement));
    /* Only the files are given the losses, as they come from the analysis. */
    const text_list *losses = analysis_losses(run->analysis);
    run_write(run, &(struct record){RECORD_END, .exit_status = exit_status, .losses = *losses});
    analysis_add(run->analysis, &(struct record){RECORD_END, .exit_status = exit_status});
    tree_close(&run->tree);
    run->has_run = true;
}

void run_release(struct run *run)
{
    handover_close(&run->marks_socket);
    free(run->collector);
    window_free(run->window);
    measurement_release(&run->measurement);
    tree_close(&run->tree);
    os_release(run->os);
    analysis_free(run->analysis);
}
