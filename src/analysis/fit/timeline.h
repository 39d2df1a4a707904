/* Marks that wait for their readings, and what ran in each bin of one stretch of time. */
#pragma once

#include "analysis/fit/paths.h"

struct fit_mark {
    int64_t bin;
    uint32_t slot;
    float share; /* of the bin */
};

struct fit_span {
    int64_t from_ns;
    int64_t to_ns;
    uint32_t slot;
};

struct fit_backlog {
    ARRAY(struct fit_mark) marks;
    ARRAY(struct fit_span) spans;
};

void fit_backlog_forget(struct fit_backlog *backlog, int64_t before_bin);

/* The first bin from `bin` on that has a mark; INT64_MAX if none has. */
int64_t fit_backlog_next_bin(const struct fit_backlog *backlog, int64_t bin);

struct fit_share {
    uint32_t slot;
    uint32_t column;
    float share;
};

/* Each bin's shares, with that of `outside` first, add up to 1. Times in a timeline are
 * milliseconds from its start, which makes them fractional indices of bins. */
struct fit_timeline {
    int64_t first_bin;
    size_t bin_count;
    size_t *starts; /* of each bin in `shares`, and the end of the last */
    struct fit_share *shares;
    double *predicted_mj; /* from the start to each bin's start, and to the end */
};

/* False without memory. It must be released either way. */
bool fit_timeline_build(struct fit_timeline *timeline, const struct fit_backlog *backlog,
                        int64_t from_bin, int64_t to_bin);
void fit_timeline_release(struct fit_timeline *timeline);

/* Adds `scale` times each column's milliseconds in a stretch; negated if it runs backwards. */
void fit_timeline_add_columns(const struct fit_timeline *timeline, double from_ms, double to_ms,
                              double scale, double *columns);

struct fit_window {
    double from_ms;
    double to_ms;
};

/* Adds `scale` times each column's share of a window. */
void fit_timeline_add_shares(const struct fit_timeline *timeline, struct fit_window window,
                             double scale, double *columns);

/* Sets the power of each column, for fit_timeline_mean_w(). */
void fit_timeline_predict(struct fit_timeline *timeline, const double *watts);
double fit_timeline_mean_w(const struct fit_timeline *timeline, struct fit_window window);
