/* A set of known values: all that a sample, a device or a client says. Unknown means absent. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "model/metric.h"

struct erg_value {
    enum metric metric;
    const char *label; /* the engine, sensor or pool; NULL unless the metric is per name */
    const char *text;  /* NULL for a number or a flag */
    double number;     /* NaN for a text or a list */
};

/* In the order of the metric table. All its memory, strings too, is the arena's. */
struct erg_values {
    struct arena *arena;
    ARRAY(struct erg_value) list;
};

/* Gives an empty set room, as each time that it grows leaves its old room unused in the arena. */
void values_reserve(struct erg_values *values, size_t count);

/* These replace what was there. A number that is not finite, or a NULL text, changes nothing. */
void values_set(struct erg_values *values, enum metric metric, const char *label, double number);
void values_set_if_plausible(struct erg_values *values, enum metric metric, const char *label,
                             double number);
void values_set_text(struct erg_values *values, enum metric metric, const char *text);

/* Faster, for a value that is known not to be there. Its text must be the arena's already. */
void values_add_new(struct erg_values *values, struct erg_value value);

/* Adds to a number, which starts from 0. */
void values_add(struct erg_values *values, enum metric metric, const char *label, double number);

/* Adds a word to a list unless it is there. With a NULL word the list is known, and may be empty.
 */
void values_add_word(struct erg_values *values, enum metric metric, const char *label,
                     const char *word);

/* Copies all of `from`, replacing what was there. */
void values_merge(struct erg_values *values, const struct erg_values *from);

void values_remove(struct erg_values *values, enum metric metric);

const struct erg_value *values_find(const struct erg_values *values, enum metric metric,
                                    const char *label);
double values_get(const struct erg_values *values, enum metric metric, const char *label); /* NaN */
double values_number(const struct erg_values *values, enum metric metric);    /* without a label */
const char *values_text(const struct erg_values *values, enum metric metric); /* NULL */
bool values_flag(const struct erg_values *values, enum metric metric);
bool values_lists(const struct erg_values *values, enum metric metric, const char *word);

/* The values of one metric under all its names, for ARRAY_EACH. */
struct value_range {
    const struct erg_value *items;
    size_t count;
};

struct value_range values_of(const struct erg_values *values, enum metric metric);
bool values_has(const struct erg_values *values, enum metric metric);
double values_highest(const struct erg_values *values, enum metric metric); /* NaN for none */
double values_sum(const struct erg_values *values, enum metric metric);     /* NaN for none */
