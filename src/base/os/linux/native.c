/* The Linux os: what kind of tree the root is, and the calls that POSIX lacks. */
#include "base/os/posix/native.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/magic.h>
#include <linux/perf_event.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/os/files.h"

/* The kernel gives the first PID namespace a fixed number. */
static const char HOST_PID_NAMESPACE[] = "pid:[4026531836]";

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

static int read_cpu_clock(struct os *os, int pid, uint64_t *cpu_ns)
{
    (void)os;
    /* The id that clock_getcpuclockid() makes, without its extra system call to check it. */
    const unsigned scheduler_clock = 2;
    clockid_t clock = (clockid_t)(~(unsigned)pid << 3 | scheduler_clock);
    struct timespec time;
    if (clock_gettime(clock, &time) != 0)
        return errno == EINVAL ? -ESRCH : -ENOTSUP;
    *cpu_ns = (uint64_t)(time.tv_sec * NS_PER_S + time.tv_nsec);
    return 0;
}

static int count_fds_by_size(struct os *os, int pid)
{
    char full[PATH_MAX];
    struct stat status;
    if (stat(native_path(os, PATH("/proc/%d/fd", pid), full), &status) != 0)
        return -errno;
    return (int)status.st_size;
}

static void count_entry(void *context, const char *name, uint64_t inode)
{
    (void)name, (void)inode;
    (*(int *)context)++;
}

/* Before Linux 6.2 the directory's size is always 0. */
static int count_fds_by_listing(struct os *os, int pid)
{
    int count = 0;
    int error = os->list(os, PATH("/proc/%d/fd", pid), count_entry, &count);
    return error ? error : count;
}

static int identify_by_status(struct os *os, int directory_fd, const char *name,
                              struct os_device_fd *descriptor)
{
    (void)os;
    /* Without DONT_SYNC, a file that someone has open on a dead NFS server would hang the scan. */
    struct statx status;
    if (statx(directory_fd, name, AT_STATX_DONT_SYNC, STATX_TYPE, &status) != 0)
        return -errno;
    descriptor->major = status.stx_rdev_major;
    descriptor->minor = status.stx_rdev_minor;
    return S_ISCHR(status.stx_mode) ? 0 : -ENODEV;
}

static bool link_says(const struct os *os, const char *path, const char *expected)
{
    char full[PATH_MAX];
    char target[OS_NAME_MAX] = {0};
    return readlink(native_path(os, path, full), target, sizeof target - 1) > 0 &&
           text_equal(target, expected);
}

static bool size_counts_fds(void)
{
    struct stat status;
    return stat("/proc/self/fd", &status) == 0 && status.st_size > 0;
}

/* A real /proc has CPU clocks and device nodes. */
static void attach_live_processes(struct os *os)
{
    ((struct native *)os->state)->identify = identify_by_status;
    os->count_fds = size_counts_fds() ? count_fds_by_size : count_fds_by_listing;
    /* CPU clocks go by our own PID namespace, which a host's /proc in a container does not. */
    if (link_says(os, "/proc/self", PATH("%d", getpid()))) {
        os->process_cpu_ns = read_cpu_clock;
        os->foreign_pids = os_exists(os, "/proc/self/ns") &&
                           !link_says(os, "/proc/self/ns/pid", HOST_PID_NAMESPACE);
    }
    os->hides_processes = os->foreign_pids || !os_exists(os, "/proc/1");
}

void native_attach_platform(struct os *os)
{
    struct native *native = os->state;
    if (is_mounted(os, "/proc", PROC_SUPER_MAGIC))
        attach_live_processes(os);
    if (is_mounted(os, "/sys", SYSFS_MAGIC)) {
        native->is_this_machine = true;
        os->perf_open = open_perf_event;
    }
    if (native->is_this_machine)
        os->start_helper = native_start_helper;
}
