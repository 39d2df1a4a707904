#include "run/run.h"

#include <poll.h>
#include <stdlib.h>

#include "base/os/clock.h"
#include "monitor/sampler.h"

static const int64_t GATHERING_PERIOD_NS = 50 * NS_PER_MS;
static const int64_t FIRST_MARK_PERIOD_NS = 150 * NS_PER_MS;
/* Marks are passed on before each sample, and sooner if they are this many or this old. */
static const int64_t LONGEST_BATCH_NS = NS_PER_S;
enum {
    LARGEST_BATCH = 50000
};

static bool takes_marks(const struct session *session)
{
    return session->collector && session->collector->store &&
           session->measurement.phase == PHASE_RUNNING;
}

static void empty_rings(void *context)
{
    struct session *session = context;
    if (takes_marks(session))
        collector_gather(session->collector, clock_monotonic_ns());
}

struct mark_store *session_take_marks(struct session *session, bool of_command)
{
    ledger_set_pause(session->ledger, (struct fit_pause){empty_rings, session});
    session->collector = calloc(1, sizeof *session->collector);
    if (!session->collector)
        return NULL;
    session->collector->store =
        store_create(event_files_are_open(&session->events), of_command, &session->store_file);
    return session->collector->store;
}

void session_drop_marks(struct session *session)
{
    if (session->collector)
        store_close(session->collector->store, &session->store_file);
    free(session->collector);
    session->collector = NULL;
}

bool session_wait(struct session *session, int fd, int64_t deadline_ns)
{
    struct supply *supply = session->supply;
    struct pollfd events[] = {{.fd = session->wake_fd, .events = POLLIN},
                              {.fd = supply->fd, .events = POLLIN},
                              {.fd = fd, .events = POLLIN}};
    int64_t longest_ns = !takes_marks(session)                     ? 3600 * NS_PER_S
                         : collector_is_needed(session->collector) ? GATHERING_PERIOD_NS
                                                                   : FIRST_MARK_PERIOD_NS;
    int64_t left_ns = min_ns(max_ns(deadline_ns - clock_monotonic_ns(), 0), longest_ns);
    poll(events, COUNT_OF(events), (int)((left_ns + NS_PER_MS - 1) / NS_PER_MS));
    if (events[1].revents)
        supply->receive(supply);
    return events[2].revents;
}

static void pass_on_marks(struct session *session)
{
    session->passed_on_ns = clock_monotonic_ns();
    if (!session->collector || mark_batch_is_empty(&session->collector->batch))
        return;
    struct mark_batch batch = session->collector->batch;
    session->collector->batch = (struct mark_batch){0};
    recorder_add_marks(&session->recording, &batch);
    event_files_add_marks(&session->events, &batch);
    ledger_add_marks(session->ledger, &batch);
    mark_batch_clear(&batch);
}

static void gather_marks(struct session *session)
{
    const struct mark_batch *batch = &session->collector->batch;
    int64_t now_ns = clock_monotonic_ns();
    collector_gather(session->collector, now_ns);
    if (now_ns - session->passed_on_ns >= LONGEST_BATCH_NS ||
        batch->bins.count + batch->spans.count + batch->events.count >= LARGEST_BATCH)
        pass_on_marks(session);
}

static void add_line(struct session *session, struct erg_snapshot *line)
{
    if (!line)
        return;
    pass_on_marks(session);
    recorder_add(&session->recording, line);
    event_files_add_line(&session->events, line);
    ledger_add_line(session->ledger, line);
    snapshot_free(line);
}

static void note_unstarted_source(struct session *session, const struct erg_snapshot *snapshot)
{
    ARRAY_EACH(const struct gap, gap, &snapshot->gaps) {
        if (session->lacks_source || !text_equal(gap->title, UNSTARTED_GAP))
            continue;
        ledger_note_loss(session->ledger, "devices, at least at the start, as %s", gap->cause);
        session->lacks_source = true;
    }
}

static void add_snapshot(struct session *session, struct erg_snapshot *snapshot)
{
    note_unstarted_source(session, snapshot);
    const char *host = values_text(&snapshot->values, METRIC_HOST);
    text_copy(session->host, sizeof session->host, host ? host : "");
    session->is_simulated = values_flag(&snapshot->values, METRIC_SIMULATED);
    add_line(session, measurement_add(&session->measurement, snapshot));
}

void session_catch_up(struct session *session)
{
    struct supply *supply = session->supply;
    if (takes_marks(session))
        gather_marks(session);
    struct erg_snapshot *snapshot;
    for (enum supply_event event; (event = supply->next(supply, &snapshot));) {
        if (event == SUPPLY_SNAPSHOT)
            add_snapshot(session, snapshot);
        else if (event == SUPPLY_NEW_READER)
            measurement_note_new_reader(&session->measurement);
        session->is_refused |= event == SUPPLY_REFUSAL;
    }
    if (session->measurement.phase != PHASE_BEFORE)
        supply->wish(supply, measurement_wish_ns(&session->measurement));
}

static bool is_called_off(const struct session *session)
{
    return session->is_called_off && session->is_called_off();
}

static void wait_for_snapshots(struct session *session, int64_t deadline_ns)
{
    session_wait(session, -1, deadline_ns);
    is_called_off(session);
    session_catch_up(session);
}

bool session_await_sample(struct session *session, int64_t time_ns, int64_t patience_ns)
{
    struct supply *supply = session->supply;
    int64_t deadline_ns = max_ns(time_ns, clock_monotonic_ns()) + patience_ns;
    while (session->measurement.sampled_ns <= time_ns && supply->fd >= 0 && !session->is_refused &&
           !is_called_off(session)) {
        if (clock_monotonic_ns() >= deadline_ns)
            return false;
        if (time_ns)
            supply->wish(supply, time_ns + NS_PER_US);
        wait_for_snapshots(session, deadline_ns);
    }
    return true;
}

bool session_begin_run(struct session *session, struct run_header header)
{
    header.host = *session->host ? session->host : NULL;
    header.boot_id = *session->supply->boot_id ? session->supply->boot_id : NULL;
    header.job = session->launch.job;
    header.rank = session->launch.rank;
    header.ranks = session->launch.ranks;
    header.has_start_line = true;
    ledger_begin_run(session->ledger, &header);
    event_files_begin_run(&session->events, &header, session->is_simulated);
    return recorder_add_start(&session->recording, &header, session->is_simulated);
}

void session_end_run(struct session *session, int64_t end_ns, double cpu_s, int exit_status)
{
    struct measurement *measurement = &session->measurement;
    const struct supply *supply = session->supply;
    bool has_marks = takes_marks(session);
    measurement_end(measurement, end_ns, cpu_s);
    if (has_marks)
        collector_finish(session->collector, measurement->end_ns);
    pass_on_marks(session);
    session_catch_up(session);
    while (supply->fd >= 0 && !measurement_is_settled(measurement, clock_monotonic_ns()))
        wait_for_snapshots(session, measurement_deadline_ns(measurement));
    if (!measurement->last_line)
        ledger_note_loss(session->ledger, "the reader of the sensors %s%s%s",
                         supply->fd < 0 ? "ended for good" : "stopped answering",
                         *supply->complaint ? ": " : "", supply->complaint);
    add_line(session, measurement_finish(measurement));
    recorder_add_end(&session->recording, exit_status, ledger_losses(session->ledger));
    ledger_end_run(session->ledger, true, exit_status);
    session->has_run = true;
}

void session_release(struct session *session)
{
    free(session->collector);
    measurement_release(&session->measurement);
    ledger_free(session->ledger);
}
