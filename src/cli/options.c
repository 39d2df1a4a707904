#include "cli/options.h"

#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "base/files/paths.h"
#include "base/parse.h"
#include "cli/bill/command.h"
#include "cli/option_table.h"

/* What getopt gives for a word that is no option, and for the first long option. */
enum {
    WORD = 1,
    FIRST_ROW_CODE = 256
};

/* A bare 0.05 could be 5% or 0.05%. */
static bool parse_percentage(const char *text, struct percentage *percentage)
{
    double number;
    text += *text == '+';
    if (!scan_real(&text, &number))
        return false;
    *percentage = (struct percentage){true, number / 100};
    return text_equal(text_skip_blanks(text), "%") || (!*text && number == 0);
}

/* Gives what the value should have been, or NULL if it is fine. */
static const char *store(const struct option_row *row, const char *value, struct options *options)
{
    void *member = (char *)options + row->member;
    const char **text = member;
    switch (row->type) {
    case OPTION_FLAG:
        *(bool *)member = true;
        return NULL;
    case OPTION_OPTIONAL_TEXT:
        *text = value;
        return NULL;
    case OPTION_TEXT:
        *text = value;
        return *value ? NULL : "a name";
    case OPTION_LIST:
    case OPTION_VALUES: {
        int separator = row->type == OPTION_LIST ? ',' : OPTION_VALUES_SEPARATOR;
        *text = *text ? arena_format(&options->arena, "%s%c%s", *text, separator, value) : value;
        return *text ? NULL : "a shorter list";
    }
    case OPTION_DURATION:
        return parse_duration(value, member) ? NULL : "a time such as 250ms, 2s or 1m";
    case OPTION_COUNT:
        return parse_u64(value, member) && *(uint64_t *)member ? NULL : "a whole number from 1 up";
    case OPTION_PERCENTAGE:
        return parse_percentage(value, member) ? NULL : "a percentage such as 5% or 0.5%";
    case OPTION_PID:
        *(int *)member = parse_numbered(value, "", "");
        return *(int *)member > 0 ? NULL : "a process id";
    case OPTION_ONE_OF:
        *text = value;
        return text_lists(row->value, '|', value) ? NULL : row->value;
    case OPTION_TIME:
        return calendar_parse_bound(value, member) ? NULL
                                                   : "a time such as 90s, 1:30 or 1d, or a date "
                                                     "such as 2026-03-01 or 2026-03-01T12:00:00Z";
    }
    return NULL;
}

static const struct option_row *row_of(int code)
{
    if (code >= FIRST_ROW_CODE)
        return &OPTION_ROWS[code - FIRST_ROW_CODE];
    const struct option_row *row = OPTION_ROWS;
    while (row->name && (!code || row->letter != code))
        row++;
    return row->name ? row : NULL;
}

static void describe_for_getopt(struct option *long_options, char *letters)
{
    letters = stpcpy(letters, "-:");
    for (int i = 0; OPTION_ROWS[i].name; i++) {
        const struct option_row *row = &OPTION_ROWS[i];
        int argument = row->type == OPTION_FLAG ? no_argument : required_argument;
        if (row->type == OPTION_OPTIONAL_TEXT)
            argument = optional_argument;
        long_options[i] = (struct option){row->name, argument, NULL, FIRST_ROW_CODE + i};
        if (row->letter)
            letters = stpcpy(letters, TEXT("%c%s", row->letter, argument ? ":" : ""));
    }
}

static int refuse_unknown_option(const char *name, enum command_id command)
{
    struct buffer choices = {0};
    for (const struct option_row *row = OPTION_ROWS; row->name; row++) {
        if (option_applies(row, command))
            buffer_format(&choices, "%s--%s", choices.length ? ", " : "", row->name);
    }
    print_error("option '%s' is unknown; the choices are %s", name, buffer_text(&choices));
    buffer_release(&choices);
    return EXIT_USAGE;
}

static struct short_text name_command(enum command_id command)
{
    return command == COMMAND_LIVE ? short_text("the live view")
                                   : short_text("'%s'", COMMANDS[command]->name);
}

static int refuse_foreign_option(const struct option_row *row, enum command_id command)
{
    struct buffer owners = {0};
    for (enum command_id owner = 0; owner < COMMAND_COUNT; owner++) {
        if (option_applies(row, owner))
            buffer_format(&owners, "%s%s", owners.length ? ", " : "", name_command(owner).text);
    }
    print_error("option '--%s' does not apply to %s, only to %s", row->name,
                name_command(command).text, buffer_text(&owners));
    buffer_release(&owners);
    return EXIT_USAGE;
}

static int refuse_code(int code, const char *word, enum command_id command)
{
    const struct option_row *row = row_of(optopt);
    if (!row)
        return refuse_unknown_option(optopt ? TEXT("-%c", optopt) : word, command);
    if (code == ':')
        return REFUSE_WITH("option '--%s' needs a value: %s", row->name, row->value);
    return REFUSE_WITH("option '--%s' takes no value", row->name);
}

static int take_command(const char *word, struct options *options)
{
    if (options->command == COMMAND_LIVE && text_equal(word, "help")) {
        options->help = true;
        return 0;
    }
    struct buffer choices = {0};
    enum command_id found = COMMAND_LIVE;
    for (enum command_id command = COMMAND_LIVE + 1; command < COMMAND_COUNT; command++) {
        buffer_format(&choices, "%s%s", choices.length ? ", " : "", COMMANDS[command]->name);
        found = text_equal(word, COMMANDS[command]->name) ? command : found;
    }
    bool may_be_machine = text_equal(options->demo, "");
    const char *hint = may_be_machine ? "; a simulated machine is named as --demo=MACHINE" : "";
    if (options->command == COMMAND_LIVE && strpbrk(word, "./"))
        hint = "; 'ergtop replay FILE' plays a recording, and 'ergtop run COMMAND' measures a "
               "program";
    bool is_wanted = options->command == COMMAND_LIVE && found != COMMAND_LIVE;
    if (is_wanted)
        options->command = found;
    else if (options->command == COMMAND_LIVE)
        print_error("unknown command '%s'; the choices are %s, help%s", word, buffer_text(&choices),
                    hint);
    else
        print_error("'%s' takes no argument '%s'%s", COMMANDS[options->command]->name, word, hint);
    buffer_release(&choices);
    return is_wanted ? 0 : EXIT_USAGE;
}

static int take_word(char *word, struct options *options)
{
    if (COMMANDS[options->command]->arguments == ARGUMENTS_NONE)
        return take_command(word, options);
    /* The arena zeroes what it gives, so room for one more is the NULL at the end. */
    for (int i = 0; i < 2; i++) {
        if (!ARENA_PUSH(&options->arena, &options->arguments))
            return FAIL_WITH("%s", strerror(ENOMEM));
    }
    options->arguments.items[--options->arguments.count - 1] = word;
    return 0;
}

static bool takes_more_options(const struct options *options)
{
    return !options->arguments.count || COMMANDS[options->command]->arguments != ARGUMENTS_COMMAND;
}

static int take_option(const struct option_row *row, struct options *options)
{
    const char *value = optarg ? optarg : "";
    const char *expected = store(row, value, options);
    if (expected)
        print_error("option '--%s' needs %s, not '%s'", row->name, expected, value);
    return expected ? EXIT_USAGE : 0;
}

/* Options may come before the command, so they are checked against it at the end. */
static int check_options(const bool given[OPTION_LIMIT], enum command_id command)
{
    for (const struct option_row *row = OPTION_ROWS; row->name; row++) {
        if (given[row - OPTION_ROWS] && !option_applies(row, command))
            return refuse_foreign_option(row, command);
    }
    return 0;
}

static int check_regions_by(const struct options *options)
{
    static const char kinds[] = "kernel|operator|module|annotation";
    if (bill_is_wanted(options))
        return 0;
    if (options->by && !text_lists(kinds, '|', options->by))
        return REFUSE_WITH("option '--by' needs %s%s, not '%s'", kinds,
                           options->command == COMMAND_REPORT ? ", or for a bill " BILL_KINDS : "",
                           options->by);
    if (options->by && options->tree)
        return REFUSE_WITH("option '--by' gives a flat table, so it does not go with '--tree'");
    return 0;
}

static int read_tariff(struct options *options)
{
    const struct option_row *row = OPTION_ROWS;
    while (row->member != offsetof(struct options, rates.price))
        row++;
    struct short_text fault;
    if (options->help || !option_applies(row, options->command) ||
        tariff_read(options->rates, "--", &options->tariff, &fault))
        return 0;
    return REFUSE_WITH("%s", fault.text);
}

int options_parse(int argc, char **argv, struct options *options)
{
    struct option long_options[OPTION_LIMIT] = {{0}};
    char letters[2 * OPTION_LIMIT];
    bool given[OPTION_LIMIT] = {false};
    describe_for_getopt(long_options, letters);

    int status = 0;
    for (int code; !status && takes_more_options(options) &&
                   (code = getopt_long(argc, argv, letters, long_options, NULL)) != -1;) {
        const struct option_row *row = row_of(code);
        if (row) {
            given[row - OPTION_ROWS] = true;
            status = take_option(row, options);
        } else if (code == WORD) {
            status = take_word(optarg, options);
        } else {
            return refuse_code(code, argv[optind - 1], options->command);
        }
    }
    for (; !status && optind < argc; optind++)
        status = take_word(argv[optind], options);
    if (!status)
        status = check_options(given, options->command);
    if (!status)
        status = read_tariff(options);
    if (!status && options->table && options->format && !text_equal(options->format, "csv"))
        return REFUSE_WITH("option '--table' applies only to '-f csv'");
    return status || options->command == COMMAND_SERVE ? status : check_regions_by(options);
}

struct overwrite_rules options_overwrite_rules(const struct options *options)
{
    struct overwrite_rules rules = {.force = options->force, .offers_force = true};
    if (options->command == COMMAND_RUN || options->command == COMMAND_COMPARE)
        rules.command = options->arguments.items;
    if (options->command != COMMAND_RUN)
        rules.recordings = options->arguments.items;
    return rules;
}

int options_check_output(const struct options *options, const char *path, enum output_kind kind)
{
    struct file_path folder;
    text_copy(folder.text, sizeof folder.text, path);
    if (access(path, W_OK) != 0 && (errno != ENOENT || access(dirname(folder.text), W_OK) != 0))
        return FAIL_WITH("cannot write to '%s': %s", path, strerror(errno));
    struct overwrite_rules rules = options_overwrite_rules(options);
    return overwrite_check(path, kind, &rules);
}

bool options_want_csv(const struct options *options)
{
    return options->table || text_equal(options->format, "csv");
}

enum sample_rows options_table_rows(const struct options *options)
{
    if (text_equal(options->table, "devices"))
        return ROW_PER_DEVICE;
    return text_equal(options->table, "clients") ? ROW_PER_CLIENT : ROW_PER_SAMPLE;
}
