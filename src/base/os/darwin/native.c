/* The macOS os. It has no perf events, and no helper, as Variorum does not exist for it. */
#include "base/os/posix/native.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/os/darwin/proc_files.h"

int native_list(int directory_fd, os_entry_fn *visit, void *context)
{
    int copy = fcntl(directory_fd, F_DUPFD_CLOEXEC, 0);
    DIR *directory = copy >= 0 ? fdopendir(copy) : NULL;
    if (!directory) {
        int error = -errno;
        close(copy);
        return error;
    }
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (entry->d_name[0] != '.')
            visit(context, entry->d_name, entry->d_ino);
    }
    closedir(directory);
    return 0;
}

/* The system's libraries are in the loader's cache, and are no files. */
bool native_locate_library(void *handle, char path[PATH_MAX])
{
    (void)handle;
    *path = '\0';
    return false;
}

void native_attach_platform(struct os *os)
{
    const struct native *native = os->state;
    native_attach_libraries(os, !*native->root);
    if (!*native->root)
        proc_files_attach(os);
}
