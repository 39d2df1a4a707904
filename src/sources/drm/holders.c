#include "sources/drm/holders.h"

#include <errno.h>

#include <stdlib.h>

#include "base/parse.h"

static struct tracked_process *find_or_add(struct holders *holders, int pid)
{
    struct tracked_process fresh = {.pid = pid, .is_new = true, .is_listed = true};
    struct tracked_process *process = ARENA_INTERN(NULL, &holders->processes, order_ints, &fresh);
    if (!process)
        holders->listing_error = -ENOMEM;
    return process;
}

static void note_listed(void *context, const char *name, uint64_t inode)
{
    (void)inode;
    int pid = parse_numbered(name, "", "");
    struct tracked_process *process = pid > 0 ? find_or_add(context, pid) : NULL;
    if (process)
        process->is_listed = true;
}

static void list_processes(struct holders *holders)
{
    ARRAY_EACH(struct tracked_process, process, &holders->processes)
        process->is_listed = false;
    holders->listing_error = 0;
    int error = holders->os->list(holders->os, "/proc", note_listed, holders);
    if (error)
        holders->listing_error = error;
}

static void note_started(void *holders, int pid, bool is_fresh)
{
    struct tracked_process *process = find_or_add(holders, pid);
    /* A known PID that was just given out may be a new process's. */
    if (process && is_fresh)
        process->is_new = true;
}

static void find_new_processes(struct holders *holders, int64_t now_ns, int64_t interval_ns)
{
    bool may_try = !holders->listing_error && now_ns + interval_ns < holders->listing_due_ns;
    if (process_find_new(holders->os, &holders->last_pids, may_try, note_started, holders))
        return;
    list_processes(holders);
    holders->listing_due_ns = now_ns + HOLDERS_SWEEP_PERIOD_NS;
}

struct fd_search {
    struct tracked_process *process;
    int misc_minor;
};

static void note_gpu_fd(void *context, const struct os_device_fd *descriptor)
{
    const struct fd_search *search = context;
    struct tracked_process *process = search->process;
    bool is_gpu = descriptor->major == DRM_MAJOR || descriptor->major == ACCEL_MAJOR;
    if (search->misc_minor > 0)
        is_gpu = descriptor->major == MISC_MAJOR && (int)descriptor->minor == search->misc_minor;
    if (is_gpu && !ARRAY_APPEND(&process->gpu_fds, descriptor))
        process->is_new = true;
}

static void sweep(const struct holders *holders, struct tracked_process *process, int64_t now_ns)
{
    /* The first turn comes at a time of the PID's own, so that later sweeps do not bunch up. */
    uint64_t share =
        process->is_new ? (uint32_t)((uint32_t)process->pid * 2654435761U) >> 22 : 1023;
    process->sweep_due_ns = now_ns + HOLDERS_SWEEP_PERIOD_NS / 1024 * (int64_t)(share + 1);
    process->is_new = process->has_run = false;
    process->gpu_fds.count = 0;
    struct fd_search search = {process, holders->misc_minor};
    int error = holders->os->list_device_fds(holders->os, process->pid, note_gpu_fd, &search);
    /* Kernel threads and zombies have no descriptors to hide. */
    process->is_denied = (error == -EACCES || error == -EPERM) && process->fd_count != 0;
    if (error == -ENOENT || error == -ESRCH)
        process->is_listed = false;
    else if (error && error != -EACCES && error != -EPERM)
        process->is_new = true;
}

static bool gpu_fds_are_unchanged(struct os *os, const struct tracked_process *process)
{
    ARRAY_EACH(const struct os_device_fd, known, &process->gpu_fds) {
        struct os_device_fd now = {.fd = known->fd};
        if (os->identify_fd(os, process->pid, &now) != 0 || now.major != known->major ||
            now.minor != known->minor)
            return false;
    }
    return true;
}

static bool fds_have_changed(struct os *os, struct tracked_process *process)
{
    int before = process->fd_count;
    process->fd_count = os->count_fds(os, process->pid);
    bool cannot_tell = process->fd_count < 0 && process->fd_count != -EACCES;
    return cannot_tell || process->fd_count != before || !gpu_fds_are_unchanged(os, process);
}

static void check(const struct holders *holders, struct tracked_process *process, int64_t now_ns,
                  int64_t interval_ns)
{
    struct os *os = holders->os;
    uint64_t cpu_ns = 0;
    int error = os->process_cpu_ns(os, process->pid, &cpu_ns);
    if (error == -ESRCH) {
        process->is_listed = false;
        return;
    }
    /* Less CPU time than before means that the PID has a new process. */
    process->is_new |= cpu_ns < process->cpu_ns;
    bool ran = error || cpu_ns != process->cpu_ns || process->is_new;
    process->cpu_ns = cpu_ns;
    process->has_run |= ran;

    bool changed = ran && fds_have_changed(os, process);
    bool turn_has_come = process->has_run && now_ns + interval_ns > process->sweep_due_ns;
    if (changed || turn_has_come || process->is_new)
        sweep(holders, process, now_ns);
}

void holders_refresh(struct holders *holders, int64_t interval_ns)
{
    int64_t now_ns = holders->os->now_ns(holders->os);
    find_new_processes(holders, now_ns, interval_ns);
    holders->denied_count = 0;
    size_t kept = 0;
    ARRAY_EACH(struct tracked_process, process, &holders->processes) {
        if (process->is_listed)
            check(holders, process, now_ns, interval_ns);
        if (!process->is_listed) {
            free(process->gpu_fds.items);
            continue;
        }
        holders->denied_count += process->is_denied;
        holders->processes.items[kept++] = *process;
    }
    holders->processes.count = kept;
}

void holders_release(struct holders *holders)
{
    ARRAY_EACH(struct tracked_process, process, &holders->processes)
        free(process->gpu_fds.items);
    free(holders->processes.items);
}
