/*
 * The Linux os: helper programs, for a library that cannot be trusted in this process.
 *
 * This may be someone else's process, with threads and children of its own. So a helper is a
 * program, not a fork, and it detaches itself at once. From then on the socket is the only tie:
 * nothing here waits for a helper or signals it, and it ends when the socket closes.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/posix/native.h"
#include "base/os/self.h"

/* These two give a positive errno, as posix_spawn does. */
static int plan_streams(posix_spawn_file_actions_t *actions, int socket_fd)
{
    int error = posix_spawn_file_actions_adddup2(actions, socket_fd, STDIN_FILENO);
    for (int fd = STDOUT_FILENO; !error && fd <= STDERR_FILENO; fd++)
        error = posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_WRONLY, 0);
    return error;
}

static int plan_signals(posix_spawnattr_t *attributes)
{
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_setsigmask(attributes, &none);
    posix_spawnattr_setsigdefault(attributes, &all);
    return posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
}

static int spawn(char *path, int socket_fd)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    pid_t pid = 0;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    int error = plan_streams(&actions, socket_fd);
    if (!error)
        error = plan_signals(&attributes);
    if (!error)
        error = posix_spawn(&pid, path, &actions, &attributes, (char *[]){path, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    /* The program's own handler may reap it first, which does no harm. */
    while (!error && waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    return -error;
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
