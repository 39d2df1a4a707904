#include "run/sampler_process/server.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/process.h"
#include "base/os/self.h"
#include "base/os/worker.h"
#include "run/sampler_process/restart.h"
#include "run/sampler_process/wire.h"

/* A run that has been stopped for long is dropped, and connects again when it goes on. */
enum {
    LONGEST_BACKLOG_BYTES = 16 << 20
};
/* Ranks that start or end together share a sample. */
static const int64_t SHORTEST_SAMPLE_GAP_NS = 5 * NS_PER_MS;

struct connection {
    int fd; /* -1 once it has closed */
    struct inbox inbox;
    struct buffer backlog;
    int64_t requested_ns;
};

struct server {
    erg_monitor *monitor;
    struct server_files files;
    struct buffer greeting;
    ARRAY(struct connection) connections;
    int64_t sampled_ns;

    struct worker *worker;
    struct waker arrived;
    struct erg_snapshot *snapshot; /* the worker's result; NULL after a failure */
};

static void detach(struct server_files files)
{
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    int nothing = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    self_close_other_files((int[]){files.lock, files.listener, files.first_run}, 3);
}

/* A thread that hangs in a driver can keep the process, and its files, from going. */
static _Noreturn void leave(const struct server *server, int status)
{
    if (server->files.listener >= 0)
        unlink(server->files.socket_path);
    close(server->files.lock);
    close(server->files.listener);
    ARRAY_EACH(const struct connection, connection, &server->connections)
        close(connection->fd);
    _exit(status);
}

static void drop(struct connection *connection)
{
    close(connection->fd);
    buffer_release(&connection->inbox.bytes);
    buffer_release(&connection->backlog);
    *connection = (struct connection){.fd = -1};
}

static void flush(struct connection *connection)
{
    struct buffer *backlog = &connection->backlog;
    if (connection->fd < 0 || !backlog->length)
        return;
    ssize_t sent =
        send(connection->fd, backlog->bytes, backlog->length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0)
        buffer_drop_start(backlog, (size_t)sent);
    if ((sent < 0 && errno != EAGAIN) || backlog->failed || backlog->length > LONGEST_BACKLOG_BYTES)
        drop(connection);
}

static void send_to(struct connection *connection, const struct buffer *messages)
{
    if (connection->fd >= 0)
        buffer_add_bytes(&connection->backlog, buffer_text(messages), messages->length);
    flush(connection);
}

/* A newcomer waits for a sample before it starts its command. */
static void admit(struct server *server, int fd)
{
    struct connection *connection = fd >= 0 ? ARRAY_PUSH(&server->connections) : NULL;
    if (!connection) {
        close(fd);
        return;
    }
    *connection = (struct connection){.fd = fd, .requested_ns = clock_monotonic_ns()};
    send_to(connection, &server->greeting);
}

static void listen_to(struct connection *connection)
{
    if (!inbox_fill(&connection->inbox, connection->fd)) {
        drop(connection);
        return;
    }
    for (struct message message; inbox_take(&connection->inbox, &message);) {
        if (message.type == MESSAGE_REQUEST && message.length == sizeof connection->requested_ns)
            memcpy(&connection->requested_ns, message.bytes, message.length);
    }
}

static void broadcast(struct server *server, struct erg_snapshot *snapshot)
{
    struct buffer message = {0};
    wire_add_snapshot(&message, snapshot);
    server->sampled_ns = snapshot->monotonic_ns;
    snapshot_free(snapshot);
    if (message.failed)
        leave(server, EXIT_FAILURE);
    ARRAY_EACH(struct connection, connection, &server->connections) {
        if (connection->requested_ns <= server->sampled_ns)
            connection->requested_ns = INT64_MAX;
        send_to(connection, &message);
    }
    buffer_release(&message);
}

static void fetch(void *argument)
{
    struct server *server = argument;
    erg_monitor_next(server->monitor, &server->snapshot);
    waker_wake(&server->arrived);
}

static void take_snapshot(struct server *server)
{
    worker_wait(server->worker, INT64_MAX, NULL);
    waker_clear(&server->arrived);
    if (!server->snapshot)
        leave(server, EXIT_FAILURE);
    broadcast(server, server->snapshot);
}

static void pass_on_requests(struct server *server)
{
    int64_t requested_ns = INT64_MAX;
    for (size_t i = server->connections.count; i--;) {
        if (server->connections.items[i].fd < 0)
            ARRAY_REMOVE(&server->connections, i);
        else
            requested_ns = min_ns(requested_ns, server->connections.items[i].requested_ns);
    }
    requested_ns = max_ns(requested_ns, server->sampled_ns + SHORTEST_SAMPLE_GAP_NS);
    sampler_hasten(server->monitor->sampler, requested_ns);
}

/* Gives whether a snapshot has been taken. */
static bool serve_once(struct server *server)
{
    size_t count = server->connections.count;
    struct pollfd *events = calloc(count + 2, sizeof *events);
    if (!events)
        leave(server, EXIT_FAILURE);
    for (size_t i = 0; i < count; i++) {
        const struct connection *connection = &server->connections.items[i];
        events[i] =
            (struct pollfd){connection->fd, POLLIN | (connection->backlog.length ? POLLOUT : 0), 0};
    }
    events[count] = (struct pollfd){.fd = server->arrived.read_fd, .events = POLLIN};
    events[count + 1] = (struct pollfd){.fd = server->files.listener, .events = POLLIN};
    poll(events, count + 2, -1);
    for (size_t i = 0; i < count; i++) {
        if (events[i].revents & ~POLLOUT)
            listen_to(&server->connections.items[i]);
        flush(&server->connections.items[i]);
    }
    bool has_snapshot = events[count].revents;
    if (has_snapshot)
        take_snapshot(server);
    if (events[count + 1].revents)
        admit(server, accept(server->files.listener, NULL, NULL));
    free(events);
    return has_snapshot;
}

static void keep_job(void *job)
{
    (void)job;
}

static void start(struct server *server)
{
    erg_monitor *monitor = server->monitor;
    int error = erg_monitor_start(monitor);
    if (!error)
        error = waker_open(&server->arrived);
    if (!error)
        error = worker_create(fetch, keep_job, server, &server->worker);
    char boot_id[OS_NAME_MAX] = "";
    const char *cause = *erg_monitor_error(monitor) ? erg_monitor_error(monitor) : strerror(-error);
    if (error) {
        wire_add_text(&server->greeting,
                      error == -EINVAL || monitor->root ? MESSAGE_REFUSAL : MESSAGE_FAILURE, cause);
    } else {
        machine_read_boot_id(monitor->os, boot_id);
        wire_add_text(&server->greeting, MESSAGE_GREETING, boot_id);
    }
    admit(server, server->files.first_run);
    if (error || !server->connections.count)
        leave(server, EXIT_FAILURE);
    server->connections.items[0].requested_ns = INT64_MAX;
    broadcast(server, sampler_take_baseline(monitor->sampler));
}

static _Noreturn void serve(erg_monitor *monitor, struct server_files files)
{
    struct server server = {.monitor = monitor, .files = files};
    start(&server);
    for (bool is_idle = true;; is_idle = serve_once(&server)) {
        pass_on_requests(&server);
        if (!server.connections.count)
            leave(&server, EXIT_SUCCESS);
        if (is_idle)
            worker_start(server.worker);
    }
}

_Noreturn void server_run(erg_monitor *monitor, struct server_files files)
{
    detach(files);
    /* If the program's file has gone, a sampler that may crash is better than none. */
    if (self_needs_exec_after_fork())
        restart_as_sampler(files);
    serve(monitor, files);
}

void server_resume(erg_monitor *monitor)
{
    struct server_files files;
    if (!self_needs_exec_after_fork() || !restart_find_files(&files))
        return;
    detach(files);
    serve(monitor, files);
}
