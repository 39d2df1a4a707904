/* A session's files, from opening them to the summary. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/output.h"
#include "run/run.h"

/* Of ranks that are given the same name for a result, the first writes it. */
static const struct file_path *own_path(const struct session *session, const char *pattern,
                                        struct file_path *path)
{
    if (!pattern)
        return NULL;
    *path = path_prepare(pattern);
    return session->launch.rank <= 0 || path->is_own ? path : NULL;
}

static int check_apart(const struct session *session, const struct out_file *file,
                       const char *option)
{
    bool is_json = file->is_open && result_file_is(&session->results.json, file->fd);
    if (!is_json && !(file->is_open && result_file_is(&session->results.csv, file->fd)))
        return EXIT_SUCCESS;
    complain("%s and %s cannot both write to '%s'", is_json ? "--json" : "--csv", option,
             file->path.text);
    return EXIT_USAGE;
}

static bool is_own_recording(const struct session *session, const struct file_path *path)
{
    struct stat own, other;
    return path && session->recording.is_open && fstat(session->recording.fd, &own) == 0 &&
           stat(path->text, &other) == 0 && own.st_dev == other.st_dev &&
           own.st_ino == other.st_ino;
}

static int open_event_files(struct session *session, const struct file_path *trace,
                            const char *kokkos_folder)
{
    if (is_own_recording(session, trace)) {
        complain("--record and --trace cannot both write to '%s'", trace->text);
        return EXIT_USAGE;
    }
    int status = event_files_open(&session->events, trace, kokkos_folder, session->launch.rank);
    return status ? status : check_apart(session, &session->events.trace, "--trace");
}

int session_open_files(struct session *session, const struct file_wishes *wishes)
{
    if (wishes->record && session->launch.ranks > 1 && !path_prepare(wishes->record).is_own) {
        complain("each of the %d ranks needs its own recording; put %%r in the name",
                 session->launch.ranks);
        return EXIT_USAGE;
    }
    /* Opening a result leaves its file as it is, so each refusal comes before any is cut. */
    const struct file_path *trace = own_path(session, wishes->trace, &(struct file_path){0});
    if (event_files_check(trace, wishes->kokkos_folder, session->launch.rank, &wishes->rules))
        return EXIT_FAILURE;
    int status = result_files_open(
        &session->results, own_path(session, wishes->json, &(struct file_path){0}),
        own_path(session, wishes->csv, &(struct file_path){0}), &wishes->rules);
    if (!status && wishes->record)
        status = recorder_open(&session->recording, wishes->record, &wishes->rules);
    session->recording.yields = true;
    status = status ? status : check_apart(session, &session->recording, "--record");
    return status ? status : open_event_files(session, trace, wishes->kokkos_folder);
}

const struct result *session_conclude(struct session *session)
{
    int error = out_file_close(&session->recording);
    if (error == -EBUSY && session->has_run)
        ledger_note_loss(session->ledger,
                         "the recording '%s', as something else wrote or removed that file",
                         session->recording.path.text);
    else if (error && session->has_run)
        ledger_note_loss(session->ledger, "the rest of the recording '%s': %s",
                         session->recording.path.text, strerror(-error));
    event_files_close(&session->events, session->ledger);
    const struct result *result = session->has_run ? ledger_conclude(session->ledger) : NULL;
    result_files_close(&session->results, result, false);
    return result;
}

void session_print(const struct session *session, const struct result *result, bool as_tree)
{
    if (session->has_run && !result)
        complain("there is no result: %s", strerror(ENOMEM));
    else if (result && session->launch.rank <= 0)
        result_print_summary(STDERR_FILENO, result, (struct summary_form){.as_tree = as_tree});
    else if (result && session->recording.error)
        complain("rank %d lost %s", session->launch.rank,
                 result->losses.items[result->losses.count - 1]);
}
