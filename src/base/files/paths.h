/* The names of the files that the user asks for. */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct file_path {
    char text[PATH_MAX]; /* empty if it is too long */
    bool is_own;         /* by %r or %p, each rank has another */
};

/* Replaces %h, %j, %s, %r, %p and %%. A name with any but the last gets its folders made. */
struct file_path path_prepare(const char *pattern);

/* Puts the tag before the name's last point. */
struct file_path path_tagged(const char *path, const char *tag);

/* Gives "a.json" for 0, then "a.ergtop-1.json" and so on. */
struct file_path path_numbered(const char *path, int number);

/* Whether it is a plain file that is not empty, and is not behind standard output or error. */
bool path_holds_data(const char *path);

/* The first number, from this one on, whose path holds none. */
int path_next_unused(const char *path, int number);
