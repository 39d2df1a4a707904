#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files/input_files.h"
#include "base/files/out_file.h"
#include "cli/bill/command.h"
#include "cli/reading.h"
#include "formats/charts/page.h"
#include "formats/write/methods.h"
#include "formats/write/regions.h"
#include "formats/write/summary.h"

struct result_files {
    struct out_file json;
    struct out_file csv;
};

/* Releases the page. */
static int save_page(const char *path, struct buffer *page)
{
    if (text_equal(path, "-"))
        return output_print(page);
    int error = out_file_save(path, page);
    buffer_release(page);
    return output_status(error, TEXT("'%.400s'", path));
}

static int write_page(const char *path, struct parts *parts, bool as_tree)
{
    struct buffer page = {0};
    page_write(&page, parts, as_tree);
    return save_page(path, &page);
}

/* A canvas keeps the names in the line from acting on a terminal. It releases the line. */
static int print_line(const char *start, struct buffer *line)
{
    struct buffer text = {0};
    struct canvas canvas = canvas_for_text(&text, CANVAS_UNLIMITED, CANVAS_UNLIMITED);
    buffer_add(&text, start);
    canvas_put_line(&canvas, STYLE_PLAIN, buffer_text(line));
    text.failed |= line->failed;
    int error = output_write(STDOUT_FILENO, &text);
    buffer_release(line);
    buffer_release(&text);
    return error;
}

static int print_heading(const struct parts *parts, const struct part *part)
{
    struct buffer heading = {0};
    parts_add_heading(&heading, parts, part);
    return print_line(part == parts->list.items ? "== " : "\n== ", &heading);
}

static int print_methods(const struct result *result)
{
    struct buffer paragraph = {0};
    methods_add(&paragraph, result);
    return print_line("", &paragraph);
}

static int print_summaries(const struct parts *parts, const struct options *options)
{
    struct summary_form form = {.is_report = true, .as_tree = options->tree};
    int error = 0;
    ARRAY_EACH(const struct part, part, &parts->list) {
        if (!error && parts->list.count > 1)
            error = print_heading(parts, part);
        if (!error)
            error = options->methods ? print_methods(part->result)
                                     : summary_print(STDOUT_FILENO, part->result, form);
    }
    return output_status(error, "standard output");
}

static void warn_of_no_regions(const struct parts *parts)
{
    ARRAY_EACH(const struct part, part, &parts->list) {
        if (!part->result->regions.lacks_listed_rows)
            return;
    }
    print_error("warning: " REGIONS_NONE_TO_LIST);
}

static bool takes_standard_output(const struct options *options, const struct result_files *files)
{
    return out_file_is(&files->json, STDOUT_FILENO) || out_file_is(&files->csv, STDOUT_FILENO) ||
           text_equal(options->html, "-");
}

static int write_parts(const struct options *options, struct parts *parts,
                       struct result_files *files)
{
    int status = EXIT_SUCCESS;
    ARRAY_EACH(const struct part, part, &parts->list)
        analysis_set_tariff(part->analysis, &options->tariff);
    if (!takes_standard_output(options, files))
        status = print_summaries(parts, options);
    else
        warn_of_no_regions(parts);
    if (options->html && write_page(options->html, parts, options->tree))
        status = EXIT_FAILURE;
    if (files->json.is_open)
        parts_add_json(&files->json.text, parts);
    if (files->csv.is_open)
        parts_add_csv(&files->csv.text, parts);
    return status;
}

static int write_bill(const struct options *options, struct result_files *files)
{
    struct buffer text = {0}, page = {0};
    struct bill_outputs outputs = {takes_standard_output(options, files) ? NULL : &text,
                                   options->html ? &page : NULL,
                                   files->json.is_open ? &files->json.text : NULL,
                                   files->csv.is_open ? &files->csv.text : NULL};
    int status = bill_make(options, outputs);
    if (status)
        return status;
    status = output_print(&text);
    return options->html && save_page(options->html, &page) ? EXIT_FAILURE : status;
}

static int check_page_is_apart(const char *path, const struct result_files *files)
{
    struct stat page;
    if (!path || stat(path, &page) != 0 || !S_ISREG(page.st_mode))
        return EXIT_SUCCESS;
    bool is_json = files->json.is_open && input_stream_is(files->json.fd, &page);
    if (!is_json && !(files->csv.is_open && input_stream_is(files->csv.fd, &page)))
        return EXIT_SUCCESS;
    return REFUSE_WITH("%s and --html cannot both write to '%s'", is_json ? "--json" : "--csv",
                       path);
}

static int open_files(const struct options *options, struct result_files *files)
{
    struct overwrite_rules rules = options_overwrite_rules(options);
    unsigned mode = OUT_REPLACE | OUT_DASH;
    bool is_bill = bill_is_wanted(options);
    if (options->html && !text_equal(options->html, "-") &&
        options_check_output(options, options->html, OUTPUT_PAGE))
        return EXIT_FAILURE;
    if (out_file_open(&files->json, options->json, mode, is_bill ? OUTPUT_BILL_JSON : OUTPUT_RESULT,
                      &rules) ||
        out_file_open(&files->csv, options->csv, mode, is_bill ? OUTPUT_BILL_CSV : OUTPUT_REGIONS,
                      &rules))
        return EXIT_FAILURE;
    if (out_file_check_apart(&files->json, "--json", &files->csv, "--csv"))
        return EXIT_USAGE;
    if (options->methods && takes_standard_output(options, files))
        return REFUSE_WITH("--methods needs standard output, so give the other outputs a file");
    return check_page_is_apart(options->html, files);
}

int report_run(const struct options *options)
{
    struct result_files files = {0};
    struct parts parts = {
        .lists_usage = true, .has_charts = options->html != NULL, .by = options->by};
    int status = open_files(options, &files);
    if (!status && bill_is_wanted(options))
        status = write_bill(options, &files);
    else if (!status && !(status = reading_take_parts(options, &parts)))
        status = write_parts(options, &parts, &files);
    parts_release(&parts);
    status = out_file_finish(&files.json, status);
    return out_file_finish(&files.csv, status);
}
