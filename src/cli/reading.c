#include "cli/reading.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files/out_file.h"
#include "formats/read/merge.h"
#include "formats/read/progress.h"
#include "formats/read/reader.h"
#include "formats/write/jsonl.h"
#include "formats/write/privacy.h"

static void warn(const struct reader *reader)
{
    struct buffer damage = {0};
    reader_describe_damage(reader, &damage);
    if (damage.length || reader->remark.length)
        progress_clear();
    if (damage.length)
        print_error("warning: %s", buffer_text(&damage));
    if (reader->remark.length)
        print_error("warning: %s", buffer_text(&reader->remark));
    buffer_release(&damage);
}

static void explain_failure(const struct reader *reader, const char *otherwise)
{
    progress_clear();
    if (reader_failed(reader))
        print_error("%s", buffer_text(&reader->error));
    else
        print_error("'%s' %s", reader->path, otherwise);
}

struct walk {
    const struct options *options;
    struct reading_plan plan;
    struct inputs inputs;
    struct excerpt excerpt;
    bool has_content;

    /* Only a reading into parts has the rest. */
    struct parts *parts;
    struct merge merge;
    bool gathers_evidence; /* between the first reading and the second */
};

/* Where the reading of one file stands. */
struct place {
    bool is_in_recording;
    bool is_stream;
    int64_t sample_ns; /* of the recording's latest sample; 0 before the first */
    uint64_t host_hash;
};

static bool goes_on(const struct walk *walk)
{
    return !walk->plan.error || !*walk->plan.error;
}

/*
 * A run that crashed has no end, and the samples of `pipe` that were joined to it have no start.
 * The survey also needs each stretch of a stream apart, as each has its own machine and clock.
 */
static bool breaks_off(const struct walk *walk, const struct place *place,
                       const struct erg_snapshot *sample, uint64_t host_hash)
{
    if (!place->sample_ns)
        return false;
    if (!place->is_stream)
        return sample_is_first(sample);
    return walk->parts && (sample_is_first(sample) || sample->monotonic_ns <= place->sample_ns ||
                           (host_hash && host_hash != place->host_hash));
}

static bool begins_recording(const struct walk *walk, struct place *place,
                             const struct record *record)
{
    const struct erg_snapshot *sample = record->snapshot;
    bool is_sample = sample && sample_has_times(sample);
    const char *host = is_sample ? values_text(&sample->values, METRIC_HOST) : NULL;
    uint64_t host_hash = host ? text_hash(host) : 0;
    bool begins = record->type == RECORD_START || !place->is_in_recording ||
                  (is_sample && breaks_off(walk, place, sample, host_hash));
    if (begins)
        *place = (struct place){.is_stream = record->header.kind == RECORDING_STREAM};
    place->is_in_recording = record->type != RECORD_END;
    if (is_sample)
        place->sample_ns = sample->monotonic_ns;
    if (host)
        place->host_hash = host_hash;
    return begins;
}

static void end_recording(struct walk *walk)
{
    merge_end(&walk->merge);
    excerpt_end_recording(&walk->excerpt);
    if (walk->plan.end_recording)
        walk->plan.end_recording(walk->plan.context);
}

/* Older releases, other tools and --command-lines record command lines whole. */
static struct record *read_record(struct walk *walk, struct reader *reader)
{
    reader->given_interval_s = walk->options->interval_s;
    reader->given_columns = walk->options->columns;
    struct record *record = goes_on(walk) ? reader_next(reader) : NULL;
    if (!record)
        return NULL;
    if (privacy_mask_command(&record->header, &record->marks.arena) ||
        privacy_mask_clients(record->snapshot))
        record->text = NULL;
    if (record->marks.arena.failed) {
        reader_fail(reader, ENOMEM);
        return NULL;
    }
    return record;
}

/* A stream of `pipe` may be huge, so it is copied only if another input could bring it marks. */
static struct recording *begin_surveying(struct walk *walk, struct input *input,
                                         const struct record *record)
{
    struct survey *survey = &walk->parts->survey;
    struct recording *recording = survey_begin(survey, record);
    if (!recording)
        return NULL;
    recording->can_be_read_again = !input->is_stream || record->header.kind != RECORDING_STREAM ||
                                   walk->inputs.files.count > 1;
    if (recording->can_be_read_again)
        ARENA_APPEND(&survey->arena, &input->recordings, &recording);
    if (input->is_stream && recording->can_be_read_again && !input->copy) {
        input->copy = arena_alloc(&survey->arena, sizeof *input->copy);
        if (!input->copy)
            return NULL;
        out_file_open_temporary(input->copy);
    }
    parts_begin_recording(walk->parts, recording);
    return recording;
}

static void survey_record(struct walk *walk, const struct input *input, struct recording *recording,
                          const struct record *record)
{
    survey_add(&walk->parts->survey, recording, record);
    if (record->type == RECORD_REGIONS && !recording_has_samples(recording))
        merge_store(&walk->merge, recording, record);
    if (input->copy && recording->can_be_read_again) {
        jsonl_add_record(&input->copy->text, record);
        out_file_spill(input->copy);
    }
}

/* Gives whether the file has a sample, or marks that are of use without one. */
static bool read_records(struct walk *walk, struct input *input, struct reader *reader)
{
    bool has_content = false;
    struct place place = {0};
    struct recording *recording = NULL;
    for (struct record *record; (record = read_record(walk, reader));) {
        if (begins_recording(walk, &place, record)) {
            end_recording(walk);
            recording = walk->parts ? begin_surveying(walk, input, record) : NULL;
        }
        if (recording)
            survey_record(walk, input, recording, record);
        has_content |= (record->snapshot && record->snapshot->elapsed_ns != NO_TIME) ||
                       (recording && recording_has_only_marks(recording));
        excerpt_add(&walk->excerpt, record);
    }
    end_recording(walk);
    return has_content;
}

/*
 * A file without a sample is passed over, as a rank that crashed leaves one, and so are a folder's
 * foreign files. One that was named, or that fails part-way, would make the total wrong.
 */
static bool read_file(struct walk *walk, struct input *input)
{
    struct reader reader;
    bool is_open = reader_open(&reader, input->path);
    if (is_open && walk->plan.skips_timelines && reader.format->fill_timeline &&
        !input->is_stream) {
        reader_close(&reader);
        return true;
    }
    bool has_content = is_open && read_records(walk, input, &reader);
    bool is_fatal = reader_failed(&reader) &&
                    (!reader.is_no_recording || (reader.is_foreign && input->is_named));
    if ((has_content && !is_fatal) || !goes_on(walk))
        warn(&reader);
    else
        explain_failure(&reader, "holds no whole sample");
    reader_close(&reader);
    walk->has_content |= has_content;
    return !is_fatal;
}

static bool wants_again(const struct walk *walk, const struct recording *recording)
{
    return walk->gathers_evidence ? recording->compared_times.count > 0
                                  : parts_want_again(walk->parts, recording);
}

static void take_again(struct walk *walk, struct recording *recording, struct record *record)
{
    if (!walk->gathers_evidence)
        merge_add(&walk->merge, record);
    else if (record->type == RECORD_SAMPLE && sample_has_times(record->snapshot))
        survey_add_evidence(&walk->parts->survey, recording, record->snapshot);
}

/*
 * Gives whether all of the surveyed recordings came again. A file that is still being written may
 * have gained more, which are left out.
 */
static bool read_records_again(struct walk *walk, const struct input *input, struct reader *reader)
{
    struct place place = {0};
    size_t count = 0;
    bool is_wanted = false;
    for (struct record *record; (record = read_record(walk, reader));) {
        if (begins_recording(walk, &place, record)) {
            end_recording(walk);
            if (count == input->recordings.count)
                break;
            const struct recording *recording = input->recordings.items[count++];
            is_wanted = wants_again(walk, recording);
            if (is_wanted && !walk->gathers_evidence) {
                parts_begin_again(walk->parts, recording);
                merge_begin(&walk->merge, recording);
            }
        }
        if (is_wanted)
            take_again(walk, input->recordings.items[count - 1], record);
    }
    end_recording(walk);
    return count == input->recordings.count && !reader_failed(reader);
}

static bool read_file_again(struct walk *walk, struct input *input)
{
    bool is_wanted = false;
    ARRAY_EACH(struct recording *const, recording, &input->recordings)
        is_wanted |= wants_again(walk, *recording);
    if (!is_wanted)
        return true;
    if (input->copy && !out_file_rewind(input->copy))
        return out_file_finish(input->copy, EXIT_SUCCESS) == EXIT_SUCCESS;
    struct reader reader;
    bool is_open = input->copy ? reader_open_copy(&reader, input->copy->fd, input->path)
                               : reader_open(&reader, input->path);
    bool is_whole = is_open && read_records_again(walk, input, &reader);
    if (!is_whole)
        explain_failure(&reader, "changed while it was read");
    reader_close(&reader);
    return is_whole;
}

/* Progress would break into lines that go to the same terminal. */
static bool shows_progress(const struct options *options)
{
    return isatty(STDERR_FILENO) && !(options->command == COMMAND_EXPORT && isatty(STDOUT_FILENO));
}

static bool read_files(struct walk *walk, bool (*read_one)(struct walk *, struct input *))
{
    bool is_fine = true;
    if (shows_progress(walk->options) && walk->inputs.files.count)
        progress_begin(read_one == read_file ? "reading" : "rereading", walk->inputs.files.count,
                       walk->inputs.size_bytes);
    for (size_t i = 0; i < walk->inputs.files.count && is_fine && goes_on(walk); i++) {
        struct input *input = &walk->inputs.files.items[i];
        is_fine = read_one(walk, input);
        progress_end_file(input->size_bytes);
    }
    progress_end();
    return is_fine;
}

static bool find_power(struct walk *walk)
{
    survey_find_power(&walk->parts->survey);
    walk->gathers_evidence = true;
    bool is_fine = walk->parts->survey.arena.failed || read_files(walk, read_file_again);
    walk->gathers_evidence = false;
    return is_fine;
}

static bool read_inputs(struct walk *walk)
{
    ARRAY_EACH(char *const, path, &walk->options->arguments) {
        if (inputs_add(&walk->inputs, *path))
            return false;
    }
    if (!read_files(walk, read_file))
        return false;
    if (!goes_on(walk))
        return true;
    if (!walk->has_content || !excerpt_report(&walk->excerpt))
        return false;
    if (!walk->parts)
        return true;
    if (!find_power(walk))
        return false;
    parts_plan_second_reading(walk->parts);
    return walk->parts->has_failed ||
           (read_files(walk, read_file_again) && merge_report(&walk->merge));
}

static int walk_inputs(const struct options *options, struct reading_plan plan, struct parts *parts)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct walk walk = {options, plan,
                        .excerpt = {options->from, options->to, options->devices, plan.receive,
                                    .context = plan.context},
                        .parts = parts, .merge.excerpt = &walk.excerpt};
    bool is_fine = read_inputs(&walk);
    merge_release(&walk.merge);
    excerpt_release(&walk.excerpt);
    inputs_release(&walk.inputs);
    return is_fine ? EXIT_SUCCESS : EXIT_FAILURE;
}

int reading_run(const struct options *options, struct reading_plan plan)
{
    return walk_inputs(options, plan, NULL);
}

int reading_take_census(const struct options *options, struct reading_census *census)
{
    struct inputs inputs = {0};
    int status = EXIT_SUCCESS;
    *census = (struct reading_census){0};
    for (size_t i = 0; i < options->arguments.count && !status; i++)
        status = inputs_add(&inputs, options->arguments.items[i]);
    ARRAY_EACH(const struct input, input, &inputs.files) {
        struct reader reader = {0};
        census->has_stream |= input->is_stream;
        census->has_timeline |=
            !input->is_stream && reader_open(&reader, input->path) && reader.format->fill_timeline;
        reader_close(&reader);
    }
    inputs_release(&inputs);
    return status;
}

/* Charts and tables have no place for the notes that a report gives. */
static void warn_of_marks(const struct survey *survey)
{
    ARRAY_EACH(struct recording *const, recording, &survey->recordings) {
        if ((*recording)->note)
            print_error("warning: lost %s", (*recording)->note);
    }
}

int reading_take_parts(const struct options *options, struct parts *parts)
{
    struct reading_plan plan = {parts_add_record, parts_end_recording, parts, .error = NULL};
    if (walk_inputs(options, plan, parts))
        return EXIT_FAILURE;
    if (shows_progress(options))
        progress_begin("adding up", 0, 0);
    bool is_finished = parts_finish(parts);
    progress_end();
    if (!is_finished)
        return FAIL_WITH("%s", strerror(ENOMEM));
    if (options->command != COMMAND_REPORT || text_equal(options->csv, "-"))
        warn_of_marks(&parts->survey);
    size_t run_count = parts->survey.runs.count;
    if (!parts->is_one_sum || run_count <= 1)
        return EXIT_SUCCESS;
    return FAIL_WITH("these are %zu separate runs; 'ergtop report --csv -' gives each", run_count);
}
