#include <stdlib.h>
#include <unistd.h>

#include "base/files/scratch_file.h"
#include "cli/reading.h"
#include "formats/read/trace_export.h"
#include "formats/read/writer.h"
#include "formats/write/regions.h"

struct export
{
    struct buffer text;
    int error;
    bool has_failed;
    struct trace_export trace;
    struct sample_table table;
    struct scratch_file rows;
};

static void print(struct export *export, struct buffer *text)
{
    export->error = export->error ? export->error : output_write(STDOUT_FILENO, text);
    export->has_failed = export->error;
    buffer_clear(text);
}

static void print_line(void *context, struct record *line)
{
    struct export *export = context;
    record_write(&export->text, line);
    print(export, &export->text);
}

static void print_events(void *context, struct record *line)
{
    struct export *export = context;
    trace_export_add(&export->trace, line);
    print(export, &export->trace.text);
}

static void end_trace_file(void *context)
{
    trace_export_end_run(&((struct export *)context)->trace);
}

static int export_trace(struct export *export, const struct options *options)
{
    int status = reading_run(
        options, (struct reading_plan){print_events, end_trace_file, export, &export->has_failed});
    trace_export_finish(&export->trace);
    print(export, &export->trace.text);
    trace_export_release(&export->trace);
    return status;
}

static void keep_rows(void *context, struct record *line)
{
    struct export *export = context;
    if (line->type == RECORD_SAMPLE)
        sample_table_add_rows(&export->table, line->snapshot, &export->rows.text);
    scratch_file_spill(&export->rows);
}

static void print_kept_rows(struct export *export)
{
    struct text_input input;
    text_input_open_fd(&input, dup(export->rows.fd));
    sample_table_add_header(&export->table, &export->text);
    for (char *row; !export->error && (row = text_input_next(&input, &(size_t){0}));) {
        buffer_add(&export->text, row);
        sample_table_pad_row(&export->table, row, &export->text);
        buffer_add(&export->text, "\n");
        if (export->text.length > INPUT_BLOCK_BYTES)
            print(export, &export->text);
    }
    print(export, &export->text);
    export->rows.error = -input.error;
    text_input_close(&input);
}

/* The header is known only at the end, so the rows wait in a file. */
static int export_table(struct export *export, const struct options *options)
{
    export->table.rows = options_table_rows(options);
    int status = scratch_file_open(&export->rows)
                     ? reading_run(options, (struct reading_plan){keep_rows, NULL, export,
                                                                  &export->rows.has_failed})
                     : EXIT_FAILURE;
    if (!status && export->table.first_dropped) {
        print_error("the table would have more than %d columns; use --table devices, or -d",
                    SAMPLE_TABLE_MOST_COLUMNS);
        status = EXIT_FAILURE;
    }
    if (!status && scratch_file_rewind(&export->rows))
        print_kept_rows(export);
    sample_table_release(&export->table);
    return scratch_file_close(&export->rows) ? EXIT_FAILURE : status;
}

static int export_regions(struct export *export, const struct options *options)
{
    struct analysis *analysis = analysis_new(false);
    const struct result *result = reading_add_up(options, analysis, NULL);
    if (result) {
        regions_add_csv(&export->text, result);
        print(export, &export->text);
    }
    analysis_free(analysis);
    return result ? EXIT_SUCCESS : EXIT_FAILURE;
}

int export_run(const struct options *options)
{
    struct export export = {0};
    int status = text_equal(options->table, "regions") ? export_regions(&export, options)
                 : options_want_csv(options)           ? export_table(&export, options)
                 : text_equal(options->format, "trace")
                     ? export_trace(&export, options)
                     : reading_run(options, (struct reading_plan){print_line, NULL, &export,
                                                                  &export.has_failed});
    buffer_release(&export.text);
    return output_status(export.error, "standard output") ? EXIT_FAILURE : status;
}
