/*
 * Usage: prometheus_node arc|mi210|h100
 *
 * A simulated node behind the service of `ergtop serve`, with two Slurm jobs whose true joules it
 * knows. Its time passes only on order, so the figures do not depend on how busy this machine is.
 * A line of input is a number of seconds to pass, or "restart". The answer is the jobs' joules.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/duration.h"
#include "base/output.h"
#include "base/parse.h"
#include "cli/serve/service.h"
#include "monitor/sampler.h"
#include "sim/nvidia/nvidia.h"

enum {
    GPU_COUNT = 2,
    FIRST_JOB = 101,
    JOB_COUNT = 2,
    KEEP_S = 60
};

/* The second step of job 101 begins after the first has been forgotten. */
static struct rank {
    int job;
    unsigned gpu;
    double load, from_s, to_s;
    struct sim_process *process;
    struct sim_client *client;
} ranks[] = {
    {101, 0, 0.9, 10.25, 210.5, NULL, NULL},
    {101, 1, 0.5, 10.25, 210.5, NULL, NULL},
    {102, 1, 0.3, 40.75, 245.25, NULL, NULL},
    {101, 0, 0.7, 300.5, 480.75, NULL, NULL},
};

static double true_j[JOB_COUNT], counted_j[GPU_COUNT];
static int64_t start_ns;

/* What each GPU has drawn above idle since the last tick belongs to the ranks on it. */
static void count_truth(const struct sim *sim)
{
    for (unsigned i = 0; i < GPU_COUNT; i++) {
        const struct sim_gpu *gpu = sim->gpus.items[i];
        double work_j = gpu->energy_j - gpu->model->idle_w * seconds_of(sim->now_ns - start_ns);
        for (const struct rank *rank = ranks; rank < ranks + COUNT_OF(ranks); rank++) {
            if (rank->process && rank->gpu == i)
                true_j[rank->job - FIRST_JOB] += (work_j - counted_j[i]) * rank->load / gpu->load;
        }
        counted_j[i] = work_j;
    }
}

static void start_rank(struct sim *sim, struct rank *rank)
{
    rank->process = sim_spawn(sim, NULL, 1000 + (unsigned)(rank->job - FIRST_JOB), "./solver");
    rank->client = sim_open_gpu(sim, rank->process, sim->gpus.items[rank->gpu]);
    if (!rank->client)
        abort();
    rank->client->load[SIM_COMPUTE] = rank->load;
    rank->client->vram_bytes = SIM_GIB;
    sim_write(sim, PATH("/proc/%d/cgroup", rank->process->pid),
              "0::/system.slice/slurmstepd.scope/job_%d/step_0/user/task_0\n", rank->job);
}

static void tick(struct sim *sim)
{
    double now_s = seconds_of(sim->now_ns - start_ns);
    count_truth(sim);
    for (struct rank *rank = ranks; rank < ranks + COUNT_OF(ranks); rank++) {
        bool is_due = now_s >= rank->from_s && now_s < rank->to_s;
        if (is_due && !rank->process) {
            start_rank(sim, rank);
        } else if (!is_due && rank->process) {
            sim_exit(sim, rank->process);
            rank->process = NULL;
        }
    }
}

static struct sim *build(const char *model)
{
    struct sim *sim = sim_new(true);
    if (!sim)
        abort();
    sim_add_host(sim, "Test CPU", 16, 64 * SIM_GIB);
    struct sim_nvidia *driver = text_equal(model, "h100") ? sim_add_nvidia(sim, "590.48.01") : NULL;
    for (unsigned i = 0; i < GPU_COUNT; i++) {
        struct short_text address = short_text("0000:0%u:00.0", i + 1);
        if (driver)
            sim_nvidia_add_card(driver, &SIM_H100, address.text);
        else
            sim_add_gpu(sim, text_equal(model, "arc") ? &SIM_ARC_A770 : &SIM_MI210, address.text);
    }
    start_ns = sim->now_ns;
    sim->script = tick;
    return sim;
}

struct node {
    struct sim *sim;
    struct sampler *sampler;
    struct service service;
};

static void start(struct node *node, const char *address)
{
    struct sampler_settings sampling = {
        .interval_ns = NS_PER_S, .all = true, .patience_ns = 120 * NS_PER_S};
    struct service_settings serving = {address,
                                       30,
                                       {1,
                                        GROUPING_BIT(GROUP_USER) | GROUPING_BIT(GROUP_JOB),
                                        {JOB_COUNT, KEEP_S},
                                        .shows_command_lines = false}};
    struct buffer complaint = {0};
    if (service_open(&node->service, &serving) ||
        sampler_new(&node->sim->os, &sampling, &node->sampler) ||
        sampler_start(node->sampler, &complaint))
        abort();
}

static void stop(struct node *node)
{
    service_close(&node->service);
    sampler_free(node->sampler);
}

static void obey(struct node *node, const char *order)
{
    if (text_equal(order, "restart\n")) {
        struct short_text address = node->service.address;
        stop(node);
        start(node, address.text);
    }
    for (int left = parse_numbered(order, "", "\n"); left > 0; left--) {
        struct erg_snapshot *snapshot;
        if (sampler_next(node->sampler, &snapshot) || service_publish(&node->service, snapshot))
            abort();
        snapshot_free(snapshot);
    }
    sim_enter(&node->sim->os);
    printf("%f %f\n", true_j[0], true_j[1]);
    sim_leave(node->sim, 0);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_USAGE;
    struct node node = {.sim = build(argv[1])};
    start(&node, "127.0.0.1:0");
    print_error("serving http://%s/metrics", node.service.address.text);
    for (char order[32]; fgets(order, sizeof order, stdin);)
        obey(&node, order);
    stop(&node);
    os_release(&node.sim->os);
    return EXIT_SUCCESS;
}
