/* What the readers of other tools' samples share. */
#pragma once

#include "formats/read/reader.h"

/* The first member of such a format's state. */
struct import {
    struct erg_snapshot *first; /* that waits for the start line to be passed on */
    bool has_started;
    bool has_ended;
    bool lacks_times; /* so that power gives no energy */
    const char *loss; /* optional: for the end line */
    double elapsed_s;
    struct arena arena;
    struct index sums;       /* by device */
    struct index busy_times; /* by client */
};

/* The format's `next`: a start line, what `next_sample` gives until that is NULL, and an end. */
bool import_next_line(struct reader *reader, struct erg_snapshot *(*next_sample)(struct reader *));

/* Adds the times, the sums and the totals. `gap_s`, if above 0, went unrecorded before it. */
void import_finish_sample(struct import *import, struct erg_snapshot *snapshot, double interval_s,
                          double gap_s);
void import_release(struct import *import);

/* The device of that id, added if need be. It moves when another is added. Never NULL. */
struct erg_values *import_device(struct erg_snapshot *snapshot, const char *id, const char *kind);

/* A client of the device of that id. Never NULL. */
struct erg_values *import_client(struct erg_snapshot *snapshot, const char *id);

/* Leaves out what cannot be. A ratio that rounding has put just above 1 is 1. */
void import_set(struct erg_values *values, enum metric metric, const char *label, double number);

/* NaN unless the member is a number, or a string that holds one. */
double import_number(const json_t *object, const char *key);
const char *import_text(const json_t *object, const char *key);

/* For tools that write 0 for what they could not read. */
double import_unless_0(double number);
