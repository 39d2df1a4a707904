/* What a fit remembers about each path. Its slot is its id plus one, after `outside`. */
#pragma once

#include "analysis/fit/fit.h"
#include "base/array.h"

enum {
    OUTSIDE_SLOT = 0
};

/* The regression's unknowns. Paths that are too small for a column of their own share the pool. */
enum {
    OUTSIDE_COLUMN = 0,
    POOL_COLUMN = 1,
    FIRST_PATH_COLUMN = 2,
    SURE_PATH_COLUMNS = 256, /* for the paths with the most time; the rest go to whoever comes */
    COLUMN_LIMIT = 320
};

/* What the readings say directly about a path, or about a path and its descendants. */
struct fit_evidence {
    double read_s;   /* its time that readings stood for */
    double read_j;   /* its part of those readings */
    double pure_s;   /* of read_s, in readings that held nothing else */
    double mixed_s;  /* times a difference in power, this bounds the error of read_j */
    double noise_j2; /* the variance of read_j */
};

struct fit_path {
    uint32_t parent; /* a slot, or FIT_NONE */
    uint32_t column;
    double time_s;
    double column_s; /* of time_s, since it has had its own column */
    struct fit_evidence self;
    struct fit_evidence tree;

    /* Within one reading; otherwise 0. */
    double self_share;
    double tree_share;
    double tree_w;
};

typedef ARRAY(struct fit_path) fit_paths;
