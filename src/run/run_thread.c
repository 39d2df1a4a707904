#include "run/run_thread.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/self.h"
#include "formats/write/privacy.h"

/* Only a hung driver or file system, or a full standard error, takes this long. */
static const int64_t PATIENCE_NS = 30 * NS_PER_S;

enum {
    MOST_WORDS = 256
};

static void begin_run(struct run_thread *run_thread)
{
    struct buffer arguments = {0};
    const char *words[MOST_WORDS];
    struct run_header header = {.command = words,
                                .energy_period_ns = run_thread->monitor->settings.energy_period_ns};
    self_add_arguments(&arguments);
    for (size_t at = 0; at < arguments.length && header.word_count < MOST_WORDS;
         at += strlen(arguments.bytes + at) + 1)
        words[header.word_count++] = arguments.bytes + at;
    /* A window may lie in the middle of the program's work. */
    header.pid = run_thread->run.collector ? 0 : getpid();
    struct arena arena = {0};
    privacy_mask_command(&header, &arena);
    run_begin(&run_thread->run, header);
    arena_release(&arena);
    buffer_release(&arguments);
}

static int prepare(struct run_thread *run_thread)
{
    struct run *run = &run_thread->run;
    run->analysis = analysis_new(false);
    int error = run->analysis ? os_open_native(NULL, &run_thread->os) : -ENOMEM;
    if (error)
        return error;
    error = sampler_thread_open(&run_thread->stream, run_thread->monitor);
    if (run_thread->hooks->prepare)
        error = run_thread->hooks->prepare(run_thread, error);
    if (error)
        return error;
    run_catch_up(run);
    run_thread->demo_process = demo_process_for_rank(run->launch.rank);
    tree_open(&run_thread->tree, run_thread->os, getpid(), true);
    begin_run(run_thread);
    return 0;
}

static void measure(struct run_thread *run_thread)
{
    struct run *run = &run_thread->run;
    measurement_begin(&run->measurement,
                      run->is_simulated ? &run_thread->demo_process.process_set
                                        : &run_thread->tree.process_set,
                      run_thread->start_ns);
    while (!run_thread->end_ns) {
        run_catch_up(run);
        run_wait(run, run_thread->stop.read_fd, INT64_MAX);
    }
    run_end(run, run_thread->end_ns, NAN, -1);
    run_thread->result = run_finish(run);
    if (run_thread->hooks->conclude)
        run_thread->hooks->conclude(run_thread);
}

static void work(void *job)
{
    struct run_thread *run_thread = job;
    locale_t locale = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
    locale = locale ? locale : newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t before = uselocale(locale);
    if (run_thread->start_ns)
        measure(run_thread);
    else
        run_thread->error = prepare(run_thread);
    uselocale(before);
    if (locale)
        freelocale(locale);
}

static void finish(void *job)
{
    struct run_thread *run_thread = job;
    sampler_thread_close(&run_thread->stream);
    erg_monitor_free(run_thread->monitor);
    tree_close(&run_thread->tree);
    os_release(run_thread->os);
    run_release(&run_thread->run);
    waker_close(&run_thread->stop);
    free(run_thread);
}

struct run_thread *run_thread_new(erg_monitor *monitor, const struct run_thread_hooks *hooks)
{
    struct run_thread *run_thread = calloc(1, sizeof *run_thread);
    if (!run_thread || waker_open(&run_thread->stop) != 0) {
        erg_monitor_free(monitor);
        free(run_thread);
        return NULL;
    }
    run_thread->hooks = hooks;
    run_thread->monitor = monitor;
    if (!monitor->settings.energy_period_ns)
        monitor->settings.energy_period_ns = DEFAULT_ENERGY_PERIOD_NS;
    run_thread->run = (struct run){.stream = &run_thread->stream.stream,
                                   .launch = launch_from_environment(),
                                   .wake_fd = -1,
                                   .measurement.takes_all_devices = monitor->settings.devices};
    if (worker_create(work, finish, run_thread, &run_thread->worker) == 0)
        return run_thread;
    finish(run_thread);
    return NULL;
}

static bool await_worker(struct run_thread *run_thread, int64_t patience_ns)
{
    return worker_wait(run_thread->worker, clock_monotonic_ns() + patience_ns, NULL);
}

int run_thread_start(struct run_thread *run_thread)
{
    worker_start(run_thread->worker);
    if (!await_worker(run_thread, START_PATIENCE_NS + PATIENCE_NS))
        return -ETIMEDOUT;
    if (run_thread->error)
        return run_thread->error;
    run_thread->start_ns = clock_monotonic_ns();
    worker_start(run_thread->worker);
    return 0;
}

static void ask_to_stop(struct run_thread *run_thread)
{
    atomic_compare_exchange_strong(&run_thread->end_ns, &(int64_t){0}, clock_monotonic_ns());
    waker_wake(&run_thread->stop);
}

int run_thread_stop(struct run_thread *run_thread)
{
    ask_to_stop(run_thread);
    return !await_worker(run_thread, PATIENCE_NS) ? -ETIMEDOUT : run_thread->result ? 0 : -ENOMEM;
}

void run_thread_free(struct run_thread *run_thread)
{
    if (!run_thread)
        return;
    ask_to_stop(run_thread);
    worker_dismiss(run_thread->worker, clock_monotonic_ns() + NS_PER_S);
}
