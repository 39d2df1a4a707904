/* The Slurm job, the pod and the container that a process is in, from its cgroups. */
#pragma once

#include "base/os/os.h"
#include "model/values.h"
#include "sources/container_names.h"

enum {
    JOB_ID_MAX = 32,
    POD_UID_LENGTH = 36,
    CONTAINER_ID_LENGTH = 64
};

/* Each text is empty where it does not apply. */
struct membership {
    char job[JOB_ID_MAX];
    char opaque_job[JOB_ID_MAX]; /* the name that Slurm 26.05 gives the job's cgroup */
    char step[JOB_ID_MAX];
    char pod[POD_UID_LENGTH + 1];
    char container[CONTAINER_ID_LENGTH + 1];
    struct container_names names;
};

/* `membership` holds the process's last result, or zeroes. A failed read leaves it as it is. */
void membership_refresh(struct membership *membership, struct os *os, int pid);

void membership_describe(const struct membership *membership, struct erg_values *values);
