/*
 * The parts of a report, which are never added up: one for each run, and one for all that `pipe`
 * and the live view recorded.
 *
 * The first reading takes all runs for one, and surveys the recordings. If there are several runs,
 * or marks that have to meet their power, the recordings are read again.
 */
#pragma once

#include "analysis/analysis.h"
#include "formats/charts/time_chart.h"
#include "formats/read/survey.h"

struct part {
    struct analysis *analysis;
    struct timeline timeline;
    struct time_chart total_chart;  /* without lines if there is none */
    const struct surveyed_run *run; /* NULL for the monitors' */
    const struct result *result;
    bool has_only_marks;
};

/* Set the first four, and leave the rest zero. */
struct parts {
    bool lists_usage;
    bool has_charts;
    bool is_one_sum; /* the monitors' recordings add up with the run's */
    const char *by;  /* the kind of regions to add up by name, or NULL */

    ARRAY(struct part) list; /* once it is finished: at least one, and the monitors' last */
    struct survey survey;    /* the caller shows it every record of the first reading */
    struct part monitored;
    const struct recording *first_run;
    bool rereads_runs;
    bool rereads_monitors;
    bool has_failed;

    /* These are of the present recording. */
    struct part *receiver;
    const struct recording *surveyed; /* in the first reading */
    size_t early_sum_count;
    bool gives_times_only;
};

/* Call these before the first record of a recording, in the first reading and in the second. */
void parts_begin_recording(struct parts *parts, const struct recording *recording);
void parts_begin_again(struct parts *parts, const struct recording *recording);

/* These are for a reading_plan, whose context is the parts. */
void parts_add_record(void *context, struct record *record);
void parts_end_recording(void *context);

/* Call it once the survey has its evidence. The second reading must then give what it wants. */
void parts_plan_second_reading(struct parts *parts);
bool parts_want_again(const struct parts *parts, const struct recording *recording);

/* Leaves out the parts that have neither a sample nor marks. False if memory ran out at any time.
 */
bool parts_finish(struct parts *parts);
void parts_release(struct parts *parts);

/* In parts_text.c. "Run 1 of 2, started ..., in 'FILE'" */
void parts_add_heading(struct buffer *out, const struct parts *parts, const struct part *part);

/* With one part, these give its result alone. */
void parts_add_json(struct buffer *out, const struct parts *parts);
void parts_add_csv(struct buffer *out, const struct parts *parts);
