/*
 * Who a client's process is. A PID can pass to another process at any moment, so a source meets the
 * process, reads what the driver says of it, and then confirms that it is still the same one.
 */
#pragma once

#include "base/os/process.h"
#include "model/reading.h"
#include "sources/cgroup.h"

struct owner {
    int pid; /* first, to be found by it */
    struct process_status status;
    int64_t status_ns;
    bool in_tree; /* of the process that was asked for; an orphan stays in it */
    bool met;     /* since the last owners_forget_others() */

    bool described;
    int64_t described_ns;
    bool has_uid;
    unsigned uid;
    char user[OS_NAME_MAX];
    int named_parent_pid;
    char parent_name[PROCESS_NAME_MAX]; /* "" if it could not be read */
    char ancestors[128];                /* as in METRIC_ANCESTORS */
    char *command_line;
    struct membership membership;
};

struct owners {
    struct os *os;
    int only_pid;
    ARRAY(struct owner) list; /* by PID */
};

/* NULL if the process has gone. The result is good until the next owners_meet(). */
struct owner *owners_meet(struct owners *owners, int pid);

/* NULL if the process has gone or is another one by now. Also refreshes its name and CPU time. */
struct owner *owners_confirm(struct owners *owners, int pid);

/* Gives the client its PID, name, command line, user, job and CPU time. */
void owner_describe(const struct owner *owner, struct reading *reading, struct raw_client *client);

/* Ends a reading: forgets the processes that were not met in it. */
void owners_forget_others(struct owners *owners);
void owners_release(struct owners *owners);
