/* What other tools' files call each figure. The importers read by these, and the drop-ins write. */
#pragma once

#include "base/buffer.h"
#include "model/values.h"

/* A number in an object of JSON. A NULL key ends a list of these. */
struct tool_key {
    const char *key;
    double scale; /* the tool's unit, in the metric's */
    enum metric metric;
    bool is_0_unknown; /* the tool writes 0 for what it could not read */
};

extern const struct tool_key INTEL_MEMORY[], MACMON_MEMORY[], MACMON_TIER[], QMASSA_CLOCK[],
    QMASSA_LIMITS[], QMASSA_RAM[], QMASSA_VRAM[], QMASSA_CLIENT_RAM[], QMASSA_CLIENT_VRAM[];

/* In the tool's unit, or NaN. The label counts only for a metric that has names. */
double tool_key_get(const struct tool_key *key, const struct erg_values *values, const char *label);

/* Writes each key as a member, with the JSON `unknown` in place of NaN. */
void tool_keys_write(struct buffer *out, const struct tool_key *keys,
                     const struct erg_values *values, const char *label, const char *unknown);

/* A word of ours, and the tool's for it. NULL ends a list of these. */
struct tool_word {
    const char *ours;
    const char *theirs;
};

extern const struct tool_word QMASSA_FORMS[], QMASSA_ROLES[];

/* A kind of engine that intel_gpu_top knows, and what each driver calls it. */
struct intel_engine {
    const char *title;       /* in its JSON */
    const char *short_title; /* in its text and CSV */
    const char *name;        /* i915's */
    const char *short_name;  /* xe's, and that of a single engine */
    const char *others;      /* other drivers' names, with spaces between them */
};

enum {
    INTEL_ENGINE_COUNT = 5,
    INTEL_MOST_MEMBERS = 3,
    INTEL_WHOLE = -1 /* in place of the number of a single GT or engine */
};

extern const struct intel_engine INTEL_ENGINES[INTEL_ENGINE_COUNT];

/* A number in an object of intel_gpu_top's JSON, which is a column in its text and CSV. */
struct intel_member {
    const char *key; /* NULL ends a list */
    const char *title;
    int width;
    int decimals;
    enum metric metric;
};

/* A kind of object in its JSON, which is a heading over columns. */
struct intel_group {
    const char *key;
    const char *heading;
    const char *heading_end; /* follows the name of a GT, if there is one */
    const char *unit;
    double scale; /* that unit, in the metrics' */
    int gt_width; /* of the columns of a single GT; 0 if GTs have none */
    const struct intel_member *members;
};

extern const struct intel_group INTEL_FREQUENCY, INTEL_INTERRUPTS, INTEL_RC6, INTEL_POWER,
    INTEL_TRAFFIC, INTEL_ENGINE;
extern const struct intel_group *const INTEL_GROUPS[]; /* all but the engines', and then NULL */

/* One such object in one sample. */
struct intel_figure {
    const struct intel_group *group;
    int instance; /* the number of the GT or engine, or INTEL_WHOLE */
    char key[40];
    char heading[40];
    double numbers[INTEL_MOST_MEMBERS]; /* in the group's unit; NaN is unknown */
};

/* Gives a figure its names, and unknown numbers. Only the group INTEL_ENGINE has an `engine`. */
struct intel_figure intel_figure(const struct intel_group *group, const struct intel_engine *engine,
                                 int instance);
