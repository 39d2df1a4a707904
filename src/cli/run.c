#include "cli/run.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/process.h"
#include "base/os/self.h"
#include "base/rights.h"
#include "cli/child.h"
#include "cli/launchers.h"
#include "cli/plug_ins.h"
#include "cli/stream.h"
#include "run/marks/delivery.h"
#include "run/run.h"
#include "run/sampler_process/client.h"
#include "run/sampler_process/server.h"

enum {
    MOST_REPETITIONS = 100000,
    LONGEST_INTERVAL_S = 60,
    LONGEST_BASELINE_S = 3600
};
/* Without a descriptor for a process, its end is found by looking this often. */
static const int64_t END_CHECK_NS = 50 * NS_PER_MS;
static const int64_t SAMPLE_PATIENCE_NS = 15 * NS_PER_S;
/* An older end came while we were stopped. The sampler gets as long to catch up. */
static const int64_t BACKLOG_NS = 300 * NS_PER_MS;

struct invocation {
    const struct options *options;
    erg_monitor *monitor;
    struct sampler_process sampler;
    struct run run;
    struct launchers launchers;
    struct child_errors *errors; /* NULL where the command keeps its streams */
    struct arena arena;
    bool has_isolated_process;
    bool takes_kernels;
};

static int check_limits(const struct options *options)
{
    if (options->repeat > MOST_REPETITIONS)
        return REFUSE_WITH("--repeat can be at most 100000");
    if (options->interval_s > LONGEST_INTERVAL_S)
        return REFUSE_WITH("under 'run', the interval can be at most 1 minute");
    if (options->baseline_s > LONGEST_BASELINE_S)
        return REFUSE_WITH("--baseline can be at most 1 hour");
    if (options->energy_period_s > 1 ||
        (options->energy_period_s > 0 && options->energy_period_s < 0.001))
        return REFUSE_WITH("--energy-period must be from 1 ms to 1 s");
    return EXIT_SUCCESS;
}

static int check_options(const struct options *options)
{
    if (!options->arguments.count == !options->pid)
        return REFUSE_WITH(
            "'run' needs either a command, as in 'ergtop run -- ./train.sh', or --pid");
    if (options->pid && (options->repeat || options->baseline_s > 0 || options->demo))
        return REFUSE_WITH("--pid measures a process that is running, so it goes with none of "
                           "--repeat, --baseline and --demo");
    if (options->pid && (options->regions || options->kernels || options->csv))
        return REFUSE_WITH(
            "a process that is running cannot be given marks, so --pid has no regions");
    return check_limits(options);
}

static int take_work(struct invocation *invocation)
{
    const char *text = invocation->options->work;
    if (!text || work_parse(&invocation->run.whole_work, &invocation->arena, text))
        return EXIT_SUCCESS;
    return REFUSE_WITH("--work needs a unit and an amount above 0, as in tokens=4096, for at most "
                       "%d units of up to %d bytes; not '%.200s'",
                       WORK_UNIT_LIMIT, WORK_UNIT_MAX, text);
}

/* The sampler lists every process, as the others' work decides the command's share. */
static int set_up(struct invocation *invocation)
{
    const struct options *options = invocation->options;
    int status = stream_new_monitor(options, &invocation->monitor);
    if (status)
        return status;
    invocation->monitor->settings.only_pid = 0;
    invocation->monitor->settings.energy_period_ns = ns_of_written(options->energy_period_s);
    int error = child_catch_signals(&invocation->run.waker);
    if (!error)
        error = run_open(&invocation->run, invocation->monitor);
    return error ? FAIL_WITH("%s", strerror(-error)) : EXIT_SUCCESS;
}

static int check_process(const struct invocation *invocation)
{
    struct process_status status;
    int pid = invocation->options->pid;
    if (!pid || (process_read_status(invocation->run.os, pid, &status) == 0 && !status.ended))
        return EXIT_SUCCESS;
    return FAIL_WITH("there is no process %d", pid);
}

/*
 * Returns with a sample from `time_ns` on, or if none will come, or on a signal to stop. Gives
 * false if the patience, which counts from that time, has run out first.
 */
static bool await_sample(struct invocation *invocation, int64_t time_ns, int64_t patience_ns)
{
    struct run *run = &invocation->run;
    int64_t deadline_ns = max_ns(time_ns, clock_monotonic_ns()) + patience_ns;
    while (run->measurement.sampled_ns <= time_ns && run->stream->fd >= 0 &&
           !invocation->sampler.is_refused && !child_stop_signal()) {
        if (clock_monotonic_ns() >= deadline_ns)
            return false;
        if (time_ns)
            run->stream->request_sample(run->stream, time_ns + NS_PER_US);
        run_wait(run, -1, deadline_ns);
        run_catch_up(run);
    }
    return true;
}

static int connect_to_sampler(struct invocation *invocation)
{
    sampler_process_open(&invocation->sampler, invocation->monitor);
    if (!await_sample(invocation, 0, SLOW_START_NS)) {
        if (invocation->run.launch.rank <= 0 || invocation->sampler.own_sampler > 0)
            stream_tell_of_slow_start();
        await_sample(invocation, 0, START_PATIENCE_NS + SAMPLE_PATIENCE_NS);
    }
    if (!invocation->sampler.is_refused)
        return EXIT_SUCCESS;
    return REFUSE_WITH("%s", invocation->sampler.stream.error);
}

static int open_files(struct invocation *invocation)
{
    const struct options *options = invocation->options;
    struct file_requests requests = {.record = options->record,
                                     .json = options->json,
                                     .csv = options->csv,
                                     .trace = options->trace,
                                     .kokkos_folder = options->kokkos_files,
                                     .rules = options_overwrite_rules(options)};
    return run_open_files(&invocation->run, &requests);
}

static bool begin(struct invocation *invocation, int repetition)
{
    const struct options *options = invocation->options;
    struct run *run = &invocation->run;
    struct run_header header = {.command = (const char *const *)options->arguments.items,
                                .word_count = options->arguments.count,
                                .pid = options->pid,
                                .repetition = repetition};
    if (run_begin(run, header) || run->has_run)
        return true;
    print_error("cannot record to '%s': %s", run->recording.path.text,
                strerror(-run->recording.error));
    return false;
}

/* An outer `run` must not get this command's marks. */
static void offer_marks(struct invocation *invocation)
{
    struct run *run = &invocation->run;
    handover_open(&run->marks_socket,
                  TEXT("ergtop-marks-%d-%" PRIx64, getpid(), (uint64_t)clock_monotonic_ns()));
    const struct shared_marks *shared = run_take_marks(run, true);
    bool is_shared = shared && run->marks_file.fd >= 0;
    delivery_offer(shared, &run->marks_file);
    if (is_shared && invocation->takes_kernels)
        collector_take_gpu_work(run->collector);
    if (invocation->options->kernels && !invocation->takes_kernels)
        analysis_note_loss(run->analysis, "the kernels, as " CUDA_VARIABLE " names another tool");
    if (!is_shared && (invocation->options->regions || invocation->takes_kernels) && !run->has_run)
        analysis_note_loss(run->analysis, "the regions, as no memory could be shared for them; "
                                          "check 'ulimit -f' and 'ulimit -v'");
}

static bool is_helper(void *invocation, int pid)
{
    return pid == child_witness_pid() ||
           pid == ((struct invocation *)invocation)->sampler.own_sampler;
}

static void see_member(void *context, int pid, const char *name)
{
    struct invocation *invocation = context;
    launchers_check_process(&invocation->launchers, invocation->run.os, pid, name);
    if (!invocation->has_isolated_process)
        invocation->has_isolated_process = delivery_cannot_reach(invocation->run.os, pid);
}

/* The time that the sensors get after an end has passed by then, so none would be waited for. */
static void receive_backlog(struct run *run, int64_t end_ns)
{
    int64_t now_ns = clock_monotonic_ns();
    while (now_ns - end_ns > BACKLOG_NS && clock_monotonic_ns() - now_ns < BACKLOG_NS)
        run_wait(run, -1, now_ns + BACKLOG_NS);
}

/* Before a run's end, so that its recording has them, and again for what the last wait shows. */
static void note_losses(struct invocation *invocation)
{
    if (invocation->sampler.own_failures && invocation->sampler.stream.fd >= 0)
        analysis_note_loss(invocation->run.analysis,
                           "the reader of the sensors died, and was replaced");
    if (invocation->has_isolated_process && !invocation->options->pid)
        analysis_note_loss(invocation->run.analysis,
                           "any marks of a process in another PID namespace, which was not given "
                           "the variable " MARKS_VARIABLE);
    launchers_note(&invocation->launchers, invocation->run.analysis);
}

static int follow_command(struct invocation *invocation, int pid, int64_t start_ns)
{
    struct run *run = &invocation->run;
    tree_open(&run->tree, run->os, pid, false);
    run->tree.keeper = (struct tree_keeper){getpid(), is_helper, see_member, invocation};
    run_measure(run, start_ns);
    struct child_end end;
    while (!child_has_ended(&run->tree, &end)) {
        run_catch_up(run);
        if (run_wait(run, invocation->errors ? invocation->errors->fds[0] : -1,
                     launchers_watch(&invocation->launchers, run->os, pid, start_ns)))
            child_errors_read(invocation->errors);
    }
    if (end.may_be_earlier)
        analysis_note_loss(run->analysis, "the time of the command's end, as ergtop was stopped "
                                          "then; the figures run on until it was continued");
    receive_backlog(run, end.time_ns);
    note_losses(invocation);
    run_end(run, end.time_ns, run->is_simulated ? NAN : end.cpu_s, end.exit_status);
    return end.exit_status;
}

static int run_command(struct invocation *invocation, int repetition)
{
    if (!begin(invocation, repetition))
        return EXIT_FAILURE;
    offer_marks(invocation);
    child_prepare(invocation->options->arguments.items);
    int64_t start_ns = clock_monotonic_ns();
    int pid = child_start(invocation->options->arguments.items, invocation->errors);
    if (pid < 0)
        run_write(&invocation->run, &(struct record){RECORD_END, .exit_status = -pid});
    int status = pid < 0 ? -pid : follow_command(invocation, pid, start_ns);
    run_drop_marks(&invocation->run);
    return status;
}

static void measure_baseline(struct invocation *invocation)
{
    struct run *run = &invocation->run;
    if (run->launch.rank <= 0 && isatty(STDERR_FILENO))
        print_error("measuring the baseline for %g s", invocation->options->baseline_s);
    measurement_begin_baseline(&run->measurement);
    await_sample(invocation, clock_monotonic_ns() + ns_of(invocation->options->baseline_s),
                 SAMPLE_PATIENCE_NS);
}

static int repeat_command(struct invocation *invocation)
{
    int count = (int)invocation->options->repeat;
    int status = EXIT_SUCCESS;
    launchers_check_command(&invocation->launchers, invocation->options->arguments.items);
    if (invocation->options->baseline_s > 0)
        measure_baseline(invocation);
    for (int done = 0; done < (count ? count : 1) && !status; done++) {
        if (child_stop_signal())
            return EXIT_BY_SIGNAL + child_stop_signal();
        if (count > 1 && invocation->run.launch.rank <= 0)
            print_error("run %d of %d", done + 1, count);
        status = run_command(invocation, count ? done + 1 : 0);
    }
    return status;
}

static void await_survivor(struct run *run, int pid)
{
    int fd = self_watch_process(pid);
    int64_t deadline_ns = fd >= 0 ? INT64_MAX : clock_monotonic_ns() + END_CHECK_NS;
    do {
        run_catch_up(run);
    } while (!child_stop_signal() && !run_wait(run, fd, deadline_ns) &&
             clock_monotonic_ns() < deadline_ns);
    close(fd);
}

/* A signal ends the measuring, and never reaches a process that we did not start. */
static int follow_process(struct invocation *invocation)
{
    struct run *run = &invocation->run;
    if (!begin(invocation, 0))
        return EXIT_FAILURE;
    tree_open(&run->tree, run->os, invocation->options->pid, true);
    run->tree.keeper = (struct tree_keeper){.see_member = see_member, .context = invocation};
    measurement_begin(&run->measurement, &run->tree.process_set, clock_monotonic_ns());
    for (int pid; !child_stop_signal() && (pid = tree_find_survivor(&run->tree, getpid()));)
        await_survivor(run, pid);
    note_losses(invocation);
    run_end(run, clock_monotonic_ns(), NAN, -1);
    return EXIT_SUCCESS;
}

/* Whatever is lost here, the exit status stays the command's. */
static void finish(struct invocation *invocation)
{
    struct run *run = &invocation->run;
    if (run->has_run)
        note_losses(invocation);
    if (run->analysis) {
        analysis_list_regions_by(run->analysis, invocation->options->by);
        analysis_set_tariff(run->analysis, &invocation->options->tariff);
    }
    const struct result *result = run_finish(run);
    run_print(run, result, invocation->options->tree);
    if (result && invocation->options->regions && !invocation->takes_kernels &&
        !result->regions.rows.count && run->launch.rank <= 0)
        plug_ins_tell_of_no_regions();
}

/* Each step gives an exit status, once it has said what is wrong. */
static int prepare(struct invocation *invocation)
{
    int status = take_work(invocation);
    if (status || (status = set_up(invocation)))
        return status;
    server_resume(invocation->monitor);
    if ((status = check_process(invocation)) || (status = connect_to_sampler(invocation)))
        return status;
    /* The sampler has its own rights, and this process will share memory with the command. */
    if ((status = rights_drop()))
        return status;
    const struct options *options = invocation->options;
    if (options->regions && (status = plug_ins_enable(options->arguments.items)))
        return status;
    if (options->kernels && (status = plug_ins_enable_kernels(&invocation->takes_kernels)))
        return status;
    return open_files(invocation);
}

static void release(struct invocation *invocation)
{
    sampler_process_close(&invocation->sampler);
    run_release(&invocation->run);
    arena_release(&invocation->arena);
    erg_monitor_free(invocation->monitor);
}

int invocation_open(const struct options *options, struct child_errors *errors,
                    struct invocation **opened)
{
    if (check_limits(options))
        return EXIT_USAGE;
    struct invocation *invocation = *opened = calloc(1, sizeof *invocation);
    if (!invocation)
        return FAIL_WITH("%s", strerror(ENOMEM));
    *invocation = (struct invocation){.options = options,
                                      .sampler.stream.fd = -1,
                                      .run.stream = &invocation->sampler.stream,
                                      .errors = errors};
    return prepare(invocation);
}

int invocation_measure(struct invocation *invocation, const struct result **result)
{
    struct run *run = &invocation->run;
    analysis_free(run->analysis);
    run->analysis = analysis_new(false);
    run->has_run = false;
    *result = NULL;
    if (!run->analysis)
        return EXIT_FAILURE;
    invocation->launchers = (struct launchers){0};
    invocation->has_isolated_process = false;
    launchers_check_command(&invocation->launchers, invocation->options->arguments.items);
    int status = run_command(invocation, 0);
    analysis_list_regions_by(run->analysis, invocation->options->by);
    *result = run_finish(run);
    return status;
}

void invocation_close(struct invocation *invocation)
{
    if (invocation)
        release(invocation);
    free(invocation);
}

static int run_with(const struct options *options)
{
    if (check_options(options))
        return EXIT_USAGE;
    struct invocation invocation = {
        .options = options, .sampler.stream.fd = -1, .run.stream = &invocation.sampler.stream};
    int status = prepare(&invocation);
    if (!status)
        status = options->pid ? follow_process(&invocation) : repeat_command(&invocation);
    finish(&invocation);
    release(&invocation);
    child_pass_on_interrupt();
    return status;
}

const struct command RUN_COMMAND = {
    .name = "run",
    .usage = "run [OPTION]... [--] COMMAND [ARGUMENT]...",
    .summary = "Measure the time and the energy of a command.\n"
               "The summary goes to standard error, and ergtop exits as the command did.",
    .examples = "  ergtop run -- ./train.sh\n"
                "  ergtop run --repeat 10 --baseline 5s --json result.json -- ./solver\n"
                "  ergtop run --regions --tree -- ./kokkos_app\n"
                "  ergtop run --kernels -- python train.py\n"
                "  ergtop run -p 4242                    a process that is running\n"
                "  mpirun -n 64 ergtop run --record job/%r.jsonl -- ./app\n",
    .arguments = ARGUMENTS_COMMAND,
    .run = run_with,
};
