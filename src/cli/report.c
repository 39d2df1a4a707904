#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files/input_files.h"
#include "base/files/whole_file.h"
#include "cli/reading.h"
#include "formats/charts/page.h"
#include "formats/write/result_file.h"

static const struct file_path *plain_path(const char *text, struct file_path *path)
{
    if (!text)
        return NULL;
    text_copy(path->text, sizeof path->text, text);
    return path;
}

static int write_page(const char *path, struct parts *parts, bool as_tree)
{
    struct buffer page = {0};
    page_write_parts(&page, parts, as_tree);
    if (text_equal(path, "-"))
        return output_print(&page);
    int error = whole_file_write(path, &page);
    buffer_release(&page);
    return output_status(error, TEXT("'%.400s'", path));
}

/* A canvas keeps the names in it from acting on a terminal. */
static int print_heading(const struct parts *parts, const struct part *part)
{
    struct buffer heading = {0}, text = {0};
    struct canvas canvas = canvas_for_text(&text, CANVAS_UNLIMITED, CANVAS_UNLIMITED);
    parts_add_heading(&heading, parts, part);
    buffer_add(&text, part == parts->list.items ? "== " : "\n== ");
    canvas_put(&canvas, STYLE_PLAIN, buffer_text(&heading));
    canvas_end_line(&canvas);
    text.failed |= heading.failed;
    int error = output_write(STDOUT_FILENO, &text);
    buffer_release(&heading);
    buffer_release(&text);
    return error;
}

static int print_summaries(const struct parts *parts, bool as_tree)
{
    struct summary_form form = {.is_report = true, .as_tree = as_tree};
    int error = 0;
    ARRAY_EACH(const struct part, part, &parts->list) {
        if (!error && parts->list.count > 1)
            error = print_heading(parts, part);
        if (!error)
            error = result_print_summary(STDOUT_FILENO, part->result, form);
    }
    return output_status(error, "standard output");
}

/* Closing the file without a result then keeps it, unless it is new and could not be written. */
static int fill_file(struct result_file *file, const struct parts *parts,
                     void (*add_text)(struct buffer *, const struct parts *))
{
    if (!file->is_open)
        return EXIT_SUCCESS;
    struct buffer text = {0};
    struct stat status;
    add_text(&text, parts);
    bool is_own = !result_file_is(file, STDOUT_FILENO) && !result_file_is(file, STDERR_FILENO) &&
                  fstat(file->fd, &status) == 0 && S_ISREG(status.st_mode);
    int error = is_own && ftruncate(file->fd, 0) != 0 ? -errno : output_write(file->fd, &text);
    buffer_release(&text);
    file->is_new &= error != 0;
    return output_status(error, TEXT("'%.400s'", file->path.text));
}

static int write_parts(const struct options *options, struct parts *parts,
                       struct result_files *files)
{
    int status = EXIT_SUCCESS;
    if (!result_file_is(&files->json, STDOUT_FILENO) &&
        !result_file_is(&files->csv, STDOUT_FILENO) && !text_equal(options->html, "-"))
        status = print_summaries(parts, options->tree);
    if (options->html && write_page(options->html, parts, options->tree))
        status = EXIT_FAILURE;
    if (fill_file(&files->json, parts, parts_add_json))
        status = EXIT_FAILURE;
    return fill_file(&files->csv, parts, parts_add_csv) ? EXIT_FAILURE : status;
}

static int write_results(const struct options *options, struct result_files *files)
{
    struct parts parts = {.lists_usage = true, .has_charts = options->html != NULL};
    int status = reading_take_parts(options, &parts);
    if (!status)
        status = write_parts(options, &parts, files);
    parts_release(&parts);
    return result_files_close(files, NULL, true) ? EXIT_FAILURE : status;
}

static int check_page_is_apart(const char *path, const struct result_files *files)
{
    struct stat page;
    if (!path || stat(path, &page) != 0 || !S_ISREG(page.st_mode))
        return EXIT_SUCCESS;
    bool is_json = files->json.is_open && input_stream_is(files->json.fd, &page);
    if (!is_json && !(files->csv.is_open && input_stream_is(files->csv.fd, &page)))
        return EXIT_SUCCESS;
    print_error("%s and --html cannot both write to '%s'", is_json ? "--json" : "--csv", path);
    return EXIT_USAGE;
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
    status = status ? status : check_page_is_apart(options->html, &files);
    if (!status)
        return write_results(options, &files);
    result_files_close(&files, NULL, true);
    return status;
}
