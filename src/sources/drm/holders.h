/*
 * Finds the processes that have a GPU open, without looking at every descriptor of every process.
 *
 * A process that has not run has opened nothing, and its CPU clock says so in one cheap call. Of
 * those that ran, only one whose number of descriptors has changed is swept at once. Replacing a
 * descriptor keeps the number, so the others are swept too, each in its own turn. inotify on
 * /dev/dri cannot replace this, as it misses the nodes that containers have of their own.
 */
#pragma once

#include "base/array.h"
#include "base/os/process.h"

/* A replaced descriptor is found within this time, or at the next sample if that is later. */
#define HOLDERS_SWEEP_PERIOD_NS (INT64_C(25) * 1000000000)

struct tracked_process {
    int pid;      /* first, to be found by it */
    int fd_count; /* or the error that counting gave */
    uint64_t cpu_ns;
    int64_t sweep_due_ns;
    bool is_new;  /* it must be swept, whatever its clock says */
    bool has_run; /* since its last sweep */
    bool is_denied;
    bool is_listed;
    ARRAY(struct os_device_fd) gpu_fds;
};

/* All zeroes but `os` has seen nothing. */
struct holders {
    struct os *os;
    int misc_minor; /* above 0: the one node to look for, in place of DRM's */
    ARRAY(struct tracked_process) processes; /* by PID */
    struct last_pids last_pids;
    int64_t listing_due_ns;
    int listing_error;
    size_t denied_count; /* processes whose descriptors we may not see */
};

void holders_refresh(struct holders *holders, int64_t interval_ns);
void holders_release(struct holders *holders);
