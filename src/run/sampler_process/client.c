#include "run/sampler_process/client.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/descriptors.h"
#include "base/os/privilege.h"
#include "base/os/self.h"
#include "run/sampler_process/server.h"
#include "sources/source.h"

enum {
    MOST_OWN_FAILURES = 3,
    ELECTION_TRIES = 200,
    FAREWELL_TRIES = 10,
    LONGEST_QUEUE = 1024
};

static void pause_briefly(void)
{
    clock_wait_until(clock_monotonic_ns() + NS_PER_MS, -1);
}

static bool is_private_folder(const char *path)
{
    struct stat status;
    mkdir(path, S_IRWXU);
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IRWXG | S_IRWXO));
}

/* A batch system may give each rank its own GPU, through the cgroup that access() obeys. */
static void add_granted_nodes(struct buffer *key)
{
    glob_t nodes = {0};
    for (const struct source *const *source = SOURCES; *source; source++) {
        const struct driver_files *files = &(*source)->files;
        for (size_t i = 0; i < COUNT_OF(files->granted_nodes) && files->granted_nodes[i]; i++)
            glob(files->granted_nodes[i], nodes.gl_pathv ? GLOB_APPEND : 0, NULL, &nodes);
    }
    for (size_t i = 0; i < nodes.gl_pathc; i++) {
        if (access(nodes.gl_pathv[i], R_OK) == 0)
            buffer_format(key, "%s ", nodes.gl_pathv[i]);
    }
    globfree(&nodes);
}

/* All that decides what a sampler's snapshots hold. */
static uint64_t hash_settings(const erg_monitor *monitor)
{
    const struct sampler_settings *settings = &monitor->settings;
    char host[OS_NAME_MAX] = "", root[PATH_MAX];
    gethostname(host, sizeof host - 1);
    const char *texts[] = {host,
                           settings->sources,
                           settings->devices,
                           monitor->demo,
                           monitor->root && realpath(monitor->root, root) ? root : monitor->root,
                           getenv("ERGTOP_SOURCES"),
                           getenv("ERGTOP_DEMO_LAUNCHES"),
                           getenv("LD_LIBRARY_PATH")};
    struct buffer key = {0};
    buffer_format(&key, "%s %d %d %" PRId64 " %" PRId64 " ", erg_version(), METRIC_COUNT,
                  privilege_is_lent(), settings->interval_ns, settings->energy_period_ns);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_format(&key, "%s%s\n", texts[i] ? "=" : "", texts[i] ? texts[i] : "");
    self_describe_view(&key);
    add_granted_nodes(&key);
    uint64_t hash = text_hash(buffer_text(&key));
    buffer_release(&key);
    return hash;
}

/* A batch job often inherits a runtime folder that its node does not have. */
static struct short_text find_place(const erg_monitor *monitor)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    struct short_text folder = short_text("%s/ergtop", runtime ? runtime : "");
    bool is_short = strlen(folder.text) < sizeof((struct sockaddr_un){0}.sun_path) - 32;
    if (!runtime || *runtime != '/' || !is_short || !is_private_folder(folder.text))
        folder = short_text("/tmp/ergtop-%ju", (uintmax_t)geteuid());
    if (!is_private_folder(folder.text))
        return (struct short_text){""};
    return short_text("%s/%016" PRIx64, folder.text, hash_settings(monitor));
}

/* Closes both files, which the sampler keeps. */
static void start_sampler(struct sampler_process *sampler, int lock, int listener)
{
    int ends[2] = {-1, -1};
    bool has_ends = descriptors_open_socket_pair(ends) == 0;
    sampler->own_sampler = has_ends ? fork() : -1;
    if (sampler->own_sampler == 0)
        server_run(sampler->monitor,
                   (struct server_files){lock, listener, ends[1], sampler->address.sun_path});
    if (sampler->own_sampler < 0) {
        text_format(sampler->stream.error, sizeof sampler->stream.error, "%s", strerror(errno));
        close(ends[0]);
    }
    sampler->stream.fd = sampler->own_sampler > 0 ? ends[0] : -1;
    close(ends[1]);
    close(lock);
    close(listener);
}

static int open_listener(const struct sockaddr_un *address)
{
    int fd = descriptors_open_socket();
    if (fd < 0)
        return -1;
    unlink(address->sun_path);
    if (bind(fd, (const struct sockaddr *)address, sizeof *address) == 0 &&
        chmod(address->sun_path, S_IRUSR | S_IWUSR) == 0 && listen(fd, LONGEST_QUEUE) == 0)
        return fd;
    close(fd);
    return -1;
}

static bool try_to_lead(struct sampler_process *sampler)
{
    int lock =
        open(TEXT("%s.lock", sampler->place.text), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0) {
        close(lock);
        return false;
    }
    start_sampler(sampler, lock, lock >= 0 ? open_listener(&sampler->address) : -1);
    return true;
}

static bool try_to_follow(struct sampler_process *sampler)
{
    int fd = descriptors_open_socket();
    if (fd >= 0 && connect(fd, (struct sockaddr *)&sampler->address, sizeof sampler->address) == 0)
        sampler->stream.fd = fd;
    else
        close(fd);
    return sampler->stream.fd >= 0;
}

static void find_sampler(struct sampler_process *sampler)
{
    sampler->requested_ns = INT64_MAX;
    sampler->own_sampler = 0;
    for (int tries = 0; *sampler->place.text && tries < ELECTION_TRIES; tries++) {
        if (try_to_follow(sampler) || try_to_lead(sampler))
            return;
        pause_briefly();
    }
    start_sampler(sampler, -1, -1);
}

/* A sampler that still serves others, or that hangs, is left to itself. */
void sampler_process_close(struct sampler_process *sampler)
{
    close(sampler->stream.fd);
    sampler->stream.fd = -1;
    buffer_release(&sampler->inbox.bytes);
    sampler->inbox = (struct inbox){0};
    for (int tries = 0; sampler->own_sampler > 0 && tries < FAREWELL_TRIES; tries++) {
        if (waitpid(sampler->own_sampler, NULL, WNOHANG) != 0)
            break;
        pause_briefly();
    }
}

static void receive(struct snapshot_stream *stream)
{
    struct sampler_process *sampler = (struct sampler_process *)stream;
    if (inbox_fill(&sampler->inbox, stream->fd))
        return;
    sampler_process_close(sampler);
    sampler->own_failures += sampler->own_sampler > 0;
    if (sampler->own_failures < MOST_OWN_FAILURES)
        find_sampler(sampler);
}

static enum stream_event next(struct snapshot_stream *stream, struct erg_snapshot **snapshot)
{
    struct sampler_process *sampler = (struct sampler_process *)stream;
    for (struct message message; inbox_take(&sampler->inbox, &message);) {
        if (message.type == MESSAGE_SNAPSHOT && (*snapshot = wire_read_snapshot(&message)))
            return STREAM_SNAPSHOT;
        if (message.type == MESSAGE_GREETING) {
            text_copy(stream->boot_id, sizeof stream->boot_id, message.bytes);
            return STREAM_NEW_SAMPLER;
        }
        if (message.type == MESSAGE_REFUSAL || message.type == MESSAGE_FAILURE)
            text_copy(stream->error, sizeof stream->error, message.bytes);
        sampler->is_refused |= message.type == MESSAGE_REFUSAL;
    }
    return STREAM_NOTHING;
}

static void request_sample(struct snapshot_stream *stream, int64_t time_ns)
{
    struct sampler_process *sampler = (struct sampler_process *)stream;
    if (stream->fd < 0 || time_ns == sampler->requested_ns)
        return;
    send(stream->fd, &time_ns, sizeof time_ns, MSG_DONTWAIT | MSG_NOSIGNAL);
    sampler->requested_ns = time_ns;
}

void sampler_process_open(struct sampler_process *sampler, erg_monitor *monitor)
{
    *sampler = (struct sampler_process){
        .stream = {.fd = -1, .receive = receive, .next = next, .request_sample = request_sample},
        .monitor = monitor,
        .place = find_place(monitor),
        .address.sun_family = AF_UNIX};
    text_format(sampler->address.sun_path, sizeof sampler->address.sun_path, "%s.socket",
                sampler->place.text);
    find_sampler(sampler);
}
