/* Plays a marked program on the simulator: its calls, their marks, and the power that they draw. */
#include "support_program.h"

static const double CALL_SPREAD = 0.02;
static const double DRIFT_RATIO = 0.02;
static const double DRIFT_PERIOD_S = 23;
static const int64_t LAUNCH_NS = 8 * NS_PER_US;
/* Drift, noise, the neighbour and the cap are brought up to date at least this often. */
static const int64_t TICK_NS = 5 * NS_PER_MS;
/* A region that stays open is told in pieces, as the collector does. */
static const int64_t PIECE_NS = 250 * NS_PER_MS;
/* A cap slows the clocks until the mean effort is this. */
static const double CAPPED_EFFORT = 0.85;
static const double CAP_RESPONSE_S = 0.1;

static uint32_t path_id(size_t gpu, enum program_row row)
{
    return (uint32_t)(gpu * PROGRAM_ROWS + row + 1);
}

static void tell_path(struct program *program, size_t gpu, enum program_row row, uint32_t parent)
{
    struct mark_batch *marks = &program->run.marks;
    const char *device = program->gpu_count > 1 ? program->gpus[gpu]->address.text : NULL;
    struct mark_path *path = ARENA_PUSH(&marks->arena, &marks->paths);
    *path = (struct mark_path){
        .id = path_id(gpu, row), .parent = parent, .name = ROW_NAMES[row], .device = device};
}

static void tell_paths(struct program *program)
{
    for (size_t gpu = 0; gpu < program->gpu_count; gpu++) {
        tell_path(program, gpu, ROW_SOLVE, MARK_ROOT);
        for (size_t kernel = 0; kernel < program->kernel_count; kernel++)
            tell_path(program, gpu, kernel, path_id(gpu, ROW_SOLVE));
    }
    if (program->twist == TWIST_THREAD)
        tell_path(program, 0, ROW_LOADER, MARK_ROOT);
}

/* As in a thread's buffer, time that stays within one millisecond goes into its bin. */
static void tell_time(struct program *program, struct program_thread *thread, int64_t now_ns,
                      bool has_ended)
{
    struct mark_batch *marks = &program->run.marks;
    enum program_row row = thread->call.row;
    struct mark_sum sum = {.from_ns = thread->told_until_ns,
                           .length_ns = now_ns - thread->told_until_ns,
                           .path = path_id(thread->gpu, row),
                           .calls = has_ended && row != ROW_SOLVE};
    thread->told_until_ns = now_ns;
    if (row == ROW_OUTSIDE)
        return;
    bool is_bin = sum.from_ns / MARK_BIN_NS == now_ns / MARK_BIN_NS;
    if (is_bin) {
        sum.mean_offset_us =
            (int)max_ns((sum.from_ns + sum.length_ns / 2) % MARK_BIN_NS / NS_PER_US, 1);
        sum.from_ns -= sum.from_ns % MARK_BIN_NS;
    }
    mark_batch_add_sum(marks, is_bin ? &marks->bins : &marks->spans, sum);
}

static size_t draw_from_mix(struct program *program, struct program_thread *thread, int64_t now_ns)
{
    if (now_ns >= thread->mix_end_ns) {
        thread->mix_end_ns = now_ns + ns_of(program_between(program, 0.05, 0.5));
        for (size_t i = 0; i < program->kernel_count; i++)
            thread->odds[i] = pow(program_between(program, 0, 1), 2) / program->kernels[i].length_s;
    }
    double sum = 0;
    for (size_t i = 0; i < program->kernel_count; i++)
        sum += thread->odds[i];
    double left = program_between(program, 0, sum);
    size_t kernel = 0;
    while (kernel < program->kernel_count - 1 && (left -= thread->odds[kernel]) > 0)
        kernel++;
    return kernel;
}

/* One call in 10 to 50 returns late. In phases, which have few calls, every one does. */
static void stall(struct program *program, struct program_call *call)
{
    bool is_phase = program->pattern == PATTERN_PHASES;
    if (!is_phase && program_between(program, 0, 10 + 40 * program->twist_size) > 1)
        return;
    call->step_ns = call->to_ns;
    call->to_ns += ns_of(program_between(program, 0.002, 0.02) * (is_phase ? 50 : 1));
    call->efforts[1] = 0;
}

/* The first kernel is the hungriest, and the one that most twists befall. */
static void twist_call(struct program *program, struct program_call *call)
{
    double kept = 0.3 + 0.5 * program->twist_size;
    bool is_late = call->from_ns > program->run.end_ns - program->run.duration_ns / 2;
    if (program->twist == TWIST_STALLS && call->row == 0)
        stall(program, call);
    if (program->twist == TWIST_STEP_IN_CALL && call->row < 2)
        call->efforts[call->row] *= kept;
    if (program->twist == TWIST_STEP_IN_RUN && call->row == 0 && is_late)
        call->efforts[0] = call->efforts[1] *= kept;
}

static struct program_call call_kernel(struct program *program, struct program_thread *thread,
                                       int64_t now_ns)
{
    size_t index = thread->next_kernel++ % program->kernel_count;
    if (program->pattern == PATTERN_MIX)
        index = draw_from_mix(program, thread, now_ns);
    const struct program_kernel *kernel = &program->kernels[index];
    double stretch = 1 + CALL_SPREAD * sqrt(3) * program_between(program, -1, 1);
    int64_t length_ns = ns_of(kernel->length_s * stretch / sqrt(program->speed));
    /* A second rank has less to do. */
    double effort = kernel->effort * (thread == program->threads ? 1 : 0.6);
    struct program_call call = {
        index, now_ns, now_ns + length_ns / 2, now_ns + length_ns, {effort, effort}};
    twist_call(program, &call);
    return call;
}

static struct program_call idle_call(enum program_row row, int64_t now_ns, int64_t length_ns)
{
    return (struct program_call){row, now_ns, now_ns, now_ns + length_ns, {0, 0}};
}

static struct program_call next_call(struct program *program, struct program_thread *thread,
                                     int64_t now_ns)
{
    if (!thread->process)
        return idle_call(thread->call.row == ROW_LOADER ? ROW_OUTSIDE : ROW_LOADER, now_ns,
                         ns_of(program->twist_period_s * program_between(program, 0.2, 0.8)));
    if (thread->call.row == ROW_SOLVE)
        return call_kernel(program, thread, now_ns);
    return idle_call(ROW_SOLVE, now_ns, LAUNCH_NS);
}

/* Gives the time of the thread's next change. */
static int64_t advance_thread(struct program *program, struct program_thread *thread,
                              int64_t now_ns)
{
    if (now_ns >= thread->call.to_ns) {
        tell_time(program, thread, now_ns, true);
        thread->call = next_call(program, thread, now_ns);
    } else if (now_ns - thread->told_until_ns > PIECE_NS) {
        tell_time(program, thread, now_ns, false);
    }
    return now_ns < thread->call.step_ns ? thread->call.step_ns : thread->call.to_ns;
}

static void count_truth(struct program *program, size_t gpu, double elapsed_s)
{
    enum program_row rows[MOST_THREADS] = {ROW_OUTSIDE};
    size_t count = 0;
    for (size_t i = 0; i < program->thread_count; i++) {
        const struct program_thread *thread = &program->threads[i];
        if (thread->gpu == gpu && thread->call.row != ROW_OUTSIDE)
            rows[count++] = thread->call.row;
    }
    count += !count;
    for (size_t i = 0; i < count; i++) {
        program->truth[rows[i]].self_s += elapsed_s / (double)count;
        program->truth[rows[i]].self_j += program->drawn_w[gpu] * elapsed_s / (double)count;
    }
}

static double set_load(struct sim_process *process, double effort)
{
    job_client(process)->load[SIM_COMPUTE] = effort > 0;
    return effort;
}

/* Processes that are busy at once take turns. */
static double load_gpu(struct program *program, size_t gpu, int64_t now_ns)
{
    double sum = 0, busy_count = 0;
    for (size_t i = 0; i < program->thread_count; i++) {
        const struct program_thread *thread = &program->threads[i];
        if (thread->gpu != gpu || !thread->process)
            continue;
        double effort =
            set_load(thread->process, thread->call.efforts[now_ns >= thread->call.step_ns]);
        sum += effort;
        busy_count += effort > 0;
    }
    double effort = sum / fmax(busy_count, 1) * program->speed;
    if (!program->neighbour)
        return effort;
    bool is_on = fmod(seconds_of(now_ns), program->twist_period_s) < program->twist_period_s / 2;
    return effort + set_load(program->neighbour, is_on * (0.05 + 0.25 * program->twist_size));
}

static void draw_power(struct program *program, size_t index, int64_t now_ns)
{
    struct sim_gpu *gpu = program->gpus[index];
    const struct sim_model *model = gpu->model;
    double drift =
        DRIFT_RATIO * sin(program->drift_phase + 2 * M_PI * seconds_of(now_ns) / DRIFT_PERIOD_S);
    double effort = fmin(load_gpu(program, index, now_ns) * (1 + drift), 1);
    program->drawn_w[index] = model->idle_w + (model->full_w - model->idle_w) * effort;
    gpu->stray_w = effort > 0 ? program->drawn_w[index] - model->full_w : 0;
}

static void hold_cap(struct program *program, double elapsed_s)
{
    const struct sim_model *model = program->gpus[0]->model;
    double effort = (program->drawn_w[0] - model->idle_w) / (model->full_w - model->idle_w);
    program->speed =
        fmin(program->speed + (CAPPED_EFFORT - effort) * elapsed_s / CAP_RESPONSE_S, 1);
}

/* The first thread's process has gone already. */
static void end(struct sim *sim, struct program *program)
{
    for (size_t i = 0; i < program->thread_count; i++) {
        tell_time(program, &program->threads[i], sim->now_ns, true);
        if (i && program->threads[i].process)
            sim_exit(sim, program->threads[i].process);
    }
    program->thread_count = 0;
}

static void play(struct sim *sim, struct trial_run *run)
{
    struct program *program = (struct program *)run;
    double elapsed_s = seconds_of(sim->now_ns - program->played_ns);
    program->played_ns = sim->now_ns;
    for (size_t gpu = 0; program->thread_count && gpu < program->gpu_count; gpu++)
        count_truth(program, gpu, elapsed_s);
    if (program->twist == TWIST_CAP && program->thread_count)
        hold_cap(program, elapsed_s);
    if (!run->process)
        end(sim, program);
    sim->alarm_ns = min_ns(sim->alarm_ns, sim->now_ns + TICK_NS);
    for (size_t i = 0; i < program->thread_count; i++)
        sim->alarm_ns =
            min_ns(sim->alarm_ns, advance_thread(program, &program->threads[i], sim->now_ns));
    for (size_t gpu = 0; gpu < program->gpu_count; gpu++)
        draw_power(program, gpu, sim->now_ns);
}

static struct program_thread *add_thread(struct program *program, int64_t now_ns)
{
    struct program_thread *thread = &program->threads[program->thread_count++];
    double setup_s = program->setup_s * program_between(program, 0.8, 1);
    *thread = (struct program_thread){.call = idle_call(ROW_OUTSIDE, now_ns, ns_of(setup_s)),
                                      .told_until_ns = now_ns};
    return thread;
}

static struct sim_process *add_rank(struct sim *sim, struct program *program,
                                    const struct sim_process *parent, size_t gpu)
{
    struct program_thread *thread = add_thread(program, sim->now_ns);
    thread->gpu = gpu;
    thread->process = sim_spawn(sim, parent, USER, "command");
    assert_non_null(sim_open_gpu(sim, thread->process, program->gpus[gpu]));
    return thread->process;
}

static struct sim_process *start(struct sim *sim, struct trial_run *run)
{
    struct program *program = (struct program *)run;
    program->played_ns = sim->now_ns;
    tell_paths(program);
    struct sim_process *first = add_rank(sim, program, NULL, 0);
    if (program->twist == TWIST_RANKS_APART || program->twist == TWIST_RANKS_TOGETHER)
        add_rank(sim, program, first, program->gpu_count - 1);
    if (program->twist == TWIST_THREAD)
        add_thread(program, sim->now_ns);
    return first;
}

void program_stage(struct program *program)
{
    program->run.play = play;
    program->run.start = start;
}
