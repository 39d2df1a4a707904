/* The Linux os: what kind of tree the root is, and the calls that POSIX lacks. */
#include "base/os/linux/native.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/magic.h>
#include <linux/perf_event.h>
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

/* Whether `path` is on a file system of that statfs type. */
static bool is_mounted(const struct os *os, const char *path, long magic)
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

static int open_perf_event(struct os *os, const struct os_perf_event *event, int leader)
{
    (void)os;
    struct perf_event_attr attributes = {
        .type = event->pmu_type,
        .size = sizeof attributes,
        .config = event->config,
        .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED,
    };
    long fd =
        syscall(SYS_perf_event_open, &attributes, -1, event->cpu, leader, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

void native_attach_platform(struct os *os)
{
    const struct native *native = os->state;
    bool has_real_sysfs = is_mounted(os, "/sys", SYSFS_MAGIC);
    bool is_this_machine = !*native->root || has_real_sysfs;
    if (is_mounted(os, "/proc", PROC_SUPER_MAGIC))
        native_attach_live_processes(os);
    if (has_real_sysfs)
        os->perf_open = open_perf_event;
    native_attach_libraries(os, is_this_machine);
    if (is_this_machine)
        native_attach_helpers(os);
}
