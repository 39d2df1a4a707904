/* No call here takes the flags, so an exec by another thread at that instant can inherit one. */
#include "base/os/descriptors.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

const char DESCRIPTORS_FOLDER[] = "/dev/fd";

static int set_flags(int fd, int flags)
{
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    fcntl(fd, F_SETFL, flags);
    return fd;
}

static int set_flags_of_both(const int fds[2], int flags)
{
    set_flags(fds[0], flags);
    set_flags(fds[1], flags);
    return 0;
}

int descriptors_open_pipe(int fds[2], int flags)
{
    return pipe(fds) == 0 ? set_flags_of_both(fds, flags) : -1;
}

/* A connection that a listener accepts takes its O_NONBLOCK. */
int descriptors_open_socket(void)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    return fd < 0 ? -1 : set_flags(fd, O_NONBLOCK);
}

int descriptors_open_socket_pair(int fds[2])
{
    return socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0 ? set_flags_of_both(fds, O_NONBLOCK) : -1;
}
