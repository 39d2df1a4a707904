/* What a client has gained since the sample before, and clients in groups. All outputs use these.
 */
#pragma once

#include <math.h>

#include "model/snapshot.h"

/* What a client or a group has used over some time. Each figure is NaN where it is unknown. */
struct consumption {
    double energy_j;
    double cpu_energy_j; /* of whole processes */
    double busy_s;
    double held_s; /* a group's second on one GPU counts once, however many members hold it */
    double held_energy_j;
    double wasted_energy_j;
};

#define UNKNOWN_CONSUMPTION ((struct consumption){NAN, NAN, NAN, NAN, NAN, NAN})

/* The sum is NaN only if both are. */
static inline double add_known(double sum, double part)
{
    if (isnan(sum))
        return part;
    return isnan(part) ? sum : sum + part;
}

void consumption_add(struct consumption *sum, struct consumption part);

/* Sets each known figure under its metric. */
void consumption_describe(struct consumption used, struct erg_values *values);

/* Whether it is one of the devices whose `energy_j` add up to all that the GPUs drew. */
bool device_draws_as_gpu(const struct erg_snapshot *snapshot, const struct erg_device *device);

/* Whether it is a GPU whose draw is missing from this sample. */
bool device_misses_energy(const struct erg_snapshot *snapshot, const struct erg_device *device);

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
    GROUP_CONTAINER,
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
 * Groups and members keep the order of the clients. Those whose user, job, pod or container is
 * unknown make one group, whereas each client of an unknown process stands alone. The arena may
 * fail.
 */
client_groups group_clients(const group_members *clients, enum grouping grouping,
                            struct arena *arena);

/* Puts the members' sum of a metric, under each of its names, in `sums`. It may reorder them. */
void client_group_add_up(struct client_group *group, enum metric metric);

/* How much of one interval on one device has been counted for a group. All zeroes is none. */
struct held_once {
    uint64_t device; /* any number that changes with the device or the interval */
    double counted_s;
};

/* Gives what a member's time adds to that of the members before it. */
double held_once_s(struct held_once *once, uint64_t device, double held_s);

/* The sum of the members' gains. Those of one device must stand together. */
struct consumption client_group_gain(const struct client_group *group);

/* The same for all of a node's clients. Without any, what its sensors could tell is 0. */
struct consumption node_gain(const group_members *clients, double drawn_j, struct arena *arena);

/* Some members may lack a name that others have: one that only accounting has seen, or that began
 * before the node told it. */
const struct erg_values *client_group_best_named(const struct client_group *group,
                                                 enum metric name);
