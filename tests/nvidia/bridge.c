/* A simulated machine with its own clock, for tests in Python. It has one GPU, and starts idle. */
#include "base/duration.h"
#include "formats/write/jsonl.h"
#include "monitor/sampler.h"
#include "sim/machines.h"
#include "sim/nvidia/nvidia.h"

struct sim *bridge_open(const char *machine);
os_function *bridge_function(struct sim *sim, const char *name);
double bridge_now_s(struct sim *sim);
double bridge_wall_s(struct sim *sim);
void bridge_wait_until(struct sim *sim, double time_s);
void bridge_erase_on_read(struct sim *sim, double duration_s);
void bridge_move_to_container(struct sim *sim, int pids);
int bridge_spawn(struct sim *sim, double memory_mib);
void bridge_set_load(struct sim *sim, int pid, double share);
void bridge_exit(struct sim *sim, int pid);
struct sampler *bridge_start_sampler(struct sim *sim, double interval_s);
const char *bridge_sample(struct sampler *sampler);

enum {
    USER = 1000,
    HOST_PID_OFFSET = 600000
};

static struct sim_nvidia_card *card_of(const struct sim *sim)
{
    return sim->nvidia->cards.items[0];
}

struct sim *bridge_open(const char *machine)
{
    struct sim *sim;
    struct os_library library;
    if (sim_build_machine(machine, true, &sim) != 0)
        return NULL;
    sim->script = sim->alarm = NULL;
    sim->uid = 0;
    while (sim->clients.count)
        sim_exit(sim, sim_find_process(sim, sim->clients.items[0]->pid));
    sim->os.open_library(&sim->os, "libnvidia-ml.so.1", &library);
    return sim;
}

os_function *bridge_function(struct sim *sim, const char *name)
{
    return sim->os.find_function(&sim->os, &(struct os_library){.handle = sim->nvidia}, name);
}

double bridge_now_s(struct sim *sim)
{
    return seconds_of(sim->os.now_ns(&sim->os));
}

double bridge_wall_s(struct sim *sim)
{
    return seconds_of(sim->os.wall_ns(&sim->os));
}

void bridge_wait_until(struct sim *sim, double time_s)
{
    sim->os.wait_until(&sim->os, (int64_t)(time_s * 1e9) + 1, -1);
}

void bridge_erase_on_read(struct sim *sim, double duration_s)
{
    card_of(sim)->erased_by_read_ns = (int64_t)(duration_s * 1e9);
}

void bridge_move_to_container(struct sim *sim, int pids)
{
    sim_nvidia_move_to_container(sim->nvidia, pids);
}

int bridge_spawn(struct sim *sim, double memory_mib)
{
    sim_enter(&sim->os);
    struct sim_process *process = sim_spawn(sim, NULL, USER, "python3 cuda_load.py");
    struct sim_client *client = sim_open_gpu(sim, process, card_of(sim)->gpu);
    if (!client)
        return sim_leave(sim, 0);
    client->vram_bytes = memory_mib * SIM_MIB;
    client->partition = card_of(sim)->slices[0].gpu_instance;
    client->host_pid = sim->os.foreign_pids ? process->pid + HOST_PID_OFFSET : 0;
    return sim_leave(sim, process->pid);
}

void bridge_set_load(struct sim *sim, int pid, double share)
{
    sim_enter(&sim->os);
    ARRAY_EACH(struct sim_client *const, client, &sim->clients) {
        if ((*client)->pid == pid)
            (*client)->load[SIM_COMPUTE] = share;
    }
    sim_leave(sim, 0);
}

void bridge_exit(struct sim *sim, int pid)
{
    sim_enter(&sim->os);
    sim_exit(sim, sim_find_process(sim, pid));
    sim_leave(sim, 0);
}

struct sampler *bridge_start_sampler(struct sim *sim, double interval_s)
{
    struct sampler_settings settings = {
        .interval_ns = (int64_t)(interval_s * 1e9), .all = true, .patience_ns = 60 * NS_PER_S};
    struct sampler *sampler = NULL;
    struct buffer complaint = {0};
    if (sampler_new(&sim->os, &settings, &sampler) == 0 &&
        sampler_start(sampler, &complaint) != 0) {
        sampler_free(sampler);
        sampler = NULL;
    }
    buffer_release(&complaint);
    return sampler;
}

/* A line of `ergtop pipe`, which lasts until the next call. */
const char *bridge_sample(struct sampler *sampler)
{
    static struct buffer line;
    struct erg_snapshot *snapshot = NULL;
    buffer_clear(&line);
    if (sampler_sample(sampler, &snapshot) == 0)
        jsonl_add_sample(&line, snapshot);
    snapshot_free(snapshot);
    return buffer_text(&line);
}
