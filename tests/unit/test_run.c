/* A measured command: its share, which devices count, and what happens when things fail. */
#include <stdlib.h>
#include <string.h>

#include "sim/cray.h"
#include "support_run.h"

static struct trial_run busy_for(struct sim_gpu *gpu, double load, double duration_s)
{
    return (struct trial_run){.gpu = gpu, .load = load, .duration_ns = ns_of(duration_s)};
}

static double work_j(const struct trial_run *run)
{
    const struct sim_model *model = run->gpu->model;
    return (model->full_w - model->idle_w) * run->load * seconds_of(run->duration_ns);
}

static void the_commands_share_is_the_draw_above_idle_on_every_vendor(void **state)
{
    static const struct sim_model *const models[] = {&SIM_ARC_A770, &SIM_ARC_B580, &SIM_RX_7900_XTX,
                                                     NULL};
    struct rig *rig = *state;
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        nvidia_reset(rig);
        rig_add_host(rig);
        struct trial_run run = busy_for(models[i] ? sim_add_gpu(rig->sim, models[i], CARD)
                                                  : nvidia_add(rig, NEWEST_DRIVER, &SIM_H100)->gpu,
                                        0.7, 5);
        run.cpu_cores = 2;
        const struct result *result = trial_run(rig, &run);
        const struct device_result *gpu = result_device(result, CARD);
        assert_near(gpu->figures.command_energy_j, work_j(&run), 0.02 * work_j(&run));
        assert_near(result_device(result, "cpu0")->figures.command_energy_j, 2 * 11 * 5, 3);
        assert_near(result->total.command_energy_j, work_j(&run) + 110, 0.02 * work_j(&run) + 3);
        assert_near(gpu->figures.peak_power_w, run.truth.gpu_j / 5, run.truth.gpu_j / 500);
        assert_near(gpu->figures.busy_ratio, 0.7, 0.03);
        assert_null(gpu->shared_with);
        trial_release(&run);
    }
}

static void a_shared_gpu_is_split_and_the_other_process_is_named(void **state)
{
    struct rig *rig = *state;
    struct trial_run run = busy_for(sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD), 0.6, 10);
    int other = rig_add_job(rig, run.gpu, 0.2)->pid;
    const struct device_result *gpu = result_device(trial_run(rig, &run), CARD);
    assert_near(gpu->figures.command_energy_j, work_j(&run), 0.02 * work_j(&run));
    assert_true(gpu->figures.command_uncertainty_j < 0.1 * work_j(&run));
    assert_string_equal(gpu->share_method, "assumed_idle");
    assert_string_equal(gpu->shared_with, PATH("%d", other));
    trial_release(&run);
}

static struct sim_process *forerunner;

static void end_forerunner(struct sim *sim, struct trial_run *run)
{
    if (run->process && forerunner) {
        sim_exit(sim, forerunner);
        forerunner = NULL;
    }
}

static struct energy_figures follow_forerunner(struct rig *rig, bool is_baseline_late)
{
    nvidia_reset(rig);
    struct trial_run run = busy_for(sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD), 0.3, 2);
    run.baseline_ns = 2500 * NS_PER_MS;
    run.is_baseline_late = is_baseline_late;
    run.play = end_forerunner;
    forerunner = rig_add_job(rig, run.gpu, 0.9);
    const struct device_result *gpu = result_device(trial_run(rig, &run), CARD);
    assert_null(gpu->shared_with);
    struct energy_figures figures = gpu->figures;
    trial_release(&run);
    return figures;
}

static void a_sample_from_before_the_start_stays_out_of_the_run_though_it_comes_late(void **state)
{
    struct energy_figures timely = follow_forerunner(*state, false);
    struct energy_figures late = follow_forerunner(*state, true);
    assert_near(late.energy_j, timely.energy_j, 0.01);
    assert_near(late.command_energy_j, timely.command_energy_j, 0.01);
    assert_near(late.command_uncertainty_j, timely.command_uncertainty_j, 0.01);
}

static double refresh_hidden(struct process_set *process_set, const struct erg_snapshot *snapshot)
{
    (void)process_set, (void)snapshot;
    return NAN;
}

static void hide_cpu_time(struct rig *rig, struct trial_run *run)
{
    (void)rig;
    run->measurement.process_set->refresh = refresh_hidden;
}

static void hide_cpu_time_at_the_end_too(struct rig *rig, struct trial_run *run)
{
    hide_cpu_time(rig, run);
    run->cpu_cores = NAN;
}

static double cpu_share_j(struct rig *rig, void (*hide)(struct rig *, struct trial_run *))
{
    nvidia_reset(rig);
    rig_add_host(rig);
    struct trial_run run = {.cpu_cores = 2, .duration_ns = 5 * NS_PER_S, .on_sample = hide};
    double share_j = result_device(trial_run(rig, &run), "cpu0")->figures.command_energy_j;
    trial_release(&run);
    return share_j;
}

/* As macOS hides it for `sudo`. Only whoever waits for the command learns it. */
static void hidden_cpu_time_gives_a_share_at_the_end_or_none(void **state)
{
    assert_near(cpu_share_j(*state, hide_cpu_time), 2 * 11 * 5, 3);
    assert_true(isnan(cpu_share_j(*state, hide_cpu_time_at_the_end_too)));
}

static void swing_load(struct rig *rig, struct trial_run *run)
{
    int64_t left_s = (run->end_ns - rig->sim->now_ns) / NS_PER_S;
    job_client(run->process)->load[SIM_RENDER] = left_s == 6 ? 1 : left_s == 2 ? 0 : 0.5;
}

static void the_extremes_are_those_of_the_load(void **state)
{
    struct rig *rig = *state;
    rig_add_host(rig);
    struct trial_run run = busy_for(sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD), 0.5, 10);
    run.on_sample = swing_load;
    const struct result *result = trial_run(rig, &run);
    const struct energy_figures *gpu = &result_device(result, CARD)->figures;
    assert_near(gpu->min_power_w, SIM_ARC_A770.idle_w, 0.5);
    assert_near(gpu->peak_power_w, SIM_ARC_A770.full_w, 2);
    assert_near(result->total.min_power_w, SIM_ARC_A770.idle_w + 11.5, 0.6);
    assert_near(result->total.peak_power_w, SIM_ARC_A770.full_w + 11.5, 2);
    trial_release(&run);
}

/* Gives a bit for each of the three GPUs that is in the total. */
static unsigned gpus_in_total(struct rig *rig, const char *variable, const char *value,
                              bool uses_first)
{
    static const char *const ids[] = {CARD, SECOND_CARD, "0000:0b:00.0"};
    nvidia_reset(rig);
    struct sim_gpu *first = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100)->gpu;
    sim_add_gpu(rig->sim, &SIM_MI210, ids[1]);
    sim_add_gpu(rig->sim, &SIM_MI210, ids[2]);
    struct trial_run run = busy_for(uses_first ? first : NULL, 0.5, 1);
    setenv(variable, value, 1);
    const struct result *result = trial_run(rig, &run);
    unsetenv(variable);
    unsigned bits = 0;
    double total_j = 0;
    for (unsigned i = 0; i < COUNT_OF(ids); i++) {
        const struct device_result *gpu = result_device(result, ids[i]);
        bits |= (unsigned)gpu->in_total << i;
        total_j += gpu->in_total ? gpu->figures.energy_j : 0;
        assert_int_equal(isnan(gpu->figures.command_energy_j) != 0, i || !uses_first);
    }
    assert_near(bits ? result->total.energy_j : 0, total_j, 1e-9);
    assert_int_equal(isnan(result->total.energy_j) != 0, !bits);
    trial_release(&run);
    return bits;
}

static void the_total_takes_the_used_gpus_else_the_visible_else_all(void **state)
{
    struct rig *rig = *state;
    unsetenv("CUDA_VISIBLE_DEVICES");
    unsetenv("HIP_VISIBLE_DEVICES");
    unsetenv("ROCR_VISIBLE_DEVICES");
    assert_int_equal(gpus_in_total(rig, "HIP_VISIBLE_DEVICES", "1", true), 1);
    assert_int_equal(gpus_in_total(rig, "HIP_VISIBLE_DEVICES", "1", false), 4);
    assert_int_equal(gpus_in_total(rig, "ROCR_VISIBLE_DEVICES", "0, 1", false), 6);
    assert_int_equal(gpus_in_total(rig, "CUDA_VISIBLE_DEVICES", "GPU-5ee0", false), 1);
    assert_int_equal(gpus_in_total(rig, "HIP_VISIBLE_DEVICES", "0,7,1", false), 2);
    assert_int_equal(gpus_in_total(rig, "CUDA_VISIBLE_DEVICES", "-1", false), 0);
    assert_int_equal(gpus_in_total(rig, "CUDA_VISIBLE_DEVICES", "", false), 0);
    assert_int_equal(gpus_in_total(rig, "CUDA_VISIBLE_DEVICES", "NoDevFiles", true), 1);
    assert_int_equal(gpus_in_total(rig, "ROCR_VISIBLE_DEVICES", "", false), 1);
    assert_int_equal(gpus_in_total(rig, "UNRELATED", "", false), 7);
}

/* NVML shows the step one GPU, and the node's meters show all. */
static void a_cray_nodes_other_gpus_are_not_in_a_commands_total(void **state)
{
    struct rig *rig = *state;
    struct trial_run run = busy_for(nvidia_add(rig, NEWEST_DRIVER, &SIM_H100)->gpu, 0.5, 3);
    struct sim_nvidia_card *other = sim_nvidia_add_card(rig->sim->nvidia, &SIM_H100, SECOND_CARD);
    other->lookup_error = NV_NO_PERMISSION;
    nvidia_add_job(rig, other, 1);
    sim_add_cray(rig->sim, 1);
    const struct result *result = trial_run(rig, &run);
    assert_near(result->total.energy_j, run.truth.gpu_j, 0.01 * run.truth.gpu_j);
    assert_near(result->total.command_energy_j, work_j(&run), 0.02 * work_j(&run));
    trial_release(&run);
}

static void the_baseline_is_taken_off(void **state)
{
    struct rig *rig = *state;
    struct trial_run run = busy_for(nvidia_add(rig, NEWEST_DRIVER, &SIM_H100)->gpu, 0.5, 4);
    run.baseline_ns = 5 * NS_PER_S;
    const struct result *result = trial_run(rig, &run);
    assert_near(result_device(result, CARD)->baseline_w, SIM_H100.model.idle_w, 0.01);
    assert_near(result->total.above_baseline_j, work_j(&run), 0.005 * work_j(&run));
    assert_near(result->duration_s, 4, 1e-5);
    trial_release(&run);
}

static void rapl_that_wraps_in_a_job_of_30_minutes_loses_no_joule(void **state)
{
    struct rig *rig = *state;
    rig_add_host(rig);
    rig->sim->cpu.package_uj = SIM_RAPL_WRAP_UJ - 50000e6;
    struct trial_run run = {
        .cpu_cores = 8, .duration_ns = 1800 * NS_PER_S, .period_ns = NS_PER_S / 4};
    const struct result *result = trial_run(rig, &run);
    assert_near(result->total.energy_j, run.truth.cpu_j, 1);
    trial_release(&run);
}

static void rapl_for_root_only_is_not_measured_and_never_0(void **state)
{
    struct rig *rig = *state;
    rig_add_host(rig);
    rig->sim->uid = USER;
    struct trial_run run = busy_for(NULL, 0, 1);
    const struct result *result = trial_run(rig, &run);
    const struct device_result *cpu = result_device(result, "cpu0");
    assert_true(isnan(result->total.energy_j) && isnan(result->total.command_energy_j));
    assert_true(cpu->is_missing && !cpu->in_total && isnan(cpu->figures.energy_j));
    assert_non_null(strstr(cpu->cause, "energy_uj: Permission denied"));
    assert_near(result->duration_s, 1, 1e-5);
    trial_release(&run);
}

static void jump_once(struct rig *rig, struct trial_run *run)
{
    if ((run->end_ns - rig->sim->now_ns) / NS_PER_S == 2)
        run->gpu->energy_uj += 3868e6;
}

static void an_impossible_jump_is_flagged_and_kept_out(void **state)
{
    struct rig *rig = *state;
    struct trial_run run = busy_for(sim_add_gpu(rig->sim, &SIM_ARC_B580, CARD), 0.5, 5);
    run.on_sample = jump_once;
    const struct device_result *gpu = result_device(trial_run(rig, &run), CARD);
    assert_string_equal(gpu->warnings, "energy_jump");
    assert_near(gpu->bridged_j, run.truth.gpu_j * 0.02 / 5, 0.2);
    assert_near(gpu->figures.energy_j, run.truth.gpu_j, 0.5);
    trial_release(&run);
}

static int64_t reader_gap_ns;

static void lose_reader_once(struct rig *rig, struct trial_run *run)
{
    if (reader_gap_ns && (run->end_ns - rig->sim->now_ns) / NS_PER_S == 7) {
        trial_replace_reader(rig, run, reader_gap_ns);
        reader_gap_ns = 0;
    }
}

static const struct device_result *run_with_gap(struct rig *rig, struct trial_run *run,
                                                double gap_s)
{
    reader_gap_ns = ns_of(gap_s);
    run->on_sample = lose_reader_once;
    return result_device(trial_run(rig, run), CARD);
}

static void a_short_time_without_a_reader_is_bridged_and_doubted(void **state)
{
    struct rig *rig = *state;
    struct trial_run run = busy_for(sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD), 0.5, 10);
    const struct device_result *gpu = run_with_gap(rig, &run, 0.5);
    assert_near(gpu->figures.energy_j, run.truth.gpu_j, 0.002 * run.truth.gpu_j);
    assert_near(gpu->bridged_j, run.truth.gpu_j / 20, 1);
    assert_true(gpu->figures.uncertainty_j >= gpu->bridged_j / 2 && !gpu->is_missing);
    trial_release(&run);
}

static void a_long_one_is_unmeasured(void **state)
{
    struct rig *rig = *state;
    struct trial_run run = busy_for(sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD), 0.5, 10);
    const struct device_result *gpu = run_with_gap(rig, &run, 4);
    assert_near(gpu->figures.energy_j, 0.6 * run.truth.gpu_j, 1);
    assert_near(gpu->unmeasured_s, 4, 0.01);
    assert_true(gpu->is_missing && gpu->figures.uncertainty_j > 0.4 * run.truth.gpu_j);
    assert_string_equal(gpu->cause, "the reader of the sensors ended");
    trial_release(&run);
}

static void nvidias_history_covers_the_time_without_a_reader(void **state)
{
    struct rig *rig = *state;
    struct trial_run run = busy_for(nvidia_add(rig, NEWEST_DRIVER, &SIM_H100)->gpu, 0.5, 10);
    const struct device_result *gpu = run_with_gap(rig, &run, 0.5);
    assert_near(gpu->figures.energy_j, run.truth.gpu_j, 0.002 * run.truth.gpu_j);
    assert_near(gpu->bridged_j, 0, 0);
    trial_release(&run);
}

static void nvidias_counter_is_still_read_only_once_a_second(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_RTX_4080_SUPER);
    struct trial_run run = busy_for(card->gpu, 0.5, 10);
    trial_run(rig, &run);
    assert_true(card->shortest_counter_gap_ns >= 980 * NS_PER_MS);
    trial_release(&run);
}

static void a_command_below_the_sensors_period_gets_a_wide_uncertainty(void **state)
{
    struct rig *rig = *state;
    struct trial_run run = busy_for(nvidia_add(rig, NEWEST_DRIVER, &SIM_H100)->gpu, 1, 0.005);
    const struct device_result *gpu = result_device(trial_run(rig, &run), CARD);
    assert_true(gpu->is_unresolved && gpu->figures.energy_j > 0);
    assert_true(gpu->figures.uncertainty_j > gpu->figures.energy_j / 2);
    assert_true(isnan(gpu->figures.peak_power_w));
    trial_release(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NVIDIA_TEST(the_commands_share_is_the_draw_above_idle_on_every_vendor),
        NVIDIA_TEST(a_shared_gpu_is_split_and_the_other_process_is_named),
        NVIDIA_TEST(a_sample_from_before_the_start_stays_out_of_the_run_though_it_comes_late),
        NVIDIA_TEST(hidden_cpu_time_gives_a_share_at_the_end_or_none),
        NVIDIA_TEST(the_extremes_are_those_of_the_load),
        NVIDIA_TEST(the_total_takes_the_used_gpus_else_the_visible_else_all),
        NVIDIA_TEST(the_baseline_is_taken_off),
        NVIDIA_TEST(a_cray_nodes_other_gpus_are_not_in_a_commands_total),
        NVIDIA_TEST(rapl_that_wraps_in_a_job_of_30_minutes_loses_no_joule),
        NVIDIA_TEST(rapl_for_root_only_is_not_measured_and_never_0),
        NVIDIA_TEST(an_impossible_jump_is_flagged_and_kept_out),
        NVIDIA_TEST(a_short_time_without_a_reader_is_bridged_and_doubted),
        NVIDIA_TEST(a_long_one_is_unmeasured),
        NVIDIA_TEST(nvidias_history_covers_the_time_without_a_reader),
        NVIDIA_TEST(nvidias_counter_is_still_read_only_once_a_second),
        NVIDIA_TEST(a_command_below_the_sensors_period_gets_a_wide_uncertainty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
