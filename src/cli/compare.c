/* `compare`: its arguments, its outputs and its exit status. */
#include "cli/compare.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "formats/write/comparison.h"
#include "formats/write/markdown.h"

enum {
    EXIT_ABOVE_LIMIT = 3
};

static bool has_name_of_data(const char *word)
{
    const char *end = strrchr(word, '.');
    return end && text_lists(".json .jsonl .gz", ' ', end);
}

/* On some file systems every file is executable. A mistyped name must not be run. */
static bool names_file(const struct options *options, const char *word)
{
    struct stat status;
    if (text_equal(word, "-"))
        return true;
    if (stat(word, &status) != 0)
        return has_name_of_data(word) && !strpbrk(word, " \t\n<>|;&");
    /* A folder may be called make or test. */
    if (S_ISDIR(status.st_mode))
        return strchr(word, '/') || !(options->repeat || options->warmup);
    return !S_ISREG(status.st_mode) || has_name_of_data(word) || access(word, X_OK) != 0;
}

static int check_arguments(const struct options *options)
{
    char *const *words = options->arguments.items;
    if (options->arguments.count < 2 || options->arguments.count > MOST_CONTENDERS)
        return REFUSE_WITH("'compare' needs from 2 to %d commands, each in quotes, or as many "
                           "results or recordings",
                           MOST_CONTENDERS);
    bool are_files = names_file(options, words[0]);
    ARRAY_EACH(char *const, word, &options->arguments) {
        if (!**word)
            return REFUSE_WITH("one of the arguments is empty");
        if (names_file(options, *word) != are_files)
            return REFUSE_WITH("'%s' is a file to read, but '%s' is not, and a command cannot be "
                               "compared with a file; a command of several words needs quotes",
                               are_files ? words[0] : *word, are_files ? *word : words[0]);
    }
    if (are_files &&
        (options->repeat || options->warmup || options->demo || options->root || options->sources ||
         options->regions || options->kernels || options->energy_period_s > 0))
        return REFUSE_WITH(
            "'%s' is a file to read, so the options for measuring commands do not apply", words[0]);
    return EXIT_SUCCESS;
}

int comparing_open_files(struct comparing *comparing)
{
    const struct options *options = comparing->options;
    struct overwrite_rules rules = options_overwrite_rules(options);
    unsigned mode = OUT_REPLACE | OUT_DASH;
    if (out_file_open(&comparing->json, options->json, mode, OUTPUT_COMPARISON, &rules) ||
        out_file_open(&comparing->markdown, options->markdown, mode, OUTPUT_MARKDOWN, &rules))
        return EXIT_FAILURE;
    return out_file_check_apart(&comparing->json, "--json", &comparing->markdown, "--markdown");
}

/* Where a file takes standard output, a person still gets the tables. */
static int print_tables(const struct comparing *comparing)
{
    bool is_taken = out_file_is(&comparing->json, STDOUT_FILENO) ||
                    out_file_is(&comparing->markdown, STDOUT_FILENO);
    if (is_taken && (out_file_is(&comparing->json, STDERR_FILENO) ||
                     out_file_is(&comparing->markdown, STDERR_FILENO)))
        return EXIT_SUCCESS;
    int fd = is_taken ? STDERR_FILENO : STDOUT_FILENO;
    struct winsize terminal;
    struct buffer text = {0};
    struct canvas canvas = canvas_for_text(&text, CANVAS_UNLIMITED, CANVAS_UNLIMITED);
    if (ioctl(fd, TIOCGWINSZ, &terminal) == 0)
        canvas.table_width = terminal.ws_col;
    comparison_draw(&canvas, &comparing->comparison);
    int error = output_write(fd, &text);
    buffer_release(&text);
    return is_taken ? EXIT_SUCCESS : output_status(error, "standard output");
}

int comparing_write(struct comparing *comparing)
{
    struct comparison *comparison = &comparing->comparison;
    if (!comparison_finish(comparison))
        return FAIL_WITH("%s", strerror(ENOMEM));
    if (comparing->json.is_open)
        comparison_add_json(&comparing->json.text, comparison);
    if (comparing->markdown.is_open) {
        struct canvas canvas = canvas_for_markdown(&comparing->markdown.text);
        buffer_add(canvas.text, "<!-- ergtop compare -->\n\n");
        comparison_draw(&canvas, comparison);
    }
    return print_tables(comparing);
}

static int judge_one(const struct comparison *comparison, const struct contender *other,
                     double limit_ratio)
{
    struct change change = other->changes[MEASURE_ENERGY];
    char letter = contender_letter(comparison, other);
    if (isnan(change.ratio))
        return FAIL_WITH("--fail-above cannot judge %c, as its energy was not compared", letter);
    if (other->exit_status || comparison->contenders->exit_status)
        return FAIL_WITH("--fail-above cannot judge %c, as the command of %c failed", letter,
                         other->exit_status ? letter : 'A');
    if (change.low > 1 + limit_ratio) {
        print_error("the energy of %c is above the limit of +%g%%: it is at least %s", letter,
                    100 * limit_ratio, change_describe(change, change.low).text);
        return EXIT_ABOVE_LIMIT;
    }
    if (change.high > 1 + limit_ratio)
        print_error(
            "warning: the energy of %c may be above the limit of +%g%%, but is not surely so",
            letter, 100 * limit_ratio);
    return EXIT_SUCCESS;
}

int comparing_judge(const struct comparing *comparing)
{
    const struct comparison *comparison = &comparing->comparison;
    double limit_ratio = comparing->options->fail_above.ratio;
    int status = EXIT_SUCCESS;
    for (size_t i = 1; comparing->options->fail_above.is_given && i < comparison->count; i++)
        status = max_int(status, judge_one(comparison, &comparison->contenders[i], limit_ratio));
    return status;
}

int comparing_close(struct comparing *comparing, int status)
{
    comparison_release(&comparing->comparison);
    return out_file_finish(&comparing->markdown, out_file_finish(&comparing->json, status));
}

static int run(const struct options *options)
{
    if (check_arguments(options))
        return EXIT_USAGE;
    if (names_file(options, options->arguments.items[0]))
        return file_command_start(options);
    struct comparing comparing = {.options = options};
    return compare_commands(&comparing);
}

const struct command COMPARE_COMMAND = {
    .name = "compare",
    .usage = "compare [OPTION]... COMMAND|FILE COMMAND|FILE...",
    .summary = "Find out which of several commands uses less energy.\n"
               "Each is compared with the first. A file is a saved result or recording of 'run'.",
    .examples = "  ergtop compare --repeat 10 './solver --old' './solver --new'\n"
                "  ergtop compare --fail-above 5% main.json branch.json\n"
                "  ergtop compare --markdown comment.md old-job/ new-job/\n",
    .arguments = ARGUMENTS_FILES,
    .run = run,
};
