/* What a client has gained since the sample before, and clients in groups. All outputs use these.
 */
#pragma once

#include <math.h>

#include "model/device.h"

/* What a client or a group has used over some time. Each figure is NaN where it is unknown. */
struct consumption {
    double energy_j;
    double cpu_energy_j; /* of whole processes */
    double busy_s;
};

#define UNKNOWN_CONSUMPTION ((struct consumption){NAN, NAN, NAN})

/* The sum is NaN only if both are. */
static inline double add_known(double sum, double part)
{
    if (isnan(sum))
        return part;
    return isnan(part) ? sum : sum + part;
}

void consumption_add(struct consumption *sum, struct consumption part);

/* Gives how far the client's totals have grown beyond `counted`, and moves `counted` up to them. */
struct consumption client_gain(const struct erg_values *client, struct consumption *counted);

/* The same for one of a device's `corrections`. Its joules can be negative. */
struct consumption correction_gain(const struct erg_values *correction);

enum grouping {
    GROUP_NONE,
    GROUP_PROCESS,
    GROUP_USER,
    GROUP_JOB,
    GROUP_POD,
    GROUPING_COUNT
};

extern const char *const GROUPING_NAMES[GROUPING_COUNT];

/* Its PID; else minus its PID on the host; else 0. */
double client_process(const struct erg_values *client);

/* Gives the number or name of its group, which may be kept in `room`, or NULL if that is unknown.
 */
const char *client_group_key(const struct erg_values *client, enum grouping grouping,
                             struct short_text *room);

struct group_member {
    const struct erg_values *values;
    const struct erg_device *device;
    struct consumption gain;
};

typedef ARRAY(struct group_member) group_members;

struct client_group {
    const char *key;
    size_t first; /* the place of its first member among all the clients */
    group_members members;
    struct erg_values sums; /* empty until client_group_add_up() */
};

typedef ARRAY(struct client_group) client_groups;

/*
 * Groups and members keep the order of the clients. Those whose user, job or pod is unknown make
 * one group, whereas each client of an unknown process stands alone. The arena may fail.
 */
client_groups group_clients(const group_members *clients, enum grouping grouping,
                            struct arena *arena);

/* Puts the members' sum of a metric, under each of its names, in `sums`. It may reorder them. */
void client_group_add_up(struct client_group *group, enum metric metric);

/* The sum of the members' gains. */
struct consumption client_group_gain(const struct client_group *group);
