/* What the files of the native os share, on every platform. */
#pragma once

#include <limits.h>

#include "base/os/os.h"

struct native {
    struct os os;
    char root[PATH_MAX - OS_PATH_MAX]; /* without a trailing slash, so empty for this machine */
    bool is_this_machine;              /* there is no root, or it has the real /sys */
    /* Says which character device the entry of a folder of descriptors is. */
    int (*identify)(struct os *os, int directory_fd, const char *name,
                    struct os_device_fd *descriptor);
};

/* Puts the root in front of `path`, and returns `out`. */
const char *native_path(const struct os *os, const char *path, char out[PATH_MAX]);

int native_read_file(struct os *os, const char *path, size_t offset, void *out, size_t size);
int native_list_directory(struct os *os, const char *path, os_entry_fn *visit, void *context);

/* These fill in their parts of the table as for a saved tree. */
void native_attach_processes(struct os *os);
void native_attach_drivers(struct os *os);

/* Only Linux has helper programs. */
int native_start_helper(struct os *os, const char *name);

/* Each platform defines the rest. */

/* Completes the table, by what the root turns out to be. */
void native_attach_platform(struct os *os);

/* Lists an open directory, which stays open. */
int native_list(int directory_fd, os_entry_fn *visit, void *context);

/* The file of a loaded library, links resolved; false if it has none. */
bool native_locate_library(void *handle, char path[PATH_MAX]);
