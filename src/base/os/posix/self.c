/* This process's descriptors, limits and wakers, where POSIX has all that is needed. */
#include "base/os/self.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/array.h"
#include "base/os/clock.h"
#include "base/os/descriptors.h"
#include "base/os/memory_file.h"
#include "base/parse.h"

int descriptors_find(bool (*test)(void *context, int fd), void *context)
{
    DIR *open_files = opendir(DESCRIPTORS_FOLDER);
    if (!open_files)
        return -1;
    int found = -1;
    for (const struct dirent *entry; found < 0 && (entry = readdir(open_files));) {
        int fd = parse_numbered(entry->d_name, "", "");
        if (fd >= 0 && fd != dirfd(open_files) && test(context, fd))
            found = fd;
    }
    closedir(open_files);
    return found;
}

struct kept_fds {
    const int *fds;
    size_t count;
};

static bool close_unless_kept(void *context, int fd)
{
    const struct kept_fds *kept = context;
    if (fd > STDERR_FILENO && !array_find(kept->fds, kept->count, sizeof fd, &fd, order_ints))
        close(fd);
    return false;
}

void self_close_other_files(const int *kept, size_t count)
{
    descriptors_find(close_unless_kept, &(struct kept_fds){kept, count});
}

int self_spawn(const char *path, char *const *words, char *const *variables, int input_fd,
               bool blocks_signals)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, blocks_signals ? &all : &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int error = posix_spawn_file_actions_adddup2(&files, input_fd, STDIN_FILENO);
    for (int fd = STDOUT_FILENO; !error && fd <= STDERR_FILENO; fd++)
        error = posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_WRONLY, 0);
    pid_t pid = 0;
    if (!error)
        error = posix_spawn(&pid, path, &files, &attributes, words, variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error ? -error : pid;
}

bool self_knows_gone(int pid)
{
    return pid > 0 && kill(pid, 0) != 0 && errno == ESRCH;
}

bool memory_file_may_have(size_t size_bytes)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= size_bytes;
}

int waker_open(struct waker *waker)
{
    int fds[2];
    if (descriptors_open_pipe(fds, O_NONBLOCK) != 0)
        return -errno;
    *waker = (struct waker){.read_fd = fds[0], .write_fd = fds[1]};
    return 0;
}

void waker_wake(const struct waker *waker)
{
    int saved_errno = errno;
    /* Only a full pipe refuses the byte, and that wakes the waiter just as well. */
    if (write(waker->write_fd, "", 1) < 0)
        errno = saved_errno;
}

void waker_clear(const struct waker *waker)
{
    char bytes[64];
    while (read(waker->read_fd, bytes, sizeof bytes) > 0)
        continue;
}

void waker_close(struct waker *waker)
{
    close(waker->read_fd);
    close(waker->write_fd);
}
