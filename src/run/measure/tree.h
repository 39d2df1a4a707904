/* A process and its descendants. An orphan stays in the tree, and so does one that is adopted. */
#pragma once

#include "base/os/process.h"
#include "monitor/shares/process_set.h"

struct tree_process {
    int pid; /* first, to be found by it */
    int parent_pid;
    uint64_t inode; /* of its directory; a change may mean that the PID has been given out again */
    uint64_t start_time;
    uint64_t cpu_ns;
    bool is_known;
    bool is_listed;
    bool is_member;
    bool has_ended;
    bool hides_cpu;
    bool is_helper;
};

struct tree_departure {
    int pid; /* first, to be found by it */
    int64_t noticed_ns;
};

/* Whoever follows the tree. All zeroes is nobody. */
struct tree_keeper {
    int adopter_pid; /* the root's parent, if the orphans go to it; else 0 */
    bool (*is_helper)(void *context, int pid); /* a child of the adopter that is no orphan */
    void (*see_member)(void *context, int pid, const char *name); /* at each look */
    void *context;
};

struct tree {
    struct process_set process_set;
    struct os *os;
    int root_pid;
    uint64_t root_start_time;
    struct tree_keeper keeper;             /* set it once the tree is open */
    ARRAY(struct tree_process) processes;  /* the machine's, by PID, and some that have gone */
    ARRAY(struct tree_departure) departed; /* members that a sample may still name, oldest first */
    int64_t sampled_ns;                    /* of the latest sample */
    struct last_pids last_pids;
    int64_t looked_ns;
    int64_t listed_ns;
    bool has_unread_member; /* in the latest look */
    uint64_t reaped_cpu_ns; /* of the members that have taken leave */
    uint64_t members_cpu_ns;
    double cpu_s; /* NaN once a member has hidden its time */
};

/* With `is_running`, the CPU time that the processes have used already does not count. */
void tree_open(struct tree *tree, struct os *os, int root_pid, bool is_running);

/* Takes the last CPU time of a child of the adopter that has ended, before it is reaped. */
void tree_take_leave(struct tree *tree, int pid);

/* Looks again, and gives a running member that is not `own_pid` or its child; else 0. */
int tree_find_survivor(struct tree *tree, int own_pid);

void tree_close(struct tree *tree);
