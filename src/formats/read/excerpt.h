/* Passes on the records of some devices and some time, as a recording that stands on its own. */
#pragma once

#include "base/calendar.h"
#include "model/record.h"

/* Set the first part, and leave the rest zero. */
struct excerpt {
    struct time_bound from;
    struct time_bound to;
    const char *devices; /* NULL for all */
    record_receiver *receive;
    void *context;

    bool has_found_sample;
    bool lacks_wall_time;
    struct arena arena;
    struct erg_values found_devices; /* the words of `devices` that have named one */
    /* The rest is of the present recording. */
    struct erg_snapshot *before; /* the latest sample before the range */
    struct erg_snapshot *held;   /* the latest within it */
    struct mark_batch marks;     /* that wait for a sample to reach them */
    struct time_range range;     /* of the samples within it so far */
    struct run_header header;    /* for the records that it passes on later */
};

void excerpt_add(struct excerpt *excerpt, struct record *record);
void excerpt_end_recording(struct excerpt *excerpt);

/* Gives false, once it has said why, if a device or the range has not been found. */
bool excerpt_report(const struct excerpt *excerpt);
void excerpt_release(struct excerpt *excerpt);
