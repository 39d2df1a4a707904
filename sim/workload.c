#include "sim/workload.h"

#include <math.h>

#include "base/duration.h"

static const double MIB = 1024 * 1024;
static const int FIRST_PARENT_PID = 2900;

struct workload {
    const struct sim_job *jobs;
    const char *parent; /* may be NULL */
    struct {
        struct sim_process *process;
        struct sim_client *client;
    } running[];
};

static bool is_due(const struct sim_job *job, int64_t now_s)
{
    return !job->period_s ||
           (now_s + job->period_s - job->start_s) % job->period_s < job->running_s;
}

/* Two slow waves that do not repeat together, between -1 and 1. */
static double wave(double time_s, size_t job)
{
    double phase = (double)job * 1.7;
    return 0.65 * sin(time_s * 0.41 + phase) + 0.35 * sin(time_s * 1.93 + 2 * phase);
}

static void drive(struct sim *sim, struct workload *workload, size_t index)
{
    const struct sim_job *job = &workload->jobs[index];
    struct sim_process *process = workload->running[index].process;
    struct sim_client *client = workload->running[index].client;
    if (!process || !client)
        return;
    double time_s = seconds_of(sim->now_ns - sim->now_ns % SIM_SCRIPT_PERIOD_NS);
    double swing = job->swing * wave(time_s, index);
    client->load[job->engine] = job->load + swing;
    client->vram_bytes = round(job->vram_mib * (1 + swing / 8)) * MIB;
    client->contexts = job->engine == SIM_RENDER ? SIM_GRAPHICS_CONTEXT : SIM_COMPUTE_CONTEXT;
    client->system_bytes = job->system_mib * MIB;
    process->cpu_load = job->cpu_cores * (1 + swing);
}

/* The parent is only a name in /proc, with a PID below those that are given out. */
static struct sim_process *spawn(struct sim *sim, const struct workload *workload,
                                 const struct sim_job *job)
{
    if (!workload->parent)
        return sim_spawn(sim, NULL, job->uid, job->command);
    struct sim_process parent = {.pid = FIRST_PARENT_PID + (int)(job->uid % 1000)};
    sim_write(sim, PATH("/proc/%d/stat", parent.pid),
              "%d (%s) S 1 0 0 0 -1 4194304 0 0 0 0 0 0 0 0 20 0 1 0 0 0 0\n", parent.pid,
              workload->parent);
    return sim_spawn(sim, &parent, job->uid, job->command);
}

static void step(struct sim *sim)
{
    struct workload *workload = sim->script_state;
    for (size_t i = 0; workload->jobs[i].command; i++) {
        const struct sim_job *job = &workload->jobs[i];
        bool due = is_due(job, sim->now_ns / NS_PER_S);
        if (due && !workload->running[i].process) {
            workload->running[i].process = spawn(sim, workload, job);
            workload->running[i].client =
                sim_open_gpu(sim, workload->running[i].process, sim->gpus.items[job->gpu]);
        } else if (!due && workload->running[i].process) {
            sim_exit(sim, workload->running[i].process);
            workload->running[i].process = NULL;
            workload->running[i].client = NULL;
        }
        drive(sim, workload, i);
    }
}

void sim_run_jobs(struct sim *sim, const struct sim_job *jobs)
{
    sim_run_jobs_under(sim, jobs, NULL);
}

void sim_run_jobs_under(struct sim *sim, const struct sim_job *jobs, const char *parent)
{
    size_t count = 0;
    while (jobs[count].command)
        count++;
    struct workload *workload =
        arena_alloc(&sim->arena, sizeof *workload + count * sizeof *workload->running);
    sim->failed |= !workload;
    if (sim->failed)
        return;
    workload->jobs = jobs;
    workload->parent = parent;
    sim->script = step;
    sim->script_state = workload;
    step(sim);
}

void sim_move_to_cgroup(struct sim *sim, const char *name, const char *cgroup)
{
    ARRAY_EACH(struct sim_process *const, process, &sim->processes) {
        if (text_equal((*process)->name.text, name))
            sim_write(sim, PATH("/proc/%d/cgroup", (*process)->pid), "0::%s\n", cgroup);
    }
}
