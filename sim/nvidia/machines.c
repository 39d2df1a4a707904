#include "sim/nvidia/machines.h"

#include "sim/nvidia/internal.h"
#include "sim/workload.h"

enum {
    DEMO_USER = 1000,
    RENDER_USER = 1001,
    NODE_CARDS = 8
};
static const int64_t BRIEF_PERIOD_NS = 5 * NS_PER_S;
static const int64_t BRIEF_START_NS = 2300 * NS_PER_MS;
static const int64_t BRIEF_LIFE_NS = 200 * NS_PER_MS;

/* clang-format off */
#define NO_MORE_JOBS {NULL, 0, 0, SIM_RENDER, 0, 0, 0, 0, 0, 0, 0, 0}
#define RANK(gpu) {"lmp -k on g 8 -in in.lj", DEMO_USER, gpu, SIM_COMPUTE, 0.8, 0.15, 1, 52000, 0, 0, 0, 0}
static const struct sim_job H100_JOBS[] = {
    /* command                          user         gpu engine       load  swing cpu   vram   system period start running */
    {"python3 train.py",                DEMO_USER,   0, SIM_COMPUTE, 0.6,  0,    1.2,  40960, 0,     0,  0,  0},
    {"llama-server -m model.gguf",      RENDER_USER, 0, SIM_COMPUTE, 0.25, 0,    0.5,  18432, 0,     0,  0,  0},
    NO_MORE_JOBS};
static const struct sim_job MIG_JOBS[] = {
    {"python3 train.py",                DEMO_USER,   0, SIM_COMPUTE, 0.36, 0,    1.2,  30720, 0,     0,  0,  0},
    {"llama-server -m model.gguf",      RENDER_USER, 0, SIM_COMPUTE, 0.1,  0,    0.5,  9400,  0,     0,  0,  0},
    NO_MORE_JOBS};
static const struct sim_job GEFORCE_JOBS[] = {
    {"/usr/bin/gnome-shell",            DEMO_USER,   0, SIM_RENDER,  0.07, 0.04, 0.12, 412,   0,     0,  0,  0},
    {"mpv --hwdec=nvdec lecture.mkv",   DEMO_USER,   0, SIM_VIDEO,   0.18, 0.03, 0.08, 260,   0,     0,  0,  0},
    {"godot --path game",               DEMO_USER,   0, SIM_RENDER,  0.55, 0.2,  1.1,  2300,  0,     53, 0,  40},
    NO_MORE_JOBS};
static const struct sim_job L40S_JOBS[] = {
    {"ffmpeg -i talk.mp4 -c:v av1_nvenc talk.mkv",
                                        RENDER_USER, 0, SIM_ENHANCE, 0.4,  0.1,  0.9,  1180,  0,     0,  0,  0},
    {"llama-server -m model.gguf",      DEMO_USER,   0, SIM_COMPUTE, 0.45, 0.3,  0.5,  24000, 0,     0,  0,  0},
    NO_MORE_JOBS};
static const struct sim_job NODE_JOBS[] = {
    RANK(0), RANK(1), RANK(2), RANK(3), RANK(4), RANK(5), RANK(6), RANK(7), NO_MORE_JOBS};
/* clang-format on */

static void start_brief_process(struct sim *sim);

static void await_brief_process(struct sim *sim)
{
    int64_t since_start_ns = (sim->now_ns + BRIEF_PERIOD_NS - BRIEF_START_NS) % BRIEF_PERIOD_NS;
    sim->alarm_ns = sim->now_ns - since_start_ns + BRIEF_PERIOD_NS;
    sim->alarm = start_brief_process;
}

static void end_brief_process(struct sim *sim)
{
    if (sim->alarm_state)
        sim_exit(sim, sim->alarm_state);
    await_brief_process(sim);
}

static void start_brief_process(struct sim *sim)
{
    sim->alarm_state = sim_spawn(sim, NULL, DEMO_USER, "./unit_test");
    struct sim_client *client = sim_open_gpu(sim, sim->alarm_state, sim->gpus.items[0]);
    if (client) {
        client->load[SIM_COMPUTE] = 0.1;
        client->vram_bytes = 512 * SIM_MIB;
    }
    sim->alarm_ns = sim->now_ns + BRIEF_LIFE_NS;
    sim->alarm = end_brief_process;
}

static struct sim_nvidia_card *add_only_card(struct sim *sim, const char *version,
                                             const struct sim_nvidia_board *board)
{
    return sim_nvidia_add_card(sim_add_nvidia(sim, version), board, "0000:01:00.0");
}

void sim_equip_h100(struct sim *sim)
{
    struct sim_nvidia_card *card = add_only_card(sim, "590.48.01", &SIM_H100);
    if (!card)
        return;
    card->is_accounting = true;
    sim_run_jobs(sim, H100_JOBS);
    await_brief_process(sim);
}

void sim_equip_h100_mig(struct sim *sim)
{
    struct sim_nvidia_card *card = add_only_card(sim, "590.48.01", &SIM_H100);
    sim_nvidia_add_slice(card, 0, 2, "3g.40gb", 40448);
    sim_nvidia_add_slice(card, 1, 3, "2g.20gb", 20096);
    sim_nvidia_add_slice(card, 2, 9, "1g.10gb", 9984);
    sim_nvidia_add_slice(card, 3, 10, "1g.10gb", 9984);
    sim_run_jobs(sim, MIG_JOBS);
    for (size_t i = 0; card && i < sim->clients.count; i++)
        sim->clients.items[i]->partition = card->slices[i].gpu_instance;
}

void sim_equip_h100_node(struct sim *sim)
{
    struct sim_nvidia *driver = sim_add_nvidia(sim, "590.48.01");
    for (unsigned i = 0; i < NODE_CARDS; i++)
        sim_nvidia_add_card(driver, &SIM_H100, PATH("0000:%02x:00.0", 0x19 + 0x11 * i));
    if (driver)
        driver->has_latencies = !sim->has_own_clock;
    sim_run_jobs_under(sim, NODE_JOBS, "mpirun");
    sim_move_to_cgroup(sim, "lmp", "/system.slice/slurmstepd.scope/job_48213/step_0/user/task_0");
}

void sim_equip_geforce(struct sim *sim)
{
    add_only_card(sim, "595.71.05", &SIM_RTX_4080_SUPER);
    sim_run_jobs(sim, GEFORCE_JOBS);
}

void sim_equip_l40s(struct sim *sim)
{
    struct sim_nvidia_card *card = add_only_card(sim, "595.80", &SIM_L40S);
    if (card)
        card->is_accounting = true;
    sim_run_jobs(sim, L40S_JOBS);
    const char *id = "9b2e4d6f8a0c1e3f5a7b9d1c3e5f7a9b0d2c4e6f8a1b3c5d7e9f0a2b4c6d8e0f";
    sim_move_to_cgroup(sim, "llama-server",
                       PATH("/kubepods/pod7c0e5d52-91b4-4a3e-8f26-d1a09b6c44e7/%s", id));
    sim_write(sim, PATH("/var/log/containers/chat-0_serving_llama-%s.log", id), "\n");
}
