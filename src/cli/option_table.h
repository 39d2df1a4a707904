/* Each option, described once for the parser and for --help. */
#pragma once

#include <stddef.h>

#include "cli/options.h"

enum option_type {
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_OPTIONAL_TEXT, /* "" when the value is left out */
    OPTION_LIST,          /* repeating the option adds to it */
    OPTION_VALUES,        /* the same, but its values can be told apart */
    OPTION_DURATION,
    OPTION_COUNT,
    OPTION_PERCENTAGE,
    OPTION_PID,
    OPTION_ONE_OF, /* the words of its `value`, between bars */
    OPTION_TIME,
};

struct option_row {
    const char *name; /* NULL ends the table */
    char letter;
    enum option_type type;
    const char *value; /* as --help calls it */
    size_t member;     /* of struct options */
    unsigned commands; /* a bit for each command_id */
    const char *help;
};

enum {
    OPTION_VALUES_SEPARATOR = '\x1e',
    OPTION_LIMIT = 64
};
extern const struct option_row OPTION_ROWS[];

static inline bool option_applies(const struct option_row *row, enum command_id command)
{
    return row->commands >> command & 1;
}
