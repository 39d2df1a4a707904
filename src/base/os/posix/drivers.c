/* The native os: ioctls, vendors' libraries, and perf events and helpers but for starting them. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/posix/native.h"
#include "base/text.h"

enum {
    IOCTL_TRIES = 8
};

static int call_ioctl(struct os *os, int handle, unsigned long request, void *argument)
{
    (void)os;
    for (int tries = 1; ioctl(handle, request, argument) != 0; tries++) {
        if ((errno != EINTR && errno != EAGAIN) || tries == IOCTL_TRIES)
            return -errno;
    }
    return 0;
}

/* The node is not kept open: closing it later would wake a GPU that has fallen asleep since. */
static int ask_driver(struct os *os, const struct os_query *query, void *reply, size_t size)
{
    char full[PATH_MAX];
    int fd = open(native_path(os, query->node, full), O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return -errno;
    int result = query->ask(os, fd, reply, size);
    close(fd);
    return result;
}

/* A PMU number from a saved tree would name some unrelated PMU of this machine. */
static int refuse_perf_event(struct os *os, const struct os_perf_event *event, int leader)
{
    (void)os, (void)event, (void)leader;
    return -ENODEV;
}

static int read_perf_group(struct os *os, int leader, uint64_t *words, size_t size)
{
    (void)os;
    ssize_t length = read(leader, words, size);
    return length < 0 ? -errno : (int)length;
}

static void close_perf_event(struct os *os, int handle)
{
    (void)os;
    close(handle);
}

static int open_library(struct os *os, const char *name, struct os_library *library)
{
    /* This machine's library would tell of this machine's GPUs, not of a saved tree's. */
    if (!((const struct native *)os->state)->is_this_machine) {
        library->handle = NULL;
        text_format(library->path, sizeof library->path, "%s: not loaded for a saved tree", name);
        return -ENOENT;
    }
    char resolved[PATH_MAX];
    library->handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library->handle) {
        text_copy(library->path, sizeof library->path, dlerror());
        dlerror(); /* frees that text, which a thread that is never joined would keep */
        return -ENOENT;
    }
    bool found = native_locate_library(library->handle, resolved);
    text_copy(library->path, sizeof library->path, found ? resolved : name);
    return 0;
}

static os_function *find_function(struct os *os, const struct os_library *library, const char *name)
{
    (void)os;
    void *address = dlsym(library->handle, name);
    os_function *function;
    memcpy(&function, &address, sizeof function);
    return function;
}

static void close_library(struct os *os, struct os_library *library)
{
    (void)os;
    dlclose(library->handle);
}

/* A helper that has gone shows in the next receive. */
void helper_ask(int handle)
{
    send(handle, "?", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

int helper_hear(int handle, char *out, size_t size, int64_t patience_ns)
{
    if (patience_ns > 0)
        clock_wait_until(clock_monotonic_ns() + patience_ns, handle);
    ssize_t length = recv(handle, out, size, MSG_DONTWAIT);
    /* If it ended with a question unread, this error comes ahead of its last words. */
    if (length < 0 && errno == ECONNRESET)
        length = recv(handle, out, size, MSG_DONTWAIT);
    if (length < 0)
        return -errno;
    return length ? (int)length : -EPIPE;
}

/* A fork of this process may hold the socket too, so closing it is not enough. */
void helper_stop(int handle)
{
    shutdown(handle, SHUT_RDWR);
    close(handle);
}

void native_attach_drivers(struct os *os)
{
    os->query = ask_driver;
    os->ioctl = call_ioctl;
    os->perf_open = refuse_perf_event;
    os->perf_read = read_perf_group;
    os->perf_close = close_perf_event;
    os->open_library = open_library;
    os->find_function = find_function;
    os->close_library = close_library;
}
