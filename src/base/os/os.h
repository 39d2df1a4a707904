/*
 * The one door to the machine. Sources see only this table, so the same code runs on the real
 * system, under another root, on a capture and on the simulator.
 *
 * Paths are absolute and know nothing of the root. Every call may come from any thread, and one
 * that can fail returns a negative errno.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    OS_PATH_MAX = 512,
    OS_NAME_MAX = 96
};
enum {
    MISC_MAJOR = 10,
    DRM_MAJOR = 226,
    ACCEL_MAJOR = 261
};
enum os_file_type {
    OS_FILE,
    OS_DIRECTORY
};

struct os;

/* A character device that a process has open. */
struct os_device_fd {
    int fd;
    unsigned major;
    unsigned minor;
};

/* Device nodes that are named by a prefix and their minor number. */
struct node_kind {
    const char *prefix; /* below /dev */
    unsigned major;
    unsigned first_minor; /* of two kinds with one major, the higher comes first */
};

/* Which lines of some files a capture may hold. */
struct line_rule {
    const char *files;    /* a pattern */
    const char *lines[2]; /* by how they start */
    bool keep;            /* only these; else all but these */
    bool ends_at_address; /* The file is cut before a word such as "user@host". */
};

/* What a source tells the layers below it of its driver's files. All of it is optional. */
struct driver_files {
    struct node_kind nodes[3];
    const char *granted_nodes[2]; /* patterns of those that a batch system may withhold */
    struct line_rule private_lines[2];
};

/* Gives each source's in turn, and then NULL. */
typedef const struct driver_files *driver_files_fn(size_t index);

/* A question for a driver. `ask` makes the ioctls on the open node, and returns the reply's size.
 */
struct os_query {
    const char *node;
    const char *name; /* a capture keeps the reply under it */
    int (*ask)(struct os *os, int handle, void *reply, size_t size);
};

struct os_perf_event {
    uint32_t pmu_type;
    uint64_t config;
    int cpu;
};

struct os_library {
    void *handle;
    char path[OS_PATH_MAX]; /* of the file, links resolved; after a failure, the loader's message */
};

typedef void os_function(void);
typedef void os_entry_fn(void *context, const char *name, uint64_t inode);
typedef void os_device_fd_fn(void *context, const struct os_device_fd *descriptor);

struct os {
    /* Files. `resolve` follows links and returns an os_file_type. */
    int (*read)(struct os *os, const char *path, size_t offset, void *out, size_t size);
    int (*list)(struct os *os, const char *path, os_entry_fn *visit, void *context);
    int (*resolve)(struct os *os, const char *path, char out[OS_PATH_MAX]);
    /* Optional: until told otherwise, this thread will read the same few files again and again. */
    void (*keep_files_open)(bool wanted);

    /* Processes. The first two give -ENOTSUP where there is no cheap way to know. */
    int (*process_cpu_ns)(struct os *os, int pid, uint64_t *cpu_ns);
    int (*count_fds)(struct os *os, int pid);
    int (*list_device_fds)(struct os *os, int pid, os_device_fd_fn *visit, void *context);
    int (*identify_fd)(struct os *os, int pid, struct os_device_fd *descriptor);
    driver_files_fn *driver_files; /* needed to identify descriptors in a saved tree */
    int (*user_name)(struct os *os, unsigned uid, char out[OS_NAME_MAX]);

    /* Drivers. A perf group is read through its leader; the first event has leader -1. */
    int (*query)(struct os *os, const struct os_query *query, void *reply, size_t size);
    int (*ioctl)(struct os *os, int handle, unsigned long request, void *argument);
    int (*perf_open)(struct os *os, const struct os_perf_event *event, int leader);
    int (*perf_read)(struct os *os, int leader, uint64_t *words, size_t size);
    void (*perf_close)(struct os *os, int handle);

    /* Vendors' libraries. Optional: an os without them has none. */
    int (*open_library)(struct os *os, const char *name, struct os_library *library);
    os_function *(*find_function)(struct os *os, const struct os_library *library,
                                  const char *name);
    void (*close_library)(struct os *os, struct os_library *library);
    /* Only while capturing: saves a library's reply. A replay has it as the file `path`. */
    void (*save_reply)(struct os *os, const char *path, const void *reply, size_t size);

    /* Helper programs, for a library that is unsafe in this process. Optional, likewise. */
    int (*start_helper)(struct os *os, const char *name);

    /* Time. Readings are stamped with `reading_ns`, which differs from `now_ns` in a replay. */
    int64_t (*now_ns)(struct os *os);
    int64_t (*reading_ns)(struct os *os);
    int64_t (*wall_ns)(struct os *os);
    int64_t (*suspended_ns)(struct os *os); /* how long the whole machine has slept since boot */
    /* Gives -EINTR if `wake_fd` becomes readable first. */
    int (*wait_until)(struct os *os, int64_t deadline_ns, int wake_fd);
    /* Optional: the devices are about to be read for a sample. */
    void (*begin_reads)(struct os *os);

    void (*destroy)(struct os *os);

    /* A wrapper starts as a copy of what it wraps, so the calls that it keeps find their state. */
    void *state;
    atomic_int references;
    bool simulated;
    bool is_replay;
    bool hides_processes; /* /proc leaves some out: a container, or hidepid */
    bool foreign_pids;    /* drivers number processes otherwise than this /proc does */
};

/* The machine under `root`, or this one for NULL. Defined once for each platform. */
int os_open_native(const char *root, struct os **os);

/* A worker that is left behind in a driver still needs its os, hence the count. */
struct os *os_retain(struct os *os);
void os_release(struct os *os);

/* Makes `wrapper` a copy of `inner` with a count of its own. */
void os_inherit(struct os *wrapper, const struct os *inner);

/* For a handle that `start_helper` gave. */
void helper_ask(int handle);
/* One whole message; -EAGAIN if none comes in that much real time, -EPIPE after the last. */
int helper_hear(int handle, char *out, size_t size, int64_t patience_ns);
void helper_stop(int handle);
