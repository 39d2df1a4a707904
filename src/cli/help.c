/* --help, made from the tables of commands and options. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/option_table.h"

enum {
    PAGE_WIDTH = 80,
    HELP_COLUMN = 24
};

static void print_commands(void)
{
    printf("\nCommands:\n");
    for (enum command_id command = COMMAND_LIVE + 1; command < COMMAND_COUNT; command++)
        printf("  %-8s%s\n", COMMANDS[command]->name, COMMANDS[command]->summary);
}

static void print_machines(void)
{
    static const char names[] =
#define MACHINE(name, ...) ", " name
#include "sim/machines.def"
#undef MACHINE
        ;
    struct short_text list = short_text("(%s)", names + strlen(", "));
    for (const char *rest = list.text; *rest;) {
        size_t length = strnlen(rest, PAGE_WIDTH - HELP_COLUMN);
        while (length > 1 && rest[length] && rest[length] != ' ')
            length--;
        printf("%*s%.*s\n", HELP_COLUMN, "", (int)length, rest);
        rest = text_skip_blanks(rest + length);
    }
}

static void print_option(const struct option_row *row)
{
    struct short_text name = short_text("--%s", row->name);
    if (row->value)
        name = short_text(row->type == OPTION_OPTIONAL_TEXT ? "%s[=%s]" : "%s %s", name.text,
                          row->value);
    int width = printf("  %-4s%s", row->letter ? TEXT("-%c,", row->letter) : "", name.text);
    printf("%s%*s%s\n", width < HELP_COLUMN ? "" : "\n",
           width < HELP_COLUMN ? HELP_COLUMN - width : HELP_COLUMN, "", row->help);
    if (text_equal(row->name, "demo"))
        print_machines();
}

void options_print_help(enum command_id command)
{
    printf("Usage: ergtop %s\n\n%s\n", COMMANDS[command]->usage, COMMANDS[command]->summary);
    if (command == COMMAND_LIVE)
        print_commands();
    printf("\nOptions:\n");
    for (const struct option_row *row = OPTION_ROWS; row->name; row++) {
        if (option_applies(row, command))
            print_option(row);
    }
    printf("\nExamples:\n%s", COMMANDS[command]->examples);
}
