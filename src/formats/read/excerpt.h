/* Passes on the lines of some devices and some time, as a recording that stands on its own. */
#pragma once

#include "base/calendar.h"
#include "formats/read/reader.h"

/* Set the first part, and leave the rest zero. */
struct excerpt {
    struct time_bound from;
    struct time_bound to;
    const char *devices; /* NULL for all */
    record_receiver *receive;
    void *context;

    uint64_t sample_count; /* that were passed on */
    bool lacks_wall_time;
    struct arena arena;
    struct erg_values found_devices; /* the words of `devices` that have named one */
    /* Of the present run: */
    struct erg_snapshot *before; /* the latest sample before the range */
    struct erg_snapshot *held;   /* the latest within it */
    struct mark_batch marks;     /* that wait for a sample to reach them */
    int64_t from_ns;
    int64_t until_ns;
};

void excerpt_add(struct excerpt *excerpt, struct record *line);
void excerpt_end_file(struct excerpt *excerpt);

/* Adds why nothing, or not all that was asked for, has been found; or nothing. */
void excerpt_explain(const struct excerpt *excerpt, struct buffer *out);
void excerpt_release(struct excerpt *excerpt);
