/* What the readers of other tools' samples share. */
#pragma once

#include <stddef.h>

#include "formats/read/import/csv_rows.h"
#include "formats/read/import/objects.h"
#include "formats/write/tool_keys.h"

/* The id that the CPU package gets, of which these tools know just one. */
#define IMPORT_PACKAGE_ID "cpu0"

/* The state of such a format, or its first member. */
struct import {
    struct objects objects;      /* for a file of JSON */
    struct csv_rows row;         /* for a file of CSV */
    const char *no_energy_cause; /* optional: why its power gives no energy */
    bool has_instants;           /* and not means, so energy is by trapezoids */
    const char *loss;            /* optional: for the end record */

    struct erg_snapshot *first; /* that waits for the start record to be passed on */
    bool has_started;
    bool has_ended;
    double elapsed_s;
    struct arena arena;
    struct index sums;       /* by device */
    struct index busy_times; /* by client */
};

/* The format's `next`: a start, what its `next_sample` gives until that is NULL, and an end. */
bool import_next(struct reader *reader);

/* Adds the times, the sums and the totals. `gap_s`, if above 0, went unrecorded before it. */
void import_finish_sample(struct import *import, struct erg_snapshot *snapshot, double interval_s,
                          double gap_s);
void import_release(void *state);

/* The next line that is JSON, as from reader_parse_json(). Others are noted as damage. */
json_t *import_json_line(struct reader *reader);

/* The device of that id, added if need be. It moves when another is added. NULL without memory. */
struct erg_device *import_device(struct erg_snapshot *snapshot, const char *id,
                                 enum device_kind kind);

/* Says that the package's power includes the GPU's. */
void import_put_in_package(struct erg_device *gpu);

/* Adds the package as a device, unless the power is NaN. */
void import_package_power(struct erg_snapshot *snapshot, double watts);

/* Both leave out what cannot be. A ratio that rounding has put just above 1 is 1. */
void import_set(struct erg_values *values, enum metric metric, const char *label, double number);
void import_keys(struct erg_values *values, const struct tool_key *keys, const char *label,
                 const json_t *object);

/* A member of an object, which may be NULL. The number may be in a string, and else is NaN. */
double import_number(const json_t *object, const char *key);

/* For tools that write 0 for what they could not read: NaN for that. */
double import_unless_0(const json_t *object, const char *key);

/* Tells a tool's samples from the holes between them, where it was stopped or the machine slept. */

/* The usual interval by the first steps of a file, which it sorts; `otherwise_s` if none tells. */
double pace_usual_s(double *steps_s, size_t count, double otherwise_s);

/* Whether the step is much like the two beside it. */
bool pace_is_steady(double step_s, const double beside_s[2]);

/*
 * How much of the step between two samples the later one stands for; NaN if nothing tells.
 * `*usual_s` follows a new pace, and is NaN or 0 while none is known.
 * `beside_s` are the two steps before it, or after it, and NaN where there are none.
 */
double pace_interval_s(double *usual_s, double step_s, const double beside_s[2]);
