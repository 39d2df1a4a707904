/* Reads the results and recordings of `compare`. */
#include <signal.h>

#include "cli/compare.h"
#include "cli/reading.h"
#include "formats/read/result_file.h"

static bool has_same_command(const struct result *a, const struct result *b)
{
    bool is_same = a->command.count == b->command.count && a->is_of_run == b->is_of_run;
    for (size_t i = 0; is_same && i < a->command.count; i++)
        is_same = text_equal(a->command.items[i], b->command.items[i]);
    return is_same;
}

/* Several runs under one name are repeats. */
static int add_result(struct comparison *comparison, struct contender *contender,
                      const struct result *result, const struct result *first)
{
    if (!has_same_command(result, first))
        return FAIL_WITH("'%s' holds runs of different commands, which are no repeats of one",
                         contender->label);
    if (comparison->contenders->entries.count &&
        result->is_simulated != comparison->contenders->is_simulated)
        return FAIL_WITH("a simulated run cannot be compared with a real one, as in '%s'",
                         contender->label);
    comparison_add_result(comparison, contender, result);
    return EXIT_SUCCESS;
}

static int add_stored_results(struct comparing *comparing, struct contender *contender,
                              const struct inputs *inputs)
{
    const struct options *options = comparing->options;
    if (options->devices || options->by)
        return REFUSE_WITH("-d and --by need commands or recordings, and '%s' is a result",
                           contender->label);
    struct stored_results results = {0};
    int status = EXIT_SUCCESS;
    ARRAY_EACH(const struct input, input, &inputs->files) {
        if (!status && !result_file_read(input->path, &results))
            status = FAIL_WITH("'%s' %s", input->path, results.fault.text);
    }
    ARRAY_EACH(const struct result, result, &results.list) {
        if (!status)
            status = add_result(&comparing->comparison, contender, result, results.list.items);
    }
    arena_release(&results.arena);
    return status;
}

static int add_recordings(struct comparing *comparing, struct contender *contender, char *path)
{
    struct options options = *comparing->options;
    options.arguments.items = (char *[]){path, NULL};
    options.arguments.count = 1;
    struct parts parts = {.by = options.by};
    int status = reading_take_parts(&options, &parts);
    ARRAY_EACH(const struct part, part, &parts.list) {
        if (!status)
            status = add_result(&comparing->comparison, contender, part->result,
                                parts.list.items->result);
    }
    parts_release(&parts);
    return status;
}

static int add_contender(struct comparing *comparing, char *path)
{
    struct contender *contender = comparison_add_contender(&comparing->comparison, path);
    struct inputs inputs = {0};
    int status = inputs_add(&inputs, path);
    bool are_results = true;
    ARRAY_EACH(const struct input, input, &inputs.files)
        are_results = are_results && (input->is_stream || result_file_recognises(input->path));
    if (!status)
        status = are_results ? add_stored_results(comparing, contender, &inputs)
                             : add_recordings(comparing, contender, path);
    inputs_release(&inputs);
    return status;
}

int compare_files_run(const struct options *options)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct comparing comparing = {.options = options};
    int status = comparing_open_files(&comparing);
    for (size_t i = 0; i < options->arguments.count && !status; i++)
        status = add_contender(&comparing, options->arguments.items[i]);
    if (!status)
        status = comparing_write(&comparing);
    if (!status)
        status = comparing_judge(&comparing);
    return comparing_close(&comparing, status);
}
