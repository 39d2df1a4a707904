#include "run/marks/shared_marks.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/os/self.h"

/* Raise it with any change to the structs or their meaning. */
static const uint64_t LAYOUT = UINT64_C(0x6572676D61726B15);

/* A process maps one shared memory at a time. */
static uint32_t track_limit;

uint32_t shared_marks_track_limit(void)
{
    return track_limit;
}

static size_t mapped_bytes(uint32_t track_count)
{
    return offsetof(struct shared_marks, rings) + track_count * sizeof(struct entry[RING_ENTRIES]);
}

/* Under `ulimit -v`, what is mapped here is taken from the program. */
static uint32_t affordable_tracks(void)
{
    enum {
        PARTS_OF_LIMIT = 8
    };
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &limit);
    uint32_t count = MARK_TRACK_LIMIT;
    while (count > 1 && mapped_bytes(count) > limit.rlim_cur / PARTS_OF_LIMIT)
        count--;
    return count;
}

static struct shared_marks *map(int fd)
{
    int flags = MAP_SHARED | MAP_NORESERVE | (fd < 0 ? MAP_ANONYMOUS : 0);
    for (uint32_t count = affordable_tracks(); count; count /= 2) {
        void *shared = mmap(NULL, mapped_bytes(count), PROT_READ | PROT_WRITE, flags, fd, 0);
        if (shared == MAP_FAILED)
            continue;
        self_keep_out_of_core_dumps(shared, mapped_bytes(count));
        track_limit = count;
        return shared;
    }
    return NULL;
}

struct shared_marks *shared_marks_create(bool keeps_events, bool is_for_others,
                                         struct memory_file *file)
{
    const char *name = is_for_others ? RUN_MARKS_FILE_NAME : OWN_MARKS_FILE_NAME;
    memory_file_make(file, name, sizeof(struct shared_marks), is_for_others);
    struct shared_marks *shared = map(file->fd);
    if (!shared) {
        int error = errno;
        memory_file_close(file);
        errno = error;
        return NULL;
    }
    shared->layout = LAYOUT;
    shared->pid_namespace = handover_pid_namespace(0);
    shared->track_limit = track_limit;
    shared->keeps_events = keeps_events;
    shared->path_count = OVERFLOW_PATH;
    shared->name_bytes = sizeof OVERFLOW_NAME;
    memcpy(shared->names, OVERFLOW_NAME, sizeof OVERFLOW_NAME);
    shared_marks_intern(shared, MARK_ROOT, MARK_OVERFLOW, TARGET_ALL, OVERFLOW_NAME);
    return shared;
}

void shared_marks_close(struct shared_marks *shared, struct memory_file *file)
{
    if (!shared)
        return;
    munmap(shared, mapped_bytes(track_limit));
    memory_file_close(file);
}

/* This needs no address space, and every layout must keep the flag in this place. */
static void tell_of_loss(int fd)
{
    if (pwrite(fd, "\1", 1, offsetof(struct shared_marks, lacks_process)) < 0)
        return;
}

struct shared_marks *shared_marks_adopt(int fd)
{
    if (fd < 0)
        return NULL;
    struct shared_marks *shared = map(fd);
    if (shared && shared->layout != LAYOUT) {
        munmap(shared, mapped_bytes(track_limit));
        shared = NULL;
    }
    if (!shared)
        tell_of_loss(fd);
    else if (shared->track_limit < track_limit)
        track_limit = shared->track_limit;
    close(fd);
    return shared;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    return ((hash << 29 | hash >> 35) ^ word) * UINT64_C(0x9E3779B97F4A7C15);
}

/* Eight bytes at a time, as this runs for every kernel. The last eight may overlap those before. */
static uint64_t hash_name(uint64_t hash, const char *name, size_t length)
{
    uint64_t word = 0;
    if (length < sizeof word) {
        for (size_t i = 0; i < length; i++)
            word = word << 8 | (unsigned char)name[i];
        return mix(hash, word);
    }
    for (size_t i = 0; i + sizeof word < length; i += sizeof word) {
        memcpy(&word, name + i, sizeof word);
        hash = mix(hash, word);
    }
    memcpy(&word, name + length - sizeof word, sizeof word);
    return mix(hash, word);
}

static bool is_path(const struct shared_marks *shared, uint32_t id,
                    const struct stored_path *wanted, const char *name)
{
    const struct stored_path *path = &shared->paths[id];
    return path->parent == wanted->parent && path->name_length == wanted->name_length &&
           path->kind == wanted->kind && path->target == wanted->target &&
           memcmp(shared->names + path->name_offset, name, path->name_length) == 0;
}

/* Gives where `count` more begin, or `limit` if they do not fit. */
static uint32_t reserve(_Atomic uint32_t *used, uint32_t count, uint32_t limit)
{
    uint32_t start = atomic_load(used) + count < limit ? atomic_fetch_add(used, count) : limit;
    return start + count < limit ? start : limit;
}

static uint32_t path_limit(const struct stored_path *path)
{
    if (path->kind == MARK_OVERFLOW)
        return MARK_PATH_LIMIT;
    return path->parent == MARK_ROOT ? OUTERMOST_PATH_LIMIT : NESTED_PATH_LIMIT;
}

/* Gives 0 if the shared memory is full. All pools have the name that was stored first. */
static uint16_t add_path(struct shared_marks *shared, struct stored_path path, const char *name)
{
    uint32_t limit = path_limit(&path);
    if (shared->path_count + 1 >= limit)
        return 0;
    if (path.kind != MARK_OVERFLOW) {
        path.name_offset = reserve(&shared->name_bytes, path.name_length + 1, NAME_POOL_BYTES);
        if (path.name_offset == NAME_POOL_BYTES)
            return 0;
        memcpy(shared->names + path.name_offset, name, path.name_length);
    }
    uint32_t id = reserve(&shared->path_count, 1, limit);
    if (id == limit)
        return 0;
    shared->paths[id] = path;
    return (uint16_t)id;
}

/* Of two threads that add the same path, one leaves an entry that nothing names. */
static uint32_t find_or_add(struct shared_marks *shared, uint32_t parent, enum mark_kind kind,
                            uint64_t target, const char *name)
{
    struct stored_path wanted = {.target = target,
                                 .parent = parent,
                                 .kind = kind,
                                 .name_length = (uint32_t)strnlen(name, MARK_NAME_MAX)};
    uint64_t seed = wanted.target + ((uint64_t)wanted.parent << 20) + wanted.kind;
    /* Only the highest bits of a product depend on all of a word. */
    uint64_t slot = hash_name(seed, name, wanted.name_length) / (UINT64_MAX / PATH_SLOTS + 1);
    for (uint16_t own = 0;; slot++) {
        _Atomic uint16_t *place = &shared->path_slots[slot % PATH_SLOTS];
        uint16_t id = atomic_load_explicit(place, memory_order_acquire);
        if (!id && !own && !(own = add_path(shared, wanted, name)))
            return 0;
        if (!id && atomic_compare_exchange_strong(place, &id, own))
            return own;
        if (is_path(shared, id, &wanted, name))
            return id;
    }
}

/* What is nested in a pool stays in it. With no room even for a pool, the parent is the pool. */
uint32_t shared_marks_intern(struct shared_marks *shared, uint32_t parent, enum mark_kind kind,
                             uint64_t target, const char *name)
{
    bool is_in_pool = shared->paths[parent].kind == MARK_OVERFLOW;
    uint32_t id = is_in_pool ? 0 : find_or_add(shared, parent, kind, target, name);
    if (id)
        return id;
    count_fault(shared, MARK_TOO_MANY_NAMES, 1);
    if (!is_in_pool)
        id = find_or_add(shared, parent, MARK_OVERFLOW, TARGET_ALL, OVERFLOW_NAME);
    return id ? id : parent;
}

const char *mark_name_target(struct arena *arena, uint64_t target)
{
    if (target & TARGET_PCI)
        return arena_format(arena, "%04x:%02x:%02x.%x", (unsigned)(target >> 16),
                            (unsigned)(target >> 8 & 0xFF), (unsigned)(target >> 3 & 0x1F),
                            (unsigned)(target & 7));
    if (target == TARGET_ALL)
        return NULL;
    return target == TARGET_HOST ? MARK_ON_HOST : MARK_ON_SOME_GPU;
}

bool shared_marks_add_work(struct shared_marks *shared, uint32_t path, struct work_amount work)
{
    if (shared->paths[path].kind == MARK_OVERFLOW)
        return false;
    uint32_t id = find_or_add(shared, path, MARK_REGION, TARGET_WORK, work.unit);
    if (!id)
        return false;
    double sum = PEEK(shared->work_amounts[id]);
    while (!atomic_compare_exchange_weak(&shared->work_amounts[id], &sum, sum + work.amount))
        continue;
    return true;
}
