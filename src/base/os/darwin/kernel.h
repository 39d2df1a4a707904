/* What XNU says of its processes, as it says it. Failure is a negative errno. */
#pragma once

#include <limits.h>

#include "base/os/os.h"

enum {
    KERNEL_NAME_LENGTH = 16
};

/* This much is told of any user's process. */
struct kernel_process {
    char name[KERNEL_NAME_LENGTH + 1]; /* cut */
    int parent_pid;
    unsigned real_uid;
    bool has_ended;
    uint64_t start_us;
};

struct kernel_usage {
    uint64_t own_ticks;
    uint64_t children_ticks; /* of those that it has waited for */
    uint32_t tick_numerator; /* a tick is this fraction of a nanosecond: 125/3 on an M1 */
    uint32_t tick_denominator;
    uint64_t program_id;
};

int kernel_read_process(int pid, struct kernel_process *process);
int kernel_read_program_path(int pid, char path[PATH_MAX]);

/* These two are refused for another user's process. The second gives KERN_PROCARGS2's length. */
int kernel_read_usage(int pid, struct kernel_usage *usage);
int kernel_read_arguments(int pid, char *out, size_t size);

/* Gives their count. Free *pids in any case. */
int kernel_list_pids(int **pids);

int kernel_read_boot_id(char out[OS_NAME_MAX]);
