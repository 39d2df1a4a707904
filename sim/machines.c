#include "sim/machines.h"

#include <errno.h>

#include "sim/apple/machines.h"
#include "sim/cray.h"
#include "sim/jetson.h"
#include "sim/kernels.h"
#include "sim/nvidia/machines.h"
#include "sim/workload.h"

enum {
    DEMO_USER = 1000,
    RENDER_USER = 1001
};

/* The loads of one engine never add up to more than 1. */
/* clang-format off */
static const struct sim_job DESKTOP_JOBS[] = {
    /* command                          user         gpu engine       load  swing cpu   vram  system  period start running */
    {"/usr/bin/gnome-shell",            DEMO_USER,   0, SIM_RENDER,  0.07, 0.04, 0.12, 412,   96,    0,  0,  0},
    {"/usr/lib/firefox/firefox",        DEMO_USER,   0, SIM_RENDER,  0.12, 0.09, 0.35, 730,   210,   0,  0,  0},
    {"mpv --hwdec=vaapi lecture.mkv",   DEMO_USER,   0, SIM_VIDEO,   0.18, 0.03, 0.08, 260,   48,    45, 5,  32},
    {"ffmpeg -hwaccel qsv -i talk.mp4 -c:v av1_qsv talk.mkv",
                                        RENDER_USER, 0, SIM_VIDEO,   0.55, 0.15, 0.9,  1180,  320,   37, 0,  16},
    {"godot --path game",               DEMO_USER,   0, SIM_RENDER,  0.45, 0.2,  1.1,  2300,  180,   53, 20, 25},
    {"blender -b scene.blend -a",       RENDER_USER, 1, SIM_RENDER,  0.5,  0.16, 1.4,  7900,  640,   61, 0,  49},
    {"llama-server -m model.gguf",      DEMO_USER,   1, SIM_COMPUTE, 0.26, 0.24, 0.5,  9400,  512,   0,  0,  0},
    {"glmark2 --off-screen",            DEMO_USER,   1, SIM_RENDER,  0.22, 0.08, 0.4,  120,   16,    19, 7,  6},
    {NULL, 0, 0, SIM_RENDER, 0, 0, 0, 0, 0, 0, 0, 0}};
static const struct sim_job LAPTOP_JOBS[] = {
    {"/usr/bin/gnome-shell",            DEMO_USER,   0, SIM_RENDER,  0.11, 0.07, 0.1,  0,     380,   0,  0,  0},
    {"/usr/lib/firefox/firefox",        DEMO_USER,   0, SIM_VIDEO,   0.14, 0.05, 0.3,  0,     560,   0,  0,  0},
    {"godot --path game",               DEMO_USER,   1, SIM_RENDER,  0.7,  0.25, 1.2,  2300,  180,   40, 0,  15},
    {NULL, 0, 0, SIM_RENDER, 0, 0, 0, 0, 0, 0, 0, 0}};
static const struct sim_job STEADY_JOBS[] = {
    {"blender -b scene.blend",          RENDER_USER, 0, SIM_RENDER,  0.62, 0,    1.4,  256,   8,     0,  0,  0},
    {NULL, 0, 0, SIM_RENDER, 0, 0, 0, 0, 0, 0, 0, 0}};
/* clang-format on */

static void equip_desktop(struct sim *sim)
{
    sim_add_gpu(sim, &SIM_ARC_A770, "0000:03:00.0");
    sim_add_gpu(sim, &SIM_RX_7900_XTX, "0000:0a:00.0");
    sim_run_jobs_under(sim, DESKTOP_JOBS, "systemd");
    sim_move_to_cgroup(sim, "llama-server",
                       "/system.slice/docker-"
                       "3f1c9a7be2d04c58a6b1f0e97d2c4b8a5e6f7091c2d3e4f5a6b7c8d9e0f1a2b3.scope");
}

static void equip_laptop(struct sim *sim)
{
    sim_add_gpu(sim, &SIM_IRIS_XE, "0000:00:02.0");
    struct sim_gpu *card = sim_add_gpu(sim, &SIM_ARC_B580, "0000:03:00.0");
    if (card)
        card->can_sleep = true;
    sim_run_jobs(sim, LAPTOP_JOBS);
}

static void equip_arc(struct sim *sim)
{
    sim_add_gpu(sim, &SIM_ARC_A770, "0000:03:00.0");
    sim_run_jobs(sim, STEADY_JOBS);
}

static void equip_radeon(struct sim *sim)
{
    sim_add_gpu(sim, &SIM_RX_7900_XTX, "0000:03:00.0");
    sim_run_jobs(sim, STEADY_JOBS);
}

/* Eight GPUs, with many small programs on each. */
static void equip_farm(struct sim *sim, unsigned job_count)
{
    enum {
        GPU_COUNT = 8
    };
    for (int i = 0; i < GPU_COUNT; i++)
        sim_add_gpu(sim, &SIM_ARC_A770, PATH("0000:%x0:00.0", i + 1));
    struct sim_job *jobs = arena_alloc(&sim->arena, (job_count + 1) * sizeof *jobs);
    double load = 0.8 * GPU_COUNT / job_count;
    for (unsigned i = 0; jobs && i < job_count; i++)
        jobs[i] = (struct sim_job){
            arena_format(&sim->arena,
                         "ffmpeg -hwaccel qsv -i camera%u.mp4 -c:v av1_qsv camera%u.mkv", i, i),
            i % 3 ? RENDER_USER : DEMO_USER,
            i % GPU_COUNT,
            i % 5 ? SIM_VIDEO : SIM_RENDER,
            load,
            load / 2,
            .cpu_cores = 0.08,
            .vram_mib = 120 + i % 90,
            .system_mib = 32};
    sim->failed |= !jobs || sim->arena.failed;
    if (!sim->failed)
        sim_run_jobs(sim, jobs);
}

static void equip_farm_200(struct sim *sim)
{
    equip_farm(sim, 200);
}

static void equip_farm_500(struct sim *sim)
{
    equip_farm(sim, 500);
}

static const struct machine {
    const char *name;
    const char *cpu_name; /* NULL where `equip` brings the CPU */
    unsigned core_count;
    unsigned memory_gib;
    void (*equip)(struct sim *sim);
} MACHINES[] = {
#define MACHINE(...) {__VA_ARGS__},
#include "sim/machines.def"
#undef MACHINE
};

int sim_build_machine(const char *name, bool has_own_clock, struct sim **built)
{
    const struct machine *machine = MACHINES;
    while (*name && machine < MACHINES + COUNT_OF(MACHINES) && !text_equal(machine->name, name))
        machine++;
    if (machine == MACHINES + COUNT_OF(MACHINES))
        return -ENOENT;

    struct sim *sim = sim_new(has_own_clock);
    if (!sim)
        return -ENOMEM;
    if (machine->cpu_name)
        sim_add_host(sim, machine->cpu_name, machine->core_count, machine->memory_gib * SIM_GIB);
    machine->equip(sim);
    if (sim->failed) {
        os_release(&sim->os);
        return -ENOMEM;
    }
    *built = sim;
    return 0;
}

void sim_list_machines(struct buffer *out)
{
    for (size_t i = 0; i < COUNT_OF(MACHINES); i++)
        buffer_format(out, "%s%s", i ? ", " : "", MACHINES[i].name);
}
