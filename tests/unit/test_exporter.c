/* The metrics of `serve`: their names, and that no counter falls or counts a joule twice. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/index.h"
#include "cli/serve/exporter.h"
#include "formats/write/prometheus.h"
#include "monitor/shares/members.h"
#include "sim/machines.h"
#include "support_nvidia.h"

static struct exporter exporter;
static struct buffer metrics, json;
static bool is_scraped;

static void start_exporter(size_t most_named)
{
    exporter_release(&exporter);
    buffer_clear(&metrics);
    is_scraped = true;
    exporter_init(&exporter, &(struct exporter_settings){.interval_s = 1,
                                                         .groupings = (1U << GROUPING_COUNT) - 1,
                                                         .limits = {most_named, .keep_s = 10}});
}

static int setup(void **state)
{
    start_exporter(100);
    int error = nvidia_setup(state);
    if (!error)
        ((struct rig *)*state)->settings.all = true;
    return error;
}

static int release_all(void **state)
{
    (void)state;
    exporter_release(&exporter);
    buffer_release(&metrics);
    buffer_release(&json);
    return 0;
}

static const char *next_line(const char *line)
{
    return strchr(line, '\n') + 1;
}

/* Of the name and the labels, with the space after them. */
static size_t series_length(const char *line)
{
    const char *end = next_line(line) - 1;
    while (*end != ' ')
        end--;
    return (size_t)(end + 1 - line);
}

static bool is_counter(const char *line)
{
    return *line != '#' && text_after(line + strcspn(line, "{ ") - strlen("_total"), "_total");
}

static void check_counters(const char *before, const char *after)
{
    for (const char *line = before; *line; line = next_line(line)) {
        if (!is_counter(line))
            continue;
        size_t length = series_length(line);
        struct short_text series = short_text("\n%.*s", (int)length, line);
        const char *now = strstr(after, series.text);
        if (!now ? !strstr(series.text, "since=")
                 : strtod(now + 1 + length, NULL) < strtod(line + length, NULL))
            fail_msg("this counter fell or went:%s", series.text);
        if (now && strstr(now + 1, series.text))
            fail_msg("this series is there twice:%s", series.text);
    }
}

/* Every test checks every counter at every sample. */
static void publish(struct erg_snapshot *snapshot)
{
    struct buffer before = metrics;
    metrics = (struct buffer){0};
    buffer_clear(&json);
    assert_true(exporter_add(&exporter, snapshot, &metrics, &json));
    if (is_scraped)
        exporter_note_scrape(&exporter);
    exporter_write_ages(&exporter, 0, &metrics);
    check_counters(buffer_text(&before), buffer_text(&metrics));
    buffer_release(&before);
}

static void sample(struct rig *rig, int count)
{
    for (; count > 0; count--) {
        nvidia_sample(rig, 1);
        publish(rig->snapshot);
    }
}

/* Of the series whose labels hold that text; NaN if there is none. */
static double sum(const char *name, const char *labels)
{
    double total = NAN;
    for (const char *line = buffer_text(&metrics); *line; line = next_line(line)) {
        const char *rest = text_after(line, PATH("ergtop_%s", name));
        size_t length = series_length(line);
        if (rest && strchr("{ ", *rest) && strstr(PATH("%.*s", (int)length, line), labels))
            total = fmax(total, 0) + strtod(line + length, NULL);
    }
    return total;
}

static struct sim_process *add_slurm_job(struct rig *rig, struct sim_gpu *gpu, int job, double load)
{
    struct sim_process *process = rig_add_job(rig, gpu, load);
    sim_write(rig->sim, PATH("/proc/%d/cgroup", process->pid),
              "0::/system.slice/slurmstepd.scope/job_%d/step_0/user/task_0\n", job);
    return process;
}

/* It has been seen idle, so a client's share is what the GPU draws above that. */
static struct sim_gpu *add_quiet_gpu(struct rig *rig)
{
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    sample(rig, 3);
    return gpu;
}

/* A client has a load from its second sample on. One that comes alone has the first's energy too.
 */
static void assert_job_used(const char *labels, double busy_s, double first_busy_s)
{
    double work_j = (busy_s + first_busy_s) * (SIM_ARC_A770.full_w - SIM_ARC_A770.idle_w);
    assert_near(sum("job_busy_seconds_total", labels), busy_s, 0.001);
    assert_near(sum("job_energy_joules_total", labels), work_j, work_j * 0.001);
}

static void every_number_in_the_table_has_a_family_of_its_own(void **state)
{
    (void)state;
    struct arena arena = {0};
    struct index names = {0};
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct metric_info *info = metric_info(metric);
        if (info->unit == UNIT_TEXT || info->unit == UNIT_LIST || metric == METRIC_INDEX ||
            metric == METRIC_IN_TOTAL)
            continue;
        struct series_list list = {.arena = &arena};
        struct erg_value value = {metric, info->per_name ? "a" : NULL, NULL, 1};
        series_list_add_value(&list, SERIES_DEVICE_METRIC, NULL, &value);
        buffer_clear(&metrics);
        prometheus_write(&metrics, &list);
        const char *type = next_line(metrics.bytes), *series = next_line(type);
        struct short_text name = short_text("%.*s", (int)strcspn(series, "{ "), series);
        assert_non_null(text_after(metrics.bytes, PATH("# HELP %s ", name.text)));
        assert_non_null(text_after(type, PATH("# TYPE %s %s\n", name.text,
                                              info->kind == KIND_TOTAL ? "counter" : "gauge")));
        assert_string_equal(next_line(series), "");
        const char *last_word = strrchr(name.text, '_') + 1;
        assert_false(text_lists("s ms w j hz mhz c v count sum bucket", ' ', last_word));
        assert_null(index_find(&names, name.text));
        index_add(&names, &arena, name.text, 1);
    }
    index_release(&names);
    arena_release(&arena);
}

static void a_list_of_words_that_changes_has_a_label_for_them(void **state)
{
    (void)state;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct metric_info *info = metric_info(metric);
        if (info->unit == UNIT_LIST && info->kind == KIND_GAUGE)
            assert_non_null(info->word_label);
    }
}

static void any_bytes_make_a_valid_label(void **state)
{
    (void)state;
    struct arena arena = {0};
    const struct label *labels = labels_add(&arena, NULL, "a", "\"}\\\n");
    labels = labels_add(&arena, labels, "unknown", NULL);
    prometheus_write_labels(&metrics, labels_add(&arena, labels, "b", "é\xff\xc3\x1b"));
    arena_release(&arena);
    assert_string_equal(metrics.bytes, "a=\"\\\"}\\\\\\n\",b=\"é\uFFFD\uFFFD\uFFFD\"");
}

static void a_total_that_falls_is_a_new_clients_unless_by_a_rounding(void **state)
{
    (void)state;
    static const double totals_j[] = {100, 99.999, 101, 5}, gains_j[] = {100, 0, 1, 5};
    struct arena arena = {0};
    struct erg_values client = {.arena = &arena};
    struct consumption counted = {0};
    for (size_t i = 0; i < COUNT_OF(totals_j); i++) {
        values_set(&client, METRIC_ENERGY, NULL, totals_j[i]);
        assert_near(client_gain(&client, &counted).energy_j, gains_j[i], 0);
    }
    arena_release(&arena);
}

static double sum_of_shares_j(const char *devices)
{
    return fmax(sum("process_energy_joules_total", ""), 0) +
           fmax(sum("process_cpu_energy_joules_total", ""), 0) +
           fmax(sum("idle_energy_joules_total", devices), 0) +
           fmax(sum("unattributed_energy_joules_total", devices), 0);
}

/* With an integrated GPU, partitions, brief processes, and clients that come and go. */
static void on_each_machine_the_sums_hold_every_joule_once(void **state)
{
    static const char *const machines[] = {"desktop", "laptop", "nvidia-h100", "nvidia-h100-mig",
                                           "cray"};
    struct rig *rig = *state;
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        nvidia_reset(rig);
        sim_leave(rig->sim, 0);
        os_release(&rig->sim->os);
        assert_int_equal(sim_build_machine(machines[i], true, &rig->sim), 0);
        sim_enter(&rig->sim->os);
        rig->settings.all = true;
        start_exporter(2);
        exporter.groups[GROUP_PROCESS].limits.keep_s = exporter.groups[GROUP_USER].limits.keep_s =
            100;
        sample(rig, 45);
        double total_j = values_number(&rig->snapshot->values, METRIC_ENERGY);
        assert_near(sum("energy_joules_total", "in_total=\"true\""), total_j, 0.01);
        double drawn_j = sum("all_gpu_energy_joules_total", "");
        assert_near(sum("all_held_energy_joules_total", "") + sum("unheld_energy_joules_total", ""),
                    drawn_j, 0.05);
        /* Nothing tells whose a process was that only accounting has seen. */
        if (!text_equal(machines[i], "nvidia-h100"))
            assert_near(sum("user_energy_joules_total", ""), sum("process_energy_joules_total", ""),
                        0.01);
        /* Cray's counters repeat the devices, whereas an integrated GPU's parts are its own. */
        const char *devices = text_equal(machines[i], "cray") ? "in_total=\"true\"" : "";
        assert_near(sum_of_shares_j(devices), total_j, 0.05);
    }
}

static void joules_stay_under_the_label_that_they_were_gathered_with(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_quiet_gpu(rig);
    nvidia_sample(rig, 1);
    values_set(&rig->snapshot->devices.items[0].values, METRIC_IN_TOTAL, NULL, false);
    publish(rig->snapshot);
    assert_true(isnan(sum("power_watts", "in_total=\"true\"")));
    sample(rig, 2);
    assert_near(sum("energy_joules_total", "in_total=\"true\""), 5 * gpu->power_w, 0.01);
    assert_near(sum("energy_joules_total", "in_total=\"false\""), gpu->power_w, 0.01);
}

static void a_job_keeps_what_its_ended_clients_used_and_then_goes(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_quiet_gpu(rig);
    struct sim_process *first = add_slurm_job(rig, gpu, 7, 0.5);
    struct sim_process *second = add_slurm_job(rig, gpu, 7, 0.25);
    sample(rig, 5);
    assert_near(sum("job_memory_resident_bytes", "slurm_job=\"7\",pool=\"vram\""), 512 * MIB, 0);
    sim_exit(rig->sim, first);
    sample(rig, 4);
    sim_exit(rig->sim, second);
    sample(rig, 10);
    assert_job_used("slurm_job=\"7\"", 4 * 0.5 + 8 * 0.25, 0);
    assert_true(isnan(sum("job_memory_resident_bytes", "")));
    sample(rig, 1);
    assert_true(isnan(sum("job_energy_joules_total", "")));
}

static void a_job_that_comes_back_later_is_a_new_series(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_quiet_gpu(rig);
    for (int step = 0; step < 2; step++) {
        struct sim_process *process = add_slurm_job(rig, gpu, 7, 0.5);
        sample(rig, 1);
        struct short_text since =
            short_text("since=\"%s\"", values_text(&rig->snapshot->values, METRIC_TIME));
        sample(rig, 2);
        assert_job_used(since.text, 2 * 0.5, 0.5);
        sim_exit(rig->sim, process);
        sample(rig, 11);
    }
}

static void a_client_that_pauses_is_not_counted_again(void **state)
{
    struct rig *rig = *state;
    struct sim_client *client = job_client(add_slurm_job(rig, add_quiet_gpu(rig), 7, 0.5));
    sample(rig, 5);
    client->load[SIM_RENDER] = client->vram_bytes = client->system_bytes = 0;
    sample(rig, 20);
    client->load[SIM_RENDER] = 0.5;
    sample(rig, 2);
    assert_job_used("", 6 * 0.5, 0.5);
}

static void jobs_beyond_the_limit_are_summed_as_other_to_their_end(void **state)
{
    struct rig *rig = *state;
    start_exporter(1);
    struct sim_gpu *gpu = add_quiet_gpu(rig);
    struct sim_process *named = add_slurm_job(rig, gpu, 1, 0.4);
    sample(rig, 1);
    add_slurm_job(rig, gpu, 2, 0.1);
    add_slurm_job(rig, gpu, 3, 0.2);
    sample(rig, 5);
    assert_job_used("slurm_job=\"1\"", 5 * 0.4, 0.4);
    assert_job_used("slurm_job=\"other\",overflow=\"true\"", 4 * 0.3, 0);

    sim_exit(rig->sim, named);
    sample(rig, 15);
    assert_job_used("", 19 * 0.3, 0);
    assert_job_used("slurm_job=\"other\"", 19 * 0.3, 0);
    add_slurm_job(rig, gpu, 4, 0.5);
    sample(rig, 3);
    assert_job_used("slurm_job=\"4\"", 2 * 0.5, 0.5);
}

static void many_brief_processes_leave_nothing_behind(void **state)
{
    struct rig *rig = *state;
    start_exporter(3);
    struct sim_gpu *gpu = add_quiet_gpu(rig);
    for (int i = 0; i < 30; i++) {
        struct sim_process *process = rig_add_job(rig, gpu, 0.5);
        sample(rig, 2);
        sim_exit(rig->sim, process);
        assert_in_range(exporter.groups[GROUP_PROCESS].list.count, 1, 4);
    }
    assert_near(sum("user_busy_seconds_total", ""), 30 * 0.5, 0.01);
}

static void a_process_on_two_gpus_has_its_cpu_energy_once(void **state)
{
    struct rig *rig = *state;
    rig_add_host(rig);
    struct sim_process *job = rig_add_job(rig, sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD), 0.5);
    sim_open_gpu(rig->sim, job, sim_add_gpu(rig->sim, &SIM_ARC_A770, SECOND_CARD));
    job->cpu_load = 2;
    sample(rig, 10);
    double cpu_j = values_number(rig_client(rig, SECOND_CARD, job->pid), METRIC_CPU_ENERGY);
    assert_true(cpu_j > 100);
    assert_near(sum("user_cpu_energy_joules_total", ""), cpu_j, 0.01);
}

static void a_gpu_counts_once_for_a_group_however_many_of_it_hold_it(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *second = sim_add_gpu(rig->sim, &SIM_ARC_A770, SECOND_CARD);
    struct sim_gpu *gpu = add_quiet_gpu(rig);
    for (int i = 0; i < 3; i++)
        add_slurm_job(rig, gpu, 7, 0);
    add_slurm_job(rig, second, 7, 0);
    add_slurm_job(rig, gpu, 8, 0);
    sample(rig, 10);
    double idle_j = 10 * SIM_ARC_A770.idle_w;
    assert_near(sum("job_gpu_held_seconds_total", "\"7\""), 20, 0);
    assert_near(sum("job_gpu_held_seconds_total", "\"8\""), 10, 0);
    assert_near(sum("job_held_energy_joules_total", "\"7\""), 1.5 * idle_j, 0.01);
    assert_near(sum("job_wasted_energy_joules_total", "\"8\""), 0.5 * idle_j, 0.01);
    assert_near(sum("user_gpu_held_seconds_total", ""), 20, 0);
    assert_near(sum("all_gpu_held_seconds_total", ""), 20, 0);
    assert_near(sum("all_held_energy_joules_total", ""), 2 * idle_j, 0.01);
    assert_near(sum("all_gpu_energy_joules_total", ""), 2 * 13 * SIM_ARC_A770.idle_w, 0.01);
    assert_near(sum("all_sampled_seconds_total", ""), 13, 0);
    assert_near(sum("device_holder", "slurm_job=\"7\""), 2, 0);
    assert_near(sum("device_holder", CARD "\",kind=\"gpu\",user=\"demo\",slurm_job=\"8\""), 1, 0);
}

static void a_process_that_opens_the_gpu_again_is_not_counted_again(void **state)
{
    static const int pauses_s[] = {1, 10, MEMBER_MEMORY_S, MEMBER_MEMORY_S + 1,
                                   MEMBER_MEMORY_S + 2};
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
    sample(rig, 3);
    struct sim_client *client = job_client(nvidia_add_job(rig, card, 0));
    for (size_t i = 0; i < COUNT_OF(pauses_s); i++) {
        client->load[SIM_RENDER] = 0.5;
        client->is_unlisted = false;
        sample(rig, 10);
        client->load[SIM_RENDER] = 0;
        client->is_unlisted = true;
        sample(rig, pauses_s[i]);
    }
    double work_j = 50 * 0.5 * (card->gpu->model->full_w - card->gpu->model->idle_w);
    assert_near(sum("all_gpu_held_seconds_total", ""), 50, 0);
    assert_near(sum("all_energy_joules_total", ""), work_j, 0.02 * work_j);
    assert_near(sum("all_held_energy_joules_total", ""), sum("held_energy_joules_total", ""), 0.05);
}

static void a_job_that_ends_while_nothing_scrapes_waits_for_a_scrape(void **state)
{
    struct rig *rig = *state;
    struct sim_process *job = add_slurm_job(rig, add_quiet_gpu(rig), 7, 0.5);
    is_scraped = false;
    sample(rig, 5);
    sim_exit(rig->sim, job);
    sample(rig, 30);
    assert_job_used("", 4 * 0.5, 0.5);
    exporter_note_scrape(&exporter);
    sample(rig, 1);
    assert_true(isnan(sum("job_energy_joules_total", "")));
}

static void a_gpu_that_is_lost_and_returns_keeps_its_counters(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = add_quiet_gpu(rig);
    add_slurm_job(rig, gpu, 7, 0.5);
    sample(rig, 5);
    sim_unplug(rig->sim, gpu);
    sample(rig, 4);
    assert_near(sum("device_state", "state=\"lost\""), 1, 0);
    assert_near(sum("device_state", ""), 1, 0);
    assert_near(sum("sample_age_seconds", CARD), 4, 0);
    assert_near(sum("read_errors_total", CARD), 4, 0);
    assert_true(isnan(sum("power_watts", CARD)));
    assert_true(isnan(sum("busy_ratio", CARD)));

    sim_plug(rig->sim, gpu);
    sample(rig, 3);
    assert_near(sum("sample_age_seconds", CARD), 0, 0);
    assert_near(sum("busy_seconds_total", CARD), (5 + 2) * 0.5, 0.001);
    assert_job_used("", (4 + 2) * 0.5, 0.5);
}

static void a_gpu_that_the_samples_have_forgotten_stays_lost(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_IRIS_XE, IGPU);
    sample(rig, 2);
    sim_unplug(rig->sim, gpu);
    sample(rig, 70);
    assert_int_equal(rig->snapshot->devices.count, 0);
    assert_near(sum("device_state", "state=\"lost\""), 1, 0);
    assert_near(sum("sample_age_seconds", IGPU), 70, 0);
}

static void xids_add_up_though_the_source_begins_again(void **state)
{
    static const int counts[] = {0, 1, 3, 3, 1, 0, 1};
    struct rig *rig = *state;
    sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        nvidia_sample(rig, 1);
        if (counts[i])
            values_set(&rig->snapshot->devices.items[0].values, METRIC_XID_COUNT, "31", counts[i]);
        publish(rig->snapshot);
    }
    assert_near(sum("xids_total", "xid=\"31\""), 3 + 1 + 1, 0);
}

static void dcgms_xid_is_the_latest_and_its_numbers_are_nvidia_smis(void **state)
{
    struct rig *rig = *state;
    exporter.settings.has_dcgm_names = true;
    sim_add_gpu(rig->sim, &SIM_ARC_A770, "0000:01:00.0");
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
    for (unsigned xid = 48; xid > 40; xid -= 5) {
        sample(rig, 2);
        sim_nvidia_raise_xid(card, xid);
    }
    sample(rig, 2);
    assert_non_null(strstr(metrics.bytes, ",err_code=\"43\"} 43\n"));
    assert_non_null(strstr(metrics.bytes, "\nDCGM_FI_DEV_GPU_TEMP{gpu=\"0\",UUID=\"GPU-"));
    assert_non_null(
        strstr(metrics.bytes, "{gpu=\"1\",pci_bus_id=\"00000000:01:00.0\",device=\"card0\""));
}

static void the_xid_of_a_lost_gpu_counts_once(void **state)
{
    struct rig *rig = *state;
    struct sim_nvidia_card *card = nvidia_add(rig, NEWEST_DRIVER, &SIM_H100);
    sample(rig, 3);
    sim_nvidia_raise_xid(card, 79);
    card->is_lost = true;
    sample(rig, 5);
    assert_near(sum("xids_total", "xid=\"79\""), 1, 0);
    assert_near(sum("device_state", "state=\"lost\""), 1, 0);
}

static void only_what_could_once_be_read_is_a_read_error(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_RX_7900_XTX, CARD);
    rig->sim->uid = USER;
    rig_add_host(rig);
    sample(rig, 3);
    assert_true(sum("missing_readings", "cpu0") > 0);
    assert_true(isnan(sum("energy_joules_total", "cpu0")));
    assert_near(sum("node_unmeasured", "device=\"cpu0\""), 1, 0);
    sim_find(rig->sim, PATH("%s/mem_info_vram_used", gpu->path.text))->error = -EIO;
    sample(rig, 2);
    assert_near(sum("read_errors_total", "cpu0"), 0, 0);
    assert_near(sum("read_errors_total", CARD), 2, 0);
    assert_true(isnan(sum("memory_used_bytes", "kind=\"gpu\",pool=\"vram\"")));
}

static void a_gpu_with_no_readings_left_has_not_answered(void **state)
{
    struct rig *rig = *state;
    add_quiet_gpu(rig);
    nvidia_sample(rig, 1);
    struct erg_device *device = &rig->snapshot->devices.items[0];
    values_remove(&device->values, METRIC_BUSY);
    values_remove(&device->values, METRIC_POWER);
    values_remove(&device->values, METRIC_MEMORY_USED);
    missing_add(&device->missing, &rig->snapshot->arena,
                &(struct missing_reading){.title = "all", .cause = "none"});
    publish(rig->snapshot);
    assert_near(sum("read_errors_total", CARD), 1, 0);
    assert_near(sum("sample_age_seconds", CARD), 1, 0);
}

static void intervals_without_a_sample_are_counted(void **state)
{
    struct rig *rig = *state;
    add_quiet_gpu(rig);
    assert_near(sum("missed_samples_total", ""), 0, 0);
    nvidia_wait(rig, 3 * NS_PER_S);
    sample(rig, 2);
    assert_near(sum("samples_total", ""), 5, 0);
    assert_near(sum("missed_samples_total", ""), 2, 0);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, nvidia_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_number_in_the_table_has_a_family_of_its_own),
        TEST(a_list_of_words_that_changes_has_a_label_for_them),
        TEST(any_bytes_make_a_valid_label),
        TEST(a_total_that_falls_is_a_new_clients_unless_by_a_rounding),
        TEST(on_each_machine_the_sums_hold_every_joule_once),
        TEST(joules_stay_under_the_label_that_they_were_gathered_with),
        TEST(a_job_keeps_what_its_ended_clients_used_and_then_goes),
        TEST(a_job_that_comes_back_later_is_a_new_series),
        TEST(a_client_that_pauses_is_not_counted_again),
        TEST(jobs_beyond_the_limit_are_summed_as_other_to_their_end),
        TEST(many_brief_processes_leave_nothing_behind),
        TEST(a_process_on_two_gpus_has_its_cpu_energy_once),
        TEST(a_gpu_counts_once_for_a_group_however_many_of_it_hold_it),
        TEST(a_process_that_opens_the_gpu_again_is_not_counted_again),
        TEST(a_job_that_ends_while_nothing_scrapes_waits_for_a_scrape),
        TEST(a_gpu_that_is_lost_and_returns_keeps_its_counters),
        TEST(a_gpu_that_the_samples_have_forgotten_stays_lost),
        TEST(xids_add_up_though_the_source_begins_again),
        TEST(dcgms_xid_is_the_latest_and_its_numbers_are_nvidia_smis),
        TEST(the_xid_of_a_lost_gpu_counts_once),
        TEST(only_what_could_once_be_read_is_a_read_error),
        TEST(a_gpu_with_no_readings_left_has_not_answered),
        TEST(intervals_without_a_sample_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, release_all);
}
