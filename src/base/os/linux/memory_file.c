#include "base/os/memory_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

void memory_file_make(struct memory_file *file, const char *name, size_t size_bytes,
                      bool is_for_others)
{
    (void)is_for_others;
    int fd = memory_file_may_have(size_bytes) ? memfd_create(name, MFD_CLOEXEC) : -1;
    *file = (struct memory_file){.fd = fd, .path = short_text("/proc/%d/fd/%d", getpid(), fd)};
    if (fd >= 0 && ftruncate(fd, (off_t)size_bytes) != 0)
        memory_file_close(file);
}

void memory_file_close(struct memory_file *file)
{
    close(file->fd);
    file->fd = -1;
}

int memory_file_open(const char *path, size_t size_bytes)
{
    struct stat status;
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0 || (fstat(fd, &status) == 0 && status.st_size == (off_t)size_bytes))
        return fd;
    close(fd);
    return -1;
}

static int open_held_by(const char *process, const char *name, size_t size_bytes)
{
    DIR *open_files = opendir(PATH("%s/fd", process));
    if (!open_files)
        return -1;
    struct short_text wanted = short_text("/memfd:%s (deleted)", name);
    int fd = -1;
    for (const struct dirent *entry; fd < 0 && (entry = readdir(open_files));) {
        char target[OS_NAME_MAX] = "";
        if (readlinkat(dirfd(open_files), entry->d_name, target, sizeof target - 1) > 0 &&
            text_equal(target, wanted.text))
            fd = memory_file_open(PATH("%s/fd/%s", process, entry->d_name), size_bytes);
    }
    closedir(open_files);
    return fd;
}

int memory_file_open_own(const char *name, size_t size_bytes)
{
    return open_held_by("/proc/self", name, size_bytes);
}

/* Gives 0 where /proc shows none. The PID follows the name and the state, as in "(sh) S 1". */
static long read_parent(const char *process)
{
    char text[OS_NAME_MAX] = "";
    int fd = open(PATH("%s/stat", process), O_RDONLY | O_CLOEXEC);
    const char *name_end = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    close(fd);
    return name_end && strlen(name_end) > strlen(") S ")
               ? strtol(name_end + strlen(") S "), NULL, 10)
               : 0;
}

int memory_file_open_ancestors(const char *name, size_t size_bytes)
{
    enum {
        MOST_ANCESTORS = 64
    };
    long pid = read_parent("/proc/self");
    for (int i = 0; pid > 0 && i < MOST_ANCESTORS; i++) {
        struct short_text process = short_text("/proc/%ld", pid);
        int fd = open_held_by(process.text, name, size_bytes);
        if (fd >= 0)
            return fd;
        pid = read_parent(process.text);
    }
    return -1;
}
