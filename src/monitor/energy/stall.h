/* Tells a counter of energy that has left out some time from one that is only slow, or late. */
#pragma once

#include "model/counter.h"
#include "monitor/energy/gain.h"

/* All zeroes has seen nothing. */
struct stall_state {
    double last_move_w;
    double recent_w; /* the higher of the latest two moves, as the last may be only a part of one */
    double least_w;
    struct energy_gain held; /* until the next move shows what to make of it */
    bool has_restarted;
    bool has_frozen; /* as the latest move showed */
};

/* For how long the counter may stand still without having stalled. */
int64_t stall_patience_ns(const struct counter *counter);

/* Gives what can be believed of a move, which may be nothing, or nothing yet. */
struct energy_gain stall_judge(struct stall_state *stall, const struct counter *before,
                               uint64_t counts, struct energy_gain gain);
