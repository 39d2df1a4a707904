/*
 * What each client of one device owes, and what it has been charged.
 *
 * What it owes follows the power model, and can be revised either way. What it is charged only
 * grows, as a counter must: each interval's energy goes first to those who owe more than that.
 */
#pragma once

#include "monitor/shares/parties.h"

/* All zeroes has seen nothing. */
struct charges {
    struct power_model model;
    struct member_list member_list;
    struct parties parties;
    struct stake totals[PARTY_COUNT]; /* since the last closing */
    double closed_s;
    double linger_s;      /* as the latest work had it */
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
 * Shares out an interval, and sets what each of its consumers was paid. Those that have gone get a
 * correction on `device`. `command` is NULL unless one is measured. False without memory.
 */
bool charges_add(struct charges *charges, struct work *work, const struct command_phase *command,
                 struct erg_device *device);

/* Gives every client a correction for the difference between what it owes and was charged. */
void charges_settle(struct charges *charges, bool is_cpu, struct erg_device *device);

/* The parties that are the command. */
unsigned charges_command_parties(const struct charges *charges);

/* Starts from 0 again. What was learnt of the device's power stays. */
void charges_restart(struct charges *charges);

void charges_release(struct charges *charges);
