/* The inside of a fit, and the stages that work on it. */
#pragma once

#include "analysis/fit/regression.h"
#include "analysis/fit/spare.h"
#include "analysis/fit/timing.h"

/* A block's readings may reach this far beyond it. */
enum {
    BINS_BEFORE_BLOCK = LONGEST_STEP_MS + LONGEST_WINDOW_MS + 2 * LATEST_LAG_MS,
    BINS_AFTER_BLOCK = 500
};

enum {
    FEWEST_READINGS = 10 /* to fit anything by */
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

    uint32_t column_slots[COLUMN_LIMIT];
    struct fit_regression regression;
    struct fit_sums earlier_sums; /* without the current block */

    struct fit_timing timing; /* of the block that showed it best; all 0 before any */
    double period_ms;
    double ambiguity_ms; /* the doubt that the latest check left */
    size_t block_count;
    double lowest_w;
    double highest_w;
};

/* One block while it is being fitted. */
struct fit_block {
    struct fit_pause pause;
    struct fit_timeline timeline;
    struct fit_readings readings;
    struct fit_timing timing;
};

/* Also true of the slot itself. */
bool fit_descends_from(const struct fit *fit, uint32_t slot, uint32_t ancestor);

/* The timing by this block's readings alone. Overwrites the regression's sums and solution. */
struct fit_timing fit_ambiguity_check(struct fit_regression *regression,
                                      const struct fit_block *block,
                                      const struct fit_timing *expected);

/* Each of these is false without memory. */

/* Fits the time from `open_bin` to `to_bin`, with the first `step_count` steps. */
bool fit_block_run(struct fit *fit, int64_t to_bin, size_t step_count);

/* Credits paths with the timeline's bins from `from` to `to`, and gives each share its column. */
bool fit_columns_assign(struct fit *fit, struct fit_timeline *timeline, size_t from, size_t to);

/* Credits paths with their part of a fitted block's readings. */
bool fit_evidence_gather(struct fit *fit, const struct fit_block *block);
void fit_evidence_add(struct fit_evidence *sum, const struct fit_evidence *part, double scale);

bool fit_result_make(struct fit *fit, double span_s, double total_j, struct fit_result *result);

static inline void fit_block_pause(const struct fit_block *block)
{
    if (block->pause.call)
        block->pause.call(block->pause.context);
}
