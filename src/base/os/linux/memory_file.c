#include "base/os/memory_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/descriptors.h"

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

static bool leads_to(void *wanted, int fd)
{
    char target[OS_NAME_MAX] = "";
    return readlink(PATH("%s/%d", DESCRIPTORS_FOLDER, fd), target, sizeof target - 1) > 0 &&
           text_equal(target, wanted);
}

int memory_file_open_own(const char *name, size_t size_bytes)
{
    int fd = descriptors_find(leads_to, PATH("/memfd:%s (deleted)", name));
    return fd < 0 ? -1 : memory_file_open(PATH("%s/%d", DESCRIPTORS_FOLDER, fd), size_bytes);
}
