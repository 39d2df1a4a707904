/* The inside of a fit, and the stages that work on it. */
#pragma once

#include "analysis/fit/sketch.h"
#include "analysis/fit/spare.h"

/* A block's readings may reach this far beyond it. */
enum {
    BINS_BEFORE_BLOCK = LONGEST_STEP_MS + LONGEST_WINDOW_MS + 2 * LATEST_LAG_MS,
    BINS_AFTER_BLOCK = 500
};

enum {
    FEWEST_READINGS = 10, /* to fit anything by */
    LARGEST_COLUMN_LIMIT = 9
};

struct fit_column {
    uint32_t slot;
    enum extra_kind extra;
    bool is_spread; /* an extra one that changes whole calls a little, and so has no bounds */
    double extra_s;
    double read_s;  /* its time that readings stood for */
    double doubt_j; /* the sum of each block's lasting doubt, times `read_s` in it */
    double read_j;  /* its part of those readings, by time */
};

struct fit {
    struct fit_hints hints;
    bool out_of_memory;
    ARRAY(struct fit_path) paths;

    /* Time is worked off in blocks, once both marks and steps have passed them. */
    struct fit_backlog backlog;
    ARRAY(struct fit_step) steps;
    int64_t closed_bin; /* where the last block ended */
    int64_t open_bin;   /* where the next will start; INT64_MAX while nothing waits */
    int64_t stepped_until_ns;

    struct fit_spare spare;
    struct fit_pause pause;
    double late_s; /* taken from `outside` after its column had been fitted to it */
    double late_j;
    double unmeasured_s;

    struct fit_column columns[COLUMN_LIMIT];
    size_t column_count;
    size_t extra_counts[EXTRA_KIND_COUNT];
    bool is_needed[EXTRA_KIND_COUNT]; /* otherwise, such columns change nothing */
    struct fit_belief readings_say;   /* without what is assumed beforehand */
    struct fit_matrix together_s;     /* the time that two columns have in the same readings */
    struct fit_matrix at_once_s; /* the same for overlap; the diagonal is minus the row's sum */

    /* The latest solution, and the room in which it was made. */
    double watts[COLUMN_LIMIT];
    struct fit_belief solved;
    struct fit_moments moments;
    struct fit_belief block_says;
    struct fit_sketch sketch;

    struct fit_timing timing; /* of the block that showed it best; all 0 before any */
    double period_ms;
    size_t block_count;
    double reading_count;
    double mean_w;
    double working_w; /* in the first block that had marks */
    double lowest_w;
    double highest_w;
    double quiet_w;   /* the lowest reading that was nearly all of one column */
    double misfit_w2; /* the sum of the squares of what the fit left of the readings */
};

/* One block while it is being fitted. */
struct fit_block {
    size_t end_bin; /* in the timeline, of the block's own time */
    struct fit_timeline timeline;
    uint32_t largest[LARGEST_COLUMN_LIMIT]; /* the columns with the most time, `outside` first */
    size_t largest_count;
    double time_s[COLUMN_LIMIT];
    double call_counts[COLUMN_LIMIT]; /* as the marks had them */
    fit_calls calls;                  /* of those, by their first bins */
    struct fit_timeline extras;       /* its slots are extra columns */
    struct fit_readings readings;
    struct fit_timing timing;
    struct fit_doubt doubts[COLUMN_LIMIT];
};

/* The standard deviation of a path's power around that of all paths, before any reading. */
double fit_usual_spread_w(const struct fit *fit);

/* The most that a path can draw; infinite if that is not known. */
double fit_most_w(const struct fit *fit);

/* Solves what the readings have said, `scale` times over, with what is assumed of the powers. */
void fit_solve_past(struct fit *fit, double scale, double spread_w, double *watts);

/* Each column's share of a reading's window. `shares` is all zeroes. */
void fit_block_shares(const struct fit_block *block, size_t index, double *shares);

/* Each of these is false without memory. */

/* Fits the time from `open_bin` to `to_bin`, with the first `step_count` steps. */
bool fit_block_run(struct fit *fit, int64_t to_bin, size_t step_count);

/* Credits paths with the block's own time, gives each share its column, and sets `largest`. */
bool fit_columns_assign(struct fit *fit, struct fit_block *block);

bool fit_calls_find(struct fit_block *block);
bool fit_extras_find(struct fit *fit, struct fit_block *block);

/* Sets the block's timing and doubts. With `is_again`, it only improves on them. */
bool fit_block_match(struct fit *fit, struct fit_block *block, bool is_again);

/* Credits paths with their part of a fitted block's readings. */
bool fit_evidence_gather(struct fit *fit, const struct fit_block *block);
void fit_evidence_add(struct fit_evidence *sum, const struct fit_evidence *part, double scale);

bool fit_result_make(struct fit *fit, double span_s, double total_j, struct fit_result *result);

static inline size_t fit_count_extras(const struct fit *fit)
{
    const size_t *counts = fit->extra_counts;
    return counts[EXTRA_STALL] + counts[EXTRA_EARLY_STALL] + counts[EXTRA_JITTER] +
           counts[EXTRA_PART];
}

static inline bool fit_needs_odd_extras(const struct fit *fit)
{
    const bool *is_needed = fit->is_needed;
    return is_needed[EXTRA_EARLY_STALL] || is_needed[EXTRA_JITTER] || is_needed[EXTRA_PART];
}

static inline void fit_take_pause(const struct fit *fit)
{
    if (fit->pause.call)
        fit->pause.call(fit->pause.context);
}
