#include "base/os/handover.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/os/clock.h"
#include "base/os/descriptors.h"
#include "base/text.h"

/* Only a giver that is stopped takes this long. */
static const int64_t PATIENCE_NS = 5 * NS_PER_S;

union descriptor_room {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

/* A name that starts with a NUL is in no file system. Gives the address's length. */
static socklen_t make_address(struct sockaddr_un *address, const char *name)
{
    size_t length = strnlen(name, HANDOVER_NAME_MAX - 1);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path + 1, name, length);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

int handover_open(struct handover *handover, const char *name)
{
    struct sockaddr_un address;
    socklen_t length = make_address(&address, name);
    *handover = (struct handover){.fd = descriptors_open_socket()};
    if (handover->fd < 0)
        return -errno;
    if (bind(handover->fd, (struct sockaddr *)&address, length) != 0 ||
        listen(handover->fd, SOMAXCONN) != 0) {
        int error = errno;
        close(handover->fd);
        return -error;
    }
    text_copy(handover->name, sizeof handover->name, name);
    return 0;
}

void handover_close(struct handover *handover)
{
    if (*handover->name)
        close(handover->fd);
    *handover->name = '\0';
}

/* Such a name has no permissions, so both sides ask the kernel who the other is. */
static struct handover_request identify_peer(int fd)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    bool is_known = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
    return (struct handover_request){fd, peer.pid, is_known && peer.uid == geteuid()};
}

bool handover_accept(const struct handover *handover, struct handover_request *request)
{
    int fd = *handover->name ? accept4(handover->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK) : -1;
    if (fd >= 0)
        *request = identify_peer(fd);
    return fd >= 0;
}

static void send_descriptor(int socket_fd, int pid, int given_fd)
{
    union descriptor_room room = {.bytes = {0}};
    room.header.cmsg_level = SOL_SOCKET;
    room.header.cmsg_type = SCM_RIGHTS;
    room.header.cmsg_len = CMSG_LEN(sizeof given_fd);
    memcpy(room.bytes + CMSG_LEN(0), &given_fd, sizeof given_fd);
    struct msghdr message = {.msg_iov = &(struct iovec){&pid, sizeof pid},
                             .msg_iovlen = 1,
                             .msg_control = &room,
                             .msg_controllen = sizeof room};
    sendmsg(socket_fd, &message, MSG_NOSIGNAL);
}

void handover_answer(const struct handover_request *request, int given_fd)
{
    if (given_fd >= 0 && request->is_same_user)
        send_descriptor(request->fd, request->pid, given_fd);
    close(request->fd);
}

static int receive_descriptor(int socket_fd, int *own_pid)
{
    int pid = 0, fd = -1;
    union descriptor_room room = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){&pid, sizeof pid},
                             .msg_iovlen = 1,
                             .msg_control = &room,
                             .msg_controllen = sizeof room};
    if (recvmsg(socket_fd, &message, MSG_CMSG_CLOEXEC) == sizeof pid &&
        room.header.cmsg_type == SCM_RIGHTS && room.header.cmsg_len == CMSG_LEN(sizeof fd))
        memcpy(&fd, room.bytes + CMSG_LEN(0), sizeof fd);
    *own_pid = pid;
    return fd;
}

static void await_answer(int socket_fd)
{
    struct pollfd event = {.fd = socket_fd, .events = POLLIN};
    int64_t deadline_ns = clock_monotonic_ns() + PATIENCE_NS, left_ns = PATIENCE_NS;
    while (left_ns > 0 && poll(&event, 1, (int)(left_ns / NS_PER_MS)) < 0 && errno == EINTR)
        left_ns = deadline_ns - clock_monotonic_ns();
}

/* Another user's answer is awaited too, so that it can tell who it was that it turned away. */
int handover_ask(const char *name, int *own_pid)
{
    struct sockaddr_un address;
    socklen_t length = make_address(&address, name);
    int socket_fd = *name ? descriptors_open_socket() : -1, fd = -1;
    if (socket_fd < 0)
        return -1;
    if (connect(socket_fd, (struct sockaddr *)&address, length) == 0) {
        await_answer(socket_fd);
        if (identify_peer(socket_fd).is_same_user)
            fd = receive_descriptor(socket_fd, own_pid);
    }
    close(socket_fd);
    return fd;
}

uint64_t handover_pid_namespace(int pid)
{
    struct stat status;
    return stat(pid ? TEXT("/proc/%d/ns/pid", pid) : "/proc/self/ns/pid", &status) == 0
               ? status.st_ino
               : 0;
}
