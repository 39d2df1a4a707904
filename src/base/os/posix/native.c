/* The native os: files under a root, and clocks. */
#include "base/os/posix/native.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/files.h"

enum {
    MOST_KEPT = 64
};

struct kept_file {
    struct short_text path;
    int fd;
};

/* The files that this thread keeps open: finding one in sysfs costs more than reading it. */
static _Thread_local struct {
    bool is_wanted;
    ARRAY(struct kept_file) files;
    size_t next; /* they are read in the same order each time */
} kept;

const char *native_path(const struct os *os, const char *path, char out[PATH_MAX])
{
    const struct native *native = os->state;
    if (!*native->root || !*path)
        return path;
    char *end = stpcpy(out, native->root);
    text_copy(end, PATH_MAX - (size_t)(end - out), path);
    return out;
}

static void keep_files_open(bool wanted)
{
    ARRAY_EACH(const struct kept_file, file, &kept.files)
        close(file->fd);
    free(kept.files.items);
    kept.files.items = NULL;
    kept.files.count = kept.files.capacity = 0;
    kept.is_wanted = wanted;
}

static struct kept_file *find_or_open(const struct os *os, const char *path)
{
    for (size_t tries = kept.files.count; tries; tries--) {
        struct kept_file *file = &kept.files.items[kept.next++ % kept.files.count];
        if (text_equal(file->path.text, path))
            return file;
    }
    char full[PATH_MAX];
    int fd = kept.files.count < MOST_KEPT
                 ? open(native_path(os, path, full), O_RDONLY | O_CLOEXEC | O_NOCTTY)
                 : -1;
    struct kept_file *file = fd >= 0 ? ARRAY_PUSH(&kept.files) : NULL;
    if (file)
        *file = (struct kept_file){short_text("%s", path), fd};
    else if (fd >= 0)
        close(fd);
    return file;
}

/*
 * Gives -ENOENT where the file must be read afresh. In sysfs a file that has gone gives an error.
 * Under another root it may have been replaced.
 */
static int read_kept(const struct os *os, const char *path, size_t offset, void *out, size_t size)
{
    const struct native *native = os->state;
    struct kept_file *file =
        kept.is_wanted && text_after(path, "/sys/") ? find_or_open(os, path) : NULL;
    if (!file)
        return -ENOENT;
    struct stat status;
    bool is_replaced = *native->root && (fstat(file->fd, &status) != 0 || !status.st_nlink);
    ssize_t length = is_replaced ? -1 : pread(file->fd, out, size, (off_t)offset);
    if (length >= 0)
        return (int)length;
    close(file->fd);
    ARRAY_REMOVE(&kept.files, (size_t)(file - kept.files.items));
    return -ENOENT;
}

/* Few descriptors outlive a call, so the limit on open files never bounds what can be watched. */
static int read_path(const char *path, size_t offset, void *out, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return -errno;
    ssize_t length = offset ? pread(fd, out, size, (off_t)offset) : read(fd, out, size);
    int result = length < 0 ? -errno : (int)length;
    close(fd);
    return result;
}

int native_read_file(struct os *os, const char *path, size_t offset, void *out, size_t size)
{
    char full[PATH_MAX];
    int result = read_kept(os, path, offset, out, size);
    if (result < 0)
        result = read_path(native_path(os, path, full), offset, out, size);
    /* The lists of PCI names describe no machine, so ours serve a root that has none. */
    if (result == -ENOENT && text_after(path, "/usr/share/"))
        return read_path(path, offset, out, size);
    return result;
}

int native_list_directory(struct os *os, const char *path, os_entry_fn *visit, void *context)
{
    char full[PATH_MAX];
    int fd = open(native_path(os, path, full), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int error = native_list(fd, visit, context);
    close(fd);
    return error;
}

static int resolve_path(struct os *os, const char *path, char out[OS_PATH_MAX])
{
    const struct native *native = os->state;
    char full[PATH_MAX];
    char resolved[PATH_MAX];
    struct stat status;
    if (!realpath(native_path(os, path, full), resolved) || stat(resolved, &status) != 0)
        return -errno;

    /* Where a link leads out of the root, the path as given is the only name that works. */
    const char *inside = text_after(resolved, native->root);
    if (!text_copy(out, OS_PATH_MAX, inside && *inside == '/' ? inside : path))
        return -ENAMETOOLONG;
    return S_ISDIR(status.st_mode) ? OS_DIRECTORY : OS_FILE;
}

static int64_t now_ns(struct os *os)
{
    (void)os;
    return clock_monotonic_ns();
}

static int64_t wall_ns(struct os *os)
{
    (void)os;
    return clock_wall_ns();
}

static int64_t suspended_ns(struct os *os)
{
    (void)os;
    return clock_suspended_ns();
}

static int wait_until(struct os *os, int64_t deadline_ns, int wake_fd)
{
    (void)os;
    return clock_wait_until(deadline_ns, wake_fd);
}

static void destroy(struct os *os)
{
    free(os->state);
}

static int set_root(struct native *native, const char *root)
{
    char resolved[PATH_MAX];
    struct stat status;
    if (!realpath(root, resolved) || stat(resolved, &status) != 0)
        return -errno;
    if (!S_ISDIR(status.st_mode))
        return -ENOTDIR;
    if (text_equal(resolved, "/"))
        return 0;
    return text_copy(native->root, sizeof native->root, resolved) ? 0 : -ENAMETOOLONG;
}

int os_open_native(const char *root, struct os **os)
{
    struct native *native = calloc(1, sizeof *native);
    if (!native)
        return -ENOMEM;
    int error = root ? set_root(native, root) : 0;
    if (error) {
        free(native);
        return error;
    }
    native->os = (struct os){
        .read = native_read_file,
        .keep_files_open = keep_files_open,
        .list = native_list_directory,
        .resolve = resolve_path,
        .now_ns = now_ns,
        .reading_ns = now_ns,
        .wall_ns = wall_ns,
        .suspended_ns = suspended_ns,
        .wait_until = wait_until,
        .destroy = destroy,
        .state = native,
        .references = 1,
    };
    native->is_this_machine = !*native->root;
    native_attach_processes(&native->os);
    native_attach_drivers(&native->os);
    native_attach_platform(&native->os);
    *os = &native->os;
    return 0;
}
