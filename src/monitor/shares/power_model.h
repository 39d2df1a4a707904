/*
 * A device's power as its idle draw, plus each party's load times that party's own watts.
 *
 * Intervals in which the same parties worked are added up into one "mix", so that it does not
 * matter if the figure for load lags behind that for power. The watts are fitted to the mixes and
 * to the calmest stretch seen, and each mix's energy is then split by those watts. So what is
 * learnt late, such as the idle draw after a job, applies to all time that is still open.
 */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "monitor/shares/beat.h"

/* A party is a client, or a group of clients, that has one figure for its watts. */
enum party {
    PARTY_HIDDEN,          /* work of no listed client */
    PARTY_UNKNOWN,         /* clients without a figure for their load */
    PARTY_COMMAND_UNKNOWN, /* the same, of the command */
    PARTY_COMMAND_UNSEEN,  /* processes that it may have run between two samples */
    PARTY_COMMAND,
    PARTY_CROWD, /* the clients for which there is no party of their own */
    PARTY_FIRST_SINGLE,
    PARTY_COUNT = PARTY_FIRST_SINGLE + 5,
    PARTY_IDLE = PARTY_COUNT, /* has a load of 1 at all times */
    TERM_COUNT
};

#define PARTY_BIT(party) (1U << (party))
/* These have no figure for their load. They get the "remainder", which the others leave over. */
#define PARTIES_BY_REMAINDER                                                                       \
    (PARTY_BIT(PARTY_UNKNOWN) | PARTY_BIT(PARTY_COMMAND_UNKNOWN) | PARTY_BIT(PARTY_COMMAND_UNSEEN))

/* The loads and the energy of some intervals, added up. */
struct time_sums {
    double span_s;
    double blind_s;    /* in which the device gave no load of its own */
    double full_s;     /* in which it was fully busy */
    double measured_s; /* that the joules cover */
    double joules;
    double excess_s; /* the device's busy time less its clients'; lag can make it negative */
    double busy_s[PARTY_COUNT];
    /* For a party that goes by the remainder: the number of its processes, times the time. */
    double process_s[PARTY_COMMAND];
    /* Squares weighted by time, which show how far the power varies beyond the load. */
    double power_squares;
    double load_squares;
};

/* The busy time of the clients that have a figure for it. */
double sums_listed_s(const struct time_sums *sums);

/* All the time in which the same parties worked. */
struct mix {
    unsigned parties; /* with PARTY_IDLE for time in which the device was quiet */
    struct time_sums seen;
    struct time_sums open; /* whose split can still be revised */
};

/* Intervals in a row with the same load and power. */
struct stretch {
    unsigned parties;
    unsigned count;
    struct time_sums sums;
    double lead_w; /* of its latest readings over its mean, added up */
};

struct model_interval {
    unsigned parties; /* that are at work, or may be */
    struct time_sums sums;
    double watts;         /* NaN if unknown */
    double late_hidden_s; /* hidden work of earlier intervals, which this one confirms */
    double open_ratio;    /* how much of it is to be shared out */
    bool is_apart;        /* the command is not at work; without a command, no client is */
    bool has_load;        /* of the device's own */
    bool may_be_calm;     /* enough is known of its load for it to join a stretch */
};

struct model_traits {
    double quiet_load;  /* below this the device counts as idle */
    double usual_range; /* what full load adds, in units of the idle draw, on such devices */
    double limit_w;     /* these two are 0 if unknown */
    double twin_idle_w; /* of another device of the same name */
    double period_s;    /* of the sensor; 0 if unknown */
    double jitter_s;    /* by how much the time of an interval's energy can be off */
    double step_j;      /* of a counter that is coarse; else 0 */
    double linger_s;    /* for how long a client's work can show after it has gone */
    bool may_beat;      /* its counter is read so seldom that its period cannot be seen */
    bool is_cpu;        /* so all loads are exact, and of the same time */
    bool may_hide_work; /* the device has no load of its own, and not all clients can be seen */
    bool hides_clients; /* it has a load of its own, and neither lists all clients nor times any */
    bool samples_load;  /* the driver only notes now and then who is running */
};

/* The load that no listed client explains. It can be told only while each client has a load. */
struct hidden_load {
    bool is_known;
    double least;
    double most;
    double busy_s; /* these three are of the latest such intervals in a row */
    double span_s;
    bool is_apart;
};

enum idle_source {
    IDLE_ASSUMED,
    IDLE_FITTED,
    IDLE_SEEN
};

/* All zeroes has seen nothing. */
struct power_model {
    struct model_traits traits;
    ARRAY(struct mix) mixes;
    struct stretch present;
    struct stretch calmest;
    struct hidden_load hidden;
    struct beat beat;
    double latest_w;
    double lowest_w; /* over any time, steady or not; 0 before one */
    double lowest_s; /* that time */

    /* The result of the latest fit. */
    double watts[TERM_COUNT]; /* at a load of 1 */
    double covariance[TERM_COUNT][TERM_COUNT];
    double common_w; /* what a load of 1 is expected to add, whoever's it is */
    enum idle_source idle_source;
};

/* Joules for each party and for idle. Those that no party explains are PARTY_HIDDEN's. */
struct split {
    double joules[TERM_COUNT];
};

/* Adds up the parties whose bits are set. Idle is no party. */
double split_sum_j(struct split split, unsigned parties);

/* Learns from the interval, and adds PARTY_IDLE to a quiet one. Gives false without memory. */
bool model_add(struct power_model *model, struct model_interval *interval);

/* The idle draw cannot be above a mean power that the device has had. */
void model_bound_idle(struct power_model *model, double watts, double span_s);

/* Keeps only what does not depend on who worked. */
void model_forget_parties(struct power_model *model);

struct split model_split(const struct power_model *model, unsigned parties, struct time_sums sums);
struct split model_split_open(const struct power_model *model);

/* The busy time of no listed client, in the time that is open. */
double model_hidden_s(const struct power_model *model);

/* What the device draws now, less what the fit expects; NaN unless that is steady. */
double model_misfit_w(const struct power_model *model);

/* Half of a 95% interval for these parties' open energy, without the sensor's own error. */
double model_uncertainty_j(const struct power_model *model, unsigned parties, bool are_gone);

/* Makes the splits so far final, and forgets the parties that are `retired`. */
void model_close(struct power_model *model, unsigned retired);
