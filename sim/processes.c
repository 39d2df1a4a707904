/* Simulated processes, their descriptors, and /proc. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/process.h"
#include "sim/sim.h"

enum {
    FIRST_FREE_FD = 3,
    DXG_MINOR = 127,
    RENDER_MINOR_BASE = 128
};

/* Every call that a process makes costs it some CPU time, and ergtop relies on that. */
static const double CALL_CPU_NS = 1000;

struct sim_process *sim_find_process(const struct sim *sim, int pid)
{
    ARRAY_EACH(struct sim_process *const, process, &sim->processes) {
        if ((*process)->pid == pid)
            return *process;
    }
    return NULL;
}

static void print_stat(struct sim *sim, void *subject, struct buffer *out)
{
    (void)sim;
    const struct sim_process *process = subject;
    buffer_format(out,
                  "%d (%s) S %d %d %d 0 -1 4194304 0 0 0 0 %lld 0 0 0 20 0 1 0 %" PRIu64 " 0 0\n",
                  process->pid, process->name.text, process->parent_pid, process->pid, process->pid,
                  (long long)(process->cpu_ns / NS_PER_TICK), process->start_ticks);
}

static void print_loadavg(struct sim *sim, void *subject, struct buffer *out)
{
    (void)subject;
    buffer_format(out, "0.52 0.58 0.59 1/%zu %d\n", sim->processes.count, sim->last_pid);
}

static void print_fdinfo(struct sim *sim, void *subject, struct buffer *out)
{
    const struct sim_client *client = subject;
    struct sim_gpu *gpu = client->gpu;
    buffer_add(out, "pos:\t0\nflags:\t02100002\nmnt_id:\t26\nino:\t685\n");
    if (!gpu->is_present || !gpu->model->driver->print_fdinfo)
        return;
    if (gpu->model->driver->fdinfo_wakes)
        sim_touch(sim, gpu);
    buffer_format(out, "drm-driver:\t%s\ndrm-client-id:\t%" PRIu64 "\ndrm-pdev:\t%s\n",
                  gpu->model->driver->name, client->id, gpu->address.text);
    gpu->model->driver->print_fdinfo(sim, client, out);
}

static void add_files(struct sim *sim, struct sim_process *process, const char *command)
{
    unsigned uid = process->uid;
    sim_show(sim, PATH("/proc/%d/stat", process->pid), print_stat, process);
    sim_write(sim, PATH("/proc/%d/status", process->pid), "Name:\t%s\nUid:\t%u\t%u\t%u\t%u\n",
              process->name.text, uid, uid, uid, uid);
    struct buffer *arguments =
        &sim_write(sim, PATH("/proc/%d/cmdline", process->pid), "%s ", command)->text;
    for (size_t i = 0; i < arguments->length; i++) {
        if (arguments->bytes[i] == ' ')
            arguments->bytes[i] = '\0';
    }
}

struct sim_process *sim_spawn(struct sim *sim, const struct sim_process *parent, unsigned uid,
                              const char *command)
{
    struct sim_process *process = calloc(1, sizeof *process);
    struct sim_process **place = process ? ARRAY_PUSH(&sim->processes) : NULL;
    if (!place) {
        free(process);
        sim->failed = true;
        return NULL;
    }
    *place = process;
    process->pid = ++sim->last_pid;
    process->parent_pid = parent ? parent->pid : 1;
    process->uid = uid;
    process->start_ticks = (uint64_t)(sim->now_ns / NS_PER_TICK);
    struct short_text program = short_text("%.*s", (int)strcspn(command, " "), command);
    text_format(process->name.text, sizeof process->name.text, "%.15s",
                text_base_name(program.text));
    add_files(sim, process, command);
    return process;
}

struct sim_process *sim_fork(struct sim *sim, const struct sim_process *parent)
{
    struct sim_process *child =
        parent ? sim_spawn(sim, parent, parent->uid, parent->name.text) : NULL;
    for (size_t i = 0; child && i < parent->fds.count; i++)
        sim_add_fd(sim, child, parent->fds.items[i].fd, parent->fds.items[i].client);
    return child;
}

void sim_add_fd(struct sim *sim, struct sim_process *process, int fd, struct sim_client *client)
{
    struct sim_fd *added = process ? ARRAY_PUSH(&process->fds) : NULL;
    if (!added) {
        sim->failed = true;
        return;
    }
    *added = (struct sim_fd){fd, client};
    process->cpu_ns += CALL_CPU_NS;
    if (!client)
        return;
    client->holder_count++;
    sim_show(sim, PATH("/proc/%d/fdinfo/%d", process->pid, fd), print_fdinfo, client);
}

static void release_client(struct sim *sim, struct sim_client *client)
{
    if (client->holder_count && --client->holder_count)
        return;
    if (client->gpu->model->driver->close_client)
        client->gpu->model->driver->close_client(sim, client);
    for (size_t i = sim->clients.count; i--;) {
        if (sim->clients.items[i] == client)
            ARRAY_REMOVE(&sim->clients, i);
    }
    free(client);
}

static struct sim_fd *find_fd(const struct sim_process *process, int fd)
{
    ARRAY_EACH(struct sim_fd, open, &process->fds) {
        if (open->fd == fd)
            return open;
    }
    return NULL;
}

struct sim_client *sim_open_gpu(struct sim *sim, struct sim_process *process, struct sim_gpu *gpu)
{
    struct sim_client *client = process && gpu ? calloc(1, sizeof *client) : NULL;
    struct sim_client **place = client ? ARRAY_PUSH(&sim->clients) : NULL;
    if (!place) {
        free(client);
        sim->failed = true;
        return NULL;
    }
    *place = client;
    client->gpu = gpu;
    client->id = ++sim->last_client_id;
    client->pid = process->pid;
    gpu->touched_ns = sim->now_ns;
    if (gpu->model->driver->open_client)
        gpu->model->driver->open_client(sim, client);
    int fd = FIRST_FREE_FD;
    while (find_fd(process, fd))
        fd++;
    sim_add_fd(sim, process, fd, client);
    if (client->holder_count)
        return client;
    release_client(sim, client);
    return NULL;
}

void sim_close_fd(struct sim *sim, struct sim_process *process, int fd)
{
    struct sim_fd *open = find_fd(process, fd);
    if (!open)
        return;
    sim_remove(sim, PATH("/proc/%d/fdinfo/%d", process->pid, fd));
    if (open->client)
        release_client(sim, open->client);
    ARRAY_REMOVE(&process->fds, (size_t)(open - process->fds.items));
    process->cpu_ns += CALL_CPU_NS;
}

void sim_exit(struct sim *sim, struct sim_process *process)
{
    while (process->fds.count)
        sim_close_fd(sim, process, process->fds.items[0].fd);
    sim_remove(sim, PATH("/proc/%d", process->pid));
    for (size_t i = sim->processes.count; i--;) {
        if (sim->processes.items[i] == process)
            ARRAY_REMOVE(&sim->processes, i);
        else if (sim->processes.items[i]->parent_pid == process->pid)
            sim->processes.items[i]->parent_pid = 1;
    }
    free(process->fds.items);
    free(process);
}

static int read_cpu_clock(struct os *os, int pid, uint64_t *cpu_ns)
{
    struct sim *sim = sim_enter(os);
    const struct sim_process *process = sim_find_process(sim, pid);
    *cpu_ns = process ? (uint64_t)process->cpu_ns : 0;
    /* The parent of a demo's jobs is only in /proc. */
    return sim_leave(sim, process || sim_find(sim, PATH("/proc/%d/stat", pid)) ? 0 : -ESRCH);
}

static int count_fds(struct os *os, int pid)
{
    struct sim *sim = sim_enter(os);
    const struct sim_process *process = sim_find_process(sim, pid);
    return sim_leave(sim, process ? FIRST_FREE_FD + (int)process->fds.count : -ENOENT);
}

static int check_access(const struct sim *sim, const struct sim_process *process)
{
    return !process ? -ENOENT : sim->uid && sim->uid != process->uid ? -EACCES : 0;
}

static bool is_gpu_node(const struct sim_fd *open)
{
    return open->client && !open->client->gpu->has_no_node;
}

static struct os_device_fd device_of(const struct sim_fd *open)
{
    const struct sim_gpu *gpu = open->client->gpu;
    if (gpu->has_misc_node)
        return (struct os_device_fd){open->fd, MISC_MAJOR, DXG_MINOR};
    if (gpu->model->driver->own_major)
        return (struct os_device_fd){open->fd, gpu->model->driver->own_major, gpu->card};
    return (struct os_device_fd){open->fd, DRM_MAJOR, RENDER_MINOR_BASE + gpu->card};
}

static int list_device_fds(struct os *os, int pid, os_device_fd_fn *visit, void *context)
{
    struct sim *sim = sim_enter(os);
    struct sim_process *process = sim_find_process(sim, pid);
    int error = check_access(sim, process);
    if (error)
        return sim_leave(sim, error);
    process->sweep_count++;
    ARRAY_EACH(const struct sim_fd, open, &process->fds) {
        if (is_gpu_node(open)) {
            struct os_device_fd descriptor = device_of(open);
            visit(context, &descriptor);
        }
    }
    return sim_leave(sim, 0);
}

static int identify_fd(struct os *os, int pid, struct os_device_fd *descriptor)
{
    struct sim *sim = sim_enter(os);
    const struct sim_process *process = sim_find_process(sim, pid);
    int error = check_access(sim, process);
    const struct sim_fd *open = error ? NULL : find_fd(process, descriptor->fd);
    if (!open || !is_gpu_node(open))
        return sim_leave(sim, error ? error : -ENODEV);
    *descriptor = device_of(open);
    return sim_leave(sim, 0);
}

static int user_name(struct os *os, unsigned uid, char out[OS_NAME_MAX])
{
    (void)os;
    const char *name = uid == 0 ? "root" : uid == 1000 ? "demo" : uid == 1001 ? "render" : NULL;
    text_copy(out, OS_NAME_MAX, name ? name : "");
    return name ? 0 : -ENOENT;
}

void sim_attach_processes(struct sim *sim)
{
    sim->os.process_cpu_ns = read_cpu_clock;
    sim->os.count_fds = count_fds;
    sim->os.list_device_fds = list_device_fds;
    sim->os.identify_fd = identify_fd;
    sim->os.user_name = user_name;
    sim->last_pid = 4000;
    sim_show(sim, "/proc/loadavg", print_loadavg, NULL);
}
