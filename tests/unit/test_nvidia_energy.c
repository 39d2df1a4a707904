/* NVIDIA's energy, from each mix of counter, history and plain readings of power. */
#include "support_nvidia.h"

struct scene {
    struct sim_nvidia_card *card;
    struct sim_client *client;
};

static struct scene set_up(struct rig *rig, const struct sim_nvidia_board *board, int interval_ms)
{
    struct scene scene = {.card = nvidia_add(rig, NEWEST_DRIVER, board)};
    scene.client = job_client(nvidia_add_job(rig, scene.card, 0.6));
    rig->settings.interval_ns = interval_ms * NS_PER_MS;
    return scene;
}

static void assert_energy_near(const struct rig *rig, const struct scene *scene, double tolerance)
{
    double truth_j = scene->card->gpu->energy_j;
    assert_value_near(rig_device(rig, CARD), ENERGY, NULL, truth_j, truth_j * tolerance);
}

/* A plain difference of counts would be a tenth low in every ninth sample. */
static void steady_power_is_right_in_every_sample(void **state)
{
    static const int intervals_ms[] = {100, 250, 1000, 5000};
    struct rig *rig = *state;
    for (size_t i = 0; i < 3 * COUNT_OF(intervals_ms); i++) {
        nvidia_reset(rig);
        int interval_ms = intervals_ms[i / 3];
        struct scene scene = set_up(rig, &SIM_H100, interval_ms);
        scene.card->board.lacks_power_history = i % 3 == 1;
        scene.card->board.lacks_energy_counter = i % 3 == 2;
        nvidia_sample(rig, 1000 / interval_ms);
        for (int k = 0; k < 40000 / interval_ms; k++) {
            nvidia_sample(rig, 1);
            assert_value_near(rig_device(rig, CARD), POWER, NULL, 448, 4.48);
            assert_absent(rig_device(rig, CARD), WARNINGS);
        }
        assert_energy_near(rig, &scene, i % 3 == 1 ? 0.015 : 0.002);
        assert_absent(rig_device(rig, CARD), UNMEASURED_TIME);
        assert_text(rig_device(rig, CARD), ENERGY_METHOD, i % 3 == 2 ? "integrated" : "counter");
    }
}

static void a_changing_load_is_followed(void **state)
{
    struct rig *rig = *state;
    for (int has_history = 0; has_history < 2; has_history++) {
        nvidia_reset(rig);
        struct scene scene = set_up(rig, &SIM_H100, 1000);
        scene.card->board.lacks_power_history = !has_history;
        for (int second = 0; second < 60; second++) {
            scene.client->load[SIM_COMPUTE] = second % 7 < 3 ? 1 : 0.05;
            nvidia_sample(rig, 1);
            assert_absent(rig_device(rig, CARD), WARNINGS);
        }
        assert_energy_near(rig, &scene, 0.005);
    }
}

static void the_counter_is_read_once_a_second_and_so_loses_1_percent(void **state)
{
    struct rig *rig = *state;
    struct scene scene = set_up(rig, &SIM_RTX_4080_SUPER, 20);
    scene.card->erased_by_read_ns = 10 * NS_PER_MS;
    nvidia_sample(rig, 3000);
    assert_true(scene.card->counter_read_count <= 61);
    assert_true(scene.card->shortest_counter_gap_ns >= 980 * NS_PER_MS);
    assert_true(scene.card->counter.erased_j <= scene.card->gpu->energy_j * 0.0102);
    assert_energy_near(rig, &scene, 0.01);
    assert_absent(rig_device(rig, CARD), WARNINGS);
}

static void an_eroded_counter_is_flagged_and_overruled(void **state)
{
    struct rig *rig = *state;
    struct scene scene = set_up(rig, &SIM_RTX_4080_SUPER, 1000);
    scene.card->erased_by_read_ns = 100 * NS_PER_MS;
    nvidia_sample(rig, 60);
    double truth_j = scene.card->gpu->energy_j;
    const struct erg_values *gpu = rig_device(rig, CARD);
    assert_text(gpu, WARNINGS, "energy_disagreement");
    assert_text(gpu, ENERGY_METHOD, "integrated");
    assert_value_near(gpu, ENERGY, NULL, truth_j, 0.002 * truth_j);
}

static void a_counter_that_is_a_little_higher_decides(void **state)
{
    struct rig *rig = *state;
    struct scene scene = set_up(rig, &SIM_H100, 1000);
    scene.card->gpu->errors.counter_ratio = 0.03;
    nvidia_sample(rig, 60);
    double truth_j = scene.card->gpu->energy_j;
    assert_absent(rig_device(rig, CARD), WARNINGS);
    assert_value_near(rig_device(rig, CARD), ENERGY, NULL, 1.03 * truth_j, 0.005 * truth_j);
    assert_value_near(rig_device(rig, CARD), ENERGY_ADJUSTMENT, NULL, 0.03 * truth_j,
                      0.005 * truth_j);
}

static void absurd_readings_give_way_to_the_counter(void **state)
{
    struct rig *rig = *state;
    struct scene scene = set_up(rig, &SIM_H100, 1000);
    nvidia_sample(rig, 5);
    scene.card->gpu->errors.power_w = 3000;
    nvidia_sample(rig, 1);
    assert_text(rig_device(rig, CARD), WARNINGS, "power_spike");
    scene.card->gpu->errors.power_w = 0;
    nvidia_sample(rig, 14);
    assert_energy_near(rig, &scene, 0.01);
}

static void a_counter_that_loses_most_is_not_believed(void **state)
{
    struct rig *rig = *state;
    struct scene scene = set_up(rig, &SIM_RTX_4080_SUPER, 1000);
    scene.card->erased_by_read_ns = 800 * NS_PER_MS;
    nvidia_sample(rig, 30);
    assert_text(rig_device(rig, CARD), WARNINGS, "energy_disagreement");
    assert_text(rig_device(rig, CARD), ENERGY_METHOD, "integrated");
    assert_energy_near(rig, &scene, 0.01);
}

static void the_counter_alone_serves(void **state)
{
    struct rig *rig = *state;
    struct scene scene = set_up(rig, &SIM_H100, 1000);
    scene.card->board.lacks_power = scene.card->board.lacks_power_history = true;
    nvidia_sample(rig, 60);
    assert_energy_near(rig, &scene, 0.003);
    assert_text(rig_device(rig, CARD), ENERGY_METHOD, "counter");
}

static void a_counter_that_starts_again_loses_nothing(void **state)
{
    struct rig *rig = *state;
    struct scene scene = set_up(rig, &SIM_H100, 1000);
    nvidia_sample(rig, 10);
    scene.card->counter.gathered_j = scene.card->counter.shown_j = 0;
    nvidia_sample(rig, 1);
    assert_text(rig_device(rig, CARD), WARNINGS, "energy_reset");
    nvidia_sample(rig, 10);
    assert_energy_near(rig, &scene, 0.002);
}

static void the_counter_covers_a_pause_that_the_history_does_not(void **state)
{
    struct rig *rig = *state;
    struct scene scene = set_up(rig, &SIM_H100, 1000);
    nvidia_sample(rig, 5);
    scene.client->load[SIM_COMPUTE] = 1;
    nvidia_wait(rig, 20 * NS_PER_S);
    scene.client->load[SIM_COMPUTE] = 0;
    nvidia_wait(rig, 5 * NS_PER_S);
    nvidia_sample(rig, 5);
    assert_energy_near(rig, &scene, 0.005);
    assert_absent(rig_device(rig, CARD), UNMEASURED_TIME);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NVIDIA_TEST(steady_power_is_right_in_every_sample),
        NVIDIA_TEST(a_changing_load_is_followed),
        NVIDIA_TEST(the_counter_is_read_once_a_second_and_so_loses_1_percent),
        NVIDIA_TEST(an_eroded_counter_is_flagged_and_overruled),
        NVIDIA_TEST(a_counter_that_is_a_little_higher_decides),
        NVIDIA_TEST(absurd_readings_give_way_to_the_counter),
        NVIDIA_TEST(a_counter_that_loses_most_is_not_believed),
        NVIDIA_TEST(the_counter_alone_serves),
        NVIDIA_TEST(a_counter_that_starts_again_loses_nothing),
        NVIDIA_TEST(the_counter_covers_a_pause_that_the_history_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
