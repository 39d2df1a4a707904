/*
 * Shares each device's draw among its clients, for the live view, `pipe`, `serve` and `run`
 * alike. docs/energy.md has the method and its limits.
 */
#pragma once

#include "base/os/os.h"
#include "monitor/shares/charges.h"

/* The CPU energy of a client's process, since that client appeared. */
struct client_share {
    uint64_t key; /* first, to be found by it */
    double cpu_energy_j;
};

struct device_share {
    char id[OS_NAME_MAX]; /* first, to be found by it */
    bool is_listed;
    struct charges charges;
    ARRAY(struct client_share) clients; /* by key */
    double energy_j;                    /* as last seen */
    double open_s;                      /* the time that has been shared out */
    double waited_s;                    /* since energy last came */
    double unmeasured_s;                /* the device's figure at that time */
    double first_drawn_s;               /* the time that its first energy was taken to cover */
    bool knows_period;
    double jitter_s;        /* by how much the time of an interval's energy can be off */
    bool may_beat;          /* its counter is read so seldom that its period cannot be seen */
    bool is_coarse;         /* its counter counts whole joules */
    double hidden_cpu_load; /* of unlisted processes, as last known; NaN before that */

    /* Of the latest interval. A CPU's draw is without that of a GPU inside it. */
    struct draw drawn;
    double drawn_s;
};

/* All zeroes has seen nothing. */
struct shares {
    int64_t poll_ns; /* between reads of energy for a command; else 0 */
    ARRAY(struct device_share) devices;
};

/*
 * Gives the clients their power and energy, and the devices the parts that are no client's.
 * `command` is NULL unless one is measured.
 */
void shares_apply(struct shares *shares, struct erg_snapshot *snapshot,
                  const struct command_state *command);

/* NULL for a device that the last snapshot did not have. */
struct device_share *shares_find(const struct shares *shares, const char *id);

/* The devices' `energy_j` will start from 0 again. What was learnt of their power stays. */
void shares_restart(struct shares *shares);

void shares_release(struct shares *shares);

/* The word for `share_method`. */
const char *share_method_of(const struct device_share *share);

/* Whether `part` has a sensor of its own for a piece of what `holder` draws. */
bool device_is_measured_within(const struct erg_device *part, const struct erg_device *holder);
