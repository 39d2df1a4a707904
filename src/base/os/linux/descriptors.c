#include "base/os/descriptors.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

const char DESCRIPTORS_FOLDER[] = "/proc/self/fd";

int descriptors_open_pipe(int fds[2], int flags)
{
    return pipe2(fds, O_CLOEXEC | flags);
}

int descriptors_open_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

int descriptors_open_socket_pair(int fds[2])
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, fds);
}
