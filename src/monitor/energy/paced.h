/*
 * Energy from a counter that may be read only now and then, and readings of power in between.
 *
 * A count is up to one update old, which between two counts a second apart is a tenth of the
 * energy. So the readings of power give the shape, and are scaled by as much as it takes to keep
 * their sum within that uncertainty of the counter. The error never adds up.
 *
 * Reading such a counter can erase energy, and no fault is known that makes it high. So it never
 * lowers readings that cover all of the time.
 */
#pragma once

#include "model/reading.h"
#include "monitor/energy/gain.h"

/* The counter, at the instant that its count is most likely of. */
struct count_mark {
    bool is_set;
    int64_t time_ns;
    double joules; /* since the mark before */
};

/* All zeroes has seen nothing. */
struct paced_energy {
    bool is_part_time; /* the readings are blind between their windows */
    int64_t shape_until_ns;
    int64_t spoilt_until_ns; /* by a spike */
    energy_steps pending;    /* as the readings of power have it */
    energy_steps settled;    /* scaled; the caller empties it before each feed */
    struct count_mark anchor;
    struct count_mark waiting; /* for the shape to reach it */
    int64_t counted_ns;        /* when the latest count was read */

    int64_t settled_until_ns;
    double unpaid_j; /* settled, less what has been given out as gains */
    int64_t paid_until_ns;

    double counter_lead_j; /* over the settled energy, since the counter was first read */
    double first_w;        /* the power then */
    double recent_peak_w;
    /* Recent energy by each of the two ways. */
    double counted_j;
    double shaped_j;
    double scale;    /* of the counter to the shape; 0 is 1 */
    double agreed_w; /* between the latest two counts, if the readings agreed; else 0 */

    double adjustment_j; /* all that scaling has added */
    double doubt_j;      /* beyond that */
    bool has_spiked;     /* in the latest feed */
    bool is_by_counter;  /* the latest span between two counts had no shape */
    bool has_leapt;      /* the counter, over the shape of that span */
    bool has_compared;
    bool disagrees;
    bool counter_is_wrong;
};

/* `counted` is NULL without a count; `limit_w` may be 0. The gain ends at the newest data. */
struct energy_gain paced_feed(struct paced_energy *paced, const struct raw_energy *raw,
                              const struct counter_step *counted, double limit_w);

void paced_release(struct paced_energy *paced);
