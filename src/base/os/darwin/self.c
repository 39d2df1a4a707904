#include "base/os/self.h"

#include <crt_externs.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/event.h>
#include <unistd.h>

enum {
    THREAD_STACK_BYTES = 8 << 20, /* where the system would give 512 KiB */
    HIGHEST_THREAD_ID = (1 << 30) - 1
};

/* Every process of a Mac sees the same files and PIDs. */
void self_describe_view(struct buffer *out)
{
    (void)out;
}

/* A queue is readable while it holds an event. */
int self_watch_process(int pid)
{
    struct kevent end = {
        .ident = (uintptr_t)pid, .filter = EVFILT_PROC, .flags = EV_ADD, .fflags = NOTE_EXIT};
    int fd = kqueue();
    if (fd < 0 || kevent(fd, &end, 1, NULL, 0, NULL) == 0)
        return fd;
    close(fd);
    return -1;
}

/* The system counts every thread since it started. */
uint32_t self_thread_id(void)
{
    uint64_t id = 0;
    pthread_threadid_np(NULL, &id);
    return (uint32_t)(id % HIGHEST_THREAD_ID) + 1;
}

int self_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    int error = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return -error;
}

/* There is no such advice here. */
void self_keep_out_of_core_dumps(void *memory, size_t size_bytes)
{
    (void)memory, (void)size_bytes;
}

void self_add_arguments(struct buffer *out)
{
    char *const *words = *_NSGetArgv();
    for (int i = 0; i < *_NSGetArgc() && words[i]; i++)
        buffer_add_bytes(out, words[i], strlen(words[i]) + 1);
}

int self_find_own_file(char path[PATH_MAX])
{
    static const char in_this_file = 1;
    Dl_info info;
    if (!dladdr(&in_this_file, &info))
        return -ENOENT;
    return realpath(info.dli_fname, path) ? 0 : -errno;
}

/* The allocator's free memory goes with the cores here, not with the threads. */
void self_use_one_heap(void)
{
}
