/*
 * What each client of one device owes, and what it has been charged.
 *
 * A client owes its share by the power model, which can be revised up or down. Its charge only
 * grows, as a counter must, so each interval's energy goes first to those that were charged less
 * than they owe. From time to time the shares so far are closed, which makes them final.
 */
#pragma once

#include "monitor/shares/holding.h"
#include "monitor/shares/parties.h"

/* All zeroes has seen nothing. */
struct charges {
    struct power_model model;
    struct member_list member_list;
    struct parties parties;
    struct holding holding;
    /* Each party's energy since the last closing: as it was staked, and as the fit has it now. */
    struct stake totals[PARTY_COUNT];
    struct split owed;
    double closed_s;
    bool knows_load;      /* without any sign of who works, no draw can be called idle */
    bool has_run_briefly; /* a process of the command has left the device before the end */

    double closed_unattributed_j;
    double unattributed_j;
    double idle_j;
    /* Of the latest interval. */
    double unattributed_w;
    double idle_w;
};

/*
 * Shares out an interval, and sets each member's `paid`. Those that have gone get a correction on
 * `device`. Gives false without memory.
 */
bool charges_add(struct charges *charges, const struct work *work, struct erg_device *device);

/* The same for a GPU that has no energy to share, and can only be held. */
bool charges_add_time(struct charges *charges, const struct work *work, struct erg_device *device);

/* Gives every client a correction for the difference between what it owes and was charged. */
void charges_settle(struct charges *charges, struct erg_device *device);

/* Gives a bit for each party whose energy is the command's. */
unsigned charges_command_parties(const struct charges *charges);

/* Starts from 0 again. What was learnt of the device's power stays. */
void charges_restart(struct charges *charges);

void charges_release(struct charges *charges);
