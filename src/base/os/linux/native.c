/* The Linux os: what kind of tree the root is, and the calls that POSIX lacks. */
#include "base/os/linux/native.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/magic.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

struct kernel_dirent {
    uint64_t inode;
    int64_t next_offset;
    unsigned short length;
    unsigned char type;
    char name[];
};

bool native_is_mounted(const struct os *os, const char *path, long magic)
{
    char full[PATH_MAX];
    struct statfs file_system;
    return statfs(native_path(os, path, full), &file_system) == 0 &&
           (long)file_system.f_type == magic;
}

/* Unlike readdir(), this allocates nothing. */
int native_list(int directory_fd, os_entry_fn *visit, void *context)
{
    alignas(struct kernel_dirent) char entries[8192];
    long length;
    while ((length = syscall(SYS_getdents64, directory_fd, entries, sizeof entries)) > 0) {
        for (long offset = 0; offset < length;) {
            const struct kernel_dirent *entry = (const void *)(entries + offset);
            offset += entry->length;
            if (entry->name[0] != '.')
                visit(context, entry->name, entry->inode);
        }
    }
    return length < 0 ? -errno : 0;
}

bool native_locate_library(void *handle, char path[PATH_MAX])
{
    struct link_map *map = NULL;
    return dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 && realpath(map->l_name, path);
}

void native_attach_platform(struct os *os)
{
    const struct native *native = os->state;
    bool has_real_sysfs = native_is_mounted(os, "/sys", SYSFS_MAGIC);
    bool is_this_machine = !*native->root || has_real_sysfs;
    if (native_is_mounted(os, "/proc", PROC_SUPER_MAGIC))
        native_attach_live_processes(os);
    if (has_real_sysfs)
        native_attach_perf(os);
    native_attach_libraries(os, is_this_machine);
    if (is_this_machine)
        native_attach_helpers(os);
}
