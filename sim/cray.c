#include "sim/cray.h"

#include <inttypes.h>

#include "base/duration.h"
#include "sim/workload.h"

enum {
    USER = 1000,
    NODE_GPUS = 4
};

static const int64_t UPDATE_NS = 100 * NS_PER_MS;
static const int64_t UPDATE_PHASE_NS = 37 * NS_PER_MS;
static const int64_t STAMP_ORIGIN_US = 7810000000000;
static const double FIRST_COUNT_J = 12044825101;
/* As in physics.c. */
static const double DRAM_W = 2.5;

struct cray_counter {
    bool has_board, has_cpu, has_memory;
    size_t first_gpu, gpu_count;
    int64_t updated_ns;
    double joules;
    struct cray_counter *next;
};

static double energy_at(const struct sim *sim, const struct cray_counter *counter, int64_t time_ns)
{
    double age_s = seconds_of(sim->now_ns - time_ns);
    double joules = counter->has_board ? SIM_CRAY_BOARD_W * seconds_of(time_ns) : 0;
    joules += counter->has_cpu ? sim->cpu.energy_j - sim->cpu.power_w * age_s : 0;
    joules += counter->has_memory ? sim->cpu.dram_energy_j - DRAM_W * age_s : 0;
    for (size_t i = counter->first_gpu; i < counter->first_gpu + counter->gpu_count; i++)
        joules += sim->gpus.items[i]->energy_j - sim->gpus.items[i]->power_w * age_s;
    return joules;
}

void sim_latch_cray_counters(struct sim *sim)
{
    int64_t updated_ns = sim->now_ns - (sim->now_ns - UPDATE_PHASE_NS) % UPDATE_NS;
    for (struct cray_counter *counter = sim->cray_counters; counter; counter = counter->next) {
        if (updated_ns != counter->updated_ns)
            counter->joules = FIRST_COUNT_J + energy_at(sim, counter, updated_ns);
        counter->updated_ns = updated_ns;
    }
}

static void print_counter(struct sim *sim, void *subject, struct buffer *out)
{
    const struct cray_counter *counter = subject;
    sim_latch_cray_counters(sim);
    buffer_format(out, "%" PRId64 " J %" PRId64 " us\n", (int64_t)counter->joules,
                  STAMP_ORIGIN_US + counter->updated_ns / NS_PER_US);
}

static void add_counter(struct sim *sim, const char *name, struct cray_counter reach)
{
    struct cray_counter *counter = arena_alloc(&sim->arena, sizeof *counter);
    sim->failed |= !counter;
    if (!counter)
        return;
    *counter = reach;
    counter->next = sim->cray_counters;
    sim->cray_counters = counter;
    sim_show(sim, PATH(SIM_CRAY_COUNTERS "/%s", name), print_counter, counter);
}

void sim_add_cray(struct sim *sim, unsigned gpus_per_accelerator)
{
    struct cray_counter node = {
        .has_board = true, .has_cpu = true, .has_memory = true, .gpu_count = sim->gpus.count};
    add_counter(sim, "energy", node);
    add_counter(sim, "capped_energy", node);
    add_counter(sim, "overshoot_energy", node);
    add_counter(sim, "cpu_energy", (struct cray_counter){.has_cpu = true});
    add_counter(sim, "memory_energy", (struct cray_counter){.has_memory = true});
    /* Against the order of the bus, which nothing promises. */
    size_t count = sim->gpus.count / gpus_per_accelerator;
    for (size_t i = 0; i < count; i++) {
        add_counter(sim, PATH("accel%zu_energy", i),
                    (struct cray_counter){.first_gpu = (count - 1 - i) * gpus_per_accelerator,
                                          .gpu_count = gpus_per_accelerator});
        sim_write(sim, PATH(SIM_CRAY_COUNTERS "/accel%zu_power_cap", i), "0 W\n");
    }
    sim_write(sim, SIM_CRAY_COUNTERS "/raw_scan_hz", "10\n");
    sim_write(sim, SIM_CRAY_COUNTERS "/version", "3\n");
}

void sim_equip_cray(struct sim *sim)
{
    /* clang-format off */
#define RANK(gpu) {"gmx_mpi mdrun -s md.tpr", USER, gpu, SIM_COMPUTE, 0.75, 0.15, 4, 21000, 64, 0, 0, 0}
    static const struct sim_job jobs[NODE_GPUS + 1] = {RANK(0), RANK(1), RANK(2), RANK(3)};
    /* clang-format on */
    for (unsigned i = 0; i < NODE_GPUS; i++)
        sim_add_gpu(sim, &SIM_MI210, PATH("0000:%02x:00.0", 0xC1 + 8 * i));
    sim->uid = USER;
    sim_run_jobs(sim, jobs);
    sim_move_to_cgroup(sim, "gmx_mpi", "/slurm/uid_1000/job_7731/step_0/task_0");
    sim_add_cray(sim, 1);
}
