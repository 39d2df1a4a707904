/* Reading small files, such as those of sysfs, through an os. Failure is a negative errno. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/os/os.h"
#include "base/text.h"

struct os_name {
    char text[OS_NAME_MAX];
};

typedef ARRAY(struct os_name) os_names;

/* A path that does not fit comes out empty, and so names no file. */
#define PATH(...) TEXT(__VA_ARGS__)

/* Terminates the text and returns its length. */
int os_read_text(struct os *os, const char *path, char *out, size_t size);

/* Adds as much of a large file as can be read, and stops at about `most_bytes`. */
void os_read_up_to(struct os *os, const char *path, size_t most_bytes, struct buffer *out);

/* These drop the trailing newline. An empty file is -ENODATA and a garbled one -EBADMSG. */
int os_read_line(struct os *os, const char *path, char *out, size_t size);
int os_read_u64(struct os *os, const char *path, uint64_t *value);
int os_read_i64(struct os *os, const char *path, int64_t *value);
int os_read_hex(struct os *os, const char *path, uint64_t *value);

bool os_file_says(struct os *os, const char *path, const char *line);
bool os_exists(struct os *os, const char *path);

/* A machine that has this folder is a Mac, be it real, saved or simulated. Any other is Linux. */
#define OS_MAC_SIGN "/System/Library/Frameworks/IOKit.framework"
bool os_is_mac(struct os *os);
bool os_is_linux(struct os *os);

/* The entries of a directory in natural order; none if it cannot be read. Free `.items`. */
os_names os_list_names(struct os *os, const char *path);

/* The same, one entry at a time. It frees itself after the last, so walk it to its end. */
struct os_walk {
    os_names names;
    size_t next;
    const char *name;
};

struct os_walk os_walk(struct os *os, const char *path);
bool os_walk_next(struct os_walk *walk);

/* Calls `visit` for each line of a file of any size, until it returns false. */
typedef bool os_line_fn(void *context, const char *line);
int os_each_line(struct os *os, const char *path, os_line_fn *visit, void *context);
