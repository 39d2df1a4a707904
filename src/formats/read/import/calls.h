/* Turns calls that name their parents into the marks that `run` would have taken. */
#pragma once

#include "base/index.h"
#include "model/marks.h"

/* What a call is a call of. */
struct call_name {
    const char *text;
    enum mark_kind kind;
    const char *device; /* as in struct mark_path */
};

struct call {
    int64_t from_ns;
    int64_t to_ns;
    int64_t id;        /* above 0 */
    int64_t parent_id; /* of the call that it lies in */

    /* The builder fills in the rest. */
    uint16_t depth;
    uint32_t path; /* MARK_ROOT for a call that is left out */
    const struct call_name *name;
};

/* Add all calls in any order, nest them, and then take the marks. All zeroes is empty. */
struct calls {
    struct arena arena;
    struct index names;
    struct index paths;
    ARRAY(struct call) list;
    struct mark_batch first; /* the paths and the faults, which the first batch carries */
    mark_sums spans;         /* by start */
    size_t next_span;
    size_t next_call;
};

/* Both give false without memory. The name is copied. */
bool calls_add(struct calls *calls, struct call_name name, struct call call);
bool calls_nest(struct calls *calls);

/* For calls that name no parent, before they are nested: each lies in the shortest around it. */
void calls_find_parents(struct calls *calls);

/* Fills an empty batch with what has not been taken, up to that time. */
void calls_take(struct calls *calls, int64_t until_ns, struct mark_batch *batch);
void calls_release(struct calls *calls);
