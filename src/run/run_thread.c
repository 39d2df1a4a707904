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

static void begin_run(struct background *background)
{
    struct buffer arguments = {0};
    const char *words[MOST_WORDS];
    struct run_header header = {.command = words,
                                .energy_period_ns = background->monitor->settings.energy_period_ns};
    self_add_arguments(&arguments);
    for (size_t at = 0; at < arguments.length && header.word_count < MOST_WORDS;
         at += strlen(arguments.bytes + at) + 1)
        words[header.word_count++] = arguments.bytes + at;
    /* A window may lie in the middle of the program's work. */
    header.pid = background->session.collector ? 0 : getpid();
    struct arena arena = {0};
    privacy_mask_command(&header, &arena);
    session_begin_run(&background->session, header);
    arena_release(&arena);
    buffer_release(&arguments);
}

static int prepare(struct background *background)
{
    struct session *session = &background->session;
    session->ledger = ledger_new(false);
    int error = session->ledger ? os_open_native(NULL, &background->os) : -ENOMEM;
    if (error)
        return error;
    error = own_supply_open(&background->supply, background->monitor);
    if (background->hooks->prepare)
        error = background->hooks->prepare(background, error);
    if (error)
        return error;
    session_catch_up(session);
    background->stand_in = stand_in_for_rank(session->launch.rank);
    tree_open(&background->tree, background->os, getpid(), true);
    begin_run(background);
    return 0;
}

static void measure(struct background *background)
{
    struct session *session = &background->session;
    measurement_begin(&session->measurement,
                      session->is_simulated ? &background->stand_in.subject
                                            : &background->tree.subject,
                      background->start_ns);
    while (!background->end_ns) {
        session_catch_up(session);
        session_wait(session, background->stop.read_fd, INT64_MAX);
    }
    session_end_run(session, background->end_ns, NAN, -1);
    background->result = session_conclude(session);
    if (background->hooks->conclude)
        background->hooks->conclude(background);
}

static void work(void *job)
{
    struct background *background = job;
    locale_t locale = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
    locale = locale ? locale : newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t before = uselocale(locale);
    if (background->start_ns)
        measure(background);
    else
        background->error = prepare(background);
    uselocale(before);
    if (locale)
        freelocale(locale);
}

static void finish(void *job)
{
    struct background *background = job;
    own_supply_close(&background->supply);
    erg_monitor_free(background->monitor);
    tree_close(&background->tree);
    os_release(background->os);
    session_release(&background->session);
    waker_close(&background->stop);
    free(background);
}

struct background *background_new(erg_monitor *monitor, const struct background_hooks *hooks)
{
    struct background *background = calloc(1, sizeof *background);
    if (!background || waker_open(&background->stop) != 0) {
        erg_monitor_free(monitor);
        free(background);
        return NULL;
    }
    background->hooks = hooks;
    background->monitor = monitor;
    if (!monitor->settings.energy_period_ns)
        monitor->settings.energy_period_ns = DEFAULT_ENERGY_PERIOD_NS;
    background->session =
        (struct session){.supply = &background->supply.supply,
                         .launch = launch_from_environment(),
                         .wake_fd = -1,
                         .measurement.takes_all_devices = monitor->settings.devices};
    if (worker_create(work, finish, background, &background->worker) == 0)
        return background;
    finish(background);
    return NULL;
}

static bool await_worker(struct background *background, int64_t patience_ns)
{
    return worker_wait(background->worker, clock_monotonic_ns() + patience_ns, NULL);
}

int background_start(struct background *background)
{
    worker_start(background->worker);
    if (!await_worker(background, START_PATIENCE_NS + PATIENCE_NS))
        return -ETIMEDOUT;
    if (background->error)
        return background->error;
    background->start_ns = clock_monotonic_ns();
    worker_start(background->worker);
    return 0;
}

static void ask_to_stop(struct background *background)
{
    atomic_compare_exchange_strong(&background->end_ns, &(int64_t){0}, clock_monotonic_ns());
    waker_wake(&background->stop);
}

int background_stop(struct background *background)
{
    ask_to_stop(background);
    return !await_worker(background, PATIENCE_NS) ? -ETIMEDOUT : background->result ? 0 : -ENOMEM;
}

void background_free(struct background *background)
{
    if (!background)
        return;
    ask_to_stop(background);
    worker_dismiss(background->worker, clock_monotonic_ns() + NS_PER_S);
}
