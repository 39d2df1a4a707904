#include "sim/kernels.h"

#include "base/duration.h"
#include "sim/kernel_schedule.h"

enum {
    DEMO_USER = 1000
};

static void start_next_kernel(struct sim *sim)
{
    struct kernel_schedule *schedule = sim->alarm_state;
    struct sim_gpu *gpu = sim->gpus.items[0];
    schedule_seek(schedule, sim->now_ns);
    gpu->stray_w = SCHEDULED_KERNELS[schedule->kernel].watts - gpu->model->full_w;
    sim->alarm = start_next_kernel;
    sim->alarm_ns = schedule->to_ns;
}

void sim_run_kernels(struct sim *sim)
{
    struct sim_process *process = sim_spawn(sim, NULL, DEMO_USER, "./solver");
    struct sim_client *client =
        sim->gpus.count ? sim_open_gpu(sim, process, sim->gpus.items[0]) : NULL;
    sim->alarm_state = arena_alloc(&sim->arena, sizeof(struct kernel_schedule));
    sim->failed |= !client || !sim->alarm_state;
    if (!client || !sim->alarm_state)
        return;
    process->cpu_load = client->load[SIM_COMPUTE] = 1;
    client->vram_bytes = 6 * SIM_GIB;
    start_next_kernel(sim);
}

void sim_equip_kernels(struct sim *sim)
{
    sim->counter_period_ns = 100 * NS_PER_MS;
    sim_add_gpu(sim, &SIM_ARC_A770, "0000:03:00.0");
    sim_run_kernels(sim);
}
