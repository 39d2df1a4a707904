/* A run's files, from opening them to the summary. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/output.h"
#include "formats/write/regions.h"
#include "formats/write/result_json.h"
#include "formats/write/summary.h"
#include "run/run.h"

/* A refusal would end a job that has queued for hours, at its second step or at a restart. */
static bool keeps_earlier_launches(const struct run *run, const struct file_requests *requests)
{
    return run->launch.rank >= 0 && !requests->rules.force;
}

/* The first rank speaks for all. */
static void tell_of_other_name(const struct run *run, const char *wanted,
                               const struct out_file *file)
{
    if (run->launch.rank == 0 && file->is_open && !text_equal(wanted, file->path.text))
        print_error("'%s' is kept, so this launch writes '%s'", wanted, file->path.text);
}

/* A command that is only run again replaces its result, which a script may go on to read. */
static bool goes_beside(const struct run *run, const struct file_requests *requests,
                        const struct file_path *path)
{
    if (!keeps_earlier_launches(run, requests) || text_equal(path->text, "-"))
        return false;
    return run->launch.follows_another ||
           (requests->record && path_holds_data(path_prepare(requests->record).text));
}

/* A pipe, a device or a stream has no name beside it. */
static bool can_have_siblings(const char *path)
{
    struct stat status;
    return !text_equal(path, "-") && (lstat(path, &status) != 0 || S_ISREG(status.st_mode));
}

/* A name that all ranks are given is the first one's. Without a recording, the others need one. */
static int open_file(const struct run *run, struct out_file *file, const char *pattern,
                     unsigned mode, enum output_kind kind, const struct file_requests *requests)
{
    if (!pattern)
        return EXIT_SUCCESS;
    struct file_path path = path_prepare(pattern);
    if (run->launch.rank > 0 && !path.is_own) {
        if (requests->record || !can_have_siblings(path.text))
            return EXIT_SUCCESS;
        path = path_tagged(path.text, TEXT(".rank-%d", run->launch.rank));
    }
    int number = goes_beside(run, requests, &path) ? path_next_unused(path.text, 0) : 0;
    int status = out_file_open(file, path_numbered(path.text, number).text, OUT_REPLACE | mode,
                               kind, &requests->rules);
    if (number)
        tell_of_other_name(run, path.text, file);
    return status;
}

static int open_recording(struct run *run, const struct file_requests *requests)
{
    if (!keeps_earlier_launches(run, requests))
        return recorder_open(&run->recording, requests->record, &requests->rules);
    struct file_path path = path_prepare(requests->record);
    int status = recorder_open_beside(&run->recording, path.text, &requests->rules);
    tell_of_other_name(run, path.text, &run->recording);
    return status;
}

static int check_apart(const struct run *run)
{
    const struct out_file *files[] = {&run->json, &run->csv, &run->recording, &run->trace_file};
    static const char *const options[] = {"--json", "--csv", "--record", "--trace"};
    for (size_t second = 1; second < COUNT_OF(files); second++) {
        for (size_t first = 0; first < second; first++) {
            if (out_file_check_apart(files[first], options[first], files[second], options[second]))
                return EXIT_USAGE;
        }
    }
    return EXIT_SUCCESS;
}

int run_open_files(struct run *run, const struct file_requests *requests)
{
    if (requests->record && run->launch.ranks > 1 && !path_prepare(requests->record).is_own)
        return REFUSE_WITH("each of the %d ranks needs its own recording; put %%r in the name",
                           run->launch.ranks);
    run->trace = (struct trace){.out = &run->trace_file.text, .is_live = true};
    bool stops = !requests->keeps_going;
    if (open_file(run, &run->json, requests->json, OUT_DASH, OUTPUT_RESULT, requests) && stops)
        return EXIT_FAILURE;
    if (open_file(run, &run->csv, requests->csv, OUT_DASH, OUTPUT_REGIONS, requests) && stops)
        return EXIT_FAILURE;
    if (open_file(run, &run->trace_file, requests->trace, OUT_GZIP, OUTPUT_TRACE, requests) &&
        stops)
        return EXIT_FAILURE;
    if (check_apart(run))
        return EXIT_USAGE;
    if (requests->kokkos_folder) {
        run->kokkos =
            kokkos_files_open(requests->kokkos_folder, run->launch.rank, &requests->rules);
        if (!run->kokkos && stops)
            return EXIT_FAILURE;
    }
    /* Only a recording is cut by being opened, so it comes after the other refusals. */
    if (requests->record && open_recording(run, requests))
        return EXIT_FAILURE;
    run->recording.mode |= OUT_YIELD;
    return check_apart(run);
}

void run_write(struct run *run, const struct record *record)
{
    recorder_add(&run->recording, record);
    if (run->trace_file.is_open) {
        trace_add(&run->trace, record);
        out_file_flush(&run->trace_file);
    }
    if (run->kokkos)
        kokkos_files_add(run->kokkos, record);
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
    if (run->trace_file.is_open)
        trace_finish(&run->trace);
    error = out_file_close(&run->trace_file);
    if (error && run->analysis)
        analysis_note_loss(run->analysis, "the rest of '%s': %s", run->trace_file.path.text,
                           strerror(-error));
    kokkos_files_close(run->kokkos, run->analysis);
    run->kokkos = NULL;

    const struct result *result = run->has_run ? analysis_finish(run->analysis) : NULL;
    if (result && run->json.is_open)
        result_add_json(&run->json.text, result, false);
    if (result && run->csv.is_open)
        regions_add_csv(&run->csv.text, result);
    out_file_finish(&run->json, EXIT_SUCCESS);
    out_file_finish(&run->csv, EXIT_SUCCESS);
    return result;
}

void run_print(const struct run *run, const struct result *result, bool as_tree)
{
    if (run->has_run && !result)
        print_error("there is no result: %s", strerror(ENOMEM));
    else if (result && run->launch.rank <= 0)
        summary_print(STDERR_FILENO, result, (struct summary_form){.as_tree = as_tree});
    else if (result && run->recording.error)
        print_error("rank %d lost %s", run->launch.rank,
                    result->losses.items[result->losses.count - 1]);
}
