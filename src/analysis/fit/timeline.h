/* Marks that wait for their readings, and what ran in each bin of one stretch of time. */
#pragma once

#include "analysis/fit/paths.h"

#define NEARLY_WHOLE_BIN 0.97F

struct fit_mark {
    int64_t bin;
    uint32_t slot;
    float share;  /* of the bin */
    float middle; /* its mean instant within the bin, from 0 to 1; negative if unknown */
    float calls;
    float weight; /* by which its share counts; 1 for a path's own time */
};

struct fit_span {
    int64_t from_ns;
    int64_t to_ns;
    uint32_t slot;
    float calls;
    float weight;
};

struct fit_backlog {
    ARRAY(struct fit_mark) marks;
    ARRAY(struct fit_span) spans;
};

void fit_backlog_forget(struct fit_backlog *backlog, int64_t before_bin);

/* The first bin from `bin` on that has a mark; INT64_MAX if none has. */
int64_t fit_backlog_next_bin(const struct fit_backlog *backlog, int64_t bin);

/* A path's time in one bin, spread evenly from `from` to `to`. All are parts of the bin. */
struct fit_share {
    uint32_t slot;
    uint32_t column;
    float share;
    float marked; /* more than `share` where paths overlap */
    float from;
    float to;
    float calls; /* a call that crosses bins is in each with its part */
};

/* Clocks and rounding let neighbours overlap by a little. */
static inline bool fit_share_is_contested(const struct fit_share *share)
{
    return share->marked > 1.05F * share->share;
}

/* Each bin's first share is that of `outside`. Times in a timeline are
 * milliseconds from its start, which makes them fractional indices of bins. */
struct fit_timeline {
    int64_t first_bin;
    size_t bin_count;
    size_t *starts; /* of each bin in `shares`, and the end of the last */
    struct fit_share *shares;
};

/* False without memory. It must be released either way. */
bool fit_timeline_build(struct fit_timeline *timeline, const struct fit_backlog *backlog,
                        int64_t from_bin, int64_t to_bin);
/* Gives `outside` what is left of each bin, and splits what paths have at once. */
void fit_timeline_balance(struct fit_timeline *timeline);
void fit_timeline_release(struct fit_timeline *timeline);

/* A column's unbroken time. */
struct fit_call {
    uint32_t column;
    double from_ms;
    double length_ms;
    double count; /* about 2 for two calls that follow each other at once */
};

typedef ARRAY(struct fit_call) fit_calls;

/* A narrow blur is the device's inertia: a decay, with the standard deviation of a triangle that
 * reaches `blur_ms` to either side. A wider one is doubt about the edges, and is that triangle. */
#define WIDEST_INERTIA_MS 2.0

struct fit_window {
    double from_ms;
    double to_ms;
    double blur_ms;
};

/* Adds each column's share of a window, but for that of `outside`. Gives their sum. */
double fit_timeline_add_shares(const struct fit_timeline *timeline, struct fit_window window,
                               double *columns);
