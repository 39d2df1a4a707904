/*
 * The parts of a report, which are never added up: one for each run, and one for all that `pipe`
 * and the live view recorded.
 *
 * The first reading takes all runs for one. If the survey finds several, they are read again.
 */
#pragma once

#include "analysis/analysis.h"
#include "formats/charts/timeline.h"
#include "formats/read/survey.h"

struct part {
    struct analysis *analysis;
    struct timeline timeline;
    const struct surveyed_run *run; /* NULL for the monitors' */
    const struct result *result;
};

/* Set the first two, and leave the rest zero. */
struct parts {
    bool lists_usage;
    bool has_charts;

    ARRAY(struct part) list; /* once concluded: at least one, and the monitors' last */
    struct survey survey;    /* the caller shows it every line of the first reading */
    struct part monitored;
    struct part *receiver; /* of the present line */
    bool is_in_recording;
    bool is_second_reading;
    size_t start_count;
    bool has_failed;
};

/* A record_receiver, whose context is the parts. */
void parts_add_record(void *context, struct record *line);
void parts_end_file(void *context);

/* After the first reading. Gives whether the lines of the runs must come again, in their order. */
bool parts_need_second_reading(struct parts *parts);

/* Leaves out the parts that have no sample. False if memory ran out at any time. */
bool parts_finish(struct parts *parts);
void parts_release(struct parts *parts);

/* In parts_text.c. "Run 1 of 2, started ..., in 'FILE'" */
void parts_add_heading(struct buffer *out, const struct parts *parts, const struct part *part);

/* With one part, these give its result alone. */
void parts_add_json(struct buffer *out, const struct parts *parts);
void parts_add_csv(struct buffer *out, const struct parts *parts);
