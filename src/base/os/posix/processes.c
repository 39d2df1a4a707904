/* The native os: open descriptors as /proc lists them, and user names. */
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/os/files.h"
#include "base/os/posix/native.h"
#include "base/parse.h"

static int no_cpu_clock(struct os *os, int pid, uint64_t *cpu_ns)
{
    (void)os, (void)pid;
    *cpu_ns = 0;
    return -ENOTSUP;
}

static int no_fd_count(struct os *os, int pid)
{
    (void)os, (void)pid;
    return -ENOTSUP;
}

/* A saved tree can hold no device nodes, so there the link's target says which one is meant. */
static int identify_by_link(struct os *os, int directory_fd, const char *name,
                            struct os_device_fd *descriptor)
{
    char target[OS_PATH_MAX] = {0};
    if (readlinkat(directory_fd, name, target, sizeof target - 1) < 0)
        return -errno;
    const struct driver_files *files;
    for (size_t i = 0; os->driver_files && (files = os->driver_files(i)); i++) {
        for (size_t k = 0; k < COUNT_OF(files->nodes) && files->nodes[k].prefix; k++) {
            const char *prefix = text_base_name(files->nodes[k].prefix);
            int minor = parse_numbered(text_base_name(target), prefix, "");
            if (minor >= 0) {
                descriptor->major = files->nodes[k].major;
                descriptor->minor = (unsigned)minor;
                return 0;
            }
        }
    }
    return -ENODEV;
}

struct sweep {
    struct os *os;
    int directory_fd;
    os_device_fd_fn *visit;
    void *context;
    size_t examined;
    size_t denied;
};

static void examine_fd(void *context, const char *name, uint64_t inode)
{
    (void)inode;
    struct sweep *sweep = context;
    struct os_device_fd descriptor = {.fd = parse_numbered(name, "", "")};
    const struct native *native = sweep->os->state;
    int error = native->identify(sweep->os, sweep->directory_fd, name, &descriptor);
    sweep->examined++;
    sweep->denied += error == -EACCES;
    if (!error && descriptor.fd >= 0)
        sweep->visit(sweep->context, &descriptor);
}

static int list_device_fds(struct os *os, int pid, os_device_fd_fn *visit, void *context)
{
    char full[PATH_MAX];
    int fd =
        open(native_path(os, PATH("/proc/%d/fd", pid), full), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    struct sweep sweep = {os, fd, visit, .context = context};
    int error = native_list(fd, examine_fd, &sweep);
    close(fd);
    /* Without CAP_SYS_PTRACE, even root can list the descriptors and follow none of them. */
    return sweep.denied && sweep.denied == sweep.examined ? -EACCES : error;
}

static int identify_fd(struct os *os, int pid, struct os_device_fd *descriptor)
{
    const struct native *native = os->state;
    char full[PATH_MAX];
    struct short_text path = short_text("/proc/%d/fd/%d", pid, descriptor->fd);
    return native->identify(os, AT_FDCWD, native_path(os, path.text, full), descriptor);
}

static int look_up_user(struct os *os, unsigned uid, char out[OS_NAME_MAX])
{
    (void)os;
    char strings[4096];
    struct passwd entry;
    struct passwd *found = NULL;
    if (getpwuid_r(uid, &entry, strings, sizeof strings, &found) != 0 || !found)
        return -ENOENT;
    text_copy(out, OS_NAME_MAX, found->pw_name);
    return 0;
}

/* A line of passwd(5) begins NAME:PASSWORD:UID. */
static bool names_user(char *line, unsigned uid, char out[OS_NAME_MAX])
{
    const char *name = text_next(&line, ':');
    const char *number = name && text_next(&line, ':') ? text_next(&line, ':') : NULL;
    uint64_t listed_uid;
    if (!number || *name == '#' || !parse_u64(number, &listed_uid) || listed_uid != uid)
        return false;
    text_copy(out, OS_NAME_MAX, name);
    return true;
}

/* Another root has users of its own. */
static int look_up_user_in_root(struct os *os, unsigned uid, char out[OS_NAME_MAX])
{
    char full[PATH_MAX];
    FILE *file = fopen(native_path(os, "/etc/passwd", full), "re");
    if (!file)
        return -errno;
    char *line = NULL;
    bool found = false;
    for (size_t size = 0; !found && getline(&line, &size, file) > 0;)
        found = names_user(line, uid, out);
    free(line);
    fclose(file);
    return found ? 0 : -ENOENT;
}

void native_attach_processes(struct os *os)
{
    struct native *native = os->state;
    native->identify = identify_by_link;
    os->list_device_fds = list_device_fds;
    os->identify_fd = identify_fd;
    os->user_name = *native->root ? look_up_user_in_root : look_up_user;
    os->process_cpu_ns = no_cpu_clock;
    os->count_fds = no_fd_count;
}
