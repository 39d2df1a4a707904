/* Files of ours and of other tools, through to all that `report`, `plot` and `export` write. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "formats/charts/page.h"
#include "formats/charts/stack.h"
#include "formats/charts/svg.h"
#include "formats/read/reader.h"
#include "formats/read/sample.h"
#include "formats/read/timeline/slices.h"
#include "formats/read/timeline/timeline.h"
#include "formats/write/jsonl.h"
#include "formats/write/sample_table.h"
#include "formats/write/trace.h"
#include "targets.h"

/* Two rows of a Kokkos trace can stand for a month of lines. */
enum {
    MOST_LINES = 100
};

static const char *const FILES[] = {"events.csv", "power_samples.csv", "metadata.json"};
static struct short_text folder;

static void remove_folder(void)
{
    for (size_t i = 0; i < COUNT_OF(FILES); i++)
        unlink(PATH("%s/%s", folder.text, FILES[i]));
    rmdir(folder.text);
}

static struct short_text write_file(const char *name, const char *bytes, size_t size)
{
    if (!*folder.text) {
        folder = short_text("%s/ergtop-fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
        if (!mkdtemp(folder.text) || atexit(remove_folder) != 0)
            abort();
    }
    struct short_text path = short_text("%s/%s", folder.text, name);
    unlink(path.text);
    FILE *file = fopen(path.text, "wb");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0)
        abort();
    return path;
}

struct consumers {
    struct analysis *analysis;
    struct timeline timeline;
    struct trace trace;
    struct buffer trace_text;
    struct sample_table table;
    struct sample_keys keys;
    struct erg_snapshot *latest;
};

static void rewrite_by_jansson(struct sample_keys *keys, const char *text, struct buffer *out)
{
    struct reader reader = {.path = "line"};
    json_t *line = reader_parse_json(&reader, text, strlen(text));
    struct erg_snapshot *snapshot = line ? sample_from_json(&reader, keys, line) : NULL;
    if (snapshot)
        jsonl_add_sample(out, snapshot);
    snapshot_free(snapshot);
    reader_close(&reader);
}

/* Our quick parser must agree with jansson, and jansson must take whatever we write. */
static void check_text(struct sample_keys *keys, const struct record *line, struct buffer *faults)
{
    struct buffer ours = {0}, theirs = {0};
    jsonl_add_sample(&ours, line->snapshot);
    check_json(&ours, faults);
    if (line->text)
        rewrite_by_jansson(keys, line->text, &theirs);
    if (line->text && !text_equal(ours.bytes, theirs.bytes))
        buffer_format(faults, "we read\n%sand jansson\n%s", ours.bytes, buffer_text(&theirs));
    buffer_release(&ours);
    buffer_release(&theirs);
}

static void consume(struct consumers *all, struct record *line, struct buffer *faults)
{
    analysis_add(all->analysis, line);
    trace_add(&all->trace, line);
    timeline_add_record(&all->timeline, line);
    if (line->type != RECORD_SAMPLE)
        return;
    struct buffer rows = {0};
    sample_table_add_rows(&all->table, line->snapshot, &rows);
    buffer_release(&rows);
    check_sample(line->snapshot, faults);
    check_text(&all->keys, line, faults);
    /* An importer works these out, where our own file only claims them. */
    if (!line->text)
        check_sums(line->snapshot, faults);
    if (!line->text && all->latest)
        check_growth(all->latest, line->snapshot, faults);
    snapshot_free(all->latest);
    all->latest = line->snapshot;
    line->snapshot = NULL;
}

static void draw_charts(struct timeline *timeline, const struct result *result)
{
    struct buffer text = {0};
    struct time_chart chart;
    timeline_finish(timeline);
    ARRAY_EACH(struct timeline_device *const, device, &timeline->devices) {
        for (size_t kind = 0; kind < CHART_KIND_COUNT; kind++) {
            if (time_chart_make(&chart, timeline, *device, kind, NULL))
                svg_add_time_chart(&text, &chart);
        }
    }
    struct time_chart total = {0};
    stack_make_chart(&total, timeline, result);
    if (total.line_count)
        svg_add_time_chart(&text, &total);
    struct part part = {.timeline = *timeline, .total_chart = total, .result = result};
    page_write(&text, &(struct parts){.list = {&part, 1, 1}}, false);
    buffer_release(&text);
}

static void conclude(struct consumers *all, struct buffer *faults)
{
    analysis_end_file(all->analysis);
    trace_finish(&all->trace);
    if (all->trace_text.length)
        check_json(&all->trace_text, faults);
    const struct result *result = analysis_finish(all->analysis);
    EXPECT(result);
    if (result && all->latest) {
        check_result_and_outputs(result, faults);
        draw_charts(&all->timeline, result);
    }
}

static void read_all(const char *path, const struct format *format, size_t choice,
                     struct buffer *faults)
{
    struct reader reader;
    struct consumers all = {
        .analysis = analysis_new(true), .table.rows = choice % 3, .trace.out = &all.trace_text};
    if (reader_open(&reader, path) && reader.format == format) {
        reader.given_interval_s = choice % 2 ? 0.5 : 0;
        struct record *line;
        for (int count = 0; count < MOST_LINES && (line = reader_next(&reader)); count++)
            consume(&all, line, faults);
        conclude(&all, faults);
    }
    reader_close(&reader);
    analysis_free(all.analysis);
    timeline_release(&all.timeline);
    buffer_release(&all.trace_text);
    sample_table_release(&all.table);
    sample_keys_release(&all.keys);
    snapshot_free(all.latest);
}

static void read_as(const struct format *format, const char *input, size_t size,
                    struct buffer *faults)
{
    read_all(write_file(*FILES, input, size).text, format, size, faults);
}

void fuzz_recording(char *input, size_t size, struct buffer *faults)
{
    read_as(&NATIVE_FORMAT, input, size, faults);
}

void fuzz_qmassa(char *input, size_t size, struct buffer *faults)
{
    read_as(&QMASSA_FORMAT, input, size, faults);
}

void fuzz_intel_json(char *input, size_t size, struct buffer *faults)
{
    read_as(&INTEL_JSON_FORMAT, input, size, faults);
}

void fuzz_intel_csv(char *input, size_t size, struct buffer *faults)
{
    read_as(&INTEL_CSV_FORMAT, input, size, faults);
}

void fuzz_macmon(char *input, size_t size, struct buffer *faults)
{
    read_as(&MACMON_FORMAT, input, size, faults);
}

void fuzz_tegrastats(char *input, size_t size, struct buffer *faults)
{
    read_as(&TEGRASTATS_FORMAT, input, size, faults);
}

void fuzz_nvidia_smi(char *input, size_t size, struct buffer *faults)
{
    read_as(&NVIDIA_SMI_FORMAT, input, size, faults);
}

static void check_slices(const struct builder *builder, const struct result *result,
                         struct buffer *faults)
{
    struct buffer text = {0};
    struct trace trace = {.out = &text};
    struct slices slices = {&trace, builder, &result->regions, .shown = {INT64_MIN, INT64_MAX}};
    trace_begin_run(&trace, "timeline", slices_find_start_ns(builder));
    while (slices_add_next(&slices))
        continue;
    slices_release(&slices);
    trace_finish(&trace);
    check_json(&text, faults);
    buffer_release(&text);
}

/* A timeline alone gives times. Each way of listing them must hold all of the time. */
static void read_timeline_as(const struct format *format, const char *input, size_t size,
                             struct buffer *faults)
{
    static const char *const kinds[] = {NULL, "kernel", "operator", "module", "annotation"};
    struct reader reader;
    struct analysis *analysis = analysis_new(false);
    analysis_list_regions_by(analysis, kinds[size % COUNT_OF(kinds)]);
    double marked_s = 0, listed_s = 0;
    bool is_open =
        reader_open(&reader, write_file(*FILES, input, size).text) && reader.format == format;
    struct record *line;
    for (int count = 0; is_open && count < MOST_LINES && (line = reader_next(&reader)); count++) {
        line->header.gives_times_only = true;
        analysis_add(analysis, line);
        ARRAY_EACH(const struct mark_sum, bin, &line->marks.bins)
            marked_s += seconds_of(bin->length_ns);
        ARRAY_EACH(const struct mark_sum, span, &line->marks.spans)
            marked_s += seconds_of(span->length_ns);
    }
    analysis_end_file(analysis);
    const struct result *result = analysis_finish(analysis);
    ARRAY_EACH(struct region_result *const, row, &result->regions.rows)
        listed_s += (*row)->self_time_s;
    EXPECT(fabs(listed_s - marked_s) <= 1e-9 * marked_s);
    check_result_and_outputs(result, faults);
    if (reader.has_seen_record)
        check_slices(&((struct timeline_state *)reader.state)->builder, result, faults);
    reader_close(&reader);
    analysis_free(analysis);
}

void fuzz_kineto(char *input, size_t size, struct buffer *faults)
{
    read_timeline_as(&KINETO_FORMAT, input, size, faults);
}

void fuzz_database(char *input, size_t size, struct buffer *faults)
{
    read_timeline_as(&DATABASE_FORMAT, input, size, faults);
}

void fuzz_rocprof_csv(char *input, size_t size, struct buffer *faults)
{
    read_timeline_as(&ROCPROF_CSV_FORMAT, input, size, faults);
}

void fuzz_rocprof_json(char *input, size_t size, struct buffer *faults)
{
    read_timeline_as(&ROCPROF_JSON_FORMAT, input, size, faults);
}

/* The parts are the folder's files. */
void fuzz_kokkos(char *input, size_t size, struct buffer *faults)
{
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        const char *part = text_next(&input, PART_END);
        write_file(FILES[i], part ? part : "", part ? strlen(part) : 0);
    }
    read_all(folder.text, &KOKKOS_FORMAT, size, faults);
}
