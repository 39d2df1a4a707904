/*
 * The energy of single calls, and of a run so far, while it goes on. No fit can help with one call,
 * so each is read off the sensors' steps. Calls that run at once split that time's energy equally.
 */
#pragma once

#include "analysis/analysis.h"

/* A sensor may show the power later than it says. This many lags are tried, from 0 on. */
enum {
    CALL_LAG_COUNT = 7
};

/* Running sums of one device. A call's are their gain while it ran. */
struct call_sums {
    double joules;
    double time_s;      /* the device's, which calls at once split */
    double variance_j2; /* of integrating readings of power */
    double gap_s;
    /* By lag: what it would add, and the most that the instants of the edges would put that off. */
    double lagged_j[CALL_LAG_COUNT];
    double doubt_j[CALL_LAG_COUNT];
};

/* What a measured device drew, or that it is missing. */
struct call_part {
    const char *id; /* NULL for a device that does not count */
    bool is_charged;
    struct call_sums sums;
    double energy_j;
    double uncertainty_j;
};

/* An outermost call with all that is within it. It is on the heap, and so are its lists' items. */
struct erg_call {
    char *name;
    char *label; /* NULL for none */
    const char *device;
    work_list work;
    int64_t from_ns;
    int64_t time_ns; /* in which it was not suspended */
    bool is_cut_short;
    bool is_lap; /* of a meter: it has all that was drawn, and takes nothing from calls */

    ARRAY(struct call_part) parts; /* as the run has its devices */
    /* Once it has ended. NaN is unknown. */
    double start_s;
    double energy_j;
    double uncertainty_j;
    double concurrency;
    enum fit_method method;
    struct erg_call *next;
};

enum call_change {
    CALL_RUNS,
    CALL_STOPS,
    CALL_ENDS /* it has stopped, and the edge owns it */
};

struct call_edge {
    int64_t at_ns;
    enum call_change change;
    struct erg_call *call; /* NULL for one that takes its share, and is not wanted */
};

typedef ARRAY(struct call_edge) call_edges;

/* From then on, this part of what the devices draw is the run's own. */
struct share_change {
    int64_t at_ns;
    double ratio;
};

/* Of a run's first `duration_s`, which the sensors have shown. */
struct energy_so_far {
    double duration_s;
    double energy_j;
    double uncertainty_j;
    double share_j;
    double share_uncertainty_j;
    double power_w; /* the latest */
    double doubt_w; /* how far from that the power can be since */
};

/* One device's sums up to an instant, for one that has a part of each moment. */
struct call_lane {
    struct call_sums sums;
    int64_t until_ns;
    double ratio;
};

struct call_device {
    struct call_lane calls;
    size_t running_count;
    struct call_lane whole;
    struct call_lane share;
    double lowest_w;
    double highest_w;
    /* How the power has changed at each lag after edges: by any amount, and up with a call. */
    double jumps_w[CALL_LAG_COUNT];
    double rises_w[CALL_LAG_COUNT];
};

typedef ARRAY(struct share_change) share_changes;

/* All zeroes has seen nothing. */
struct call_follower {
    call_edges edges; /* the caller adds to these two, in order */
    share_changes changes;
    double share_ratio;
    int64_t until_ns;
    ARRAY(struct call_device) devices;
    struct energy_so_far so_far;
    void (*receive)(void *context, struct erg_call *call); /* takes each whole call */
    void *context;
};

/* Call it after each sample. With the last, it takes all edges that are left. */
void call_follower_update(struct call_follower *follower, struct analysis *analysis, bool is_last);

void call_follower_release(struct call_follower *follower);

/* NULL without memory. The name is copied, and the device is not. */
struct erg_call *call_new(const char *name, const char *device, int64_t from_ns);
void call_free(struct erg_call *call); /* accepts NULL */
