/* A real command is not on a simulated machine, so a process of that machine stands in for it. */
#pragma once

#include "monitor/shares/process_set.h"

struct demo_process {
    struct process_set process_set;
    int place; /* among the clients, by their memory; a rank has its own */
    int pid;   /* 0 until it is chosen */
    double cpu_s;
};

struct demo_process demo_process_for_rank(int rank);
