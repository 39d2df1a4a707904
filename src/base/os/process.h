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

/* The PID that the kernel gave out last; 0 if it does not say. */
int process_read_last_pid(struct os *os);

/* Whether `pid` is `ancestor` or descends from it. */
bool process_descends_from(struct os *os, int pid, int ancestor);

/* The machine's name and the id of this boot; empty where unknown. */
void machine_read_host_name(struct os *os, char out[OS_NAME_MAX]);
void machine_read_boot_id(struct os *os, char out[OS_NAME_MAX]);
