/*
 * Usage: billed_node arc|mi210|h100 RECORDING
 *
 * A simulated node that serves and records its samples, and knows what each holder truly owes. Its
 * name is its model's, and its time began an hour ago. A line of input is a number of seconds to
 * pass, or "restart". The answer is a line of JSON with the truth so far.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/duration.h"
#include "base/os/clock.h"
#include "base/output.h"
#include "base/parse.h"
#include "cli/serve/service.h"
#include "monitor/sampler.h"
#include "sim/nvidia/nvidia.h"

#define SLURM_JOB(number) "/system.slice/slurmstepd.scope/job_" #number "/step_0/user/task_0"
#define POD "/kubepods/pod0a1b2c3d-0000-4000-8000-00000000000a"

enum {
    GPU_COUNT = 3,
    KEEP_S = 30
};

static const int64_t DOWNTIME_NS = 2 * NS_PER_S;

/* Two jobs share a GPU for a while, one comes back after it was forgotten, and the pod idles. */
static struct holder {
    const char *cgroup;
    unsigned uid;
    unsigned gpu;
    double load, from_s, to_s;
    struct sim_process *process;
    double held_j, wasted_j, held_s, busy_s;
} holders[] = {
    {SLURM_JOB(101), 70001, 0, 0.9, 10.25, 410.5, .process = NULL},
    {SLURM_JOB(101), 70001, 1, 0.5, 10.25, 310.5, .process = NULL},
    {SLURM_JOB(102), 70002, 1, 0.3, 140.75, 845.25, .process = NULL},
    {POD, 70003, 2, 0, 20.5, 1100.25, .process = NULL},
    {SLURM_JOB(101), 70001, 0, 0.7, 700.5, 1180.75, .process = NULL},
};

/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot have them */
#define EACH_HOLDER(holder)                                                                        \
    for (struct holder *holder = holders; holder < holders + COUNT_OF(holders); holder++)
/* NOLINTEND(bugprone-macro-parentheses) */

static double counted_j[GPU_COUNT];
static int64_t start_ns, counted_ns, start_wall_ns;

/* Holders pay for the work by their loads, and for the idle draw in equal parts. */
static void count_truth(const struct sim_gpu *gpu, unsigned number, double span_s)
{
    double drawn_j = gpu->energy_j - counted_j[number], count = 0;
    double idle_j = gpu->load > 0 ? gpu->model->idle_w * span_s : drawn_j;
    counted_j[number] = gpu->energy_j;
    EACH_HOLDER(holder)
        count += holder->process && holder->gpu == number;
    EACH_HOLDER(holder) {
        if (!holder->process || holder->gpu != number)
            continue;
        holder->held_j += idle_j / count;
        holder->held_s += span_s;
        holder->busy_s += span_s * holder->load;
        if (gpu->load > 0)
            holder->held_j += (drawn_j - idle_j) * holder->load / gpu->load;
        else
            holder->wasted_j += idle_j / count;
    }
}

static void begin_holding(struct sim *sim, struct holder *holder)
{
    holder->process = sim_spawn(sim, NULL, holder->uid, "./solver");
    struct sim_client *client = sim_open_gpu(sim, holder->process, sim->gpus.items[holder->gpu]);
    if (!client)
        abort();
    client->load[SIM_COMPUTE] = holder->load;
    client->vram_bytes = SIM_GIB;
    sim_write(sim, PATH("/proc/%d/cgroup", holder->process->pid), "0::%s\n", holder->cgroup);
}

static void tick(struct sim *sim)
{
    for (unsigned i = 0; i < GPU_COUNT; i++)
        count_truth(sim->gpus.items[i], i, seconds_of(sim->now_ns - counted_ns));
    counted_ns = sim->now_ns;
    double now_s = seconds_of(sim->now_ns - start_ns);
    EACH_HOLDER(holder) {
        bool is_due = now_s >= holder->from_s && now_s < holder->to_s;
        if (is_due && !holder->process)
            begin_holding(sim, holder);
        if (!is_due && holder->process)
            sim_exit(sim, holder->process);
        holder->process = is_due ? holder->process : NULL;
    }
}

static int64_t wall_ns(struct os *os)
{
    return start_wall_ns + ((const struct sim *)os->state)->clock_ns - start_ns;
}

static struct sim *build(const char *model)
{
    struct sim *sim = sim_new(true);
    if (!sim)
        abort();
    sim_add_host(sim, "Test CPU", 16, 64 * SIM_GIB);
    sim_write(sim, "/proc/sys/kernel/hostname", "%s\n", model);
    struct sim_nvidia *driver = text_equal(model, "h100") ? sim_add_nvidia(sim, "590.48.01") : NULL;
    const struct sim_model *other = text_equal(model, "arc") ? &SIM_ARC_A770 : &SIM_MI210;
    for (unsigned bus = 1; bus <= GPU_COUNT; bus++) {
        if (driver)
            sim_nvidia_add_card(driver, &SIM_H100, TEXT("0000:0%u:00.0", bus));
        else
            sim_add_gpu(sim, other, TEXT("0000:0%u:00.0", bus));
    }
    counted_ns = start_ns = sim->now_ns;
    start_wall_ns = clock_wall_ns() - 3600 * NS_PER_S;
    sim->os.wall_ns = wall_ns;
    sim->script = tick;
    return sim;
}

struct node {
    struct sim *sim;
    struct sampler *sampler;
    struct service service;
    FILE *recording;
};

static void open_node(struct node *node, struct short_text address)
{
    unsigned groupings =
        GROUPING_BIT(GROUP_USER) | GROUPING_BIT(GROUP_JOB) | GROUPING_BIT(GROUP_POD);
    struct service_settings serving = {
        address.text, 30, {.interval_s = 1, groupings, {256, KEEP_S}}};
    struct sampler_settings sampling = {
        .interval_ns = NS_PER_S, .all = true, .patience_ns = 120 * NS_PER_S};
    if (service_open(&node->service, &serving) ||
        sampler_new(&node->sim->os, &sampling, &node->sampler) ||
        sampler_start(node->sampler, &(struct buffer){0}))
        abort();
}

static void close_node(struct node *node)
{
    service_close(&node->service);
    sampler_free(node->sampler);
}

static void take_sample(struct node *node)
{
    struct erg_snapshot *snapshot;
    if (sampler_next(node->sampler, &snapshot) || service_publish(&node->service, snapshot))
        abort();
    fputs(node->service.json.bytes, node->recording);
    snapshot_free(snapshot);
}

static void print_truth(struct sim *sim)
{
    sim_enter(&sim->os);
    printf("{\"drawn_j\": %f, \"holders\": [", counted_j[0] + counted_j[1] + counted_j[2]);
    EACH_HOLDER(holder)
        printf("%s[%u, \"%s\", %f, %f, %f, %f]", holder == holders ? "" : ", ", holder->uid,
               holder->cgroup, holder->held_j, holder->wasted_j, holder->held_s, holder->busy_s);
    printf("]}\n");
    sim_leave(sim, 0);
    fflush(NULL);
}

int main(int argc, char **argv)
{
    struct node node = {.recording = argc == 3 ? fopen(argv[2], "we") : NULL};
    if (!node.recording)
        return EXIT_USAGE;
    node.sim = build(argv[1]);
    open_node(&node, short_text("127.0.0.1:0"));
    struct short_text address = node.service.address;
    print_error("serving http://%s/metrics", address.text);
    for (char order[32]; fgets(order, sizeof order, stdin); print_truth(node.sim)) {
        if (text_equal(order, "restart\n")) {
            close_node(&node);
            node.sim->clock_ns += DOWNTIME_NS;
            open_node(&node, address);
        }
        for (int left = parse_numbered(order, "", "\n"); left > 0; left--)
            take_sample(&node);
    }
    close_node(&node);
    os_release(&node.sim->os);
    return fclose(node.recording) ? EXIT_FAILURE : EXIT_SUCCESS;
}
