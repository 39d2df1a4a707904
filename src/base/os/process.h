/* Facts about a process. Failure is a negative errno. */
#pragma once

#include "base/duration.h"
#include "base/os/os.h"

enum {
    NS_PER_TICK = NS_PER_S / 100, /* in /proc/PID/stat */
    PROCESS_NAME_MAX = 64,
    COMMAND_LINE_MAX = 4096
};

/* Stands in /proc/PID/stat for each of the times of a process that hides them. */
#define HIDDEN_TICKS "?"

struct process_status {
    char name[PROCESS_NAME_MAX];
    int parent_pid;
    bool ended;          /* a zombie */
    uint64_t start_time; /* in any unit; with the PID it names one process for good */
    uint64_t image;      /* changes with exec */
    bool hides_cpu;      /* as macOS does for other users; both times are then 0 */
    uint64_t cpu_ns;
    uint64_t children_cpu_ns; /* of those that it has waited for */
};

int process_read_status(struct os *os, int pid, struct process_status *status);
int process_read_uid(struct os *os, int pid, unsigned *uid);

/* The arguments joined by spaces, cut at COMMAND_LINE_MAX. */
int process_read_command_line(struct os *os, int pid, char out[COMMAND_LINE_MAX]);

/* The PID that the kernel had given out last, at the latest two looks; 0 if it did not say. */
struct last_pids {
    int latest;
    int earlier;
};

/*
 * Visits the processes that have started since the look before last, as a PID is given out a moment
 * before its process exists. `is_fresh` is for a PID that was given out since the last look. Gives
 * false if /proc must be listed instead, as it always must without `may_try`.
 */
typedef void new_process_fn(void *context, int pid, bool is_fresh);
bool process_find_new(struct os *os, struct last_pids *pids, bool may_try, new_process_fn *visit,
                      void *context);

/* Whether `pid` is `ancestor` or descends from it. */
bool process_descends_from(struct os *os, int pid, int ancestor);

/* The machine's name and the id of this boot; empty where unknown. */
void machine_read_host_name(struct os *os, char out[OS_NAME_MAX]);
void machine_read_boot_id(struct os *os, char out[OS_NAME_MAX]);
