/*
 * Paths that are written to. In a folder that everyone can write, such as /tmp, and in others'
 * folders there, another user's symbolic link gives EACCES: it could be aimed at any file of ours.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct destination {
    int folder_fd; /* for the caller to close */
    char name[NAME_MAX + 1];
    bool is_link; /* one that may be followed */
};

/* Gives a negative errno. */
int destination_find(const char *path, struct destination *found);

/* These fail as open(), mkdir() and unlink() do: -1 and errno. */
int destination_open(const char *path, int flags);
int destination_make_folder(const char *path, mode_t mode);
int destination_remove(const char *path);

/* Whether it is this user, root, or the user who ran sudo. */
bool destination_trusts(uid_t owner);
