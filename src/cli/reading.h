/* Reads the recordings that a command was given, with its --from, --to, -d and -i. */
#pragma once

#include "cli/inputs.h"
#include "formats/charts/parts.h"
#include "formats/read/excerpt.h"

struct reading_plan {
    record_receiver *receive;
    void (*end_recording)(void *context); /* optional */
    void *context;
    const int *error; /* optional: the reading stops once this is set */
    bool skips_timelines;
};

/* What a look at the start of each input tells. */
struct reading_census {
    bool has_timeline;
    bool has_stream; /* which is not looked at */
};

/* Gives an exit status, once it has said what is wrong. */
int reading_take_census(const struct options *options, struct reading_census *census);

/* Shows progress on a terminal. Gives an exit status, once it has said what is wrong. */
int reading_run(const struct options *options, struct reading_plan plan);

/* The same, with each run apart and with marks merged into their power. Release the parts either
 * way. */
int reading_take_parts(const struct options *options, struct parts *parts);
