/* A sparse file in memory that goes with its last user, so that no kill leaves it behind. */
#pragma once

#include "base/os/files.h"

struct memory_file {
    int fd;                 /* -1 if it could not be made */
    struct short_text path; /* by which the user's other processes open it, if it is for them */
    int remover_pid;        /* where a name outlives its process, the child that removes it; or 0 */
};

/* Making one for other processes may fork, so this process must then have no other thread. */
void memory_file_make(struct memory_file *file, const char *name, size_t size_bytes,
                      bool is_for_others);
void memory_file_close(struct memory_file *file);

/* These give a new descriptor for a file of that size, or -1. */
int memory_file_open(const char *path, size_t size_bytes);
int memory_file_open_own(const char *name, size_t size_bytes); /* one that this process holds */
int memory_file_open_ancestors(const char *name, size_t size_bytes); /* the nearest one's */

/* Passing the limit on a file's size would raise a signal. */
bool memory_file_may_have(size_t size_bytes);
