#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/process.h"
#include "base/os/self.h"
#include "base/output.h"
#include "base/rights.h"
#include "cli/child.h"
#include "cli/launchers.h"
#include "cli/plug_ins.h"
#include "cli/stream.h"
#include "cli/witness.h"
#include "formats/write/privacy.h"
#include "run/measure/demo_process.h"
#include "run/measure/tree.h"
#include "run/run.h"
#include "run/sampler_process/client.h"
#include "run/sampler_process/server.h"

enum {
    MOST_REPETITIONS = 100000,
    LONGEST_INTERVAL_S = 60,
    LONGEST_BASELINE_S = 3600,
    EXIT_BY_SIGNAL = 128
};
/* Without a descriptor for a process, its end is found by looking this often. */
static const int64_t END_CHECK_NS = 50 * NS_PER_MS;
static const int64_t SAMPLE_PATIENCE_NS = 15 * NS_PER_S;
/* An older end came while we were stopped. The reader gets as long to catch up. */
static const int64_t BACKLOG_NS = 300 * NS_PER_MS;

struct run {
    const struct options *options;
    struct os *os; /* this machine, where the command is */
    erg_monitor *monitor;
    struct feed feed;
    struct session session;
    struct launchers launchers;
};

static const char *find_misuse(const struct options *options)
{
    if (!options->arguments.count == !options->pid)
        return "'run' needs either a command, as in 'ergtop run -- ./train.sh', or --pid";
    if (options->pid && (options->repeat || options->baseline_s > 0 || options->demo))
        return "--pid measures a process that is running, so it goes with none of --repeat, "
               "--baseline and --demo";
    if (options->pid && (options->regions || options->csv))
        return "a process that is running cannot be given marks, so --pid has no regions";
    if (options->repeat > MOST_REPETITIONS)
        return "--repeat can be at most 100000";
    if (options->interval_s > LONGEST_INTERVAL_S)
        return "under 'run', the interval can be at most 1 minute";
    if (options->baseline_s > LONGEST_BASELINE_S)
        return "--baseline can be at most 1 hour";
    if (options->energy_period_s > 1 ||
        (options->energy_period_s > 0 && options->energy_period_s < 0.001))
        return "--energy-period must be from 1 ms to 1 s";
    return NULL;
}

/* The reader lists every process, as the others' work decides the command's share. */
static int set_up(struct run *run)
{
    struct options options = *run->options;
    options.pid = 0;
    int error = erg_monitor_new(&run->monitor);
    error = error ? error : stream_configure(run->monitor, &options);
    if (error) {
        complain("%s", erg_monitor_error(run->monitor));
        return error == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
    }
    run->monitor->settings.energy_period_ns = options.energy_period_s > 0
                                                  ? ns_of_written(options.energy_period_s)
                                                  : DEFAULT_ENERGY_PERIOD_NS;
    run->session.measurement.takes_all_devices = options.devices;
    run->session.ledger = ledger_new(false);
    run->session.wake_fd = child_catch_signals();
    error = run->session.wake_fd < 0 ? run->session.wake_fd : os_open_native(NULL, &run->os);
    if (error || !run->session.ledger)
        complain("%s", strerror(error ? -error : ENOMEM));
    return error || !run->session.ledger ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int check_process(const struct run *run)
{
    struct process_status status;
    int pid = run->options->pid;
    if (!pid || (process_read_status(run->os, pid, &status) == 0 && !status.ended))
        return EXIT_SUCCESS;
    complain("there is no process %d", pid);
    return EXIT_FAILURE;
}

static int connect_feed(struct run *run)
{
    feed_open(&run->feed, run->monitor);
    if (!session_await_sample(&run->session, 0, SLOW_START_NS)) {
        if (run->session.launch.rank <= 0 || run->feed.own_reader > 0)
            stream_tell_of_slow_start();
        session_await_sample(&run->session, 0, START_PATIENCE_NS + SAMPLE_PATIENCE_NS);
    }
    if (!run->session.is_refused)
        return EXIT_SUCCESS;
    complain("%s", run->feed.supply.complaint);
    return EXIT_USAGE;
}

static int open_files(struct run *run)
{
    const struct options *options = run->options;
    struct file_wishes wishes = {.record = options->record,
                                 .json = options->json,
                                 .csv = options->csv,
                                 .trace = options->trace,
                                 .kokkos_folder = options->kokkos_files,
                                 .rules = options_overwrite_rules(options)};
    return session_open_files(&run->session, &wishes);
}

static bool begin(struct run *run, int repetition)
{
    const struct options *options = run->options;
    struct session *session = &run->session;
    struct run_header header = {.command = (const char *const *)options->arguments.items,
                                .word_count = options->arguments.count,
                                .pid = options->pid,
                                .repetition = repetition,
                                .energy_period_ns = run->monitor->settings.energy_period_ns};
    struct arena arena = {0};
    privacy_mask_command(&header, &arena);
    bool is_recorded = session_begin_run(session, header);
    arena_release(&arena);
    if (is_recorded || session->has_run)
        return true;
    complain("cannot record to '%s': %s", session->recording.path.text,
             strerror(-session->recording.error));
    return false;
}

/* An outer `run` must not get this command's marks. */
static void offer_marks(struct run *run)
{
    struct session *session = &run->session;
    bool is_shared = session_take_marks(session, true) && session->store_file.fd >= 0;
    setenv(MARKS_VARIABLE, is_shared ? session->store_file.path.text : "", true);
    if (!is_shared && run->options->regions && !session->has_run)
        ledger_note_loss(session->ledger, "the regions, as no memory could be shared for them; "
                                          "check 'ulimit -f' and 'ulimit -v'");
}

static bool is_helper(void *run, int pid)
{
    return pid == witness_pid() || pid == ((struct run *)run)->feed.own_reader;
}

static void see_member(void *context, int pid, const char *name)
{
    struct run *run = context;
    launchers_check_process(&run->launchers, run->os, pid, name);
}

/* The time that the sensors get after an end has passed by then, so none would be waited for. */
static void receive_backlog(struct session *session, int64_t end_ns)
{
    int64_t now_ns = clock_monotonic_ns();
    while (now_ns - end_ns > BACKLOG_NS && clock_monotonic_ns() - now_ns < BACKLOG_NS) {
        child_clear_wake();
        session_wait(session, -1, now_ns + BACKLOG_NS);
    }
}

/* Before a run's end, so that its recording has them, and again for what the last wait shows. */
static void note_losses(struct run *run)
{
    if (run->feed.own_failures && run->feed.supply.fd >= 0)
        ledger_note_loss(run->session.ledger, "the reader of the sensors died, and was replaced");
    launchers_note(&run->launchers, run->session.ledger);
}

static int follow_command(struct run *run, int pid, int64_t start_ns)
{
    struct session *session = &run->session;
    struct tree tree;
    struct stand_in stand_in = stand_in_for_rank(session->launch.rank);
    tree_open(&tree, run->os, pid, false);
    tree.keeper = (struct tree_keeper){getpid(), is_helper, see_member, run};
    measurement_begin(&session->measurement,
                      session->is_simulated ? &stand_in.subject : &tree.subject, start_ns);
    struct child_end end;
    while (!child_has_ended(&tree, &end)) {
        session_catch_up(session);
        session_wait(session, -1, launchers_watch(&run->launchers, run->os, pid, start_ns));
    }
    if (end.may_be_earlier)
        ledger_note_loss(session->ledger, "the time of the command's end, as ergtop was stopped "
                                          "then; the figures run on until it was continued");
    receive_backlog(session, end.time_ns);
    note_losses(run);
    session_end_run(session, end.time_ns, session->is_simulated ? NAN : end.cpu_s, end.exit_status);
    tree_close(&tree);
    return end.exit_status;
}

static int run_command(struct run *run, int repetition)
{
    if (!begin(run, repetition))
        return EXIT_FAILURE;
    offer_marks(run);
    child_prepare(run->options->arguments.items);
    int64_t start_ns = clock_monotonic_ns();
    int pid = child_start(run->options->arguments.items);
    if (pid < 0)
        recorder_add_end(&run->session.recording, -pid, NULL);
    int status = pid < 0 ? -pid : follow_command(run, pid, start_ns);
    session_drop_marks(&run->session);
    return status;
}

static void measure_baseline(struct run *run)
{
    struct session *session = &run->session;
    if (run->session.launch.rank <= 0 && isatty(STDERR_FILENO))
        complain("measuring the baseline for %g s", run->options->baseline_s);
    measurement_begin_baseline(&session->measurement);
    session_await_sample(session, clock_monotonic_ns() + ns_of(run->options->baseline_s),
                         SAMPLE_PATIENCE_NS);
}

static int repeat_command(struct run *run)
{
    int count = (int)run->options->repeat;
    int status = EXIT_SUCCESS;
    launchers_check_command(&run->launchers, run->options->arguments.items);
    if (run->options->baseline_s > 0)
        measure_baseline(run);
    for (int done = 0; done < (count ? count : 1) && !status; done++) {
        if (child_stop_signal())
            return EXIT_BY_SIGNAL + child_stop_signal();
        if (count > 1 && run->session.launch.rank <= 0)
            complain("run %d of %d", done + 1, count);
        status = run_command(run, count ? done + 1 : 0);
    }
    return status;
}

static void await_survivor(struct session *session, int pid)
{
    int fd = self_watch_process(pid);
    int64_t deadline_ns = fd >= 0 ? INT64_MAX : clock_monotonic_ns() + END_CHECK_NS;
    do {
        child_clear_wake();
        session_catch_up(session);
    } while (!child_stop_signal() && !session_wait(session, fd, deadline_ns) &&
             clock_monotonic_ns() < deadline_ns);
    close(fd);
}

/* A signal ends the measuring, and never reaches a process that we did not start. */
static int follow_process(struct run *run)
{
    struct session *session = &run->session;
    if (!begin(run, 0))
        return EXIT_FAILURE;
    struct tree tree;
    tree_open(&tree, run->os, run->options->pid, true);
    tree.keeper = (struct tree_keeper){.see_member = see_member, .context = run};
    measurement_begin(&session->measurement, &tree.subject, clock_monotonic_ns());
    for (int pid; !child_stop_signal() && (pid = tree_find_survivor(&tree, getpid()));)
        await_survivor(session, pid);
    note_losses(run);
    session_end_run(session, clock_monotonic_ns(), NAN, -1);
    tree_close(&tree);
    return EXIT_SUCCESS;
}

/* Whatever is lost here, the exit status stays the command's. */
static void conclude(struct run *run)
{
    struct session *session = &run->session;
    if (session->has_run)
        note_losses(run);
    const struct result *result = session_conclude(session);
    session_print(session, result, run->options->tree);
    if (result && run->options->regions && !result->regions.rows.count && session->launch.rank <= 0)
        complain("the command marked no regions through Kokkos, NVTX or libergtop");
}

static bool is_called_off(void)
{
    child_clear_wake();
    return child_stop_signal();
}

static int run_with(const struct options *options)
{
    const char *misuse = find_misuse(options);
    if (misuse) {
        complain("%s", misuse);
        return EXIT_USAGE;
    }
    struct run run = {.options = options,
                      .feed.supply.fd = -1,
                      .session = {.supply = &run.feed.supply,
                                  .launch = launch_from_environment(),
                                  .is_called_off = is_called_off}};
    int status = set_up(&run);
    if (!status)
        server_resume(run.monitor);
    status = status ? status : check_process(&run);
    status = status ? status : connect_feed(&run);
    /* The reader has its own, and this process is about to share memory with the command. */
    status = status ? status : rights_drop();
    status = status || !options->regions ? status : plug_ins_enable();
    status = status ? status : open_files(&run);
    if (!status)
        status = options->pid ? follow_process(&run) : repeat_command(&run);
    conclude(&run);
    feed_close(&run.feed);
    session_release(&run.session);
    erg_monitor_free(run.monitor);
    os_release(run.os);
    child_pass_on_interrupt();
    return status;
}

const struct command RUN_COMMAND = {
    .name = "run",
    .usage = "run [OPTION]... [--] COMMAND [ARGUMENT]...",
    .summary = "Give the time and the energy of a command, on standard error.",
    .examples = "  ergtop run -- ./train.sh\n"
                "  ergtop run --repeat 10 --baseline 5s --json result.json -- ./solver\n"
                "  ergtop run --regions --tree -- ./kokkos_app\n"
                "  ergtop run -p 4242                    a process that is running\n"
                "  mpirun -n 64 ergtop run --record job/%r.jsonl -- ./app\n",
    .arguments = ARGUMENTS_COMMAND,
    .run = run_with,
};
