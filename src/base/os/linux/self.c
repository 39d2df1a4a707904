#include "base/os/self.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

void self_describe_view(struct buffer *out)
{
    static const char *const spaces[] = {"/proc/self/ns/pid", "/proc/self/ns/mnt",
                                         "/proc/self/ns/time", "/proc/self/ns/user"};
    for (size_t i = 0; i < COUNT_OF(spaces); i++) {
        struct stat status;
        if (stat(spaces[i], &status) == 0)
            buffer_format(out, "%ju ", (uintmax_t)status.st_ino);
    }
}

int self_watch_process(int pid)
{
    enum {
        PIDFD_OPEN = 434 /* on every architecture, from Linux 5.3 */
    };
    return (int)syscall(PIDFD_OPEN, pid, 0);
}

uint32_t self_thread_id(void)
{
    return (uint32_t)syscall(SYS_gettid);
}

int self_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    return -pthread_create(thread, NULL, run, argument);
}

void self_keep_out_of_core_dumps(void *memory, size_t size_bytes)
{
    madvise(memory, size_bytes, MADV_DONTDUMP);
}

void self_add_arguments(struct buffer *out)
{
    int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    char chunk[4096];
    for (ssize_t length; fd >= 0 && (length = read(fd, chunk, sizeof chunk)) > 0;)
        buffer_add_bytes(out, chunk, (size_t)length);
    close(fd);
}

int self_find_own_file(char path[PATH_MAX])
{
    static const char in_this_file;
    Dl_info info;
    struct link_map *map = NULL;
    bool in_library = dladdr1(&in_this_file, &info, (void **)&map, RTLD_DL_LINKMAP) && *map->l_name;
    return realpath(in_library ? map->l_name : "/proc/self/exe", path) ? 0 : -errno;
}

void self_use_one_heap(void)
{
#ifdef M_ARENA_MAX
    mallopt(M_ARENA_MAX, 1);
#endif
}
