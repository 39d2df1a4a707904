#include <stdlib.h>

#include "analysis/internal.h"

/* These keep the searches short. A process beyond them counts as not seen. */
enum {
    MOST_PROCESSES = 1024,
    MOST_USERS = 256
};
static const int64_t SAME_ANSWER_NS = 50 * NS_PER_MS;

/* Many programs open every GPU, or touch the first once, and then work on another. */
enum use {
    USE_NONE,
    USE_HOLDS,
    USE_MAY_WORK, /* it has before, or the driver does not say */
    USE_WORKS
};

static struct marking_process *find_process(const struct run_state *run, int pid)
{
    return ARRAY_FIND(&run->marks.processes, &pid, order_ints);
}

static struct gpu_user *find_user(const struct run_device *device, int pid)
{
    return ARRAY_FIND(&device->fit.users.listed, &pid, order_ints);
}

void region_users_add_sums(struct run_state *run, const mark_sums *sums)
{
    struct run_marks *marks = &run->marks;
    struct marking_process *process = NULL;
    ARRAY_EACH(const struct mark_sum, sum, sums) {
        if (!sum->pid)
            continue;
        if (!process || process->pid != sum->pid)
            process = find_process(run, sum->pid);
        if (!process && marks->processes.count < MOST_PROCESSES)
            process = ARENA_PUSH(&marks->arena, &marks->processes);
        if (!process)
            continue;
        struct time_range range = {sum->from_ns, sum->from_ns + sum->length_ns};
        *process = (struct marking_process){sum->pid, time_range_join(process->marks, range)};
    }
}

void region_users_add_clients(struct run_state *run, struct run_device *device,
                              const struct erg_device *sampled)
{
    struct gpu_users *users = &device->fit.users;
    ARRAY_EACH(const struct erg_client, client, &sampled->clients) {
        double pid = values_number(&client->values, METRIC_PID);
        double load = values_number(&client->values, METRIC_BUSY);
        if (!(pid >= 1 && pid <= INT32_MAX))
            continue;
        struct gpu_user *user = find_user(device, (int)pid);
        if (!user && users->listed.count < MOST_USERS)
            user = ARENA_PUSH(&run->marks.arena, &users->listed);
        if (!user)
            continue;
        *user = (struct gpu_user){(int)pid, run->span.to_ns,
                                  load > 0 ? run->span.to_ns : user->worked_ns, isnan(load)};
        users->has_had_user = true;
    }
}

void region_users_forget_before(struct run_state *run, int64_t time_ns)
{
    EACH_LIVE_DEVICE(device, run)
        ARRAY_KEEP(struct gpu_user, user, &device->fit.users.listed, user->listed_ns >= time_ns);
    ARRAY_KEEP(struct marking_process, process, &run->marks.processes,
               process->marks.to_ns >= time_ns);
}

static enum use use_of(const struct gpu_user *user, int64_t at_ns)
{
    if (!user)
        return USE_NONE;
    if (user->worked_ns && user->worked_ns >= at_ns - REGION_USERS_DELAY_NS)
        return USE_WORKS;
    return user->worked_ns || user->lacks_load ? USE_MAY_WORK : USE_HOLDS;
}

static enum use most_use(const struct run_state *run, int pid, int64_t at_ns)
{
    enum use most = USE_NONE;
    EACH_LIVE_DEVICE(device, run) {
        enum use use = use_of(find_user(device, pid), at_ns);
        most = use > most ? use : most;
    }
    return most;
}

/* A process that comes later, or has gone, takes nothing from one too brief to have been seen. */
static bool is_marking(const struct run_state *run, const struct gpu_user *user,
                       const struct mark_sum *sum)
{
    const struct marking_process *process = find_process(run, user->pid);
    return process && process->marks.from_ns < sum->from_ns + sum->length_ns &&
           max_ns(process->marks.to_ns, user->listed_ns) > sum->from_ns;
}

static bool has_marked_for_long(const struct run_state *run, int pid)
{
    const struct marking_process *process = find_process(run, pid);
    return process && process->marks.to_ns - process->marks.from_ns >= REGION_USERS_DELAY_NS;
}

/* Whether processes with marks use the GPU about then, and no other is at work on it. */
static bool is_kept_for_marks(const struct run_state *run, const struct gpu_users *users,
                              int64_t at_ns)
{
    bool has_marking_user = false;
    ARRAY_EACH(const struct gpu_user, user, &users->listed) {
        if (find_process(run, user->pid))
            has_marking_user = true;
        else if (use_of(user, at_ns) == USE_WORKS)
            return false;
    }
    return has_marking_user;
}

/*
 * Where no process with marks is seen on a GPU, one that is seen nowhere keeps it: it may wait for
 * a child that does the work, or the driver may know it under another PID.
 */
static enum gpu_claim judge(const struct run_state *run, const struct run_device *device,
                            const struct mark_sum *sum)
{
    const struct gpu_users *users = &device->fit.users;
    enum use own = use_of(find_user(device, sum->pid), sum->from_ns);
    enum use most = most_use(run, sum->pid, sum->from_ns);
    bool works_elsewhere = most > own && most >= USE_MAY_WORK;
    if (works_elsewhere && own == USE_NONE && users->has_had_user)
        return CLAIM_WORKS_ELSEWHERE;
    ARRAY_EACH(const struct gpu_user, user, &users->listed) {
        enum use use = use_of(user, sum->from_ns);
        if (use > own && works_elsewhere)
            return CLAIM_WORKS_ELSEWHERE;
        if (use > own && is_marking(run, user, sum))
            return CLAIM_OUTDONE;
    }
    bool is_on_cpu_only = most == USE_NONE && has_marked_for_long(run, sum->pid);
    return is_on_cpu_only && is_kept_for_marks(run, users, sum->from_ns) ? CLAIM_OUTDONE
                                                                         : CLAIM_GRANTED;
}

enum gpu_claim region_users_judge(const struct run_state *run, struct run_device *device,
                                  const struct mark_sum *sum)
{
    struct gpu_users *users = &device->fit.users;
    if (!sum->pid)
        return CLAIM_GRANTED;
    if (users->last.pid != sum->pid || llabs(sum->from_ns - users->last.at_ns) > SAME_ANSWER_NS) {
        users->last.claim = judge(run, device, sum);
        users->last.pid = sum->pid;
        users->last.at_ns = sum->from_ns;
    }
    return users->last.claim;
}
