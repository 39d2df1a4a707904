/* A real command is not on a simulated machine, so a process of that machine stands in for it. */
#pragma once

#include "monitor/shares/process_set.h"

struct stand_in {
    struct subject subject;
    int place; /* among the clients, by their memory; a rank has its own */
    int pid;   /* 0 until it is chosen */
    double cpu_s;
};

struct stand_in stand_in_for_rank(int rank);
