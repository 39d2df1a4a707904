/* A session's files, from opening them to the summary. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/output.h"
#include "run/run.h"

/* Of ranks that are given the same name for a result, the first writes it. */
static const struct file_path *own_path(const struct run *run, const char *pattern,
                                        struct file_path *path)
{
    if (!pattern)
        return NULL;
    *path = path_prepare(pattern);
    return run->launch.rank <= 0 || path->is_own ? path : NULL;
}

static int check_apart(const struct run *run, const struct out_file *file, const char *option)
{
    bool is_json = file->is_open && result_file_is(&run->results.json, file->fd);
    if (!is_json && !(file->is_open && result_file_is(&run->results.csv, file->fd)))
        return EXIT_SUCCESS;
    print_error("%s and %s cannot both write to '%s'", is_json ? "--json" : "--csv", option,
                file->path.text);
    return EXIT_USAGE;
}

static bool is_own_recording(const struct run *run, const struct file_path *path)
{
    struct stat own, other;
    return path && run->recording.is_open && fstat(run->recording.fd, &own) == 0 &&
           stat(path->text, &other) == 0 && own.st_dev == other.st_dev &&
           own.st_ino == other.st_ino;
}

static int open_event_files(struct run *run, const struct file_path *trace,
                            const char *kokkos_folder)
{
    if (is_own_recording(run, trace)) {
        print_error("--record and --trace cannot both write to '%s'", trace->text);
        return EXIT_USAGE;
    }
    int status = event_files_open(&run->events, trace, kokkos_folder, run->launch.rank);
    return status ? status : check_apart(run, &run->events.trace, "--trace");
}

int run_open_files(struct run *run, const struct file_requests *requests)
{
    if (requests->record && run->launch.ranks > 1 && !path_prepare(requests->record).is_own) {
        print_error("each of the %d ranks needs its own recording; put %%r in the name",
                    run->launch.ranks);
        return EXIT_USAGE;
    }
    /* Opening a result leaves its file as it is, so each refusal comes before any is cut. */
    const struct file_path *trace = own_path(run, requests->trace, &(struct file_path){0});
    if (event_files_check(trace, requests->kokkos_folder, run->launch.rank, &requests->rules))
        return EXIT_FAILURE;
    int status =
        result_files_open(&run->results, own_path(run, requests->json, &(struct file_path){0}),
                          own_path(run, requests->csv, &(struct file_path){0}), &requests->rules);
    if (!status && requests->record)
        status = recorder_open(&run->recording, requests->record, &requests->rules);
    run->recording.yields = true;
    status = status ? status : check_apart(run, &run->recording, "--record");
    return status ? status : open_event_files(run, trace, requests->kokkos_folder);
}

const struct result *run_finish(struct run *run)
{
    int error = out_file_close(&run->recording);
    if (error == -EBUSY && run->has_run)
        analysis_note_loss(run->analysis,
                           "the recording '%s', as something else wrote or removed that file",
                           run->recording.path.text);
    else if (error && run->has_run)
        analysis_note_loss(run->analysis, "the rest of the recording '%s': %s",
                           run->recording.path.text, strerror(-error));
    event_files_close(&run->events, run->analysis);
    const struct result *result = run->has_run ? analysis_finish(run->analysis) : NULL;
    result_files_close(&run->results, result, false);
    return result;
}

void run_print(const struct run *run, const struct result *result, bool as_tree)
{
    if (run->has_run && !result)
        print_error("there is no result: %s", strerror(ENOMEM));
    else if (result && run->launch.rank <= 0)
        result_print_summary(STDERR_FILENO, result, (struct summary_form){.as_tree = as_tree});
    else if (result && run->recording.error)
        print_error("rank %d lost %s", run->launch.rank,
                    result->losses.items[result->losses.count - 1]);
}
