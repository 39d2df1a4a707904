#include "cli/serve/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/output.h"
#include "base/parse.h"

enum {
    HOST_MAX = 256,
    PORT_MAX = 8
};

/* Gives the port, or -1. A host with colons of its own must be in brackets. */
static int split(const char *address, char host[HOST_MAX])
{
    const char *colon = strrchr(address, ':');
    if (!colon)
        return -1;
    int port = parse_numbered(colon + 1, "", ""), length = (int)(colon - address);
    bool has_brackets = length > 2 && *address == '[' && colon[-1] == ']';
    bool fits = has_brackets ? text_format(host, HOST_MAX, "%.*s", length - 2, address + 1)
                             : text_format(host, HOST_MAX, "%.*s", length, address);
    return fits && port <= UINT16_MAX && !strpbrk(host, has_brackets ? "[]" : "[]:/") ? port : -1;
}

/* Gives the socket, or a negative errno. Its connections inherit TCP_NODELAY. */
static int listen_at(const struct addrinfo *place)
{
    int on = 1, fd = socket(place->ai_family, place->ai_socktype, place->ai_protocol);
    if (fd < 0)
        return -errno;
    if (fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 && fcntl(fd, F_SETFL, O_NONBLOCK) == 0 &&
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
        bind(fd, place->ai_addr, place->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int error = errno;
    close(fd);
    return -error;
}

static struct short_text describe(int fd)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[HOST_MAX] = "", port[PORT_MAX] = "";
    getsockname(fd, (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return short_text(bound.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

int listener_open(struct listener *listener, const char *address)
{
    char host[HOST_MAX];
    int port = split(address, host);
    if (port < 0)
        return REFUSE_WITH(
            "option '--listen' needs HOST:PORT, such as 127.0.0.1:9835, [::1]:9835 or :9835, "
            "not '%s'",
            address);
    struct addrinfo *places;
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int error = getaddrinfo(*host ? host : "0.0.0.0", TEXT("%d", port), &hints, &places);
    if (error)
        return FAIL_WITH("cannot listen on %s: %s", address, gai_strerror(error));
    int fd = listen_at(places);
    freeaddrinfo(places);
    if (fd < 0)
        return FAIL_WITH(
            "cannot listen on %s: %s%s", address, strerror(-fd),
            fd == -EADDRINUSE ? "; stop what uses the port, or name another with --listen" : "");
    *listener = (struct listener){fd, describe(fd)};
    return EXIT_SUCCESS;
}
