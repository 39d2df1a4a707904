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

int native_start_helper(struct os *os, const char *name)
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
