/* Watching must not change what is watched, and no device may hold up the rest. */
#include <errno.h>
#include <string.h>

#include "base/os/clock.h"
#include "support.h"

static const struct sim_model *const MODELS[] = {&SIM_ARC_A770, &SIM_ARC_B580, &SIM_RX_7900_XTX};

static struct sim_gpu *add_sleeper(struct rig *rig, const struct sim_model *model)
{
    rig_reset(rig);
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, model, CARD);
    gpu->can_sleep = true;
    return gpu;
}

static void let_time_pass(struct rig *rig, int64_t duration_ns)
{
    rig->sim->clock_ns += duration_ns;
    sim_advance(rig->sim);
}

static void a_sleeping_gpu_is_listed_and_never_woken(void **state)
{
    struct rig *rig = *state;
    for (size_t i = 0; i < 2 * COUNT_OF(MODELS); i++) {
        struct sim_gpu *gpu = add_sleeper(rig, MODELS[i / 2]);
        struct sim_process *job = rig_add_job(rig, gpu, 0);
        rig->settings.interval_ns = i % 2 ? NS_PER_S : 5 * NS_PER_S;
        let_time_pass(rig, 20 * NS_PER_S);
        rig_start(rig);
        rig_sample(rig, 30);
        const struct erg_values *device = rig_device(rig, CARD);
        assert_text(device, STATE, "asleep");
        assert_non_null(strstr(values_text(device, METRIC_NAME), i < 4 ? "Arc" : "Radeon"));
        assert_absent(device, TEMPERATURE);
        assert_text(rig_client(rig, CARD, job->pid), NAME, "blender");
        assert_int_equal(gpu->wake_count, 0);
    }
}

static void an_idle_gpu_falls_asleep(void **state)
{
    static const int64_t intervals_ms[] = {100, 1000, 10000};
    struct rig *rig = *state;
    for (size_t i = 0; i < 2 * COUNT_OF(MODELS) * COUNT_OF(intervals_ms); i++) {
        struct sim_gpu *gpu = add_sleeper(rig, MODELS[i % 3]);
        struct sim_process *job = rig_add_job(rig, gpu, 0.95);
        int64_t interval_ms = intervals_ms[i / 3 % 3];
        rig->settings.interval_ns = interval_ms * NS_PER_MS;
        rig->sim->uid = i / 9 ? USER : ROOT;
        rig_start(rig);
        rig_sample(rig, 5);
        job_client(job)->load[SIM_RENDER] = 0;
        rig_sample(rig, (int)(40000 / interval_ms));
        assert_true(gpu->asleep);
        assert_text(rig_device(rig, CARD), STATE, "asleep");
        assert_int_equal(gpu->wake_count, 0);
    }
}

static void energy_is_right_after_waking(void **state)
{
    struct rig *rig = *state;
    for (size_t i = 0; i < COUNT_OF(MODELS); i++) {
        struct sim_gpu *gpu = add_sleeper(rig, MODELS[i]);
        struct sim_process *job = rig_add_job(rig, gpu, 0);
        rig_start(rig);
        rig_sample(rig, 30);
        assert_true(gpu->asleep);
        job_client(job)->load[SIM_RENDER] = 0.5;
        rig_sample(rig, 2);
        double reported_j = values_get(rig_device(rig, CARD), METRIC_ENERGY, NULL);
        double true_j = gpu->energy_j;
        assert_true(reported_j <= true_j);
        rig_sample(rig, 10);
        const struct erg_values *device = rig_device(rig, CARD);
        assert_text(device, STATE, "active");
        assert_value(device, POWER, NULL, gpu->power_w);
        assert_value(device, ENERGY, NULL, reported_j + gpu->energy_j - true_j);
        assert_true(values_get(device, METRIC_UNMEASURED_TIME, NULL) > 10);
    }
}

static void a_gpu_that_drives_a_screen_is_never_rested(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_sleeper(rig, &SIM_RX_7900_XTX);
    sim_write(rig->sim, "/sys/class/drm/card0/card0-DP-1/enabled", "enabled\n");
    sim_write(rig->sim, "/sys/class/drm/card0/card0-DP-1/dpms", "On\n");
    rig_start(rig);
    for (int second = 0; second < 20; second++) {
        rig_sample(rig, 1);
        assert_value(rig_device(rig, CARD), POWER, NULL, gpu->model->idle_w);
    }
}

static void devices_come_and_go(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    rig_sample(rig, 1);
    assert_int_equal(rig->snapshot->devices.count, 0);
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    struct sim_process *job = rig_add_job(rig, gpu, 0.5);
    rig_sample(rig, 3);
    assert_value(rig_client(rig, CARD, job->pid), BUSY, NULL, 0.5);
    double power_w = gpu->power_w;

    sim_unplug(rig->sim, gpu);
    rig_sample(rig, 100);
    assert_text(rig_device(rig, CARD), STATE, "lost");
    assert_absent(rig_device(rig, CARD), POWER);
    assert_int_equal(rig_client_count(rig, CARD), 0);
    assert_int_equal(gpu->open_perf_events, 0);
    assert_value(&rig->snapshot->values, ENERGY, NULL, 2 * power_w);

    sim_plug(rig->sim, gpu);
    rig_sample(rig, 2);
    assert_value(rig_device(rig, CARD), BUSY, NULL, 0.5);
    assert_value(rig_device(rig, CARD), INDEX, NULL, 0);
    assert_value(&rig->snapshot->values, ENERGY, NULL, 3 * power_w);
}

static void a_rebind_between_two_samples_gives_no_wrong_power(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    rig_start(rig);
    rig_sample(rig, 2);
    sim_unplug(rig->sim, gpu);
    sim_plug(rig->sim, gpu);
    gpu->energy_uj = 900e6;
    rig_sample(rig, 1);
    assert_absent(rig_device(rig, CARD), POWER);
    rig_sample(rig, 1);
    assert_value(rig_device(rig, CARD), POWER, NULL, gpu->power_w);
}

static bool is_state(const struct rig *rig, const char *id, const char *state)
{
    return text_equal(values_text(rig_device(rig, id), METRIC_STATE), state);
}

/* Patience runs on the real clock, so on a loaded machine a healthy device is late at times too. */
static void sample_until_it_has_power(struct rig *rig, const char *id)
{
    int64_t deadline_ns = clock_monotonic_ns() + 100 * NS_PER_S;
    do {
        assert_true(clock_monotonic_ns() < deadline_ns);
        clock_wait_until(clock_monotonic_ns() + NS_PER_MS, -1);
        rig_sample(rig, 1);
    } while (!values_has(rig_device(rig, id), METRIC_POWER));
}

static void hang_sensor(struct rig *rig)
{
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    sim_add_gpu(rig->sim, &SIM_RX_7900_XTX, SECOND_CARD);
    rig->sim->hanging_path = short_text("%s/hwmon/hwmon2/temp1_input", gpu->path.text);
    rig->sim->hangs = true;
    rig->settings.patience_ns = 200 * NS_PER_MS;
    rig_start(rig);
    sample_until_it_has_power(rig, SECOND_CARD);
}

static void a_hung_driver_holds_up_no_other_device(void **state)
{
    struct rig *rig = *state;
    hang_sensor(rig);
    assert_true(is_state(rig, CARD, "stale"));
    assert_absent(rig_device(rig, CARD), POWER);
    assert_text(rig_device(rig, CARD), DRIVER, "i915");
    assert_text(&rig->snapshot->values, UNMEASURED, CARD);

    rig->sim->hangs = false;
    sample_until_it_has_power(rig, CARD);
    assert_true(is_state(rig, CARD, "active"));
}

static void a_read_that_hangs_between_samples_holds_up_no_other_device(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    sim_add_gpu(rig->sim, &SIM_ARC_B580, SECOND_CARD);
    rig->settings.patience_ns = 200 * NS_PER_MS;
    rig->settings.energy_period_ns = 20 * NS_PER_MS;
    rig_start(rig);
    sample_until_it_has_power(rig, CARD);

    rig->sim->hanging_path = short_text("%s/hwmon/hwmon2/energy1_input", gpu->path.text);
    rig->sim->hangs = true;
    sample_until_it_has_power(rig, SECOND_CARD);
    assert_true(is_state(rig, CARD, "stale"));

    rig->sim->hangs = false;
    sample_until_it_has_power(rig, CARD);
    assert_value_near(rig_device(rig, CARD), POWER, NULL, SIM_ARC_A770.idle_w, 1);
}

static void a_driver_that_hangs_from_the_start_is_named_until_it_answers(void **state)
{
    struct rig *rig = *state;
    rig->sim->hanging_path =
        short_text("%s/uevent", sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD)->path.text);
    rig->sim->hangs = true;
    rig->settings.sources = "drm";
    rig->settings.start_patience_ns = NS_PER_MS;
    rig_start(rig);
    rig_sample(rig, 1);
    assert_string_equal(sampler_unstarted_source(rig->sampler), "drm");
    assert_remedy(rig_find_missing(rig, NULL, "'drm' has not answered"), "dmesg");

    rig->sim->hangs = false;
    while (sampler_unstarted_source(rig->sampler))
        rig_sample(rig, 1);
    sample_until_it_has_power(rig, CARD);
    assert_null(rig_find_missing(rig, NULL, "has not answered"));
}

static void a_hung_driver_does_not_hold_up_the_end(void **state)
{
    struct rig *rig = *state;
    hang_sensor(rig);
    sampler_free(rig->sampler);
    rig->sampler = NULL;
    assert_true(rig->sim->os.references > 1);

    /* Once the driver answers, the worker that was left behind clears up after itself. */
    rig->sim->hangs = false;
    while (rig->sim->os.references > 1)
        clock_wait_until(clock_monotonic_ns() + NS_PER_MS, -1);
}

static void slow_every_read(struct sim *sim, const char *path)
{
    (void)path;
    sim->clock_ns += NS_PER_MS;
}

static void the_schedule_does_not_drift(void **state)
{
    struct rig *rig = *state;
    rig_add_job(rig, sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD), 0.5);
    rig->sim->before_read = slow_every_read;
    rig_start(rig);
    for (int second = 1; second <= 200; second++) {
        rig_sample(rig, 1);
        assert_value_near(&rig->snapshot->values, ELAPSED, NULL, second, 0.02);
    }
    /* After a stop, it takes the same beat up again, and makes no burst of the samples it missed.
     */
    let_time_pass(rig, 10200 * NS_PER_MS);
    rig_sample(rig, 2);
    assert_value_near(&rig->snapshot->values, ELAPSED, NULL, 211, 0.02);
}

static void a_suspend_of_the_machine_gives_no_wrong_power(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    rig_start(rig);
    rig_sample(rig, 2);
    rig->sim->suspended_ns += 600 * NS_PER_S;
    gpu->energy_uj += 300e6;
    rig_sample(rig, 1);
    assert_absent(rig_device(rig, CARD), POWER);
    rig_sample(rig, 1);
    assert_value(rig_device(rig, CARD), ENERGY, NULL, 3 * gpu->power_w);
}

static void an_interruption_ends_one_wait(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    sampler_interrupt(rig->sampler);
    assert_int_equal(sampler_next(rig->sampler, &rig->snapshot), -EINTR);
    assert_null(rig->snapshot);
    rig_sample(rig, 1);
}

static void only_the_chosen_devices_are_read(void **state)
{
    static const char *const choices[] = {"1", SECOND_CARD, "0A:00.0", "GPU-51a0000000000002",
                                          ("1, " SECOND_CARD)};
    struct rig *rig = *state;
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        rig_reset(rig);
        rig_add_host(rig);
        struct sim_gpu *other = sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
        struct sim_gpu *chosen = sim_add_gpu(rig->sim, &SIM_RX_7900_XTX, SECOND_CARD);
        int64_t touched_ns = other->touched_ns;
        rig->settings.devices = choices[i];
        rig_start(rig);
        rig_sample(rig, 1);
        assert_int_equal(rig->snapshot->devices.count, 1);
        assert_value(&rig->snapshot->values, POWER, NULL, chosen->power_w);
        assert_int_equal(other->touched_ns, touched_ns);
    }
}

static void the_interval_can_change_while_sampling(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    rig_start(rig);
    const double intervals_s[] = {5, 0.25};
    for (size_t i = 0; i < COUNT_OF(intervals_s); i++) {
        sampler_set_interval(rig->sampler, (int64_t)(intervals_s[i] * 1e9));
        for (int sample = 0; sample < 2; sample++) {
            rig_sample(rig, 1);
            assert_value(&rig->snapshot->values, INTERVAL, NULL, intervals_s[i]);
        }
    }
    assert_value_near(&rig->snapshot->values, ENERGY, NULL, gpu->power_w * 10.5, 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_sleeping_gpu_is_listed_and_never_woken),
        RIG_TEST(an_idle_gpu_falls_asleep),
        RIG_TEST(energy_is_right_after_waking),
        RIG_TEST(a_gpu_that_drives_a_screen_is_never_rested),
        RIG_TEST(devices_come_and_go),
        RIG_TEST(a_rebind_between_two_samples_gives_no_wrong_power),
        RIG_TEST(a_hung_driver_holds_up_no_other_device),
        RIG_TEST(a_read_that_hangs_between_samples_holds_up_no_other_device),
        RIG_TEST(a_driver_that_hangs_from_the_start_is_named_until_it_answers),
        RIG_TEST(a_hung_driver_does_not_hold_up_the_end),
        RIG_TEST(the_schedule_does_not_drift),
        RIG_TEST(the_interval_can_change_while_sampling),
        RIG_TEST(a_suspend_of_the_machine_gives_no_wrong_power),
        RIG_TEST(an_interruption_ends_one_wait),
        RIG_TEST(only_the_chosen_devices_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
