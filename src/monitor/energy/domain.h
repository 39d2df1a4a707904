/* Turns the readings of one energy domain into joules and a mean power. */
#pragma once

#include "monitor/energy/paced.h"

/* Tells a counter that has left out some time from one that is only slow, or late. Starts at 0. */
struct stall_state {
    double last_move_w;
    double recent_w; /* the higher of the latest two moves, as the last may be only a part of one */
    double least_w;
    struct energy_gain held; /* until the next move shows what to make of it */
    bool has_restarted;
    bool has_frozen; /* as the latest move showed */
};

enum {
    DOMAIN_NAME_MAX = 32
};

/* Readings of power that are rounded to coarse steps. */
struct coarse_power {
    double steady_w; /* follows them, but for a flicker between two steps */
    int64_t moved_ns;
    double owed_j; /* for undoing the filter, and still to be spread over `owed_ns` */
    int64_t owed_ns;
    double step_j; /* what the filter holds back of one step */
    double doubt_j;
};

struct energy_domain {
    char name[DOMAIN_NAME_MAX];
    int part;
    int64_t fed_ns;
    bool present;    /* in the latest reading */
    bool works;      /* it gives energy now, or is about to */
    bool integrates; /* from power, for want of a counter that can be believed */
    const char *warning;
    double limit_w; /* of the device, if this is its main domain; else 0 */

    struct counter counter;
    struct stall_state stall;
    bool counter_is_live;

    bool has_power;
    bool is_paced;
    bool is_tried;  /* the counter has been compared with the power */
    bool is_steady; /* between the latest two readings of power */
    double power_w;
    double filter_debt_j; /* by which undoing a filter has gone below zero */
    struct coarse_power coarse;

    /* Recent energy by each of the two ways, to check the counter against the power. */
    double counted_j;
    double integrated_j;
    struct energy_gain held_counted;
    struct energy_gain held_integrated;
    /* The same where the power was steady, for how far the two differ in scale. */
    double steady_j;
    double lead_j;
    double lead_square_sum;
    double believed_j; /* all that the counter has given beside readings of power */

    struct paced_energy paced;
    int64_t gained_until_ns;

    int64_t last_span_ns;
    int64_t last_gap_ns;      /* between two moves */
    int64_t shortest_gap_ns;  /* likewise */
    int64_t sensor_period_ns; /* 0 until it is known */
    int64_t sensor_window_ns;

    /* Since the last report. */
    double window_j;
    int64_t window_ns;
    bool window_has_gap;
    bool window_is_fed;
    bool window_has_first; /* its latest gain is a counter's first */
    double reported_w;     /* NaN at first */
};

struct energy_gain domain_feed(struct energy_domain *domain, const struct raw_energy *raw);

/* A reading came without this domain, or none came. */
void domain_miss(struct energy_domain *domain);

/* The counter may have been reset, so nothing before now can be compared with it. */
void domain_restart(struct energy_domain *domain);

/* By how much its counter and its readings of power leave the energy so far in doubt. */
double domain_doubt_j(const struct energy_domain *domain);

/* The mean power since the last call; NaN if it is not known. */
double domain_take_power_w(struct energy_domain *domain);
