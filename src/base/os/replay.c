/* Plays a capture back: its first read, then its second for as long as anyone asks. */
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/os/capture.h"
#include "base/parse.h"

/* Those that a driver gives, and that macOS numbers otherwise. */
static const struct saved_error {
    int error;
    int number;
} NUMBERS[] = {
    {EAGAIN, 11},  {EDEADLK, 35},    {ENAMETOOLONG, 36}, {ENOSYS, 38},     {ELOOP, 40},
    {ENODATA, 61}, {ETIME, 62},      {EPROTO, 71},       {EBADMSG, 74},    {EOVERFLOW, 75},
    {ENOTSUP, 95}, {EOPNOTSUPP, 95}, {ETIMEDOUT, 110},   {ECANCELED, 125},
};

enum {
    HIGHEST_ERRNO = 4095
};

struct read_time {
    const char *path;
    int64_t time_ns;
};

struct replay {
    struct os os;
    struct os *inner;
    atomic_uint_fast64_t reads_begun;
    int64_t first_ns;
    int64_t later_ns;
    struct arena arena;
    ARRAY(struct read_time) times; /* by path */
    atomic_int perf_event_count;
    struct os_perf_event perf_events[CAPTURE_PERF_HANDLES];
};

/* Each device has its own thread, for which time stands where its latest file was read. */
static _Thread_local struct {
    const struct replay *replay;
    uint64_t reads_begun;
    int64_t time_ns;
} latest_read;

int saved_error_number(int error)
{
    const struct saved_error *known = TABLE_FIND(NUMBERS, &error, order_ints);
    return known ? known->number : error;
}

int saved_error_meaning(int number)
{
    for (size_t i = 0; i < COUNT_OF(NUMBERS); i++) {
        if (NUMBERS[i].number == number)
            return NUMBERS[i].error;
    }
    return number;
}

static bool is_later(const struct replay *replay)
{
    return replay->reads_begun > 1;
}

/* Of a file that was read twice the capture holds the second content, so that time comes first. */
static int compare_times(const void *a, const void *b)
{
    const struct read_time *one = a;
    const struct read_time *other = b;
    int order = strcmp(one->path, other->path);
    return order ? order : ORDER_OF(other->time_ns, one->time_ns);
}

static void move_to_time_of(const struct replay *replay, const char *path)
{
    struct short_text saved = short_text("%s%s", is_later(replay) ? CAPTURE_LATER : "", path);
    struct read_time key = {saved.text, INT64_MAX};
    size_t index = ARRAY_LOWER_BOUND(&replay->times, &key, compare_times);
    if (index == replay->times.count || !text_equal(replay->times.items[index].path, key.path))
        return;
    latest_read.replay = replay;
    latest_read.reads_begun = replay->reads_begun;
    latest_read.time_ns = replay->times.items[index].time_ns;
}

static int saved_error(struct os *inner, const char *path)
{
    uint64_t number;
    bool saved = os_read_u64(inner, PATH("%s" CAPTURE_ERROR_SUFFIX, path), &number) == 0;
    return saved && number <= HIGHEST_ERRNO ? -saved_error_meaning((int)number) : 0;
}

static int read_saved(struct os *inner, const char *path, size_t offset, void *out, size_t size)
{
    int error = saved_error(inner, path);
    return error ? error : inner->read(inner, path, offset, out, size);
}

/* The second read has no links of its own. */
static struct short_text later_path(struct os *inner, const char *path)
{
    const char *name = text_base_name(path);
    char directory[OS_PATH_MAX];
    if (inner->resolve(inner, PATH("%.*s", (int)(name - path), path), directory) < 0)
        return short_text(CAPTURE_LATER "%s", path);
    return short_text(CAPTURE_LATER "%s/%s", directory, name);
}

static int read_file(struct os *os, const char *path, size_t offset, void *out, size_t size)
{
    struct replay *replay = (struct replay *)os;
    struct os *inner = replay->inner;
    move_to_time_of(replay, path);
    if (is_later(replay)) {
        int result = read_saved(inner, later_path(inner, path).text, offset, out, size);
        /* A client that was not read again has gone. Its old counts would pass for no load. */
        if (result != -ENOENT || fnmatch("/proc/*/fdinfo/*", path, 0) == 0)
            return result;
    }
    return read_saved(inner, path, offset, out, size);
}

struct entry_relay {
    struct os *inner;
    const char *directory;
    os_entry_fn *visit;
    void *context;
};

/* A file that could not be read was there all the same. */
static void relay_entry(void *context, const char *name, uint64_t inode)
{
    const struct entry_relay *relay = context;
    const char *suffix = strrchr(name, '.');
    if (!text_equal(suffix, CAPTURE_ERROR_SUFFIX)) {
        relay->visit(relay->context, name, inode);
        return;
    }
    struct short_text unreadable = short_text("%.*s", (int)(suffix - name), name);
    if (!os_exists(relay->inner, PATH("%s/%s", relay->directory, unreadable.text)))
        relay->visit(relay->context, unreadable.text, inode);
}

static int list_directory(struct os *os, const char *path, os_entry_fn *visit, void *context)
{
    struct os *inner = ((struct replay *)os)->inner;
    struct entry_relay relay = {inner, path, visit, context};
    return inner->list(inner, path, relay_entry, &relay);
}

static int list_device_fds(struct os *os, int pid, os_device_fd_fn *visit, void *context)
{
    struct os *inner = ((struct replay *)os)->inner;
    int error = saved_error(inner, PATH("/proc/%d/fd", pid));
    return error ? error : inner->list_device_fds(inner, pid, visit, context);
}

static int ask_driver(struct os *os, const struct os_query *query, void *reply, size_t size)
{
    return read_file(os, PATH("%s.%s", query->node, query->name), 0, reply, size);
}

static int open_perf_event(struct os *os, const struct os_perf_event *event, int leader)
{
    (void)leader;
    struct replay *replay = (struct replay *)os;
    char nothing;
    int result = read_file(os, capture_perf_path(event, "").text, 0, &nothing, 1);
    if (result < 0)
        return result;
    int handle = atomic_fetch_add(&replay->perf_event_count, 1);
    if (handle >= CAPTURE_PERF_HANDLES)
        return -EMFILE;
    replay->perf_events[handle] = *event;
    return handle;
}

static int read_perf_group(struct os *os, int leader, uint64_t *words, size_t size)
{
    struct replay *replay = (struct replay *)os;
    return read_file(os, capture_perf_path(&replay->perf_events[leader], ".read").text, 0, words,
                     size);
}

static void close_perf_event(struct os *os, int handle)
{
    (void)os, (void)handle;
}

static void begin_reads(struct os *os)
{
    ((struct replay *)os)->reads_begun++;
}

static int64_t reading_ns(struct os *os)
{
    struct replay *replay = (struct replay *)os;
    if (latest_read.replay == replay && latest_read.reads_begun == replay->reads_begun)
        return latest_read.time_ns;
    return is_later(replay) ? replay->later_ns : replay->first_ns;
}

static void destroy(struct os *os)
{
    struct replay *replay = (struct replay *)os;
    if (latest_read.replay == replay)
        latest_read.replay = NULL;
    arena_release(&replay->arena);
    os_release(replay->inner);
    free(replay);
}

static bool manifest_flag(const char *manifest, const char *key)
{
    uint64_t value;
    return find_line_u64(manifest, key, &value) && value;
}

static int load_manifest(struct replay *replay, const char *manifest)
{
    uint64_t format, first_ns, later_ns;
    if (!find_line_u64(manifest, "format ", &format))
        return -EBADMSG;
    if (format > CAPTURE_FORMAT)
        return -EPROTONOSUPPORT;
    if (!find_line_u64(manifest, "first_ns ", &first_ns) ||
        !find_line_u64(manifest, "later_ns ", &later_ns) || first_ns > later_ns ||
        later_ns > INT64_MAX / 2)
        return -EBADMSG;
    replay->first_ns = (int64_t)first_ns;
    replay->later_ns = (int64_t)later_ns;
    replay->os.simulated = manifest_flag(manifest, "simulated ");
    replay->os.hides_processes = manifest_flag(manifest, "hides_processes ");
    replay->os.foreign_pids = manifest_flag(manifest, "foreign_pids ");
    return 0;
}

static bool load_time(void *context, const char *line)
{
    struct replay *replay = context;
    uint64_t time_ns;
    if (!scan_u64(&line, &time_ns) || time_ns > INT64_MAX / 2)
        return true;
    const char *path = arena_copy(&replay->arena, text_skip_blanks(line));
    return path ? ARENA_APPEND(&replay->arena, &replay->times,
                               &(struct read_time){path, (int64_t)time_ns})
                : NULL;
}

/* A file without a time of its own counts as read at the manifest's instant. */
static int load_times(struct replay *replay)
{
    os_each_line(replay->inner, CAPTURE_TIMES, load_time, replay);
    ARRAY_SORT(&replay->times, compare_times);
    return replay->arena.failed ? -ENOMEM : 0;
}

int replay_open(struct os **os)
{
    char manifest[1024];
    int length = os_read_text(*os, CAPTURE_MANIFEST, manifest, sizeof manifest);
    if (length < 0)
        return length;
    struct replay *replay = calloc(1, sizeof *replay);
    if (!replay)
        return -ENOMEM;
    os_inherit(&replay->os, *os);
    replay->inner = *os;
    int error = load_manifest(replay, manifest);
    if (!error)
        error = load_times(replay);
    if (error) {
        arena_release(&replay->arena);
        free(replay);
        return error;
    }
    replay->os.read = read_file;
    replay->os.list = list_directory;
    replay->os.list_device_fds = list_device_fds;
    replay->os.query = ask_driver;
    replay->os.perf_open = open_perf_event;
    replay->os.perf_read = read_perf_group;
    replay->os.perf_close = close_perf_event;
    replay->os.begin_reads = begin_reads;
    replay->os.reading_ns = reading_ns;
    replay->os.destroy = destroy;
    replay->os.open_library = NULL;
    replay->os.is_replay = true;
    *os = &replay->os;
    return 0;
}
