/* What a fit remembers about each path. Its slot is its id plus one, after `outside`. */
#pragma once

#include "analysis/fit/fit.h"
#include "base/array.h"

enum {
    OUTSIDE_SLOT = 0
};

/* The regression's unknowns. Paths that are too small for a column of their own share the pool.
 * A path's extra columns are what its power changes by in some of its time. */
enum {
    OUTSIDE_COLUMN = 0,
    POOL_COLUMN = 1,
    FIRST_PATH_COLUMN = 2,
    SURE_PATH_COLUMNS = 256, /* for the paths with the most time; the rest go to whoever comes */
    EXTRA_COLUMNS_OF_A_KIND = 15,
    COLUMN_LIMIT = 320
};

/* What an extra column holds of a path's calls. */
enum extra_kind {
    NOT_EXTRA,
    EXTRA_STALL,       /* the time by which a call far outlasts the usual length, at its end */
    EXTRA_EARLY_STALL, /* the same, at its start or all through it */
    EXTRA_JITTER,      /* the same where it is little, in all three places */
    EXTRA_PART,        /* one of the equal parts of each call */
    EXTRA_KIND_COUNT
};

struct fit_columns {
    uint32_t first;
    uint32_t count;
};

/* What the readings say directly about a path, or about a path and its descendants. */
struct fit_evidence {
    double read_s;   /* its time that readings stood for */
    double read_j;   /* its part of those readings */
    double pure_s;   /* of read_s, in readings that held nothing else */
    double mixed_s;  /* times a difference in power, this bounds the error of read_j */
    double reach_s;  /* the time of others in which its work may have run, after host times */
    double noise_j2; /* the variance of read_j */
};

/* The self energy of some paths together. Until the fit ends, it has only time and evidence. */
struct fit_amount {
    double joules;
    double adjusted_j; /* the part of `joules` that came from making the total fit */
    double time_s;
    double unmeasured_s; /* besides time_s */
    double pooled_s;     /* of time_s, without a column of its own */
    double contested_s;  /* of time_s, what it got of time in which other paths ran too */
    struct fit_evidence evidence;
};

struct fit_path {
    uint32_t parent;      /* a slot, or FIT_NONE */
    uint32_t first_child; /* these two are slots, or 0 */
    uint32_t next_sibling;
    uint32_t lead; /* the slot whose power it has, usually its own */
    uint32_t column;
    struct fit_columns extras[EXTRA_KIND_COUNT];
    double column_s; /* of its self time, since it has had its own column */
    struct fit_amount self;
    struct fit_amount tree;        /* with its descendants */
    struct fit_evidence as_a_lead; /* of all that have its power, once the fit ends */

    /* Within one reading; otherwise 0. */
    double self_share;
    double tree_share;
    double tree_w;
};
