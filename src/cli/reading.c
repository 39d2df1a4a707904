#include "cli/reading.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files/out_file.h"
#include "base/os/clock.h"
#include "formats/write/jsonl.h"
#include "formats/write/privacy.h"

static const int64_t PROGRESS_DELAY_NS = 200 * NS_PER_MS;

struct progress {
    const struct inputs *inputs;
    size_t files_done;
    int64_t bytes_done;
    int64_t due_ns; /* INT64_MAX without a terminal */
    int width;      /* of what is on the screen */
};

static void show_progress(struct progress *progress, const struct reader *reader)
{
    if (clock_monotonic_ns() < progress->due_ns)
        return;
    int64_t done = progress->bytes_done + reader->input.read_bytes;
    int64_t all = progress->inputs->size_bytes;
    progress->width = fprintf(stderr, "\rergtop: reading file %zu of %zu, %d%s",
                              progress->files_done + 1, progress->inputs->files.count,
                              done <= all && all ? (int)(99 * done / all) : (int)(done >> 20),
                              done <= all && all ? "%" : " MiB");
    progress->due_ns = clock_monotonic_ns() + PROGRESS_DELAY_NS;
}

static void clear_progress(struct progress *progress)
{
    if (progress->width > 0)
        fprintf(stderr, "\r%*s\r", progress->width, "");
    progress->width = 0;
}

static void warn(const struct reader *reader, struct progress *progress)
{
    struct buffer damage = {0};
    reader_describe_damage(reader, &damage);
    if (damage.length || reader->remark.length)
        clear_progress(progress);
    if (damage.length)
        print_error("warning: %s", buffer_text(&damage));
    if (reader->remark.length)
        print_error("warning: %s", buffer_text(&reader->remark));
    buffer_release(&damage);
}

/* What a second reading needs of a file that holds runs. */
struct run_file {
    const struct input *input;
    size_t start_count;
    struct out_file copy; /* of those runs, if the file is a stream */
};

struct walk {
    const struct options *options;
    struct reading_plan plan;
    struct excerpt excerpt;
    struct progress progress;
    uint64_t sample_count;
    struct parts *parts; /* optional: its survey sees the lines before any is left out */
    ARRAY(struct run_file) run_files;
    bool is_in_run;
    bool follows_sample;
};

static bool goes_on(const struct walk *walk)
{
    return !walk->plan.error || !*walk->plan.error;
}

static void survey_line(struct walk *walk, const struct input *input, const struct record *line)
{
    struct survey *survey = &walk->parts->survey;
    if (!survey_add_record(survey, line) || survey->arena.failed)
        return;
    size_t count = walk->run_files.count;
    struct run_file *file = count ? &walk->run_files.items[count - 1] : NULL;
    if (!file || file->input != input) {
        file = ARENA_PUSH(&survey->arena, &walk->run_files);
        if (!file)
            return;
        *file = (struct run_file){.input = input};
        if (input->is_stream)
            out_file_open_temporary(&file->copy);
    }
    file->start_count += record_starts_run(line);
    if (input->is_stream) {
        jsonl_add_record(&file->copy.text, line);
        out_file_spill(&file->copy);
    }
}

static void end_file(struct walk *walk)
{
    excerpt_end_file(&walk->excerpt);
    if (walk->plan.end_file)
        walk->plan.end_file(walk->plan.context);
    if (walk->parts)
        survey_end_file(&walk->parts->survey);
    walk->is_in_run = false;
}

/* A run that crashed has no end, and the lines of `pipe` that were joined to it have no start. */
static void notice_join(struct walk *walk, const struct record *line)
{
    if (line->type == RECORD_START || line->type == RECORD_END) {
        walk->is_in_run = record_starts_run(line);
        walk->follows_sample = false;
    }
    if (line->type != RECORD_SAMPLE)
        return;
    const struct erg_values *sample = &line->snapshot->values;
    if (walk->is_in_run && walk->follows_sample &&
        values_number(sample, METRIC_ELAPSED) == values_number(sample, METRIC_INTERVAL))
        end_file(walk);
    walk->follows_sample = true;
}

/* Older releases, other tools and --command-lines record command lines whole. */
static struct record *read_masked_line(struct reader *reader)
{
    struct record *line = reader_next(reader);
    if (line && (privacy_mask_command(&line->header, &line->marks.arena) ||
                 privacy_mask_clients(line->snapshot)))
        line->text = NULL;
    return line;
}

static uint64_t read_lines(struct walk *walk, const struct input *input, struct reader *reader)
{
    uint64_t count = 0;
    reader->given_interval_s = walk->options->interval_s;
    for (struct record *line; goes_on(walk) && (line = read_masked_line(reader));) {
        count += line->type == RECORD_SAMPLE && values_has(&line->snapshot->values, METRIC_ELAPSED);
        notice_join(walk, line);
        if (walk->parts)
            survey_line(walk, input, line);
        excerpt_add(&walk->excerpt, line);
        show_progress(&walk->progress, reader);
    }
    end_file(walk);
    return count;
}

/* A file without a sample is passed over. One that fails part-way would make the total wrong. */
static int read_file(struct walk *walk, const struct input *input)
{
    struct reader reader;
    uint64_t count = reader_open(&reader, input->path) ? read_lines(walk, input, &reader) : 0;
    bool is_fatal = reader_failed(&reader) && !reader.is_no_recording;
    if ((count && !is_fatal) || !goes_on(walk)) {
        warn(&reader, &walk->progress);
    } else {
        clear_progress(&walk->progress);
        if (reader_failed(&reader))
            print_error("%s", buffer_text(&reader.error));
        else
            print_error("'%s' holds no whole sample", reader.path);
    }
    reader_close(&reader);
    walk->sample_count += count;
    walk->progress.files_done++;
    walk->progress.bytes_done += input->size_bytes;
    return is_fatal ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int explain_excerpt(const struct excerpt *excerpt)
{
    struct buffer complaint = {0};
    excerpt_explain(excerpt, &complaint);
    int status = complaint.length ? EXIT_FAILURE : EXIT_SUCCESS;
    if (status)
        print_error("%s", buffer_text(&complaint));
    buffer_release(&complaint);
    return status;
}

static int read_files(struct walk *walk, const struct inputs *inputs)
{
    int status = EXIT_SUCCESS;
    for (size_t i = 0; i < inputs->files.count && !status && goes_on(walk); i++)
        status = read_file(walk, &inputs->files.items[i]);
    clear_progress(&walk->progress);
    if (status || !goes_on(walk))
        return status;
    return walk->sample_count ? explain_excerpt(&walk->excerpt) : EXIT_FAILURE;
}

/* A file that is still being written may have gained runs, which the survey has not seen. */
static size_t read_starts(struct walk *walk, struct reader *reader, size_t most)
{
    size_t count = 0;
    reader->given_interval_s = walk->options->interval_s;
    for (struct record *line; (line = read_masked_line(reader));) {
        if (record_starts_run(line) && count++ == most)
            break;
        notice_join(walk, line);
        excerpt_add(&walk->excerpt, line);
        show_progress(&walk->progress, reader);
    }
    end_file(walk);
    return count;
}

static int read_file_again(struct walk *walk, struct run_file *file)
{
    const struct input *input = file->input;
    if (input->is_stream && !out_file_rewind(&file->copy))
        return EXIT_FAILURE;
    struct reader reader;
    bool is_open = input->is_stream ? reader_open_copy(&reader, file->copy.fd, input->path)
                                    : reader_open(&reader, input->path);
    size_t count = is_open ? read_starts(walk, &reader, file->start_count) : 0;
    int status = reader_failed(&reader) || count < file->start_count ? EXIT_FAILURE : EXIT_SUCCESS;
    if (status)
        clear_progress(&walk->progress);
    if (reader_failed(&reader))
        print_error("%s", buffer_text(&reader.error));
    else if (status)
        print_error("'%s' changed while it was read", reader.path);
    reader_close(&reader);
    walk->progress.files_done++;
    walk->progress.bytes_done += input->size_bytes;
    return status;
}

/* A copy that could not be written matters only if it is needed. */
static int read_runs_again(struct walk *walk, bool is_needed)
{
    int status = EXIT_SUCCESS;
    walk->progress.files_done = 0;
    walk->progress.bytes_done = 0;
    ARRAY_EACH(struct run_file, file, &walk->run_files) {
        if (is_needed && !status)
            status = out_file_finish(&file->copy, read_file_again(walk, file));
        out_file_close(&file->copy);
    }
    clear_progress(&walk->progress);
    return status;
}

static int walk_inputs(const struct options *options, struct reading_plan plan, struct parts *parts)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct inputs inputs = {0};
    /* Progress would break into lines that go to the same terminal. */
    bool shows_progress =
        isatty(STDERR_FILENO) && !(options->command == COMMAND_EXPORT && isatty(STDOUT_FILENO));
    struct walk walk = {options, plan,
                        .excerpt = {options->from, options->to, options->devices, plan.receive,
                                    .context = plan.context},
                        .progress = {&inputs, .due_ns = shows_progress ? 0 : INT64_MAX},
                        .parts = parts};
    int status = EXIT_SUCCESS;
    ARRAY_EACH(char *const, path, &options->arguments)
        status = status ? status : inputs_add(&inputs, *path);
    status = status ? status : read_files(&walk, &inputs);
    if (parts && read_runs_again(&walk, !status && parts_need_second_reading(parts)))
        status = EXIT_FAILURE;
    excerpt_release(&walk.excerpt);
    inputs_release(&inputs);
    return status;
}

int reading_run(const struct options *options, struct reading_plan plan)
{
    return walk_inputs(options, plan, NULL);
}

int reading_take_parts(const struct options *options, struct parts *parts)
{
    int status = walk_inputs(
        options, (struct reading_plan){parts_add_record, parts_end_file, parts, NULL}, parts);
    if (status || parts_finish(parts))
        return status;
    print_error("%s", strerror(ENOMEM));
    return EXIT_FAILURE;
}

struct adding {
    struct analysis *analysis;
    struct survey survey;
    const struct reading_plan *also;
};

static void add_line(void *context, struct record *line)
{
    struct adding *adding = context;
    survey_add_record(&adding->survey, line);
    analysis_add(adding->analysis, line);
    if (adding->also)
        adding->also->receive(adding->also->context, line);
}

static void end_added_file(void *context)
{
    struct adding *adding = context;
    survey_end_file(&adding->survey);
    analysis_end_file(adding->analysis);
}

const struct result *reading_add_up(const struct options *options, struct analysis *analysis,
                                    const struct reading_plan *also)
{
    struct adding adding = {.analysis = analysis, .also = also};
    struct reading_plan plan = {add_line, end_added_file, &adding, NULL};
    int status = analysis ? reading_run(options, plan) : EXIT_SUCCESS;
    bool has_memory = analysis && survey_finish(&adding.survey);
    size_t run_count = adding.survey.runs.count;
    survey_release(&adding.survey);
    if (status)
        return NULL;
    if (run_count > 1) {
        print_error("these are %zu separate runs; 'ergtop report --csv -' gives each", run_count);
        return NULL;
    }
    const struct result *result = has_memory ? analysis_finish(analysis) : NULL;
    if (!result)
        print_error("%s", strerror(ENOMEM));
    return result;
}

int reading_check_output(const struct options *options, const char *path, enum output_kind kind)
{
    struct file_path folder;
    text_copy(folder.text, sizeof folder.text, path);
    if (access(path, W_OK) != 0 && (errno != ENOENT || access(dirname(folder.text), W_OK) != 0)) {
        print_error("cannot write to '%s': %s", path, strerror(errno));
        return EXIT_FAILURE;
    }
    struct overwrite_rules rules = options_overwrite_rules(options);
    return overwrite_check(path, kind, &rules);
}
