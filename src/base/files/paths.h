/* The names of the files that the user asks for. */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct file_path {
    char text[PATH_MAX]; /* empty if it is too long */
    bool is_own;         /* by %r or %p, each rank has another */
};

/* Replaces %h, %r, %p and %%. A name with one of the first three gets its folder made. */
struct file_path path_prepare(const char *pattern);

/* Gives "a.json" for 0, then "a.ergtop-1.json" and so on. */
struct file_path path_numbered(const char *path, int number);
