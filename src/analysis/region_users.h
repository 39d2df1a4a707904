/*
 * Decides which GPUs a process's regions get energy from: those that the samples show it on. Of the
 * processes on one GPU, those at work come before those that only hold it open.
 */
#pragma once

#include "model/marks.h"
#include "model/snapshot.h"

/* A sample names a process a while after it began to use a GPU, so its marks wait this long. */
#define REGION_USERS_DELAY_NS (2 * NS_PER_S)

struct marking_process {
    int pid; /* first, to be found by it */
    struct time_range marks;
};

/* Any process that a GPU has listed. */
struct gpu_user {
    int pid; /* first, to be found by it */
    int64_t listed_ns;
    int64_t worked_ns; /* 0 if it was never seen to */
    bool lacks_load;
};

enum gpu_claim {
    CLAIM_GRANTED,
    CLAIM_WORKS_ELSEWHERE,
    CLAIM_OUTDONE /* by a process that makes more use of the GPU */
};

/* Of one GPU. All zeroes is empty. */
struct gpu_users {
    ARRAY(struct gpu_user) listed;
    bool has_had_user;
    /* Sums come in runs of one process, so the last answer mostly holds for the next. */
    struct {
        int pid;
        int64_t at_ns;
        enum gpu_claim claim;
    } last;
};

struct run_state;
struct run_device;

void region_users_add_sums(struct run_state *run, const mark_sums *sums);
void region_users_add_clients(struct run_state *run, struct run_device *device,
                              const struct erg_device *sampled);
void region_users_forget_before(struct run_state *run, int64_t time_ns);

enum gpu_claim region_users_judge(const struct run_state *run, struct run_device *device,
                                  const struct mark_sum *sum);
