/* The live view. A thread samples and records, so neither it nor the screen waits for the other. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/worker.h"
#include "cli/stream.h"
#include "cli/tui/draw/overview_text.h"
#include "cli/tui/watch.h"

#define NO_GPU_NOTICE "No GPU was found, so this is --demo. 'ergtop doctor' says why."

struct live_channel {
    struct channel channel;
    struct stream *stream;
    struct waker arrived;
    struct erg_snapshot *_Atomic newest; /* that the view has not taken */
    atomic_bool is_exhausted;
    double interval_s;
};

static void sample_to_the_end(void *argument)
{
    struct live_channel *live = argument;
    for (struct erg_snapshot *snapshot; (snapshot = stream_next(live->stream));) {
        snapshot_free(atomic_exchange(&live->newest, snapshot));
        waker_wake(&live->arrived);
    }
    live->is_exhausted = true;
    waker_wake(&live->arrived);
}

static void update(struct channel *channel, struct view *view)
{
    struct live_channel *live = (struct live_channel *)channel;
    struct sampler *sampler = live->stream->monitor->sampler;
    if (view->interval_s != live->interval_s)
        sampler_set_interval(sampler, ns_of(view->interval_s));
    live->interval_s = view->interval_s;
    sampler_list_idle_clients(sampler, view->preferences.shows_idle);
    waker_clear(&live->arrived);
    channel->has_ended = live->is_exhausted;
    struct erg_snapshot *snapshot = atomic_exchange(&live->newest, NULL);
    if (snapshot)
        view_take(view, snapshot);
}

static int watch(struct live_channel *live, struct worker *worker)
{
    const struct options *options = live->stream->options;
    struct view view = {
        .interval_s = seconds_of(live->stream->monitor->settings.interval_ns),
        .preferences = {.shows_idle = options->all,
                        .grouping = options->groups_by_process ? GROUP_PROCESS : GROUP_NONE}};
    live->interval_s = view.interval_s;
    live->channel = (struct channel){update, live->arrived.read_fd, .due_ns = INT64_MAX};
    buffer_add(&view.notice, options->demo_if_no_gpu ? NO_GPU_NOTICE : "");
    worker_start(worker);
    int status = watch_on_terminal(&view, &live->channel);
    erg_monitor_interrupt(live->stream->monitor);
    worker_wait(worker, INT64_MAX, NULL);
    snapshot_free(live->newest);
    view_release(&view);
    return status;
}

static int use_terminal(struct stream *stream)
{
    struct live_channel live = {.stream = stream};
    struct worker *worker = NULL;
    stream->is_for_screen = true;
    int status = EXIT_FAILURE, error = waker_open(&live.arrived);
    if (!error) {
        error = worker_create(sample_to_the_end, NULL, &live, &worker);
        if (!error)
            status = watch(&live, worker);
        worker_dismiss(worker, INT64_MAX);
        waker_close(&live.arrived);
    }
    if (error)
        print_error("cannot start the live view: %s", strerror(-error));
    return status;
}

static int print_tables(struct stream *stream)
{
    int error = 0;
    struct erg_snapshot *snapshot;
    for (bool is_first = true; !error && (snapshot = stream_next(stream)); is_first = false) {
        error = overview_print(snapshot, CANVAS_UNLIMITED, is_first);
        snapshot_free(snapshot);
    }
    return output_status(error, "standard output");
}

static bool finds_no_gpu(const struct options *options)
{
    erg_monitor *monitor = NULL;
    struct erg_snapshot *snapshot = NULL;
    bool none = erg_monitor_new(&monitor) == 0 &&
                erg_monitor_set_root(monitor, options->root) == 0 &&
                stream_start_monitor(monitor) == 0 && erg_monitor_sample(monitor, &snapshot) == 0 &&
                !snapshot_has_accelerator(snapshot);
    snapshot_free(snapshot);
    erg_monitor_free(monitor);
    return none;
}

static int run(const struct options *given)
{
    if (given->remote_ergtop && !given->hosts)
        return REFUSE_WITH("option '--remote-ergtop' needs '--host'");
    if (given->hosts || given->prometheus || given->match || given->token_file)
        return file_command_start(given);
    bool has_terminal = isatty(STDOUT_FILENO);
    if (has_terminal && !watch_prepare())
        return EXIT_FAILURE;
    struct options options = *given;
    options.demo_if_no_gpu = given->demo_if_no_gpu && !given->demo && finds_no_gpu(given);
    if (options.demo_if_no_gpu) {
        print_error(NO_GPU_NOTICE);
        options.root = NULL;
        options.demo = "";
    }
    if (!has_terminal && !options.count)
        options.count = 1;
    return stream_run(&options, has_terminal ? use_terminal : print_tables);
}

const struct command LIVE_COMMAND = {
    .name = "",
    .usage = "[COMMAND] [OPTION]...",
    .summary = "Show who is using each GPU, and what that costs in energy. With no command,\n"
               "ergtop opens a live view, in which ? lists the keys and q quits. If the output\n"
               "is not a terminal, it prints one table.",
    .examples = "  ergtop                                watch this machine\n"
                "  ergtop --demo                         watch a simulated one\n"
                "  ergtop --host 'gpu[01-32]'            watch many, through ssh\n"
                "  ergtop -d 0 -i 500ms --record gpu0.jsonl\n"
                "  ergtop run -- ./train.sh              measure the energy of a command\n"
                "  ergtop pipe -n 10 | jq .power_w       print the total power for ten seconds\n"
                "  ergtop doctor                         find out why a figure is missing\n",
    .run = run,
};
