#include "run/sampler_process/server.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/os/self.h"
#include "base/parse.h"
#include "run/sampler_process/wire.h"
#include "run/sampler_thread.h"

/* Three descriptors, each plus 1 as two may be -1, then the socket's path. */
#define SAMPLER_VARIABLE "ERGTOP_READER"

/* A run that has been stopped for long is dropped, and connects again when it goes on. */
enum {
    LONGEST_BACKLOG_BYTES = 16 << 20
};
/* Ranks that start or end together share a sample. */
static const int64_t SHORTEST_SAMPLE_GAP_NS = 5 * NS_PER_MS;

struct connection {
    int fd; /* -1 once it has closed */
    struct buffer backlog;
    int64_t requested_ns;
};

struct server {
    struct sampler_thread thread;
    struct server_files files;
    struct buffer greeting;
    ARRAY(struct connection) connections;
    int64_t sampled_ns;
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
    int64_t time_ns;
    ssize_t length;
    while ((length = recv(connection->fd, &time_ns, sizeof time_ns, MSG_DONTWAIT)) ==
           sizeof time_ns)
        connection->requested_ns = time_ns;
    if (length >= 0 || (errno != EAGAIN && errno != EINTR))
        drop(connection);
}

static void broadcast_snapshot(struct server *server)
{
    struct erg_snapshot *snapshot = sampler_thread_take(&server->thread);
    if (!snapshot)
        leave(server, EXIT_FAILURE);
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

static void pass_on_requests(struct server *server)
{
    int64_t requested_ns = INT64_MAX;
    ARRAY_KEEP(const struct connection, connection, &server->connections, connection->fd >= 0);
    ARRAY_EACH(const struct connection, connection, &server->connections)
        requested_ns = min_ns(requested_ns, connection->requested_ns);
    requested_ns = max_ns(requested_ns, server->sampled_ns + SHORTEST_SAMPLE_GAP_NS);
    sampler_hasten(server->thread.monitor->sampler, requested_ns);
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
    events[count] = (struct pollfd){.fd = server->thread.stream.fd, .events = POLLIN};
    events[count + 1] = (struct pollfd){.fd = server->files.listener, .events = POLLIN};
    poll(events, count + 2, -1);
    for (size_t i = 0; i < count; i++) {
        if (events[i].revents & ~POLLOUT)
            listen_to(&server->connections.items[i]);
        flush(&server->connections.items[i]);
    }
    bool has_snapshot = events[count].revents;
    if (has_snapshot)
        broadcast_snapshot(server);
    if (events[count + 1].revents)
        admit(server, accept(server->files.listener, NULL, NULL));
    free(events);
    return has_snapshot;
}

static void start(struct server *server, erg_monitor *monitor)
{
    const struct snapshot_stream *stream = &server->thread.stream;
    int error = sampler_thread_open(&server->thread, monitor);
    if (!error)
        wire_add_text(&server->greeting, MESSAGE_GREETING, stream->boot_id);
    else if (error == -EINVAL || monitor->root)
        wire_add_text(&server->greeting, MESSAGE_REFUSAL, stream->error);
    else
        wire_add_text(&server->greeting, MESSAGE_FAILURE, stream->error);
    admit(server, server->files.first_run);
    if (error || !server->connections.count)
        leave(server, EXIT_FAILURE);
    server->connections.items[0].requested_ns = INT64_MAX;
    broadcast_snapshot(server);
}

static _Noreturn void serve(erg_monitor *monitor, struct server_files files)
{
    struct server server = {.files = files};
    start(&server, monitor);
    for (bool is_idle = true;; is_idle = serve_once(&server)) {
        pass_on_requests(&server);
        if (!server.connections.count)
            leave(&server, EXIT_SUCCESS);
        if (is_idle)
            worker_start(server.thread.worker);
    }
}

static void exec_own_command_line(void)
{
    char program[PATH_MAX];
    struct buffer text = {0};
    self_add_arguments(&text);
    char **words = text.failed ? NULL : calloc(text.length + 1, sizeof *words);
    size_t count = 0;
    for (size_t at = 0; words && at < text.length; at += strlen(text.bytes + at) + 1)
        words[count++] = text.bytes + at;
    if (count && self_find_own_file(program) == 0)
        execv(program, words);
    free(words);
    buffer_release(&text);
}

/* Carries the files across an exec, and returns only if that fails. */
static void restart_as_sampler(struct server_files files)
{
    const int fds[] = {files.lock, files.listener, files.first_run};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fcntl(fds[i], F_SETFD, 0);
    struct short_text value =
        short_text("%d %d %d %s", fds[0] + 1, fds[1] + 1, fds[2] + 1, files.socket_path);
    /* Without the variable, the new process would run the command a second time. */
    if (*value.text && setenv(SAMPLER_VARIABLE, value.text, true) == 0)
        exec_own_command_line();
}

_Noreturn void server_run(erg_monitor *monitor, struct server_files files)
{
    detach(files);
    /* If the program's file has gone, a sampler that may crash is better than none. */
    if (self_needs_exec_after_fork())
        restart_as_sampler(files);
    serve(monitor, files);
}

static bool scan_descriptor(const char **cursor, int *fd)
{
    uint64_t number;
    if (!scan_u64(cursor, &number) || number > INT_MAX)
        return false;
    *fd = (int)number - 1;
    return true;
}

void server_resume(erg_monitor *monitor)
{
    const char *text = self_needs_exec_after_fork() ? getenv(SAMPLER_VARIABLE) : NULL;
    struct server_files files;
    if (!text || !scan_descriptor(&text, &files.lock) || !scan_descriptor(&text, &files.listener) ||
        !scan_descriptor(&text, &files.first_run))
        return;
    files.socket_path = text_skip_blanks(text);
    detach(files);
    serve(monitor, files);
}
