/* Keeps what is read in memory. Writing it out at once would delay the reads, and skew rates. */
#include "base/os/capture.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/os/capture_writer.h"
#include "base/os/destination.h"

struct capture {
    struct os os;
    struct os *inner;
    int directory_fd;
    atomic_bool saved_denial;
    pthread_mutex_t mutex; /* guards the rest */
    enum capture_stage stage;
    struct capture_journal journal;
    struct os_perf_event perf_events[CAPTURE_PERF_HANDLES]; /* by handle */
};

struct short_text capture_perf_path(const struct os_perf_event *event, const char *suffix)
{
    return short_text("/perf/%" PRIu32 "-%" PRIx64 "-%d%s", event->pmu_type, event->config,
                      event->cpu, suffix);
}

/* `content` is NULL for an entry without bytes. */
static void keep(struct capture *capture, struct capture_entry entry, const struct buffer *content)
{
    struct capture_journal *journal = &capture->journal;
    size_t length = content ? content->length : 0;
    pthread_mutex_lock(&capture->mutex);
    entry.stage = capture->stage;
    entry.path = arena_copy(&journal->arena, entry.path);
    char *bytes = arena_alloc(&journal->arena, length + 1);
    journal->arena.failed |= content && content->failed;
    if (!journal->arena.failed) {
        entry.bytes = length ? memcpy(bytes, content->bytes, length) : bytes;
        ARENA_APPEND(&journal->arena, &journal->entries, &entry);
    }
    pthread_mutex_unlock(&capture->mutex);
}

/* Saves the outcome of a read: `result` bytes, or an error. */
static void save(struct capture *capture, const char *path, int result, const void *bytes)
{
    struct capture_entry entry = {
        .kind = ENTRY_READ, .time_ns = capture->inner->reading_ns(capture->inner), .path = path};
    struct buffer content = {0};
    size_t length = result > 0 ? (size_t)result : 0;
    if (*path && result != -ENOENT &&
        capture_scrub(capture->os.driver_files, path, length ? bytes : "", length, &content)) {
        entry.result = result < 0 ? result : (int)content.length;
        keep(capture, entry, &content);
    }
    buffer_release(&content);
}

static void save_presence(struct capture *capture, const char *path)
{
    keep(capture, (struct capture_entry){.kind = ENTRY_PRESENCE, .path = path}, NULL);
}

static void save_reply(struct os *os, const char *path, const void *reply, size_t size)
{
    save((struct capture *)os, path, (int)size, reply);
}

static int read_file(struct os *os, const char *path, size_t offset, void *out, size_t size)
{
    struct capture *capture = (struct capture *)os;
    int result = capture->inner->read(capture->inner, path, offset, out, size);
    if (offset == 0)
        save(capture, path, result, out);
    return result;
}

/* Passes each entry of a folder on to the caller, through whichever function the call takes. */
struct relay {
    struct capture *capture;
    const char *directory;
    os_entry_fn *visit;
    os_device_fd_fn *visit_fd;
    void *context;
};

/* In sysfs a name alone can be a fact, such as an engine. Elsewhere it can be private. */
static void save_entry(void *context, const char *name, uint64_t inode)
{
    struct relay *relay = context;
    if (text_after(relay->directory, "/sys/"))
        save_presence(relay->capture, PATH("%s/%s", relay->directory, name));
    relay->visit(relay->context, name, inode);
}

static int list_directory(struct os *os, const char *path, os_entry_fn *visit, void *context)
{
    struct capture *capture = (struct capture *)os;
    struct relay relay = {capture, path, visit, .context = context};
    int error = capture->inner->list(capture->inner, path, save_entry, &relay);
    if (!error)
        save_presence(capture, path);
    return error;
}

static int resolve_path(struct os *os, const char *path, char out[OS_PATH_MAX])
{
    struct capture *capture = (struct capture *)os;
    int type = capture->inner->resolve(capture->inner, path, out);
    if (type >= 0)
        save_presence(capture, path);
    return type;
}

/* What the node's name has before its minor number; NULL if it is no GPU's. */
static const char *node_prefix(const struct os *os, const struct os_device_fd *descriptor)
{
    const struct driver_files *files;
    for (size_t i = 0; (files = os->driver_files(i)); i++) {
        for (size_t k = 0; k < COUNT_OF(files->nodes); k++) {
            const struct node_kind *kind = &files->nodes[k];
            if (kind->prefix && kind->major == descriptor->major &&
                kind->first_minor <= descriptor->minor)
                return kind->prefix;
        }
    }
    return NULL;
}

static void save_device_fd(void *context, const struct os_device_fd *descriptor)
{
    struct relay *relay = context;
    const char *prefix = node_prefix(&relay->capture->os, descriptor);
    if (prefix) {
        struct short_text path = short_text("%s/%d", relay->directory, descriptor->fd);
        struct buffer target = {0};
        buffer_format(&target, "../../../dev/%s%u", prefix, descriptor->minor);
        keep(relay->capture, (struct capture_entry){.kind = ENTRY_LINK, .path = path.text},
             &target);
        buffer_release(&target);
    }
    relay->visit_fd(relay->context, descriptor);
}

static int list_device_fds(struct os *os, int pid, os_device_fd_fn *visit, void *context)
{
    struct capture *capture = (struct capture *)os;
    struct short_text directory = short_text("/proc/%d/fd", pid);
    struct relay relay = {capture, directory.text, .visit_fd = visit, .context = context};
    int error = capture->inner->list_device_fds(capture->inner, pid, save_device_fd, &relay);
    /* One refusal stands for all, and keeps the machine's other processes out of the capture. */
    if (error == -EACCES && !atomic_exchange(&capture->saved_denial, true))
        save(capture, directory.text, error, NULL);
    return error;
}

static int ask_driver(struct os *os, const struct os_query *query, void *reply, size_t size)
{
    struct capture *capture = (struct capture *)os;
    int result = capture->inner->query(capture->inner, query, reply, size);
    save(capture, PATH("%s.%s", query->node, query->name), result, reply);
    return result;
}

static int open_perf_event(struct os *os, const struct os_perf_event *event, int leader)
{
    struct capture *capture = (struct capture *)os;
    int handle = capture->inner->perf_open(capture->inner, event, leader);
    if (handle >= 0 && handle < CAPTURE_PERF_HANDLES) {
        pthread_mutex_lock(&capture->mutex);
        capture->perf_events[handle] = *event;
        pthread_mutex_unlock(&capture->mutex);
    }
    save(capture, capture_perf_path(event, "").text, handle < 0 ? handle : 0, "");
    return handle;
}

static int read_perf_group(struct os *os, int leader, uint64_t *words, size_t size)
{
    struct capture *capture = (struct capture *)os;
    int result = capture->inner->perf_read(capture->inner, leader, words, size);
    if (leader < CAPTURE_PERF_HANDLES)
        save(capture, capture_perf_path(&capture->perf_events[leader], ".read").text, result,
             words);
    return result;
}

static void begin_reads(struct os *os)
{
    struct capture *capture = (struct capture *)os;
    if (capture->inner->begin_reads)
        capture->inner->begin_reads(capture->inner);
    int64_t time_ns = capture->inner->reading_ns(capture->inner);
    pthread_mutex_lock(&capture->mutex);
    bool is_first = capture->stage == STAGE_DISCOVERY;
    capture->stage = is_first ? STAGE_FIRST_READ : STAGE_LATER_READ;
    capture->journal.later_ns = time_ns;
    if (is_first)
        capture->journal.first_ns = time_ns;
    pthread_mutex_unlock(&capture->mutex);
}

static int wait_until(struct os *os, int64_t deadline_ns, int wake_fd)
{
    struct capture *capture = (struct capture *)os;
    pthread_mutex_lock(&capture->mutex);
    if (capture->stage == STAGE_FIRST_READ)
        capture->stage = STAGE_BETWEEN_READS;
    pthread_mutex_unlock(&capture->mutex);
    return capture->inner->wait_until(capture->inner, deadline_ns, wake_fd);
}

static void destroy(struct os *os)
{
    struct capture *capture = (struct capture *)os;
    close(capture->directory_fd);
    arena_release(&capture->journal.arena);
    pthread_mutex_destroy(&capture->mutex);
    os_release(capture->inner);
    free(capture);
}

/* Whoever else could write in it could put links there while it is filled. */
static int check_directory(int fd, const char *path)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return -errno;
    DIR *directory = opendir(path);
    if (!directory)
        return -errno;
    int entries = 0;
    while (readdir(directory))
        entries++;
    closedir(directory);
    if (entries > 2)
        return -ENOTEMPTY;
    return destination_trusts(status.st_uid) && !(status.st_mode & S_IWOTH) ? 0 : -EACCES;
}

static int open_empty_directory(const char *path)
{
    if (destination_make_folder(path, 0775) != 0 && errno != EEXIST)
        return -errno;
    int fd = destination_open(path, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return -errno;
    int error = check_directory(fd, path);
    if (!error)
        return fd;
    close(fd);
    return error;
}

int capture_open(struct os **os, const char *directory, driver_files_fn *driver_files)
{
    int directory_fd = open_empty_directory(directory);
    if (directory_fd < 0)
        return directory_fd;
    struct capture *capture = calloc(1, sizeof *capture);
    if (!capture) {
        close(directory_fd);
        return -ENOMEM;
    }
    os_inherit(&capture->os, *os);
    capture->os.driver_files = driver_files;
    capture->os.read = read_file;
    capture->os.list = list_directory;
    capture->os.resolve = resolve_path;
    capture->os.list_device_fds = list_device_fds;
    capture->os.query = ask_driver;
    capture->os.perf_open = open_perf_event;
    capture->os.perf_read = read_perf_group;
    capture->os.save_reply = save_reply;
    capture->os.wait_until = wait_until;
    capture->os.begin_reads = begin_reads;
    capture->os.destroy = destroy;
    capture->inner = *os;
    capture->directory_fd = directory_fd;
    pthread_mutex_init(&capture->mutex, NULL);
    *os = &capture->os;
    return 0;
}

int capture_finish(struct os *os)
{
    struct capture *capture = (struct capture *)os;
    /* A worker that is late may still add to the journal, so it gets a new one. */
    pthread_mutex_lock(&capture->mutex);
    struct capture_journal journal = capture->journal;
    capture->journal = (struct capture_journal){0};
    pthread_mutex_unlock(&capture->mutex);

    int error = capture_write(&journal, capture->inner, capture->directory_fd);
    arena_release(&journal.arena);
    return error;
}
