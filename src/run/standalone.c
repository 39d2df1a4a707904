#include "run/standalone.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/privilege.h"
#include "base/output.h"
#include "base/parse.h"
#include "run/marks/delivery.h"
#include "run/marks/mark.h"
#include "run/run_thread.h"

#define KNOWN_FILES "summary,tree,json,csv,jsonl,trace,kokkos"
#define USUAL_FILES "json,csv,jsonl"

static struct {
    struct run_thread *_Atomic thread;
    int pid;
    struct shared_marks *shared;
    struct handover socket; /* until the run has it */
    char prefix[PATH_MAX];  /* of the files' names */
    char files[256];
    char bad_period[64];
} standalone;

/* NULL where it is unset or empty, or where it would steer a privileged program for its caller. */
static const char *setting(const char *name)
{
    const char *value = privilege_is_lent() ? NULL : getenv(name);
    return value && *value ? value : NULL;
}

static bool is_wanted(const char *file)
{
    return text_lists(standalone.files, ',', file);
}

static void print_settings_error(void)
{
    char list[sizeof standalone.files], *cursor = list;
    text_copy(list, sizeof list, standalone.files);
    for (const char *word; (word = text_next(&cursor, ','));) {
        if (!text_lists(KNOWN_FILES, ',', word))
            print_error("ERGTOP_FILES has '%s'; the choices are " KNOWN_FILES, word);
    }
    if (*standalone.bad_period)
        print_error("ERGTOP_ENERGY_PERIOD is '%s', not a time from 1ms to 1s; using 20ms",
                    standalone.bad_period);
}

static const char *name_file(struct arena *arena, const char *prefix, const char *file,
                             const char *extension)
{
    return is_wanted(file) ? arena_format(arena, "%s.%s", prefix, extension) : NULL;
}

static const char *output_folder(void)
{
    const char *folder = setting("KOKKOS_TOOLS_OUTPUT_PATH");
    return folder ? folder : ".";
}

static void add_to_prefix(const char *text)
{
    size_t length = strlen(standalone.prefix);
    text_copy(standalone.prefix + length, sizeof standalone.prefix - length, text);
}

static void choose_prefix(void)
{
    const char *prefix = setting("ERGTOP_OUTPUT");
    text_copy(standalone.prefix, sizeof standalone.prefix, prefix ? prefix : output_folder());
    if (!prefix)
        add_to_prefix("/ergtop-%h-%p");
    if (launch_from_environment().ranks > 1 && !path_prepare(standalone.prefix).is_own)
        add_to_prefix("-%r");
}

/* The same for all of a user's processes that would write the same files, by whatever path. */
static struct short_text name_socket(void)
{
    struct file_path folder = path_prepare(standalone.prefix);
    size_t folder_length = (size_t)(text_base_name(folder.text) - folder.text);
    uint64_t name_hash = text_hash(folder.text + folder_length);
    text_copy(folder.text + folder_length, sizeof folder.text - folder_length, ".");
    struct stat status;
    if (stat(folder.text, &status) != 0)
        return short_text("ergtop-output-%d-%" PRIx64, getpid(), (uint64_t)clock_monotonic_ns());
    return short_text("ergtop-output-%" PRIx64,
                      text_hash(TEXT("%u %ju %ju %" PRIx64, geteuid(), (uintmax_t)status.st_dev,
                                     (uintmax_t)status.st_ino, name_hash)));
}

/*
 * Workers inherit ERGTOP_OUTPUT. One that the files' writer has started sends its marks there, and
 * gives true. Any other gets files of its own.
 */
static bool join_or_claim_files(void)
{
    choose_prefix();
    struct short_text name = name_socket();
    if (handover_open(&standalone.socket, name.text) != -EADDRINUSE)
        return false;
    struct shared_marks *shared = delivery_ask(name.text);
    marks_use(shared);
    if (shared)
        return true;
    add_to_prefix("-%p");
    print_error("another process has the name in ERGTOP_OUTPUT, so this one uses '%s'",
                path_prepare(standalone.prefix).text);
    return false;
}

/* The name must not stay taken by a fork that outlives us. */
static void close_socket_in_child(void)
{
    struct run_thread *thread = standalone.thread;
    if (thread)
        handover_close(&thread->run.marks_socket);
}

/* Where a file cannot be written, the summary is still worth having. */
static void open_files(struct run *run)
{
    struct arena arena = {0};
    const char *prefix = standalone.prefix;
    struct file_requests requests = {.record = name_file(&arena, prefix, "jsonl", "jsonl"),
                                     .json = name_file(&arena, prefix, "json", "json"),
                                     .csv = name_file(&arena, prefix, "csv", "csv"),
                                     .trace = name_file(&arena, prefix, "trace", "trace.json"),
                                     .kokkos_folder = is_wanted("kokkos") ? output_folder() : NULL,
                                     .keeps_going = true};
    if (requests.record && run->launch.rank < 0 &&
        access(path_prepare(requests.record).text, F_OK) == 0) {
        print_error("'%s' exists, so this run is not recorded", path_prepare(requests.record).text);
        requests.record = NULL;
    }
    run_open_files(run, &requests);
    arena_release(&arena);
}

static int prepare(struct run_thread *thread, int error)
{
    print_settings_error();
    if (error)
        print_error("regions get no energy: %s", thread->stream.stream.error);
    open_files(&thread->run);
    standalone.shared = run_take_marks(&thread->run, false);
    if (!standalone.shared)
        print_error("there is no memory for the regions: %s", strerror(errno));
    return 0;
}

static void report(struct run_thread *thread)
{
    const struct run *run = &thread->run;
    if (!is_wanted("summary") && !is_wanted("tree"))
        return;
    run_print(run, thread->result, is_wanted("tree"));
    if (run->launch.rank <= 0 && *run->recording.path.text && !run->recording.error &&
        access(run->recording.path.text, F_OK) == 0)
        print_error("recorded in '%s'", run->recording.path.text);
}

static erg_monitor *make_monitor(void)
{
    erg_monitor *monitor = NULL;
    if (erg_monitor_new(&monitor) != 0)
        return NULL;
    erg_monitor_set_devices(monitor, setting("ERGTOP_DEVICES"));
    erg_monitor_set_root(monitor, setting("ERGTOP_ROOT"));
    erg_monitor_set_demo(monitor, setting("ERGTOP_DEMO"));
    const char *period = setting("ERGTOP_ENERGY_PERIOD");
    double period_s = 0;
    if (period && parse_duration(period, &period_s) && period_s >= 0.001 && period_s <= 1)
        monitor->settings.energy_period_ns = ns_of_written(period_s);
    else if (period)
        text_copy(standalone.bad_period, sizeof standalone.bad_period, period);
    return monitor;
}

static void start(bool is_plug_in)
{
    static const struct run_thread_hooks hooks = {prepare, report};
    const char *files = setting("ERGTOP_FILES");
    if (!files)
        files = is_plug_in ? "summary," USUAL_FILES : USUAL_FILES;
    text_copy(standalone.files, sizeof standalone.files, files);
    erg_monitor *monitor = make_monitor();
    struct run_thread *thread = monitor ? run_thread_new(monitor, &hooks) : NULL;
    if (thread)
        thread->run.marks_socket = standalone.socket;
    else
        handover_close(&standalone.socket);
    if (!thread || run_thread_start(thread) != 0) {
        run_thread_free(thread);
        return;
    }
    standalone.pid = getpid();
    standalone.thread = thread;
    marks_use(standalone.shared);
    pthread_atfork(NULL, NULL, close_socket_in_child);
    atexit(standalone_finish);
}

void standalone_start_unless_joined(bool is_plug_in)
{
    int saved_errno = errno;
    if (!marks_join() && (is_plug_in || setting("ERGTOP_OUTPUT")) && !join_or_claim_files())
        start(is_plug_in);
    errno = saved_errno;
}

/* The child of a fork has none of our threads. */
void standalone_finish(void)
{
    struct run_thread *thread =
        standalone.pid == getpid() ? atomic_exchange(&standalone.thread, NULL) : NULL;
    if (!thread)
        return;
    run_thread_stop(thread);
    run_thread_free(thread);
}
