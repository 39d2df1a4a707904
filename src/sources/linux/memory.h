/* Main memory and swap, from /proc/meminfo. */
#pragma once

#include "base/os/os.h"

/* Each is NaN where unknown. */
struct main_memory {
    double total_bytes;
    double available_bytes;
    double swap_total_bytes;
    double swap_free_bytes;
};

int main_memory_read(struct os *os, struct main_memory *memory);
