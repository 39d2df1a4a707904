/*
 * POSIX shared memory, which unlike a temporary file is never written to the disk. A name stays
 * until it is removed or the Mac restarts, and nothing can list the names.
 */
#include "base/os/memory_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/os/clock.h"
#include "base/os/descriptors.h"
#include "base/os/self.h"

/* The kernel rounds the size up so. */
static off_t in_whole_pages(size_t size_bytes)
{
    off_t page_bytes = sysconf(_SC_PAGESIZE);
    return ((off_t)size_bytes + page_bytes - 1) / page_bytes * page_bytes;
}

/* In a session of its own and without the streams, it outlives a kill and holds up no pipeline. */
static _Noreturn void remove_after(pid_t maker, const char *path)
{
    setsid();
    self_close_other_files(NULL, 0);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    int end_fd = self_watch_process(maker);
    while (getppid() == maker)
        clock_wait_until(clock_monotonic_ns() + NS_PER_S, end_fd);
    shm_unlink(path);
    _exit(0);
}

static int start_remover(const char *path)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t maker = getpid(), remover = fork();
    if (remover == 0)
        remove_after(maker, path);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return remover > 0 ? remover : 0;
}

/* A name has room for 31 characters, which tell apart the processes and their files. */
void memory_file_make(struct memory_file *file, const char *name, size_t size_bytes,
                      bool is_for_others)
{
    *file = (struct memory_file){
        .fd = -1,
        .path = short_text("/%.12s-%x-%" PRIx32, name, getpid(), (uint32_t)clock_monotonic_ns())};
    if (!memory_file_may_have(size_bytes))
        return;
    file->fd = shm_open(file->path.text, O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    if (file->fd < 0)
        return;
    if (ftruncate(file->fd, in_whole_pages(size_bytes)) != 0)
        memory_file_close(file);
    else if (is_for_others)
        file->remover_pid = start_remover(file->path.text);
    else
        shm_unlink(file->path.text);
}

void memory_file_close(struct memory_file *file)
{
    if (file->fd < 0)
        return;
    shm_unlink(file->path.text);
    close(file->fd);
    file->fd = -1;
    if (!file->remover_pid)
        return;
    kill(file->remover_pid, SIGKILL);
    while (waitpid(file->remover_pid, NULL, 0) < 0 && errno == EINTR)
        continue;
}

int memory_file_open(const char *path, size_t size_bytes)
{
    struct stat status;
    int fd = shm_open(path, O_RDWR, 0);
    if (fd < 0 || (fstat(fd, &status) == 0 && status.st_size == in_whole_pages(size_bytes)))
        return fd;
    close(fd);
    return -1;
}

static bool is_nameless_and_of_size(void *size_bytes, int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && !status.st_nlink &&
           status.st_size == in_whole_pages(*(const size_t *)size_bytes);
}

int memory_file_open_own(const char *name, size_t size_bytes)
{
    (void)name;
    int fd = descriptors_find(is_nameless_and_of_size, &size_bytes);
    return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

/* macOS does not open another process's descriptors. */
int memory_file_open_ancestors(const char *name, size_t size_bytes)
{
    (void)name;
    (void)size_bytes;
    return -1;
}
