#include "sim/kernels.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "sim/kernel_launch.h"
#include "sim/nvidia/nvidia.h"

enum {
    DEMO_USER = 1000
};

struct launches {
    const char *path;
    off_t done_bytes;
    struct sim_client *client;
};

/* Gives the first launch that has not ended by then, if the program has made it. */
static bool find_launch(struct launches *launches, int64_t now_ns, struct kernel_launch *launch)
{
    int fd = open(launches->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    flock(fd, LOCK_SH);
    bool is_found;
    while ((is_found = pread(fd, launch, sizeof *launch, launches->done_bytes) == sizeof *launch) &&
           launch->to_ns <= now_ns)
        launches->done_bytes += sizeof *launch;
    close(fd);
    return is_found;
}

/* The simulator catches up with the clock at each read, so most launches are known by then. */
static void follow_launches(struct sim *sim)
{
    struct launches *launches = sim->alarm_state;
    struct sim_gpu *gpu = launches->client->gpu;
    int64_t soon_ns = sim->os.now_ns(&sim->os) + 1;
    struct kernel_launch launch;
    bool is_found = find_launch(launches, sim->now_ns, &launch);
    bool is_busy = is_found && launch.from_ns <= sim->now_ns;
    launches->client->load[SIM_COMPUTE] = is_busy;
    gpu->stray_w = is_busy ? gpu->model->idle_w + launch.above_idle_w - gpu->model->full_w : 0;
    sim->alarm = follow_launches;
    sim->alarm_ns = soon_ns;
    if (is_found)
        sim->alarm_ns = is_busy ? launch.to_ns : launch.from_ns;
}

void sim_equip_kernels(struct sim *sim)
{
    struct sim_nvidia_card *card =
        sim_nvidia_add_card(sim_add_nvidia(sim, "590.48.01"), &SIM_H100, "0000:03:00.0");
    struct sim_process *process = sim_spawn(sim, NULL, DEMO_USER, "./solver");
    struct sim_client *client = card ? sim_open_gpu(sim, process, card->gpu) : NULL;
    struct launches *launches = arena_alloc(&sim->arena, sizeof *launches);
    sim->failed |= !client || !launches;
    if (!client || !launches)
        return;
    process->cpu_load = client->load[SIM_COMPUTE] = 1;
    client->vram_bytes = 6 * SIM_GIB;
    *launches = (struct launches){.path = getenv(LAUNCHES_VARIABLE), .client = client};
    sim->alarm_state = launches;
    if (launches->path)
        follow_launches(sim);
}
