/* An output is opened before the command starts, which may then write a file of the same name. */
#pragma once

#include <sys/stat.h>

#include "base/files/paths.h"

struct claim {
    struct file_path path; /* absolute, as a program with a plug-in may change its folder */
    struct stat status;
    bool is_of_file; /* and not of a device, a pipe or a standard stream */
};

void claim_take(struct claim *claim, const char *path, int fd);

/* Whether the name is still that of our file, which is empty or as it was. */
bool claim_holds(const struct claim *claim);

/* Whether another file has taken its place, or it has no name left. */
bool claim_is_displaced(const struct claim *claim, int fd);

/*
 * For one that no longer holds: swaps *fd for a new file, beside the other's if there is one, and
 * says so. Gives 0 or a negative errno.
 */
int claim_anew(struct claim *claim, int *fd);
