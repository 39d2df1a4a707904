/* `report` as a bill: with --prometheus, or with --by user and the like. */
#pragma once

#include "cli/options.h"

#define BILL_KINDS "user|job|pod|namespace|container|node"

static inline bool bill_is_wanted(const struct options *options)
{
    return options->command == COMMAND_REPORT &&
           (options->prometheus || (options->by && text_lists(BILL_KINDS, '|', options->by)));
}

/* NULL where that form is not wanted. */
struct bill_outputs {
    struct buffer *text, *page, *json, *csv;
};

/* Only ergtop-reader has this. Gives an exit status, once it has said what is wrong. */
int bill_make(const struct options *options, struct bill_outputs outputs);
