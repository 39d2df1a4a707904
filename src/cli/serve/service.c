#include "cli/serve/service.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/os/self.h"
#include "base/output.h"
#include "base/parse.h"
#include "formats/write/prometheus.h"

enum {
    HOST_MAX = 256,
    PORT_MAX = 8
};

enum {
    STATUS_OK = 200,
    STATUS_NOT_FOUND = 404,
    STATUS_UNAVAILABLE = 503
};

/* Sampling has stopped once a sample is this much overdue. Hung drivers hold one up for less. */
static const double LONGEST_DELAY_S = 30;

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

/* For HOST:PORT. Gives an exit status, once it has said what is wrong. */
static int open_listener(struct service *service, const char *address)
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
    service->listener_fd = fd;
    service->address = describe(fd);
    return EXIT_SUCCESS;
}

static struct http_reply plain(int status, const char *text)
{
    return (struct http_reply){status, "text/plain", .text = text};
}

static struct http_reply answer(void *context, const char *path)
{
    struct service *service = context;
    if (!text_equal(path, "/metrics") && !text_equal(path, "/json") &&
        !text_equal(path, "/healthz"))
        return plain(STATUS_NOT_FOUND, "ergtop answers /metrics, /json and /healthz.\n");
    if (!service->has_sample)
        return plain(STATUS_UNAVAILABLE, "There is no sample yet.\n");
    if (text_equal(path, "/json"))
        return (struct http_reply){STATUS_OK, "application/json", "", service->json.bytes,
                                   service->json.length};
    double age_s = seconds_of(clock_monotonic_ns() - service->published_ns);
    if (text_equal(path, "/healthz"))
        return age_s < service->exporter.settings.interval_s + LONGEST_DELAY_S
                   ? plain(STATUS_OK, "ok\n")
                   : plain(STATUS_UNAVAILABLE, "Sampling has stopped.\n");
    service->scrape_count++;
    exporter_note_scrape(&service->exporter);
    buffer_clear(&service->ages);
    exporter_write_ages(&service->exporter, age_s, &service->ages);
    if (service->ages.failed)
        return plain(STATUS_UNAVAILABLE, "There is not enough memory.\n");
    return (struct http_reply){STATUS_OK, PROMETHEUS_CONTENT_TYPE, buffer_text(&service->ages),
                               service->metrics.bytes, service->metrics.length};
}

static const struct http_module *load_module(void)
{
    struct buffer error = {0};
    const struct http_module *module =
        self_load_module(HTTP_MODULE_FILE, HTTP_MODULE_SYMBOL, &error);
    if (!module)
        print_error("'serve' lacks its web server, which needs libevent: %s", buffer_text(&error));
    buffer_release(&error);
    return module;
}

static void run_server(void *job)
{
    struct service *service = job;
    service->module->run(service->server);
}

/* Gives 0 or a negative errno. The server takes the listener's socket. */
static int open_server(struct service *service, double idle_s)
{
    int error = waker_open(&service->stop);
    if (error)
        return error;
    struct http_settings settings = {
        service->listener_fd, service->stop.read_fd, ns_of(idle_s), answer, service,
        &service->mutex};
    service->server = service->module->open(&settings);
    if (service->server)
        return 0;
    error = errno ? -errno : -ENOMEM;
    waker_close(&service->stop);
    return error;
}

int service_open(struct service *service, const struct service_settings *settings)
{
    *service = (struct service){.module = load_module(), .mutex = PTHREAD_MUTEX_INITIALIZER};
    exporter_init(&service->exporter, &settings->exporter);
    if (!service->module)
        return EXIT_FAILURE;
    int status = open_listener(service, settings->address);
    if (status)
        return status;
    int error = open_server(service, settings->idle_s);
    if (error)
        close(service->listener_fd);
    else
        error = worker_create(run_server, NULL, service, &service->worker);
    if (error)
        return FAIL_WITH("cannot start the web server: %s", strerror(-error));
    worker_start(service->worker);
    return EXIT_SUCCESS;
}

int service_publish(struct service *service, struct erg_snapshot *snapshot)
{
    pthread_mutex_lock(&service->mutex);
    buffer_clear(&service->metrics);
    buffer_clear(&service->json);
    bool is_written = exporter_add(&service->exporter, snapshot, &service->metrics, &service->json);
    service->has_sample = is_written;
    service->published_ns = clock_monotonic_ns();
    pthread_mutex_unlock(&service->mutex);
    return is_written ? EXIT_SUCCESS : FAIL_WITH("%s", strerror(ENOMEM));
}

void service_close(struct service *service)
{
    if (service->worker) {
        waker_wake(&service->stop);
        worker_wait(service->worker, INT64_MAX, NULL);
        worker_dismiss(service->worker, clock_monotonic_ns() + NS_PER_S);
    }
    if (service->server) {
        service->module->close(service->server);
        waker_close(&service->stop);
    }
    buffer_release(&service->metrics);
    buffer_release(&service->json);
    exporter_release(&service->exporter);
    buffer_release(&service->ages);
    pthread_mutex_destroy(&service->mutex);
}
