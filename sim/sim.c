/* The simulator as an os: its life, its files and its clocks. */
#include "sim/sim.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/os/clock.h"

static const int64_t OWN_CLOCK_START_NS = 5000 * NS_PER_S;
static const int64_t OWN_CLOCK_WALL_OFFSET_NS = 1772361400 * NS_PER_S;

struct sim *sim_enter(struct os *os)
{
    struct sim *sim = os->state;
    pthread_mutex_lock(&sim->mutex);
    sim_advance(sim);
    return sim;
}

int sim_leave(struct sim *sim, int result)
{
    pthread_mutex_unlock(&sim->mutex);
    return result;
}

static int copy_content(struct sim *sim, struct sim_file *file, size_t offset, void *out,
                        size_t size)
{
    if (file->number || file->print)
        buffer_clear(&file->text);
    if (file->number)
        buffer_format(&file->text, "%lld\n", (long long)*file->number);
    if (file->print)
        file->print(sim, file->subject, &file->text);
    if (file->text.failed)
        return -ENOMEM;
    size_t left = offset < file->text.length ? file->text.length - offset : 0;
    size = size < left ? size : left;
    if (size)
        memcpy(out, file->text.bytes + offset, size);
    return (int)size;
}

static int read_file(struct os *os, const char *path, size_t offset, void *out, size_t size)
{
    struct sim *sim = os->state;
    while (sim->hangs && text_equal(path, sim->hanging_path.text))
        clock_wait_until(clock_monotonic_ns() + NS_PER_MS, -1);

    sim_enter(os);
    if (sim->before_read)
        sim->before_read(sim, path);
    struct sim_file *file = sim_find(sim, path);
    if (!file || file->is_directory)
        return sim_leave(sim, file ? -EISDIR : -ENOENT);
    if (file->root_only && sim->uid)
        return sim_leave(sim, -EACCES);
    file->read_count++;
    if (file->wakes)
        sim_touch(sim, file->wakes);
    return sim_leave(sim, file->error ? file->error : copy_content(sim, file, offset, out, size));
}

static int list_directory(struct os *os, const char *path, os_entry_fn *visit, void *context)
{
    struct sim *sim = sim_enter(os);
    const struct sim_file *directory = sim_find(sim, path);
    if (!directory || !directory->is_directory)
        return sim_leave(sim, directory ? -ENOTDIR : -ENOENT);
    for (const struct sim_file *child = directory->first_child; child; child = child->next_sibling)
        visit(context, child->name, child->inode);
    return sim_leave(sim, 0);
}

static int resolve_path(struct os *os, const char *path, char out[OS_PATH_MAX])
{
    struct sim *sim = sim_enter(os);
    const struct sim_file *file = sim_find(sim, path);
    if (!file)
        return sim_leave(sim, -ENOENT);
    text_copy(out, OS_PATH_MAX, sim_path_of(file).text);
    return sim_leave(sim, file->is_directory ? OS_DIRECTORY : OS_FILE);
}

static int64_t now_ns(struct os *os)
{
    const struct sim *sim = os->state;
    return sim->has_own_clock ? sim->clock_ns : clock_monotonic_ns();
}

static int64_t wall_ns(struct os *os)
{
    const struct sim *sim = os->state;
    return sim->has_own_clock ? sim->clock_ns + sim->suspended_ns + OWN_CLOCK_WALL_OFFSET_NS
                              : clock_wall_ns();
}

static int64_t suspended_ns(struct os *os)
{
    return ((const struct sim *)os->state)->suspended_ns;
}

static int wait_until(struct os *os, int64_t deadline_ns, int wake_fd)
{
    struct sim *sim = os->state;
    if (!sim->has_own_clock)
        return clock_wait_until(deadline_ns, wake_fd);
    /* Time stands still for a thread that is in a call. */
    pthread_mutex_lock(&sim->mutex);
    sim->clock_ns = max_ns(sim->clock_ns, deadline_ns);
    return sim_leave(sim, 0);
}

static void destroy(struct os *os)
{
    struct sim *sim = os->state;
    while (sim->processes.count)
        sim_exit(sim, sim->processes.items[sim->processes.count - 1]);
    sim_free_tree(sim->root);
    buffer_release(&sim->spare_file.text);
    free(sim->processes.items);
    free(sim->clients.items);
    arena_release(&sim->arena);
    pthread_mutex_destroy(&sim->mutex);
    free(sim);
}

struct sim *sim_new(bool has_own_clock)
{
    struct sim *sim = calloc(1, sizeof *sim);
    if (!sim || !(sim->root = calloc(1, sizeof *sim->root))) {
        free(sim);
        return NULL;
    }
    sim->os = (struct os){
        .read = read_file,
        .list = list_directory,
        .resolve = resolve_path,
        .now_ns = now_ns,
        .reading_ns = now_ns,
        .wall_ns = wall_ns,
        .suspended_ns = suspended_ns,
        .wait_until = wait_until,
        .destroy = destroy,
        .state = sim,
        .references = 1,
        .simulated = true,
    };
    pthread_mutex_init(&sim->mutex, NULL);
    sim->has_own_clock = has_own_clock;
    sim->clock_ns = OWN_CLOCK_START_NS;
    sim->now_ns = now_ns(&sim->os);
    sim_attach_processes(sim);
    sim_attach_drivers(sim);
    return sim;
}
