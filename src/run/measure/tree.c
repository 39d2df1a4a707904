#include "run/measure/tree.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/parse.h"

/* Only a listing shows which of the other processes have gone. */
static const int64_t LISTING_PERIOD_NS = 25 * NS_PER_S;
/* In a longer time the PIDs may have gone all the way round. */
static const int64_t LONGEST_PAUSE_NS = 2 * NS_PER_S;

static struct tree_process *find(const struct tree *tree, int pid)
{
    return ARRAY_SEARCH(&tree->processes, &pid, order_ints);
}

static struct tree_process *find_or_add(struct tree *tree, int pid)
{
    return ARENA_INTERN(NULL, &tree->processes, order_ints, &(struct tree_process){.pid = pid});
}

static void note_listed(void *tree, const char *name, uint64_t inode)
{
    int pid = parse_numbered(name, "", "");
    struct tree_process *process = pid > 0 ? find_or_add(tree, pid) : NULL;
    if (!process)
        return;
    process->is_known &= process->inode == inode;
    process->inode = inode;
    process->is_listed = true;
}

static void list_processes(struct tree *tree)
{
    tree->listed_ns = tree->looked_ns;
    ARRAY_EACH(struct tree_process, process, &tree->processes)
        process->is_listed = false;
    if (tree->os->list(tree->os, "/proc", note_listed, tree) != 0)
        tree->last_pids = (struct last_pids){0};
}

static void note_started(void *tree, int pid, bool is_fresh)
{
    (void)is_fresh;
    struct tree_process *process = find_or_add(tree, pid);
    if (!process)
        return;
    process->is_known = false;
    process->is_listed = true;
}

/* A container has few processes to list, and may be told the host's last PID. */
static void find_new_processes(struct tree *tree)
{
    int64_t now_ns = tree->os->now_ns(tree->os);
    bool may_try = !tree->os->foreign_pids && now_ns - tree->looked_ns < LONGEST_PAUSE_NS &&
                   now_ns - tree->listed_ns < LISTING_PERIOD_NS;
    tree->looked_ns = now_ns;
    struct last_pids before = tree->last_pids;
    bool has_found = process_find_new(tree->os, &tree->last_pids, may_try, note_started, tree);
    int last_pid = tree->last_pids.latest;
    tree->process_set.may_have_spawned = !last_pid || last_pid != before.latest;
    if (!has_found && (!last_pid || last_pid != before.earlier))
        list_processes(tree);
}

static void note_departure(struct tree *tree, int pid)
{
    ARRAY_APPEND(&tree->departed, &(struct tree_departure){pid, tree->os->now_ns(tree->os)});
}

/* Gives the CPU time of the process and of the children that it has waited for. */
static uint64_t examine(struct tree *tree, struct tree_process *process)
{
    struct process_status status;
    int error = process_read_status(tree->os, process->pid, &status);
    /* A read that fails in passing, as for want of descriptors, says nothing of the process. */
    if (error && error != -ENOENT && error != -ESRCH && error != -EACCES && error != -EPERM) {
        tree->has_unread_member |= process->is_member;
        return process->cpu_ns;
    }
    bool exists = !error;
    bool is_same = exists && (status.start_time == process->start_time || !process->start_time);
    if (process->is_member && !is_same)
        note_departure(tree, process->pid);
    process->is_member &= is_same;
    process->is_helper &= is_same;
    process->is_known = true;
    process->parent_pid = exists ? status.parent_pid : 0;
    if (!exists)
        return 0;
    if (process->is_member && tree->keeper.see_member)
        tree->keeper.see_member(tree->keeper.context, process->pid, status.name);
    process->start_time = status.start_time;
    process->has_ended = status.ended;
    process->hides_cpu = status.hides_cpu && !status.ended;
    process->cpu_ns = status.cpu_ns + status.children_cpu_ns;
    return process->cpu_ns;
}

/* The adopter's older children are from before an exec, or from an earlier repetition. */
static bool is_adopted(const struct tree *tree, struct tree_process *process)
{
    const struct tree_keeper *keeper = &tree->keeper;
    if (!keeper->adopter_pid || process->start_time < tree->root_start_time)
        return false;
    if (process->parent_pid == keeper->adopter_pid) {
        process->is_helper |= keeper->is_helper(keeper->context, process->pid);
        return !process->is_helper;
    }
    /* If its parent went just as we looked, the next look is to find the new one. */
    const struct tree_process *parent = find(tree, process->parent_pid);
    if (process->parent_pid && (!parent || !parent->start_time))
        process->is_known = false;
    return false;
}

static bool belongs(const struct tree *tree, struct tree_process *process)
{
    const struct tree_process *parent = find(tree, process->parent_pid);
    return (parent && parent->is_member && parent->start_time <= process->start_time) ||
           is_adopted(tree, process);
}

/* Children mostly have higher PIDs than their parents, so one pass finds nearly all. */
static uint64_t admit_children(struct tree *tree)
{
    uint64_t cpu_ns = 0;
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        ARRAY_EACH(struct tree_process, process, &tree->processes) {
            if (process->is_member || !belongs(tree, process))
                continue;
            cpu_ns += examine(tree, process);
            process->is_member = process->parent_pid != 0;
            has_grown = true;
        }
    }
    return cpu_ns;
}

static void look(struct tree *tree)
{
    find_new_processes(tree);
    uint64_t cpu_ns = tree->reaped_cpu_ns;
    ARRAY_EACH(struct tree_process, process, &tree->processes) {
        uint64_t own_ns = process->is_member || !process->is_known ? examine(tree, process) : 0;
        cpu_ns += process->is_member ? own_ns : 0;
    }
    ARRAY_KEEP(struct tree_process, each, &tree->processes, each->is_listed || each->is_member);
    cpu_ns += admit_children(tree);
    /* The sum falls when a member ends that no other member waits for. */
    if (cpu_ns > tree->members_cpu_ns)
        tree->cpu_s += seconds_of((int64_t)(cpu_ns - tree->members_cpu_ns));
    tree->members_cpu_ns = cpu_ns;
    ARRAY_EACH(const struct tree_process, process, &tree->processes) {
        if (process->is_member && process->hides_cpu)
            tree->cpu_s = NAN;
    }
}

/* Samples that have waited for us, as after a stop, still name those that went meanwhile. */
static void forget_departures(struct tree *tree)
{
    size_t count = 0;
    while (count < tree->departed.count &&
           tree->departed.items[count].noticed_ns <= tree->sampled_ns)
        count++;
    ARRAY_REMOVE_FIRST(&tree->departed, count);
}

static double refresh(struct process_set *process_set, const struct erg_snapshot *snapshot)
{
    struct tree *tree = (struct tree *)process_set;
    forget_departures(tree);
    tree->sampled_ns =
        snapshot && snapshot->monotonic_ns != NO_TIME ? snapshot->monotonic_ns : INT64_MAX;
    tree->has_unread_member = false;
    look(tree);
    return tree->has_unread_member ? NAN : tree->cpu_s;
}

/* A client's process may have ended between its sample and our look. */
static bool has_process(const struct process_set *process_set, int pid)
{
    const struct tree *tree = (const struct tree *)process_set;
    const struct tree_process *process = find(tree, pid);
    if (ARRAY_FIND(&tree->departed, &pid, order_ints))
        return true;
    return process && process->parent_pid ? process->is_member : pid == tree->root_pid;
}

void tree_open(struct tree *tree, struct os *os, int root_pid, bool is_running)
{
    *tree = (struct tree){.process_set = {refresh, has_process, .was_running = is_running},
                          .os = os,
                          .root_pid = root_pid};
    struct tree_process *root = find_or_add(tree, root_pid);
    if (root) {
        examine(tree, root);
        root->is_member = true;
        tree->root_start_time = root->start_time;
    }
    if (is_running)
        look(tree);
    tree->cpu_s = root ? 0 : NAN;
}

void tree_take_leave(struct tree *tree, int pid)
{
    struct tree_process *process = find_or_add(tree, pid);
    if (!process)
        return;
    uint64_t cpu_ns = examine(tree, process);
    if (process->is_member || is_adopted(tree, process)) {
        tree->reaped_cpu_ns += cpu_ns;
        note_departure(tree, pid);
    }
    ARRAY_REMOVE(&tree->processes, (size_t)(process - tree->processes.items));
}

int tree_find_survivor(struct tree *tree, int own_pid)
{
    look(tree);
    ARRAY_EACH(const struct tree_process, process, &tree->processes) {
        if (process->is_member && !process->has_ended && process->pid != own_pid &&
            process->parent_pid != own_pid)
            return process->pid;
    }
    return 0;
}

void tree_close(struct tree *tree)
{
    free(tree->processes.items);
    free(tree->departed.items);
    *tree = (struct tree){0};
}
