/* Sorts one interval's work on a device into the parties of its power model. */
#pragma once

#include "monitor/shares/members.h"

/* The command that is being measured, in one interval. */
struct command_phase {
    const struct process_set *process_set; /* NULL before its start */
    bool is_ending;                        /* in this interval */
    bool has_ended;                        /* before it */
    double within_ratio;                   /* the part of the interval in which it ran */
    double open_ratio;                     /* how much of the interval is to be shared out */
};

static inline bool command_is_running(const struct command_phase *command)
{
    return command && command->process_set && !command->has_ended;
}

/* All zeroes has seen nothing. */
struct parties {
    unsigned taken;   /* the single ones that have a client */
    unsigned working; /* in the interval before */
    /* The intervals in a row in which the device was busier than its clients. */
    unsigned excess_count;
    double excess_span_s;
    double unconfirmed_s;
    /* Of the latest interval without that. */
    double plain_load;
    double plain_w;
};

struct sorted_work {
    struct model_interval interval;
    /* For a party that goes by the remainder, or the hidden one: the only client that it can be. */
    struct member *sole[PARTY_COMMAND];
};

/* `command` is NULL unless one is measured. */
struct sorted_work parties_sort(struct parties *parties, struct member_list *member_list,
                                const struct work *work, const struct command_phase *command);
