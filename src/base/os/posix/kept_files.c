/* Files that one thread keeps open: finding one in sysfs costs more than reading it. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/files.h"
#include "base/os/posix/native.h"

enum {
    MOST_KEPT = 64
};

struct kept_file {
    struct short_text path;
    int fd;
};

static _Thread_local struct {
    bool is_wanted;
    ARRAY(struct kept_file) files;
    size_t next; /* they are read in the same order each time */
} kept;

void native_keep_files_open(bool wanted)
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

/* In sysfs a file that has gone gives an error. Under another root it may have been replaced. */
int native_read_kept(const struct os *os, const char *path, size_t offset, void *out, size_t size)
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
