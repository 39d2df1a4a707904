/* Draws a marked program. */
#include "support_program.h"

#include "support_random.h"
#include "support_seeds.h"

const char *const PATTERN_NAMES[PATTERNS] = {"a steady loop", "a changing mix", "long phases"};
const char *const TWIST_NAMES[TWISTS] = {"nothing else",
                                         "stalls",
                                         "power that steps in a call",
                                         "power that steps in the run",
                                         "a loader thread",
                                         "ranks with a GPU each",
                                         "ranks on one GPU",
                                         "a neighbour",
                                         "a power cap"};
const char *const ROW_NAMES[PROGRAM_ROWS] = {
    "k0", "k1", "k2", "k3", "k4", "k5", "k6", "k7", "solve", "load_data", "(outside regions)"};

double program_between(struct program *program, double least, double most)
{
    return least + (most - least) * trial_random(&program->run.seed);
}

double program_across(struct program *program, double least, double most)
{
    return exp(program_between(program, log(least), log(most)));
}

static const struct sim_model *model_of(const struct machine *machine)
{
    return machine->board ? &machine->board->model : machine->model;
}

/* Real kernels of one workload differ by 1.2 to 2.4 times. A third of programs also mark a wait. */
static void draw_kernels(struct program *program)
{
    const struct sim_model *model = model_of(scenario_machine(program->machine));
    double most_w = model->full_w * program_between(program, 0.7, 0.97);
    if (program->twist == TWIST_CAP)
        most_w = model->full_w * program_between(program, 1.2, 1.5);
    double least_w = most_w / program_between(program, 1.2, 2.4);
    double usual_s = program_across(program, 0.5e-3, 20e-3);
    program->kernel_count = 3 + random_index(&program->run.seed, MOST_KERNELS - 2);
    if (program->pattern == PATTERN_PHASES)
        usual_s = seconds_of(program->run.duration_ns) / (double)program->kernel_count / 1.5;
    for (size_t i = 0; i < program->kernel_count; i++) {
        double watts = program_between(program, least_w, most_w);
        if (i < 2)
            watts = i ? least_w : most_w;
        program->kernels[i] =
            (struct program_kernel){usual_s * program_across(program, 1.0 / 3, 3),
                                    (watts - model->idle_w) / (model->full_w - model->idle_w)};
    }
    if (random_index(&program->run.seed, 3) == 0)
        program->kernels[program->kernel_count - 1].effort = 0;
}

void program_draw(struct program *program, uint64_t seed)
{
    *program = (struct program){.run = {.seed = seed, .has_noise = true}, .speed = 1};
    program->pattern = seed % PATTERNS;
    program->twist = seed / PATTERNS % TWISTS;
    do
        program->machine = random_index(&program->run.seed, SCENARIO_MACHINES);
    while (!model_of(scenario_machine(program->machine)));
    program->run.duration_ns = ns_of_written(program_across(program, 3, REPEATS(40, 4)));
    program->setup_s = program_across(program, 0.005, 1);
    program->twist_period_s = program_across(program, 0.05, 5);
    program->twist_size = program_between(program, 0, 1);
    program->drift_phase = program_between(program, 0, 2 * M_PI);
    draw_kernels(program);
}

static struct sim_gpu *add_twin(struct sim *sim, const struct machine *machine)
{
    if (machine->model)
        return sim_add_gpu(sim, machine->model, SECOND_CARD);
    const struct sim_nvidia_card *first = sim->nvidia->cards.items[0];
    struct sim_nvidia_card *twin = sim_nvidia_add_card(sim->nvidia, &first->board, SECOND_CARD);
    twin->erased_by_read_ns = first->erased_by_read_ns;
    return twin->gpu;
}

void program_build(struct program *program, struct rig *rig)
{
    const struct machine *machine = scenario_machine(program->machine);
    program->run.gpu = program->gpus[program->gpu_count++] = machine_build(rig, machine);
    struct sim *sim = rig->sim;
    if (program->twist == TWIST_RANKS_APART)
        program->gpus[program->gpu_count++] = add_twin(sim, machine);
    if (program->twist == TWIST_NEIGHBOUR) {
        program->neighbour = sim_spawn(sim, NULL, OTHER_USER, "rival");
        sim_open_gpu(sim, program->neighbour, program->run.gpu);
    }
    if (machine->quirk == SLOW_COUNTER)
        program->run.counter_period_ns = 100 * NS_PER_MS;
    if (machine->board)
        sim_nvidia_seed(sim->nvidia, program->run.seed);
    program_stage(program);
}
