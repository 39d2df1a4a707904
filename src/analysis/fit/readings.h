/* Recovers a sensor's own clock from the times at which a poller saw it move. */
#pragma once

#include "analysis/fit/fit.h"

enum {
    LONGEST_STEP_MS = 2500 /* a longer one is left out, like a gap */
};

struct fit_reading {
    double seen_ms;  /* with the poller's jitter taken out, but not its mean delay */
    double step_ms;  /* the time that it stands for */
    double extra_ms; /* beyond one window, as when a counter moved twice between looks */
    double place;    /* from -1 for the first reading to 1 for the last */
    double watts;
};

struct fit_readings {
    struct fit_reading *items;
    size_t count;
    size_t cluster_size;
    bool is_counter;
    double period_ms;
    double poll_ms;   /* 0 where each look gives a new value, so that none is late */
    double jitter_ms; /* the standard deviation that is left in `seen_ms` */
};

/* Times count from `origin_ns`. False without memory. The caller frees `items`. */
bool fit_readings_make(struct fit_readings *readings, const struct fit_step *steps, size_t count,
                       int64_t origin_ns, const struct fit_hints *hints);

/* The end of the cluster that begins at `from`. The last takes in what would be too few. */
static inline size_t fit_readings_cluster_end(const struct fit_readings *readings, size_t from)
{
    size_t size = readings->cluster_size;
    return from + size + size / 2 < readings->count ? from + size : readings->count;
}
