/*
 * The Linux os: helper programs, for a library that cannot be trusted in this process.
 *
 * This may be someone else's process, with threads and children of its own. So a helper is a
 * program, not a fork, and it detaches itself at once. From then on the socket is the only tie:
 * nothing here waits for a helper or signals it, and it ends when the socket closes.
 */
#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/posix/native.h"
#include "base/os/self.h"

static int spawn(char *path, int socket_fd)
{
    int pid = self_spawn(path, (char *[]){path, NULL}, environ, socket_fd, false);
    /* The program's own handler may reap it first, which does no harm. */
    while (pid > 0 && waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    return pid < 0 ? pid : 0;
}

static int start_helper(struct os *os, const char *name)
{
    (void)os;
    char path[PATH_MAX];
    int ends[2];
    int error = self_find_companion(name, path);
    if (error)
        return error;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -errno;
    error = spawn(path, ends[1]);
    close(ends[1]);
    if (!error)
        return ends[0];
    close(ends[0]);
    return error;
}

/* A helper that has gone shows in the next receive. */
static void ask_helper(struct os *os, int handle)
{
    (void)os;
    send(handle, "?", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static int hear_helper(struct os *os, int handle, char *out, size_t size, int64_t patience_ns)
{
    (void)os;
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
static void stop_helper(struct os *os, int handle)
{
    (void)os;
    shutdown(handle, SHUT_RDWR);
    close(handle);
}

void native_attach_helpers(struct os *os)
{
    os->start_helper = start_helper;
    os->ask_helper = ask_helper;
    os->hear_helper = hear_helper;
    os->stop_helper = stop_helper;
}
