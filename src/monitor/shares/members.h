/* The clients that a device has, or has lately had, and whose they are. */
#pragma once

#include "monitor/shares/process_set.h"
#include "monitor/shares/work.h"

enum {
    IDENTITY_TEXTS = 5
};

/* What a client was given in each interval, by the fit as it then stood. */
struct stake {
    enum party party;
    double joules;
    double weight_s; /* by which it takes part in a revision of its party's energy */
};

/* A consumer as it is remembered from one interval to the next. */
struct member {
    uint64_t key;
    struct consumer *consumer; /* in the present interval; NULL if it is not listed */
    /* On the list's clock. */
    double came_s; /* minus infinity if it was there from the first */
    double listed_s;
    double gone_s; /* when it was first missed */
    double worked_s;

    /* Who it is, kept for when it has gone. */
    int pid;
    bool has_host_pid; /* and `pid` is that */
    char *texts[IDENTITY_TEXTS];

    bool is_commands;
    bool is_adopted; /* taken for the command's, though its PID does not say so */
    bool is_server;
    bool is_unwanted;
    bool has_had_load;
    bool is_neighbour;
    bool has_part;        /* its part has been known in some interval */
    struct stake by_load; /* its party is PARTY_HIDDEN until it has worked */
    struct stake by_remainder;
    double closed_j;
    double paid_j;
};

typedef ARRAY(struct member) members;

/* All zeroes has seen nothing. */
struct member_list {
    members members; /* by key */
    double now_s;    /* the sum of the intervals */
    double before_s; /* the same without the present one */
    double command_began_s;
    bool has_begun;
    bool command_holds; /* it has the device open, though no listed PID says so */
    bool command_has_held;
    bool command_is_named; /* the driver has given one of its PIDs */
    bool command_was_seen;
    bool adoption_is_unsure; /* more have come than it has processes */
};

/* Takes the next interval. `command` may be NULL. False without memory. */
bool member_list_follow(struct member_list *member_list, const struct work *work,
                        const struct process_set *command);

static inline bool member_is_listed(const struct member_list *member_list,
                                    const struct member *member)
{
    return member->listed_s == member_list->now_s;
}

/* Lists a correction for the member on the device. */
void member_correct(const struct member *member, enum metric metric, double joules,
                    struct erg_device *device);

/* Drops those that were last listed before then. */
void member_list_forget_before(struct member_list *member_list, double time_s);

void member_list_release(struct member_list *member_list);
