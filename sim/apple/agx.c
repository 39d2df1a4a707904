#include "sim/apple/agx.h"

#include "base/duration.h"
#include "sim/apple/chip.h"
#include "sources/apple/gpu.h"

static const double TICKS_PER_S = 24e6;
static const uint64_t FIRST_CLIENT_ID = 0x100004000;

/* A higher load runs at a higher level. The states before `first_level` are idle ones. */
static void spend(struct sim_channel *channel, size_t first_level, size_t level_count, double load,
                  double elapsed_s)
{
    if (!level_count || first_level + level_count > channel->states.count)
        return;
    struct sim_state *states = channel->states.items;
    size_t level = (size_t)lround(load * (double)(level_count - 1));
    states[first_level + level].ticks.start += load * elapsed_s * TICKS_PER_S;
    states[load > 0 ? first_level - 1 : 0].ticks.start += (1 - load) * elapsed_s * TICKS_PER_S;
}

/* Work fills one core after another, each to 80% until all are. */
static void spend_on_cores(const struct sim *sim, double elapsed_s)
{
    double cores = 0;
    ARRAY_EACH(struct sim_process *const, process, &sim->processes)
        cores += (*process)->cpu_load;
    double most = fmin(fmax(cores / sim->cpu.core_count, 0.8), 1);
    ARRAY_EACH(struct sim_channel *const, place, &sim->apple->channels) {
        struct sim_channel *channel = *place;
        if (channel->states.count < 2 || !text_equal(channel->subgroup, CORE_STATES))
            continue;
        size_t first_level = text_equal(channel->states.items->name, "DOWN") ? 2 : 1;
        double load = fmin(cores, most);
        spend(channel, first_level, channel->states.count - first_level, load, elapsed_s);
        cores -= load;
    }
}

static void advance(const struct sim *sim, struct sim_gpu *gpu, int64_t from_ns)
{
    struct sim_apple *apple = sim->apple;
    struct sim_channel *states = sim_apple_channel(apple, "GPU Stats", "GPUPH");
    double elapsed_s = seconds_of(sim->now_ns - from_ns);
    if (states && apple->gpu_level_count)
        spend(states, 1, apple->gpu_level_count - 1, fmin(gpu->load, 1), elapsed_s);
    spend_on_cores(sim, elapsed_s);
    apple->system_w = SIM_REST_OF_SYSTEM_W + sim->cpu.power_w + sim->cpu.dram_w + gpu->power_w +
                      SIM_ANE_W + SIM_DCS_W;
    apple->fan_rpm = round(1000 + gpu->fan_rpm / 2);
}

static void open_client(struct sim *sim, const struct sim_client *client)
{
    const struct sim_process *process = sim_find_process(sim, client->pid);
    struct sim_entry *entry =
        sim_apple_add_client(sim->apple, FIRST_CLIENT_ID + client->id,
                             PATH("pid %d, %s", client->pid, process->name.text));
    if (!entry)
        return;
    entry->client = client;
    entry->queue_count = SIM_ENGINES;
    for (int engine = 0; engine < SIM_ENGINES; engine++)
        entry->queues_ns[engine] = sim_live(&client->busy_ns[engine], 1).number;
}

static void close_client(struct sim *sim, const struct sim_client *client)
{
    ARRAY_EACH(struct sim_entry *const, entry, &sim->apple->entries)
        (*entry)->is_gone |= (*entry)->client == client;
}

static const struct sim_driver AGX_DRIVER = {
    .name = "AGX", .advance = advance, .open_client = open_client, .close_client = close_client};
static const struct sim_model AGX = {.driver = &AGX_DRIVER, .idle_w = 0.02, .full_w = 14};

struct sim_gpu *sim_add_agx(struct sim_apple *apple, unsigned core_count)
{
    static const char statistics[] = "PerformanceStatistics";
    struct sim *sim = apple->sim;
    struct sim_gpu *gpu = arena_alloc(&sim->arena, sizeof *gpu);
    struct sim_gpu **place = gpu ? ARENA_PUSH(&sim->arena, &sim->gpus) : NULL;
    sim->failed |= !place;
    if (!place)
        return NULL;
    *gpu = (struct sim_gpu){.model = &AGX, .is_present = true, .has_no_node = true};
    struct sim_entry *entry = sim_apple_add_service(apple, ACCELERATOR_CLASS, "AGXAcceleratorG16G");
    sim_apple_set(apple, entry, "gpu-core-count", NULL, sim_constant(core_count));
    sim_apple_set(apple, entry, statistics, "In use system memory",
                  sim_live(&gpu->system_used_bytes, 1));
    sim_apple_set(apple, entry, statistics, "Alloc system memory",
                  sim_live(&gpu->system_used_bytes, 1.25));
    sim_apple_set(apple, entry, statistics, "Device Utilization %",
                  sim_live(&gpu->busy_percent, 1));
    return *place = gpu;
}
