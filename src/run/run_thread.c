#include "run/run_thread.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/self.h"

/* Only a hung driver or file system, or a full standard error, takes this long. */
static const int64_t PATIENCE_NS = 30 * NS_PER_S;

enum {
    MOST_WORDS = 256
};

static void begin_run(struct run *run)
{
    struct buffer arguments = {0};
    const char *words[MOST_WORDS];
    struct run_header header = {.command = words};
    self_add_arguments(&arguments);
    for (size_t at = 0; at < arguments.length && header.word_count < MOST_WORDS;
         at += strlen(arguments.bytes + at) + 1)
        words[header.word_count++] = arguments.bytes + at;
    /* Without marks this is a meter, which may start in the middle of the program's work. */
    header.pid = run->collector ? 0 : getpid();
    run_begin(run, header);
    buffer_release(&arguments);
}

static int prepare(struct run_thread *thread)
{
    struct run *run = &thread->run;
    int error = run_open(run, thread->monitor);
    if (error)
        return error;
    error = sampler_thread_open(&thread->stream, thread->monitor);
    if (thread->hooks->prepare)
        error = thread->hooks->prepare(thread, error);
    if (error)
        return error;
    run_catch_up(run);
    tree_open(&run->tree, run->os, getpid(), true);
    begin_run(run);
    return 0;
}

static void measure(struct run_thread *thread)
{
    struct run *run = &thread->run;
    run_measure(run, thread->start_ns);
    while (!thread->end_ns) {
        run_catch_up(run);
        run_wait(run, -1, INT64_MAX);
    }
    run_end(run, thread->end_ns, NAN, -1);
    thread->result = run_finish(run);
    if (thread->hooks->report)
        thread->hooks->report(thread);
}

static void work(void *job)
{
    struct run_thread *thread = job;
    locale_t locale = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
    if (!locale)
        locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t before = uselocale(locale);
    if (thread->start_ns)
        measure(thread);
    else
        thread->error = prepare(thread);
    uselocale(before);
    if (locale)
        freelocale(locale);
}

static void finish(void *job)
{
    struct run_thread *thread = job;
    sampler_thread_close(&thread->stream);
    erg_monitor_free(thread->monitor);
    out_file_close(&thread->run.recording);
    run_release(&thread->run);
    waker_close(&thread->stop);
    free(thread);
}

struct run_thread *run_thread_new(erg_monitor *monitor, const struct run_thread_hooks *hooks)
{
    struct run_thread *thread = calloc(1, sizeof *thread);
    if (!thread || waker_open(&thread->stop) != 0) {
        erg_monitor_free(monitor);
        free(thread);
        return NULL;
    }
    thread->hooks = hooks;
    thread->monitor = monitor;
    thread->run = (struct run){.stream = &thread->stream.stream, .waker = &thread->stop};
    if (worker_create(work, finish, thread, &thread->worker) == 0)
        return thread;
    finish(thread);
    return NULL;
}

static bool await_worker(struct run_thread *thread, int64_t patience_ns)
{
    return worker_wait(thread->worker, clock_monotonic_ns() + patience_ns, NULL);
}

int run_thread_start(struct run_thread *thread)
{
    worker_start(thread->worker);
    if (!await_worker(thread, START_PATIENCE_NS + PATIENCE_NS))
        return -ETIMEDOUT;
    if (thread->error)
        return thread->error;
    thread->start_ns = clock_monotonic_ns();
    worker_start(thread->worker);
    return 0;
}

static void ask_to_stop(struct run_thread *thread)
{
    atomic_compare_exchange_strong(&thread->end_ns, &(int64_t){0}, clock_monotonic_ns());
    waker_wake(&thread->stop);
}

int run_thread_stop(struct run_thread *thread)
{
    ask_to_stop(thread);
    if (!await_worker(thread, PATIENCE_NS))
        return -ETIMEDOUT;
    return thread->result ? 0 : -ENOMEM;
}

void run_thread_free(struct run_thread *thread)
{
    if (!thread)
        return;
    ask_to_stop(thread);
    worker_dismiss(thread->worker, clock_monotonic_ns() + NS_PER_S);
}
