/* Names as one text: "ada,bob", or with ranges as --host takes them: "gpu[01-03,07],login". */
#pragma once

#include "base/arena.h"
#include "base/array.h"

/* A name is cut here, so that no host can make the screen slow. */
enum {
    MOST_LISTED_BYTES = 127
};

/* Sorts the list, and gives each name once. NULL for none. */
const char *name_list_join(text_list *names, bool makes_ranges, struct arena *arena);
