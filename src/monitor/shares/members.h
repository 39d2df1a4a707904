/* The clients that a device has or has lately had, and which of them are the command's. */
#pragma once

#include "monitor/shares/work.h"

enum {
    /* A client that has gone can still be charged for this long, and goes on if it comes back. */
    MEMBER_MEMORY_S = 120,
    IDENTITY_TEXTS = 8
};

/* A member's part of a party's energy, added up over intervals by the fit as it then stood. */
struct stake {
    enum party party;
    double joules;
    double weight_s; /* if the party's energy is revised upwards, this decides its part */
};

/* For how long a GPU was held, and what it drew meanwhile. */
struct held {
    double seconds;
    double joules;
    double wasted_j; /* the part that it drew without work */
};

/* A client of a GPU, or a process on the CPUs, as it is remembered between intervals. */
struct member {
    uint64_t key; /* first, to be found by it */

    /* These are of the present interval. */
    struct erg_client *client; /* NULL if the driver has not given it */
    double load;               /* of the whole device; NaN if unknown */
    struct draw paid;          /* NaN if its part is unknown */
    double staked_j;           /* its work's energy, without revisions of earlier intervals */
    double held_now_j;
    double correction_j; /* what it was charged after it had gone, and has yet to be reported */

    /* These times are on the list's clock. */
    double came_s; /* minus infinity if it was there from the first */
    double listed_s;
    double gone_s;   /* when it was first missed */
    double worked_s; /* minus infinity if it never has */

    /* A correction needs these to name it once it has gone. */
    int pid;
    bool has_host_pid; /* and `pid` is that */
    char *texts[IDENTITY_TEXTS];
    uint64_t owner; /* a hash of its user, job and pod */

    bool is_commands;
    bool is_adopted; /* taken for the command's, though its PID does not say so */
    bool is_server;  /* its load is that of other clients */
    bool is_unwanted;
    bool has_had_load;
    bool is_neighbour;
    bool has_part;             /* its part has been known in some interval */
    struct stake by_load;      /* its party is PARTY_HIDDEN until it has worked */
    struct stake by_remainder; /* for time in which it had no figure for its load */
    double closed_j;           /* the part of its share that is final */
    double paid_j;             /* all that it has been charged */
    double corrected_j;        /* the part of that which corrections gave */

    bool holds;           /* when it was last listed */
    struct held held;     /* without what corrections gave, as the client may come back */
    struct held reported; /* as much of that as its own sums have given */
};

/* All zeroes has seen nothing. */
struct member_list {
    ARRAY(struct member) members; /* by key */
    double now_s;                 /* the sum of the intervals */
    double before_s;              /* the same without the present one */
    double command_began_s;
    bool has_begun;
    bool command_holds; /* it has the device open, though no listed PID says so */
    bool command_has_held;
    bool command_is_named; /* the driver has given one of its PIDs */
    bool command_was_seen;
    bool adoption_is_unsure; /* more clients have come than the command has processes */
};

/* Begins an interval. Its clients are then added, and member_list_follow() ends it. */
void member_list_advance(struct member_list *list, double span_s);

/* The first client with a key stands. These two give false without memory. */
bool member_list_add(struct member_list *list, uint64_t key, struct erg_client *client,
                     double load);
bool member_list_follow(struct member_list *list, const struct work *work);

/* NULL if there is none. */
struct member *member_list_find(const struct member_list *list, uint64_t key);

static inline bool member_is_listed(const struct member_list *list, const struct member *member)
{
    return member->listed_s == list->now_s;
}

/* Lists on the device what has yet to be reported of the member, if there is anything. */
void member_correct(struct member *member, struct erg_device *device);

/* Drops those that were last listed before then. */
void member_list_forget_before(struct member_list *list, double time_s);
