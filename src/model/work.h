/* What a program says that it got done, such as 4,096 tokens. */
#pragma once

#include "base/arena.h"
#include "base/array.h"

enum {
    WORK_UNIT_MAX = 64,  /* bytes in the name of a unit */
    WORK_UNIT_LIMIT = 16 /* units of one region */
};

struct work_amount {
    const char *unit; /* first, to be found by it */
    double amount;
};

typedef ARRAY(struct work_amount) work_list;

/* It has a unit of 1 to WORK_UNIT_MAX bytes, and an amount from 0 to 1e30. */
bool work_is_sound(struct work_amount work);

/* Gives the unit's sum, or NULL past the limit on units or without memory. The unit is copied. */
struct work_amount *work_add(work_list *list, struct arena *arena, struct work_amount work);

/* Adds a list such as "tokens=4096,images=1e6". False if it is not one. */
bool work_parse(work_list *list, struct arena *arena, const char *text);
