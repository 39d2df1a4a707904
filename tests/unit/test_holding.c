/* The time for which a GPU is held, and what it draws meanwhile. */
#include "support_scenario.h"

enum {
    GPU_KINDS = 5
};

static struct sim_gpu *add_idle_gpu(struct rig *rig, size_t which)
{
    static const struct sim_model *const models[] = {&SIM_ARC_A770, &SIM_ARC_B580, &SIM_RX_7900_XTX,
                                                     &SIM_MI210};
    nvidia_reset(rig);
    struct sim_gpu *gpu = which < COUNT_OF(models) ? sim_add_gpu(rig->sim, models[which], CARD)
                                                   : nvidia_add(rig, NEWEST_DRIVER, &SIM_H100)->gpu;
    nvidia_sample(rig, 3);
    return gpu;
}

static double range_w(const struct sim_gpu *gpu)
{
    return gpu->model->full_w - gpu->model->idle_w;
}

static void assert_held(const struct erg_values *values, double held_s, double held_j,
                        double wasted_j)
{
    assert_value_near(values, HELD_TIME, NULL, held_s, 1e-6);
    assert_value_near(values, HELD_ENERGY, NULL, held_j, 0.02 * held_j);
    assert_value_near(values, WASTED_ENERGY, NULL, wasted_j, 0.04 * wasted_j);
}

static void assert_adds_up(const struct erg_values *gpu)
{
    assert_near(values_number(gpu, METRIC_HELD_ENERGY) + values_number(gpu, METRIC_UNHELD_ENERGY),
                values_number(gpu, METRIC_ENERGY), 1e-6);
}

static void a_job_that_only_holds_has_all_that_the_gpu_draws(void **state)
{
    struct rig *rig = *state;
    for (size_t which = 0; which < GPU_KINDS; which++) {
        struct sim_gpu *gpu = add_idle_gpu(rig, which);
        struct sim_process *job = rig_add_job(rig, gpu, 0);
        gpu->stray_w = 20; /* a context keeps the clocks up */
        nvidia_sample(rig, 40);
        double drawn_j = 40 * (gpu->model->idle_w + 20);
        assert_held(rig_client(rig, CARD, job->pid), 40, drawn_j, drawn_j);
        assert_value_near(rig_device(rig, CARD), HELD_IDLE_TIME, NULL, 40, 1);
        sim_exit(rig->sim, job);
        gpu->stray_w = 0;
        nvidia_sample(rig, 5);
        assert_held(rig_device(rig, CARD), 40, drawn_j, drawn_j);
        assert_absent(rig_device(rig, CARD), HELD_IDLE_TIME);
        assert_adds_up(rig_device(rig, CARD));
    }
}

static void only_the_pauses_of_a_job_are_wasted(void **state)
{
    struct rig *rig = *state;
    for (size_t which = 0; which < GPU_KINDS; which++) {
        struct sim_gpu *gpu = add_idle_gpu(rig, which);
        struct sim_process *job = rig_add_job(rig, gpu, 0.8);
        nvidia_sample(rig, 20);
        assert_absent(rig_device(rig, CARD), HELD_IDLE_TIME);
        job_client(job)->load[SIM_RENDER] = 0;
        nvidia_sample(rig, 30);
        assert_held(rig_client(rig, CARD, job->pid), 50,
                    50 * gpu->model->idle_w + 20 * 0.8 * range_w(gpu), 30 * gpu->model->idle_w);
        assert_value_near(rig_device(rig, CARD), HELD_IDLE_TIME, NULL, 30, 1);
    }
}

static void users_divide_the_idle_draw_whatever_their_number_of_processes(void **state)
{
    struct rig *rig = *state;
    for (size_t which = 0; which < GPU_KINDS; which++) {
        struct sim_gpu *gpu = add_idle_gpu(rig, which);
        struct sim_process *worker = rig_add_job(rig, gpu, 0.5), *sleeper = NULL;
        for (int i = 0; i < 2; i++) {
            sleeper = sim_spawn(rig->sim, NULL, OTHER_USER, "notebook");
            sim_open_gpu(rig->sim, sleeper, gpu)->vram_bytes = SIM_GIB;
        }
        nvidia_sample(rig, 300);
        double idle_j = 300 * gpu->model->idle_w;
        assert_held(rig_client(rig, CARD, worker->pid), 300, idle_j / 2 + 150 * range_w(gpu), 0);
        assert_held(rig_client(rig, CARD, sleeper->pid), 300, idle_j / 4, 0);
        assert_adds_up(rig_device(rig, CARD));
    }
}

static void a_few_mib_hold_nothing(void **state)
{
    struct rig *rig = *state;
    struct sim_process *server = rig_add_job(rig, add_idle_gpu(rig, 4), 0);
    job_client(server)->vram_bytes = 4 * MIB;
    nvidia_sample(rig, 5);
    assert_held(rig_client(rig, CARD, server->pid), 0, 0, 0);
    assert_absent(rig_device(rig, CARD), HELD_IDLE_TIME);
}

static void a_holder_does_not_pay_for_work_that_cannot_be_seen(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_idle_gpu(rig, 4);
    struct sim_process *job = rig_add_job(rig, gpu, 0);
    nvidia_sample(rig, 3);
    job_client(rig_add_job(rig, gpu, 0.8))->is_unlisted = true;
    nvidia_sample(rig, 297);
    double idle_j = 300 * gpu->model->idle_w;
    assert_value_near(rig_client(rig, CARD, job->pid), HELD_ENERGY, NULL, idle_j, 0.05 * idle_j);
    assert_adds_up(rig_device(rig, CARD));
}

/* In a container the driver can give the load to a PID that it does not list. */
static void a_lone_job_has_all_the_draw_however_its_load_is_hidden(void **state)
{
    struct rig *rig = *state;
    for (enum hiding hiding = 0; hiding < HIDINGS; hiding++) {
        if (hiding == HIDING_EMPTY_LIST)
            continue;
        nvidia_reset(rig);
        struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
        if (hiding == HIDING_WSL)
            sim_nvidia_move_to_wsl(card->driver);
        else if (hiding != HIDING_MPS)
            sim_nvidia_move_to_container(card->driver, hiding == HIDING_HOST_PIDS
                                                           ? SIM_PIDS_OF_THE_HOST
                                                           : SIM_PIDS_OF_THE_HOST_IN_LOAD);
        nvidia_sample(rig, 3);
        struct sim_client *job = job_client(nvidia_add_job(rig, card, 0.8));
        job->host_pid = 600000;
        if (hiding == HIDING_MPS) {
            job->contexts = SIM_MPS_CLIENT_CONTEXT;
            struct sim_process *server = sim_spawn(rig->sim, NULL, ROOT, "nvidia-cuda-mps-server");
            struct sim_client *context = sim_open_gpu(rig->sim, server, card->gpu);
            context->contexts = SIM_COMPUTE_CONTEXT | SIM_MPS_SERVER_CONTEXT;
            context->vram_bytes = 64 * MIB;
        }
        nvidia_sample(rig, 60);
        double most_j = 0, drawn_j = 60 * card->gpu->power_w;
        ARRAY_EACH(const struct erg_client, client,
                   &snapshot_find_device(rig->snapshot, CARD)->clients)
            most_j = fmax(most_j, values_number(&client->values, METRIC_HELD_ENERGY));
        if (fabs(most_j - drawn_j) > 0.02 * drawn_j)
            fail_msg("hiding %d: %.0f J of %.0f", hiding, most_j, drawn_j);
    }
}

static void a_rocm_job_has_its_waste_though_it_has_no_load(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_MI210, CARD);
    struct sim_process *job = rig_add_job(rig, gpu, 0.8);
    sim_start_rocm(rig->sim, job_client(job), 12 * SIM_GIB, true);
    nvidia_sample(rig, 20);
    assert_absent(rig_client(rig, CARD, job->pid), BUSY);
    job_client(job)->load[SIM_RENDER] = 0;
    nvidia_sample(rig, 30);
    assert_held(rig_client(rig, CARD, job->pid), 50,
                50 * gpu->model->idle_w + 20 * 0.8 * range_w(gpu), 30 * gpu->model->idle_w);
}

static void a_gpu_without_a_sensor_is_held_all_the_same(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_IRIS_XE, IGPU);
    nvidia_sample(rig, 2);
    struct sim_process *job = rig_add_job(rig, gpu, 0.5);
    job_client(job)->system_bytes = SIM_GIB;
    nvidia_sample(rig, 5);
    assert_value(rig_client(rig, IGPU, job->pid), HELD_TIME, NULL, 5);
    assert_absent(rig_client(rig, IGPU, job->pid), HELD_ENERGY);
}

static void a_command_that_is_alone_holds_its_gpu_to_its_end(void **state)
{
    static const double DURATION_S = 12;
    for (size_t i = 0; i < (size_t)2 * SCENARIO_MACHINES; i++) {
        if (!scenario_machine(i / 2)->model && !scenario_machine(i / 2)->board)
            continue;
        bool works = i % 2;
        struct wave life = {0, DURATION_S, 0, 0};
        struct scenario scenario = {
            .run = {.duration_ns = ns_of(DURATION_S)},
            .machine = i / 2,
            .command = works ? COMMAND_STEADY : COMMAND_ONLY_HOLDS,
            .duration_s = DURATION_S,
            .worker = {life, works ? life : (struct wave){0}, .load = 0.4, .watts_ratio = 1}};
        scenario_build(&scenario, *state);
        const struct result *result = trial_run(*state, &scenario.run);
        assert_int_equal(result->users.count, 1);
        const struct usage *user = result->users.items;
        double drawn_j = result_device(result, CARD)->figures.energy_j;
        assert_near(user->gpu_held_s, DURATION_S, 0.1);
        assert_near(user->held_energy_j, drawn_j, 0.01 * drawn_j);
        assert_near(user->wasted_energy_j, works ? 0 : drawn_j, 0.05 * drawn_j);
        trial_release(&scenario.run);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NVIDIA_TEST(a_job_that_only_holds_has_all_that_the_gpu_draws),
        NVIDIA_TEST(only_the_pauses_of_a_job_are_wasted),
        NVIDIA_TEST(users_divide_the_idle_draw_whatever_their_number_of_processes),
        NVIDIA_TEST(a_few_mib_hold_nothing),
        NVIDIA_TEST(a_holder_does_not_pay_for_work_that_cannot_be_seen),
        NVIDIA_TEST(a_lone_job_has_all_the_draw_however_its_load_is_hidden),
        NVIDIA_TEST(a_rocm_job_has_its_waste_though_it_has_no_load),
        NVIDIA_TEST(a_gpu_without_a_sensor_is_held_all_the_same),
        NVIDIA_TEST(a_command_that_is_alone_holds_its_gpu_to_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
