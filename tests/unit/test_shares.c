/* Energy per process: the clients' shares, and that all parts add up to the device. */
#include "sim/machines.h"
#include "support_nvidia.h"
#include "support_run.h"
#include "support_seeds.h"

static double sum_over_clients(const struct erg_device *device, enum metric metric)
{
    double sum = 0;
    ARRAY_EACH(const struct erg_client, client, &device->clients)
        sum += fmax(values_number(&client->values, metric), 0);
    return sum;
}

static void assert_parts_add_up(const struct erg_device *device)
{
    static const enum metric parts[][4] = {
        {METRIC_POWER, METRIC_IDLE_POWER, METRIC_UNATTRIBUTED_POWER, METRIC_OTHER_POWER},
        {METRIC_ENERGY, METRIC_IDLE_ENERGY, METRIC_UNATTRIBUTED_ENERGY, METRIC_OTHER_ENERGY}};
    const struct erg_values *values = &device->values;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (!values_has(values, parts[i][0]) || device->kind == DEVICE_KIND_SYSTEM)
            continue;
        assert_near(sum_over_clients(device, parts[i][0]) +
                        fmax(values_number(values, parts[i][1]), 0) +
                        values_number(values, parts[i][2]) + values_number(values, parts[i][3]),
                    values_number(values, parts[i][0]), 1e-6);
    }
}

static struct sim_gpu *add_gpu(struct rig *rig, size_t which)
{
    static const struct sim_model *const models[] = {&SIM_ARC_A770, &SIM_ARC_B580, &SIM_RX_7900_XTX,
                                                     &SIM_MI210};
    nvidia_reset(rig);
    return which < COUNT_OF(models) ? sim_add_gpu(rig->sim, models[which], CARD)
                                    : nvidia_add(rig, NEWEST_DRIVER, &SIM_H100)->gpu;
}

/* NVIDIA's load per process is a lottery, which takes half an hour to be that good. */
static void processes_at_60_and_20_percent_get_their_shares(void **state)
{
    struct rig *rig = *state;
    for (size_t which = 0; which < 5; which++) {
        struct sim_gpu *gpu = add_gpu(rig, which);
        int seconds = which == 4 ? 1800 : 60;
        nvidia_sample(rig, 2);
        int first = rig_add_job(rig, gpu, 0.6)->pid, second = rig_add_job(rig, gpu, 0.2)->pid;
        nvidia_sample(rig, seconds);
        double full_j = (gpu->model->full_w - gpu->model->idle_w) * seconds;
        assert_value_near(rig_client(rig, CARD, first), ENERGY, NULL, 0.6 * full_j, 0.03 * full_j);
        assert_value_near(rig_client(rig, CARD, second), ENERGY, NULL, 0.2 * full_j, 0.01 * full_j);
        assert_text(rig_device(rig, CARD), SHARE_METHOD, "above_idle");
        assert_value_near(rig_device(rig, CARD), IDLE_POWER, NULL, gpu->model->idle_w, 0.01);
    }
}

static double range_w(const struct sim_gpu *gpu)
{
    return gpu->model->full_w - gpu->model->idle_w;
}

static void a_gpu_that_was_never_idle_has_an_idle_draw_assumed(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_gpu(rig, 4);
    int pid = rig_add_job(rig, gpu, 0.6)->pid;
    nvidia_sample(rig, 3);
    assert_text(rig_device(rig, CARD), SHARE_METHOD, "assumed_idle");
    assert_value_near(rig_client(rig, CARD, pid), POWER, NULL, 0.6 * range_w(gpu),
                      0.03 * range_w(gpu));
}

static void an_idle_twin_gives_the_idle_draw_of_a_busy_gpu(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_gpu(rig, 0);
    sim_add_gpu(rig->sim, gpu->model, SECOND_CARD);
    rig_add_job(rig, gpu, 0.5);
    nvidia_sample(rig, 4);
    assert_value_near(rig_device(rig, CARD), IDLE_POWER, NULL, gpu->model->idle_w, 2);
}

/* As for `serve`. What was charged by the first guess is made up for. */
static void a_start_in_the_middle_of_a_job_learns_the_idle_draw_from_its_load(void **state)
{
    struct rig *rig = *state;
    for (size_t which = 0; which < 5; which++) {
        struct sim_gpu *gpu = add_gpu(rig, which);
        struct sim_process *job = rig_add_job(rig, gpu, 0.8);
        double truth_j = 0;
        for (int phase = 0; phase < 4; phase++) {
            double load = job_client(job)->load[SIM_RENDER] = phase % 2 ? 0.3 : 0.8;
            nvidia_sample(rig, 6);
            truth_j += 6 * load * range_w(gpu);
        }
        assert_text(rig_device(rig, CARD), SHARE_METHOD, "fitted_idle");
        assert_value_near(rig_client(rig, CARD, job->pid), ENERGY, NULL, truth_j, 0.05 * truth_j);
    }
}

/* A sample sees whole periods of a counter, so now and then it has one too few. */
static void a_slow_counters_low_readings_do_not_lower_the_idle_draw(void **state)
{
    static const int periods_ms[] = {51, 75, 98, 101, 130, 240, 300, 450, 700, 980};
    struct rig *rig = *state;
    for (size_t i = 0; i < COUNT_OF(periods_ms); i += REPEATS(1, 3)) {
        struct sim_gpu *gpu = add_gpu(rig, 0);
        rig->sim->counter_period_ns = periods_ms[i] * NS_PER_MS;
        nvidia_sample(rig, 60);
        int pid = rig_add_job(rig, gpu, 0.2)->pid;
        nvidia_sample(rig, 60);
        assert_value_near(rig_device(rig, CARD), IDLE_POWER, NULL, gpu->model->idle_w,
                          0.05 * gpu->model->idle_w);
        assert_value_near(rig_client(rig, CARD, pid), ENERGY, NULL, 12 * range_w(gpu),
                          0.04 * 12 * range_w(gpu));
    }
}

static void nor_do_they_with_noise_or_after_an_odd_reading(void **state)
{
    static const int periods_ms[] = {170, 300, 450, 700};
    struct rig *rig = *state;
    const int count = REPEATS(200, 4);
    int right_count = 0;
    for (int i = 0; i < count; i++) {
        uint64_t seed = (uint64_t)i;
        struct sim_gpu *gpu = add_gpu(rig, 0);
        double idle_w = gpu->model->idle_w;
        rig->sim->counter_period_ns = periods_ms[i % COUNT_OF(periods_ms)] * NS_PER_MS;
        for (int second = 0; second < 60; second++) {
            gpu->stray_w = 0.08 * idle_w * (trial_random(&seed) - 0.5) + (second == 56 ? 5 : 0);
            nvidia_sample(rig, 1);
        }
        gpu->stray_w = 0;
        int pid = rig_add_job(rig, gpu, 0.2)->pid;
        nvidia_sample(rig, 40);
        double job_j = values_number(rig_client(rig, CARD, pid), METRIC_ENERGY);
        right_count += fabs(job_j / (8 * range_w(gpu)) - 1) < 0.05;
    }
    print_message("within 5%% in %d of %d\n", right_count, count);
    assert_statistic(right_count >= count * 95 / 100);
}

/* The power is `raised_w` higher for 100 s, and has a wake-up in every fifth second. */
static double idle_w_after(struct rig *rig, int period_ms, double raised_w, double wake_up_w)
{
    struct sim_gpu *gpu = add_gpu(rig, 0);
    rig->sim->counter_period_ns = period_ms * NS_PER_MS;
    for (int second = 0; second < 160; second++) {
        gpu->stray_w = (second < 100 ? raised_w : 0) + (second % 5 == 3 ? wake_up_w : 0);
        nvidia_sample(rig, 1);
    }
    rig_add_job(rig, gpu, 0.2);
    nvidia_sample(rig, 3);
    return values_number(rig_device(rig, CARD), METRIC_IDLE_POWER);
}

static void a_real_change_of_power_is_not_taken_for_a_slow_counter(void **state)
{
    for (int raised_w = 0; raised_w <= 24; raised_w += REPEATS(4, 24)) {
        assert_near(idle_w_after(*state, 0, raised_w, 15), SIM_ARC_A770.idle_w, 0.1);
        assert_near(idle_w_after(*state, 300, raised_w, 0), SIM_ARC_A770.idle_w, 1);
    }
}

static void a_client_that_was_seen_alone_keeps_its_own_watts(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_gpu(rig, 0);
    nvidia_sample(rig, 2);
    int light = rig_add_job(rig, gpu, 0.5)->pid;
    gpu->stray_w = -0.4 * range_w(gpu);
    nvidia_sample(rig, 5);
    int heavy = rig_add_job(rig, gpu, 0.4)->pid;
    nvidia_sample(rig, 5);
    assert_value_near(rig_client(rig, CARD, light), POWER, NULL, 0.1 * range_w(gpu), 1);
    assert_value_near(rig_client(rig, CARD, heavy), POWER, NULL, 0.4 * range_w(gpu), 1);
}

static void a_client_is_charged_for_its_first_and_last_moments(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_gpu(rig, 0);
    nvidia_sample(rig, 2);
    nvidia_wait(rig, 300 * NS_PER_MS);
    struct sim_process *job = rig_add_job(rig, gpu, 0.5);
    int pid = job->pid;
    nvidia_sample(rig, 2);
    assert_value_near(rig_client(rig, CARD, pid), ENERGY, NULL, 1.7 * 0.5 * range_w(gpu), 0.5);
    nvidia_wait(rig, 600 * NS_PER_MS);
    sim_exit(rig->sim, job);
    nvidia_sample(rig, 1);
    const client_list *corrections = &snapshot_find_device(rig->snapshot, CARD)->corrections;
    assert_int_equal(corrections->count, 1);
    assert_value(&corrections->items->values, PID, NULL, pid);
    assert_text(&corrections->items->values, USER, "demo");
    assert_value_near(&corrections->items->values, ENERGY_CORRECTION, NULL,
                      0.6 * 0.5 * range_w(gpu), 0.5);
}

static void all_parts_add_up_on_every_machine(void **state)
{
    static const char *const names[] = {"desktop", "laptop", "nvidia-h100", "nvidia-h100-mig",
                                        "cray"};
    struct rig *rig = *state;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        nvidia_end_sampler(rig);
        sim_leave(rig->sim, 0);
        os_release(&rig->sim->os);
        assert_int_equal(sim_build_machine(names[i], true, &rig->sim), 0);
        sim_enter(&rig->sim->os);
        double clients_j = 0;
        for (int second = 0; second < 90; second++) {
            nvidia_sample(rig, 1);
            ARRAY_EACH(const struct erg_device, device, &rig->snapshot->devices) {
                assert_parts_add_up(device);
                clients_j += sum_over_clients(device, METRIC_ENERGY);
            }
        }
        assert_true(clients_j > 0);
    }
}

static void the_work_of_a_hidden_process_is_unattributed(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_gpu(rig, 2);
    rig->sim->uid = USER;
    nvidia_sample(rig, 2);
    int own = rig_add_job(rig, gpu, 0.2)->pid;
    sim_open_gpu(rig->sim, sim_spawn(rig->sim, NULL, OTHER_USER, "secret"), gpu)->load[SIM_RENDER] =
        0.5;
    nvidia_sample(rig, 3);
    double full_w = gpu->model->full_w - gpu->model->idle_w;
    assert_int_equal(rig_client_count(rig, CARD), 1);
    assert_value_near(rig_client(rig, CARD, own), POWER, NULL, 0.2 * full_w, 0.1);
    assert_value_near(rig_device(rig, CARD), UNATTRIBUTED_POWER, NULL, 0.5 * full_w, 0.1);
}

static void pid_hides_a_client_without_giving_its_share_away(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_gpu(rig, 0);
    rig_add_job(rig, gpu, 0.6);
    rig->settings.only_pid = rig_add_job(rig, gpu, 0.2)->pid;
    nvidia_sample(rig, 2);
    double working_w = gpu->power_w - values_number(rig_device(rig, CARD), METRIC_IDLE_POWER);
    assert_value_near(rig_client(rig, CARD, rig->settings.only_pid), POWER, NULL, working_w / 4,
                      0.01);
    assert_value_near(rig_device(rig, CARD), OTHER_POWER, NULL, working_w * 3 / 4, 0.01);
}

static void an_ended_clients_energy_stays_with_the_device(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_gpu(rig, 0);
    nvidia_sample(rig, 2);
    struct sim_process *job = rig_add_job(rig, gpu, 0.5);
    nvidia_sample(rig, 5);
    sim_exit(rig->sim, job);
    nvidia_sample(rig, 2);
    assert_value_near(rig_device(rig, CARD), OTHER_ENERGY, NULL, 5 * 0.5 * range_w(gpu), 0.01);
}

static void cpu_energy_is_shared_by_cpu_time_without_the_igpus(void **state)
{
    static const double W_PER_CORE = 11;
    struct rig *rig = *state;
    rig_add_host(rig);
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_IRIS_XE, IGPU);
    nvidia_sample(rig, 2);
    struct sim_process *job = rig_add_job(rig, gpu, 0.9);
    sim_open_gpu(rig->sim, job, gpu)->system_bytes = MIB;
    job->cpu_load = 2;
    sim_spawn(rig->sim, NULL, USER, "make")->cpu_load = 4;
    nvidia_sample(rig, 3);
    assert_value_near(rig_client(rig, IGPU, job->pid), CPU_POWER, NULL, 2 * W_PER_CORE, 0.2);
    assert_value_near(rig_device(rig, "cpu0"), UNATTRIBUTED_POWER, NULL, 4 * W_PER_CORE, 0.2);
    assert_value_near(rig_device(rig, "cpu0"), OTHER_POWER, NULL, 2 * W_PER_CORE + gpu->power_w,
                      0.2);
}

static void without_a_sensor_a_client_has_no_energy(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
    card->board.lacks_power = card->board.lacks_power_history = card->board.lacks_energy_counter =
        true;
    int pid = nvidia_add_job(rig, card, 0.5)->pid;
    nvidia_sample(rig, 3);
    assert_absent(rig_client(rig, CARD, pid), POWER);
    assert_absent(rig_client(rig, CARD, pid), ENERGY);
    assert_absent(rig_client(rig, CARD, pid), CPU_ENERGY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NVIDIA_TEST(processes_at_60_and_20_percent_get_their_shares),
        NVIDIA_TEST(a_gpu_that_was_never_idle_has_an_idle_draw_assumed),
        NVIDIA_TEST(an_idle_twin_gives_the_idle_draw_of_a_busy_gpu),
        NVIDIA_TEST(a_start_in_the_middle_of_a_job_learns_the_idle_draw_from_its_load),
        NVIDIA_TEST(a_slow_counters_low_readings_do_not_lower_the_idle_draw),
        NVIDIA_TEST(nor_do_they_with_noise_or_after_an_odd_reading),
        NVIDIA_TEST(a_real_change_of_power_is_not_taken_for_a_slow_counter),
        NVIDIA_TEST(a_client_that_was_seen_alone_keeps_its_own_watts),
        NVIDIA_TEST(a_client_is_charged_for_its_first_and_last_moments),
        NVIDIA_TEST(all_parts_add_up_on_every_machine),
        NVIDIA_TEST(the_work_of_a_hidden_process_is_unattributed),
        NVIDIA_TEST(pid_hides_a_client_without_giving_its_share_away),
        NVIDIA_TEST(an_ended_clients_energy_stays_with_the_device),
        NVIDIA_TEST(cpu_energy_is_shared_by_cpu_time_without_the_igpus),
        NVIDIA_TEST(without_a_sensor_a_client_has_no_energy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
