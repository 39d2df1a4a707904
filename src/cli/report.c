#include <stdlib.h>
#include <unistd.h>

#include "charts/page.h"
#include "cli/reading.h"
#include "session/result_file.h"
#include "session/whole_file.h"

static const struct file_path *plain_path(const char *text, struct file_path *path)
{
    if (!text)
        return NULL;
    text_copy(path->text, sizeof path->text, text);
    return path;
}

static int write_page(const char *path, const struct result *result, struct timeline *timeline,
                      bool as_tree)
{
    struct buffer page = {0};
    timeline_finish(timeline);
    page_write(&page, result, timeline, as_tree);
    if (text_equal(path, "-"))
        return output_print(&page);
    int error = whole_file_write(path, &page);
    buffer_release(&page);
    return output_status(error, PATH("'%.400s'", path));
}

static int write_results(const struct options *options, struct result_files *files)
{
    struct ledger *ledger = ledger_new(true);
    struct timeline timeline = {0};
    struct reading_plan for_page = {.receive = timeline_add_line, .context = &timeline};
    const struct result *result = reading_add_up(options, ledger, options->html ? &for_page : NULL);
    int status = result ? EXIT_SUCCESS : EXIT_FAILURE;
    struct summary_form form = {.is_report = true, .as_tree = options->tree};
    if (result && !result_file_is(&files->json, STDOUT_FILENO) &&
        !result_file_is(&files->csv, STDOUT_FILENO) && !text_equal(options->html, "-"))
        status =
            output_status(result_print_summary(STDOUT_FILENO, result, form), "standard output");
    if (result && options->html && write_page(options->html, result, &timeline, options->tree))
        status = EXIT_FAILURE;
    status = result_files_close(files, result, true) ? EXIT_FAILURE : status;
    timeline_release(&timeline);
    ledger_free(ledger);
    return status;
}

int report_run(const struct options *options)
{
    struct result_files files = {0};
    struct overwrite_rules rules = options_overwrite_rules(options);
    int status = options->html && !text_equal(options->html, "-")
                     ? reading_check_output(options, options->html, OUTPUT_PAGE)
                     : 0;
    status = status ? status
                    : result_files_open(&files, plain_path(options->json, &(struct file_path){0}),
                                        plain_path(options->csv, &(struct file_path){0}), &rules);
    if (!status)
        return write_results(options, &files);
    result_files_close(&files, NULL, true);
    return status;
}
