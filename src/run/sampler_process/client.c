#include "run/sampler_process/client.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/descriptors.h"
#include "base/os/privilege.h"
#include "base/os/self.h"
#include "run/sampler_process/server.h"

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

/* All that decides what a reader's snapshots hold. */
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
                           getenv("LD_LIBRARY_PATH")};
    struct buffer key = {0};
    buffer_format(&key, "%s %d %d %" PRId64 " %" PRId64 " ", erg_version(), METRIC_COUNT,
                  privilege_is_lent(), settings->interval_ns, settings->energy_period_ns);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_format(&key, "%s%s\n", texts[i] ? "=" : "", texts[i] ? texts[i] : "");
    self_describe_view(&key);
    uint64_t hash = text_hash(buffer_text(&key));
    buffer_release(&key);
    return hash;
}

/* A batch job often inherits a runtime folder that its node does not have. */
static struct os_path find_place(const erg_monitor *monitor)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    struct os_path folder = os_path("%s/ergtop", runtime ? runtime : "");
    bool is_short = strlen(folder.text) < sizeof((struct sockaddr_un){0}.sun_path) - 32;
    if (!runtime || *runtime != '/' || !is_short || !is_private_folder(folder.text))
        folder = os_path("/tmp/ergtop-%ju", (uintmax_t)geteuid());
    if (!is_private_folder(folder.text))
        return (struct os_path){""};
    return os_path("%s/%016" PRIx64, folder.text, hash_settings(monitor));
}

static struct sockaddr_un address_of(const struct feed *feed)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    text_format(address.sun_path, sizeof address.sun_path, "%s.socket", feed->place.text);
    return address;
}

/* Closes both files, which the reader keeps. */
static void start_reader(struct feed *feed, int lock, int listener)
{
    struct sockaddr_un address = address_of(feed);
    int ends[2] = {-1, -1};
    bool has_ends = descriptors_open_socket_pair(ends) == 0;
    feed->own_reader = has_ends ? fork() : -1;
    if (feed->own_reader == 0)
        server_run(feed->monitor, (struct server_files){lock, listener, ends[1], address.sun_path});
    if (feed->own_reader < 0) {
        text_format(feed->supply.complaint, sizeof feed->supply.complaint, "%s", strerror(errno));
        close(ends[0]);
    }
    feed->supply.fd = feed->own_reader > 0 ? ends[0] : -1;
    close(ends[1]);
    close(lock);
    close(listener);
}

static bool try_to_lead(struct feed *feed)
{
    int lock =
        open(PATH("%s.lock", feed->place.text), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0) {
        close(lock);
        return false;
    }
    struct sockaddr_un address = address_of(feed);
    int listener = lock >= 0 ? descriptors_open_socket() : -1;
    if (listener >= 0)
        unlink(address.sun_path);
    if (listener >= 0 &&
        (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
         chmod(address.sun_path, S_IRUSR | S_IWUSR) != 0 || listen(listener, LONGEST_QUEUE) != 0)) {
        close(listener);
        listener = -1;
    }
    start_reader(feed, lock, listener);
    return true;
}

static bool try_to_follow(struct feed *feed)
{
    struct sockaddr_un address = address_of(feed);
    int fd = descriptors_open_socket();
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        feed->supply.fd = fd;
    else
        close(fd);
    return feed->supply.fd >= 0;
}

static void find_reader(struct feed *feed)
{
    feed->wish_ns = INT64_MAX;
    feed->own_reader = 0;
    for (int tries = 0; *feed->place.text && tries < ELECTION_TRIES; tries++) {
        if (try_to_follow(feed) || try_to_lead(feed))
            return;
        pause_briefly();
    }
    start_reader(feed, -1, -1);
}

/* A reader that still serves others, or that hangs, is left to itself. */
static void hang_up(struct feed *feed)
{
    close(feed->supply.fd);
    feed->supply.fd = -1;
    for (int tries = 0; feed->own_reader > 0 && tries < FAREWELL_TRIES; tries++) {
        if (waitpid(feed->own_reader, NULL, WNOHANG) != 0)
            break;
        pause_briefly();
    }
}

static void receive(struct supply *supply)
{
    struct feed *feed = (struct feed *)supply;
    if (inbox_fill(&feed->inbox, feed->supply.fd))
        return;
    hang_up(feed);
    buffer_release(&feed->inbox.bytes);
    feed->inbox = (struct inbox){0};
    feed->own_failures += feed->own_reader > 0;
    if (feed->own_failures < MOST_OWN_FAILURES)
        find_reader(feed);
}

static enum supply_event next(struct supply *supply, struct erg_snapshot **snapshot)
{
    struct feed *feed = (struct feed *)supply;
    for (struct message message; inbox_take(&feed->inbox, &message);) {
        if (message.type == MESSAGE_SNAPSHOT && (*snapshot = wire_read_snapshot(&message)))
            return SUPPLY_SNAPSHOT;
        if (message.type == MESSAGE_GREETING) {
            text_copy(feed->supply.boot_id, sizeof feed->supply.boot_id, message.bytes);
            return SUPPLY_NEW_READER;
        }
        if (message.type == MESSAGE_REFUSAL || message.type == MESSAGE_FAILURE)
            text_copy(feed->supply.complaint, sizeof feed->supply.complaint, message.bytes);
        if (message.type == MESSAGE_REFUSAL)
            return SUPPLY_REFUSAL;
    }
    return SUPPLY_NOTHING;
}

static void wish(struct supply *supply, int64_t time_ns)
{
    struct feed *feed = (struct feed *)supply;
    if (feed->supply.fd < 0 || time_ns == feed->wish_ns)
        return;
    struct buffer message = {0};
    wire_add(&message, MESSAGE_WISH, &time_ns, sizeof time_ns);
    send(feed->supply.fd, buffer_text(&message), message.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    buffer_release(&message);
    feed->wish_ns = time_ns;
}

void feed_open(struct feed *feed, erg_monitor *monitor)
{
    *feed = (struct feed){.supply = {.fd = -1, .receive = receive, .next = next, .wish = wish},
                          .monitor = monitor,
                          .place = find_place(monitor)};
    find_reader(feed);
}

void feed_close(struct feed *feed)
{
    hang_up(feed);
    buffer_release(&feed->inbox.bytes);
}
