/* Sorts one interval's work on a device into the parties of its power model. */
#pragma once

#include "monitor/shares/members.h"

/* All zeroes has seen nothing. */
struct parties {
    unsigned taken;   /* a bit for each party of a single client that is in use */
    unsigned working; /* those that worked in the interval before */
    /* The intervals in a row in which the device was busier than its clients. */
    unsigned excess_count;
    double excess_span_s;
    double unconfirmed_s; /* their excess, which does not count as hidden work yet */
    /* The clients' load and the power in the latest interval without an excess. */
    double plain_load;
    double plain_w;
};

struct sorted_work {
    struct model_interval interval;
    /* For a party that goes by the remainder, or the hidden one: the only client that it can be. */
    struct member *sole[PARTY_COMMAND];
};

struct sorted_work parties_sort(struct parties *parties, struct member_list *list,
                                const struct work *work);
