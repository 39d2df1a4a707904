#include <stdlib.h>
#include <unistd.h>

#include "base/files/out_file.h"
#include "cli/export_trace.h"
#include "cli/reading.h"
#include "formats/read/text_input.h"
#include "formats/write/jsonl.h"

struct exporting {
    struct out_file out;
    struct sample_table table;
    struct out_file rows;
};

static void print_record(void *out_file, struct record *record)
{
    struct out_file *out = out_file;
    jsonl_add_record(&out->text, record);
    out_file_flush(out);
}

static void keep_rows(void *context, struct record *record)
{
    struct exporting *job = context;
    if (record->type == RECORD_SAMPLE)
        sample_table_add_rows(&job->table, record->snapshot, &job->rows.text);
    out_file_spill(&job->rows);
}

static void print_kept_rows(struct exporting *job)
{
    struct buffer *text = &job->out.text;
    struct text_input input;
    text_input_open_fd(&input, dup(job->rows.fd));
    sample_table_add_header(&job->table, text);
    for (char *row; out_file_spill(&job->out) && (row = text_input_next(&input, &(size_t){0}));) {
        buffer_add(text, row);
        sample_table_pad_row(&job->table, row, text);
        buffer_add(text, "\n");
    }
    job->rows.error = -input.error;
    text_input_close(&input);
}

/* The header is known only at the end, so the rows wait in a file. */
static int export_table(struct exporting *job, const struct options *options)
{
    job->table.rows = options_table_rows(options);
    int status = EXIT_FAILURE;
    if (out_file_open_temporary(&job->rows))
        status = reading_run(
            options, (struct reading_plan){keep_rows, NULL, job, .error = &job->rows.error});
    if (!status && job->table.first_dropped) {
        print_error("the table would have more than %d columns; use --table devices, or -d",
                    SAMPLE_TABLE_MOST_COLUMNS);
        status = EXIT_FAILURE;
    }
    if (!status && out_file_rewind(&job->rows))
        print_kept_rows(job);
    sample_table_release(&job->table);
    return out_file_finish(&job->rows, status);
}

static int export_regions(struct exporting *job, const struct options *options)
{
    struct parts parts = {.is_one_sum = true};
    int status = reading_take_parts(options, &parts);
    if (!status)
        parts_add_csv(&job->out.text, &parts);
    parts_release(&parts);
    return status;
}

static int export_as_asked(struct exporting *job, const struct options *options)
{
    if (text_equal(options->table, "regions"))
        return export_regions(job, options);
    if (options_want_csv(options))
        return export_table(job, options);
    if (text_equal(options->format, "trace"))
        return export_trace(&job->out, options);
    return reading_run(
        options, (struct reading_plan){print_record, NULL, &job->out, .error = &job->out.error});
}

int export_run(const struct options *options)
{
    struct exporting job = {0};
    out_file_open_stdout(&job.out);
    return out_file_finish(&job.out, export_as_asked(&job, options));
}
