#include "run/standalone.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/privilege.h"
#include "base/output.h"
#include "base/parse.h"
#include "run/marks/mark.h"
#include "run/run_thread.h"

#define KNOWN_FILES "summary,tree,json,csv,jsonl,trace,kokkos"
#define USUAL_FILES "json,csv,jsonl"

static struct {
    struct background *_Atomic background;
    int pid;
    struct mark_store *store;
    char files[256];
    char bad_period[64];
} alone;

/* NULL where it is unset or empty, or where it would steer a privileged program for its caller. */
static const char *setting(const char *name)
{
    const char *value = privilege_is_lent() ? NULL : getenv(name);
    return value && *value ? value : NULL;
}

static bool is_wanted(const char *file)
{
    return text_lists(alone.files, ',', file);
}

static void complain_of_settings(void)
{
    char list[sizeof alone.files], *cursor = list;
    text_copy(list, sizeof list, alone.files);
    for (const char *word; (word = text_next(&cursor, ','));) {
        if (!text_lists(KNOWN_FILES, ',', word))
            complain("ERGTOP_FILES has '%s'; the choices are " KNOWN_FILES, word);
    }
    if (*alone.bad_period)
        complain("ERGTOP_ENERGY_PERIOD is '%s', not a time from 1ms to 1s; using 20ms",
                 alone.bad_period);
}

static const char *name_file(struct arena *arena, const char *prefix, const char *file,
                             const char *extension)
{
    return is_wanted(file) ? arena_format(arena, "%s.%s", prefix, extension) : NULL;
}

/* Where a file cannot be written, the summary is still worth having. */
static void open_files(struct session *session)
{
    struct arena arena = {0};
    const char *folder = setting("KOKKOS_TOOLS_OUTPUT_PATH");
    const char *prefix = setting("ERGTOP_OUTPUT");
    prefix = prefix ? prefix : arena_format(&arena, "%s/ergtop-%%h-%%p", folder ? folder : ".");
    if (prefix && session->launch.ranks > 1 && !path_prepare(prefix).is_own)
        prefix = arena_format(&arena, "%s-%%r", prefix);
    const char *record = prefix ? name_file(&arena, prefix, "jsonl", "jsonl") : NULL;
    if (record && access(path_prepare(record).text, F_OK) == 0) {
        complain("'%s' exists, so this run is not recorded", path_prepare(record).text);
        record = NULL;
    }
    if (prefix)
        session_open_files(session, &(struct file_wishes){
                                        .record = record,
                                        .json = name_file(&arena, prefix, "json", "json"),
                                        .csv = name_file(&arena, prefix, "csv", "csv"),
                                        .trace = name_file(&arena, prefix, "trace", "trace.json"),
                                        .kokkos_folder = !is_wanted("kokkos") ? NULL
                                                         : folder             ? folder
                                                                              : "."});
    arena_release(&arena);
}

static int prepare(struct background *background, int error)
{
    complain_of_settings();
    if (error)
        complain("regions get no energy: %s", background->supply.supply.complaint);
    open_files(&background->session);
    alone.store = session_take_marks(&background->session, false);
    if (!alone.store)
        complain("there is no memory for the regions: %s", strerror(errno));
    return 0;
}

static void conclude(struct background *background)
{
    const struct session *session = &background->session;
    if (!is_wanted("summary") && !is_wanted("tree"))
        return;
    session_print(session, background->result, is_wanted("tree"));
    if (session->launch.rank <= 0 && *session->recording.path.text && !session->recording.error &&
        access(session->recording.path.text, F_OK) == 0)
        complain("recorded in '%s'", session->recording.path.text);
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
        text_copy(alone.bad_period, sizeof alone.bad_period, period);
    return monitor;
}

static void start(bool is_plug_in)
{
    static const struct background_hooks hooks = {prepare, conclude};
    const char *files = setting("ERGTOP_FILES");
    text_copy(alone.files, sizeof alone.files,
              files        ? files
              : is_plug_in ? "summary," USUAL_FILES
                           : USUAL_FILES);
    erg_monitor *monitor = make_monitor();
    struct background *background = monitor ? background_new(monitor, &hooks) : NULL;
    if (!background || background_start(background) != 0) {
        background_free(background);
        return;
    }
    alone.pid = getpid();
    alone.background = background;
    marks_use(alone.store);
    atexit(alone_finish);
}

void alone_start_unless_joined(bool is_plug_in)
{
    int saved_errno = errno;
    if (!marks_join() && (is_plug_in || setting("ERGTOP_OUTPUT")))
        start(is_plug_in);
    errno = saved_errno;
}

/* The child of a fork has none of our threads. */
void alone_finish(void)
{
    struct background *background =
        alone.pid == getpid() ? atomic_exchange(&alone.background, NULL) : NULL;
    if (!background)
        return;
    background_stop(background);
    background_free(background);
}
