/* Runs the commands of `compare` in turns. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/launcher.h"
#include "base/parse.h"
#include "cli/compare.h"
#include "cli/run.h"
#include "formats/write/comparison.h"
#include "formats/write/human.h"
#include "formats/write/privacy.h"

enum {
    DEFAULT_ROUNDS = 10,
    MOST_ROUNDS = 10000,
    SHOWN_ERROR_LINES = 10,
    SCRIPT_PLACE = 2
};

struct series {
    struct comparing *comparing;
    struct options options; /* as `run` would have them for one command */
    char *words[SCRIPT_PLACE + MOST_CONTENDERS + 1];
    struct invocation *invocation;
    struct child_errors errors;
    int warmup_count;
    int round_count;
    int whole_round_count;
    struct turns turns;
    int64_t began_ns;
    int progress_width; /* of what is on the screen */
};

static int read_counts(struct series *series)
{
    const struct options *options = series->comparing->options;
    uint64_t warmup_count = 1;
    if (options->warmup &&
        !(parse_u64(options->warmup, &warmup_count) && warmup_count <= MOST_ROUNDS))
        return REFUSE_WITH("option '--warmup' needs a whole number from 0 to %d, not '%s'",
                           MOST_ROUNDS, options->warmup);
    if (options->repeat > MOST_ROUNDS)
        return REFUSE_WITH("under 'compare', --repeat can be at most %d", MOST_ROUNDS);
    if (launch_from_environment().ranks > 1)
        return REFUSE_WITH("ranks cannot take turns together; record each job with 'ergtop run', "
                           "and compare the two folders");
    series->warmup_count = (int)warmup_count;
    series->round_count = options->repeat ? (int)options->repeat : DEFAULT_ROUNDS;
    return EXIT_SUCCESS;
}

/* The plug-ins are chosen once, by a look at all of the commands. */
static int set_up(struct series *series)
{
    struct comparing *comparing = series->comparing;
    struct comparison *comparison = &comparing->comparison;
    series->options = *comparing->options;
    series->options.json = NULL;
    series->options.arguments.items = series->words;
    series->options.arguments.count = SCRIPT_PLACE + 1;
    comparison->is_interleaved = true;
    ARRAY_EACH(char *const, script, &comparing->options->arguments) {
        series->words[SCRIPT_PLACE + comparison->count] = *script;
        struct run_header header = {.command = (const char *[]){"sh", "-c", *script},
                                    .word_count = 3};
        privacy_mask_command(&header, &comparison->arena);
        comparison_add_contender(comparison, header.word_count ? header.command[2] : "");
    }
    int status = invocation_open(&series->options, &series->errors, &series->invocation);
    if (status)
        return status;
    int error = child_errors_open(&series->errors);
    return error ? FAIL_WITH("%s", strerror(-error)) : comparing_open_files(comparing);
}

static void clear_progress(struct series *series)
{
    if (series->progress_width > 0)
        fprintf(stderr, "\r%*s\r", series->progress_width, "");
    series->progress_width = 0;
}

/* A log gets a line for each round. */
static void show_progress(struct series *series, int round, size_t place, char letter)
{
    double count = (double)series->comparing->comparison.count;
    double done = round + series->warmup_count + (double)place / count;
    double left_s = seconds_of(clock_monotonic_ns() - series->began_ns) / done *
                    (series->warmup_count + series->round_count - done);
    struct short_text stage =
        round < 0
            ? short_text("warm-up %d of %d", round + series->warmup_count + 1, series->warmup_count)
            : short_text("round %d of %d", round + 1, series->round_count);
    struct short_text rest = {""};
    if (done >= 1)
        rest = short_text(", about %s left", human_duration(left_s).text);
    clear_progress(series);
    if (isatty(STDERR_FILENO))
        series->progress_width = fprintf(stderr, "ergtop: %s, %c%s", stage.text, letter, rest.text);
    else if (!place)
        print_error("%s%s", stage.text, rest.text);
}

/* A progress bar leaves many lines that end in a carriage return. */
static void show_last_errors(const struct child_errors *errors)
{
    char tail[KEPT_ERROR_BYTES + 1] = "";
    memcpy(tail, errors->tail, errors->length);
    for (size_t i = 0; i < errors->length; i++) {
        if (tail[i] == '\r' || tail[i] == '\0')
            tail[i] = '\n';
    }
    const char *lines[SHOWN_ERROR_LINES];
    size_t count = 0;
    for (char *cursor = tail, *line; (line = text_next(&cursor, '\n'));) {
        if (*line)
            lines[count++ % SHOWN_ERROR_LINES] = line;
    }
    for (size_t i = count > SHOWN_ERROR_LINES ? count - SHOWN_ERROR_LINES : 0; i < count; i++)
        print_error("| %s", lines[i % SHOWN_ERROR_LINES]);
}

/* A command that fails has done less work, and would pass for the more frugal one. */
static int tell_of_failure(struct series *series, const struct contender *contender, int status)
{
    clear_progress(series);
    print_error("'%.1000s' failed with exit status %d, so nothing is compared", contender->label,
                status);
    show_last_errors(&series->errors);
    return EXIT_FAILURE;
}

static int run_once(struct series *series)
{
    struct comparison *comparison = &series->comparing->comparison;
    int round = series->turns.round;
    size_t place = series->turns.place, number = turns_take(&series->turns);
    struct contender *contender = &comparison->contenders[number];
    show_progress(series, round, place, contender_letter(comparison, contender));
    series->words[SCRIPT_PLACE] = series->comparing->options->arguments.items[number];
    series->words[SCRIPT_PLACE + 1] = NULL;
    series->errors.length = 0;
    const struct result *result;
    int status = invocation_measure(series->invocation, &result);
    child_errors_read(&series->errors);
    if (child_stop_signal())
        return EXIT_BY_SIGNAL + child_stop_signal();
    if (status)
        return tell_of_failure(series, contender, status);
    if (!result)
        return FAIL_WITH("%s", strerror(ENOMEM));
    if (round >= 0)
        comparison_add_result(comparison, contender, result);
    series->whole_round_count = max_int(series->turns.round, 0);
    return EXIT_SUCCESS;
}

static int run_rounds(struct series *series)
{
    series->began_ns = clock_monotonic_ns();
    series->turns = (struct turns){.count = series->comparing->comparison.count,
                                   .round = -series->warmup_count};
    int status = EXIT_SUCCESS;
    while (!status && series->turns.round < series->round_count)
        status = child_stop_signal() ? EXIT_BY_SIGNAL + child_stop_signal() : run_once(series);
    return status;
}

/* After a signal, the whole rounds are still worth having. */
static int run_and_write(struct series *series)
{
    int status = run_rounds(series);
    clear_progress(series);
    if (status == EXIT_FAILURE)
        return status;
    if (status)
        print_error("stopped after %d of %d rounds", series->whole_round_count,
                    series->round_count);
    int written = series->whole_round_count ? comparing_write(series->comparing) : EXIT_SUCCESS;
    if (status || written)
        return status ? status : written;
    return comparing_judge(series->comparing);
}

int compare_commands(struct comparing *comparing)
{
    struct series series = {.comparing = comparing, .words = {"/bin/sh", "-c"}};
    int status = read_counts(&series);
    if (!status)
        status = set_up(&series);
    if (!status)
        status = run_and_write(&series);
    invocation_close(series.invocation);
    status = comparing_close(comparing, status);
    child_pass_on_interrupt();
    return status;
}
