#include "cli/reading.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/clock.h"
#include "session/paths.h"
#include "session/privacy.h"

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
        complain("warning: %s", buffer_text(&damage));
    if (reader->remark.length)
        complain("warning: %s", buffer_text(&reader->remark));
    buffer_release(&damage);
}

struct walk {
    const struct options *options;
    struct reading_plan plan;
    struct excerpt excerpt;
    struct progress progress;
    uint64_t sample_count;
};

static bool goes_on(const struct walk *walk)
{
    return !walk->plan.is_called_off || !*walk->plan.is_called_off;
}

static uint64_t read_lines(struct walk *walk, struct reader *reader)
{
    uint64_t count = 0;
    reader->given_interval_s = walk->options->interval_s;
    for (struct recording_line *line; goes_on(walk) && (line = reader_next(reader));) {
        count += line->type == LINE_SAMPLE && values_has(&line->snapshot->values, METRIC_ELAPSED);
        if (privacy_mask_command(&line->header, &line->marks.arena) ||
            privacy_mask_clients(line->snapshot))
            line->text = NULL;
        excerpt_add(&walk->excerpt, line);
        show_progress(&walk->progress, reader);
    }
    excerpt_end_file(&walk->excerpt);
    if (walk->plan.end_file)
        walk->plan.end_file(walk->plan.context);
    return count;
}

/* A file without a sample is passed over. One that fails part-way would make the total wrong. */
static int read_file(struct walk *walk, const struct input *input)
{
    struct reader reader;
    uint64_t count = reader_open(&reader, input->path) ? read_lines(walk, &reader) : 0;
    bool is_fatal = reader_failed(&reader) && !reader.is_no_recording;
    if ((count && !is_fatal) || !goes_on(walk)) {
        warn(&reader, &walk->progress);
    } else {
        clear_progress(&walk->progress);
        if (reader_failed(&reader))
            complain("%s", buffer_text(&reader.error));
        else
            complain("'%s' holds no whole sample", reader.path);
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
        complain("%s", buffer_text(&complaint));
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

int reading_run(const struct options *options, struct reading_plan plan)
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
                        .progress = {&inputs, .due_ns = shows_progress ? 0 : INT64_MAX}};
    int status = EXIT_SUCCESS;
    ARRAY_EACH(char *const, path, &options->arguments)
        status = status ? status : inputs_add(&inputs, *path);
    status = status ? status : read_files(&walk, &inputs);
    excerpt_release(&walk.excerpt);
    inputs_release(&inputs);
    return status;
}

struct adding {
    struct merge merge;
    const struct reading_plan *also;
};

static void add_line(void *context, struct recording_line *line)
{
    struct adding *adding = context;
    merge_add_line(&adding->merge, line);
    if (adding->also)
        adding->also->receive(adding->also->context, line);
}

static void end_file(void *context)
{
    merge_end_file(&((struct adding *)context)->merge);
}

const struct result *reading_add_up(const struct options *options, struct ledger *ledger,
                                    const struct reading_plan *also)
{
    struct adding adding = {{.ledger = ledger}, also};
    if (ledger && reading_run(options, (struct reading_plan){add_line, end_file, &adding, NULL}))
        return NULL;
    const struct result *result = ledger ? ledger_conclude(ledger) : NULL;
    if (!result)
        complain("%s", strerror(ENOMEM));
    return result;
}

int reading_check_output(const struct options *options, const char *path, enum output_kind kind)
{
    struct file_path folder;
    text_copy(folder.text, sizeof folder.text, path);
    if (access(path, W_OK) != 0 && (errno != ENOENT || access(dirname(folder.text), W_OK) != 0)) {
        complain("cannot write to '%s': %s", path, strerror(errno));
        return EXIT_FAILURE;
    }
    struct overwrite_rules rules = options_overwrite_rules(options);
    return overwrite_check(path, kind, &rules);
}
