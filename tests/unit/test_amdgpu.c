/* Where amdgpu's files say something other than what they seem to. Offsets are the kernel's. */
#include <errno.h>
#include <string.h>

#include "support.h"

struct member {
    unsigned offset;
    unsigned width; /* 0 ends the list */
    uint32_t value;
};

struct table {
    uint8_t format;
    uint8_t content;
    uint16_t size;
    struct member members[4];
};

static void print_table(struct sim *sim, void *process_set, struct buffer *out)
{
    (void)sim;
    const struct table *table = process_set;
    unsigned char bytes[512] = {(uint8_t)table->size, (uint8_t)(table->size >> 8), table->format,
                                table->content};
    memset(bytes + 4, 0xFF, sizeof bytes - 4);
    for (const struct member *member = table->members; member->width; member++) {
        for (unsigned i = 0; i < member->width; i++)
            bytes[member->offset + i] = (unsigned char)(member->value >> 8 * i);
    }
    buffer_add_bytes(out, bytes, table->size);
}

/* Empties the rig, and gives the path of its one GPU. */
static const char *add_gpu(struct rig *rig, struct table *table, const char *hwmon_uw)
{
    rig_reset(rig);
    const char *path = sim_add_gpu(rig->sim, &SIM_RX_7900_XTX, CARD)->path.text;
    sim_show(rig->sim, PATH("%s/gpu_metrics", path), print_table, table);
    sim_write(rig->sim, PATH("%s/hwmon/hwmon3/power1_average", path), "%s\n", hwmon_uw);
    return path;
}

static const struct erg_values *first_sample(struct rig *rig)
{
    rig_start(rig);
    rig_sample(rig, 1);
    return rig_device(rig, CARD);
}

static void an_mi300_without_throttle_counters_is_not_said_to_run_freely(void **state)
{
    struct rig *rig = *state;
    static struct table tables[] = {{1, 4, 288, {{4, 2, 95}, {40, 4, 0}, {6, 2, 70}}},
                                    {1, 5, 360, {{4, 2, 95}, {104, 4, 0}, {6, 2, 70}}}};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        add_gpu(rig, &tables[i], "750000000");
        const struct erg_values *device = first_sample(rig);
        assert_value(device, TEMPERATURE, "mem", 70);
        assert_absent(device, THROTTLE);
    }
}

static void an_apu_has_the_milliwatts_that_hwmon_garbles(void **state)
{
    struct rig *rig = *state;
    static struct {
        struct table table;
        const char *hwmon_uw;
        double power_w;
    } cases[] = {
        {{3, 0, 264, {{112, 4, 9870}, {120, 4, 9870}}}, "9087000", 9.87},
        {{2, 1, 120, {{40, 2, 3403}}}, "3103000", 3.403},
        {{2, 4, 168, {{40, 2, 900}}}, "230000", 0.9},
        /* Renoir's table has watts. */
        {{2, 2, 128, {{40, 2, 22}}}, "22000000", 22},
        {{2, 2, 128, {{40, 2, 1}}}, "1000000", 1},
        /* Cyan Skillfish's firmware has 32 bits, of which the table keeps 16. */
        {{2, 2, 128, {{40, 2, 150000 % 65536}}}, "150000000", 150},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        add_gpu(rig, &cases[i].table, cases[i].hwmon_uw);
        assert_value(first_sample(rig), POWER, NULL, cases[i].power_w);
    }
}

static void an_apu_leaves_out_the_card_that_shares_its_budget(void **state)
{
    struct rig *rig = *state;
    static struct table table = {3, 0, 264, {{112, 4, 100000}, {120, 4, 20000}, {128, 4, 80000}}};
    add_gpu(rig, &table, "100000000");
    assert_value(first_sample(rig), POWER, NULL, 20);
}

static void a_desktop_ryzen_has_no_power_from_its_gpu(void **state)
{
    struct rig *rig = *state;
    static struct {
        const char *id;
        struct table table;
        const char *hwmon_uw;
    } cases[] = {{"164E", {2, 1, 120, {{6, 2, 4000}, {40, 2, 38000}, {46, 2, 9000}}}, "38000000"},
                 {"13C0", {2, 1, 120, {{6, 2, 4000}, {40, 2, 47}, {46, 2, 9}}}, "12000"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *path = add_gpu(rig, &cases[i].table, cases[i].hwmon_uw);
        sim_write(rig->sim, PATH("%s/uevent", path),
                  "DRIVER=amdgpu\nPCI_ID=1002:%s\nPCI_SLOT_NAME=" CARD "\n", cases[i].id);
        const struct erg_values *device = first_sample(rig);
        assert_value(device, TEMPERATURE, "soc", 40);
        assert_absent(device, POWER);
        assert_absent(device, DOMAIN_POWER);
        assert_non_null(rig_find_missing(rig, CARD, "no true figure"));
    }
}

static void a_gpu_in_reset_asks_for_no_permission(void **state)
{
    struct rig *rig = *state;
    static struct table table = {1, 3, 120, {{0}}};
    static const char *const files[] = {"hwmon/hwmon3/temp1_input", "gpu_metrics", "pp_dpm_sclk",
                                        "hwmon/hwmon3/power1_average"};
    static const int errors[] = {EPERM, EACCES};
    for (size_t i = 0; i < COUNT_OF(files) * COUNT_OF(errors); i++) {
        const char *file = files[i / COUNT_OF(errors)];
        int error = errors[i % COUNT_OF(errors)];
        const char *path = add_gpu(rig, &table, "100000000");
        /* Without it, pp_dpm_sclk is read at every sample. */
        sim_remove(rig->sim, PATH("%s/hwmon/hwmon3/freq1_input", path));
        sim_find(rig->sim, PATH("%s/%s", path, file))->error = -error;
        first_sample(rig);
        const struct missing_reading *missing = rig_find_missing(rig, CARD, file);
        assert_non_null(missing);
        assert_int_equal(missing->needs_permission, error == EACCES);
    }
}

static void the_hotspot_bit_counts_only_near_the_cards_limit(void **state)
{
    static const struct {
        int celsius, limit_c;
        const char *throttle;
    } cases[] = {{84, 110, ""}, {100, 110, ""},          {107, 110, "temp_hotspot"},
                 {90, 0, ""},   {97, 0, "temp_hotspot"}, {97, 100, "temp_hotspot"}};
    struct rig *rig = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rig_reset(rig);
        struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_RX_7900_XTX, CARD);
        sim_add_constant(rig->sim, gpu, "hwmon/hwmon3/temp2_input", cases[i].celsius * 1e3);
        sim_add_constant(rig->sim, gpu, "hwmon/hwmon3/temp2_crit", cases[i].limit_c * 1e3);
        assert_text(first_sample(rig), THROTTLE, cases[i].throttle);
    }
}

static void an_apus_clock_may_be_at_none_of_its_levels(void **state)
{
    struct rig *rig = *state;
    const char *path = sim_add_gpu(rig->sim, &SIM_RX_7900_XTX, CARD)->path.text;
    sim_write(rig->sim, PATH("%s/pp_dpm_fclk", path), "1: 400Mhz \n2: 800Mhz \n   687Mhz *\n");
    const struct erg_values *device = first_sample(rig);
    assert_value(device, FREQUENCY, "fclk", 687e6);
    assert_value(device, FREQUENCY_MIN, "fclk", 400e6);
    assert_value(device, FREQUENCY_MAX, "fclk", 800e6);
}

static struct sim_process *add_rocm_job(struct rig *rig, struct sim_gpu *gpu, double gib,
                                        bool tells_pasid)
{
    struct sim_process *job = rig_add_job(rig, gpu, 0);
    struct sim_client *client = job_client(job);
    client->vram_bytes = client->system_bytes = 0;
    client->host_pid = rig->sim->os.foreign_pids ? 80000 + job->pid : 0;
    sim_start_rocm(rig->sim, client, gib * SIM_GIB, tells_pasid);
    return job;
}

static double resident_gib(const struct rig *rig, const char *pool)
{
    double bytes = 0;
    ARRAY_EACH(const struct erg_client, client, &snapshot_find_device(rig->snapshot, CARD)->clients)
        bytes += fmax(values_get(&client->values, METRIC_MEMORY_RESIDENT, pool), 0);
    return bytes / SIM_GIB;
}

static void rocm_memory_on_an_apu_counts_once(void **state)
{
    struct rig *rig = *state;
    for (int i = 0; i < 4; i++) {
        rig_reset(rig);
        rig->sim->os.foreign_pids = i & 1;
        struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_STRIX_HALO, CARD);
        sim_add_constant(rig->sim, gpu, "hwmon/hwmon3/in1_input", 0);
        struct sim_process *job = add_rocm_job(rig, gpu, 12, false);
        /* Without its descriptor, only KFD tells of it. */
        if (i & 2)
            sim_close_fd(rig->sim, job, job->fds.items[0].fd);
        first_sample(rig);
        assert_int_equal(rig_client_count(rig, CARD), 1);
        assert_near(resident_gib(rig, "gtt"), 12, 0);
        assert_near(resident_gib(rig, "vram"), 0, 0);
    }
}

static void rocm_memory_in_a_container_counts_once(void **state)
{
    struct rig *rig = *state;
    for (int tells_pasid = 0; tells_pasid < 2; tells_pasid++) {
        rig_reset(rig);
        rig->sim->os.foreign_pids = true;
        struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_MI210, CARD);
        struct sim_process *small_stranger = add_rocm_job(rig, gpu, 3, tells_pasid);
        int first = add_rocm_job(rig, gpu, 8, tells_pasid)->pid;
        int second = add_rocm_job(rig, gpu, 20, tells_pasid)->pid;
        struct sim_process *large_stranger = add_rocm_job(rig, gpu, 30, tells_pasid);
        sim_exit(rig->sim, small_stranger);
        sim_exit(rig->sim, large_stranger);
        first_sample(rig);
        assert_int_equal(rig_client_count(rig, CARD), 4);
        assert_near(resident_gib(rig, "vram"), 61, 0);
        assert_value(rig_client(rig, CARD, first), MEMORY_RESIDENT, "vram", 8 * SIM_GIB);
        assert_absent(rig_client(rig, CARD, second), BUSY);
    }
}

/* As when it allocates between the two reads. A client that is not ROCm's holds as little. */
static void a_process_counts_once_where_fdinfo_shows_only_a_part(void **state)
{
    struct rig *rig = *state;
    for (int is_ours = 0; is_ours < 2; is_ours++) {
        rig_reset(rig);
        rig->sim->os.foreign_pids = true;
        struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_MI210, CARD);
        add_rocm_job(rig, gpu, 8, false);
        sim_exit(rig->sim, add_rocm_job(rig, gpu, 20, false));
        struct sim_process *job = rig_add_job(rig, gpu, 0);
        job_client(job)->vram_bytes = 5 * SIM_GIB;
        double used_gib = is_ours ? 28 : 33;
        sim_add_constant(rig->sim, gpu, "mem_info_vram_used", (used_gib + 0.25) * SIM_GIB);
        first_sample(rig);
        assert_int_equal(rig_client_count(rig, CARD), is_ours ? 2 : 3);
        assert_near(resident_gib(rig, "vram"), used_gib, 0);
        assert_value(rig_client(rig, CARD, job->pid), MEMORY_RESIDENT, "vram",
                     (is_ours ? 20 : 5) * SIM_GIB);
    }
}

static void dies_of_two_mi250_packages_are_never_paired(void **state)
{
    static struct sim_model mi250; /* the teardown still reads it */
    struct rig *rig = *state;
    mi250 = SIM_MI210;
    mi250.device_id = 0x740C;
    sim_add_gpu(rig->sim, &mi250, CARD);
    sim_add_gpu(rig->sim, &mi250, SECOND_CARD);
    struct sim_gpu *secondary = sim_add_gpu(rig->sim, &mi250, "0000:0d:00.0");
    sim_add_constant(rig->sim, secondary, "hwmon/hwmon3/power1_average", 0);
    sim_remove(rig->sim, PATH("%s/gpu_metrics", secondary->path.text));
    assert_absent(first_sample(rig), COVERS);
    assert_value(&rig->snapshot->values, POWER, NULL, 2 * mi250.idle_w);
    assert_text(&rig->snapshot->values, UNMEASURED, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(an_mi300_without_throttle_counters_is_not_said_to_run_freely),
        RIG_TEST(an_apu_has_the_milliwatts_that_hwmon_garbles),
        RIG_TEST(an_apu_leaves_out_the_card_that_shares_its_budget),
        RIG_TEST(a_desktop_ryzen_has_no_power_from_its_gpu),
        RIG_TEST(a_gpu_in_reset_asks_for_no_permission),
        RIG_TEST(the_hotspot_bit_counts_only_near_the_cards_limit),
        RIG_TEST(an_apus_clock_may_be_at_none_of_its_levels),
        RIG_TEST(rocm_memory_on_an_apu_counts_once),
        RIG_TEST(rocm_memory_in_a_container_counts_once),
        RIG_TEST(a_process_counts_once_where_fdinfo_shows_only_a_part),
        RIG_TEST(dies_of_two_mi250_packages_are_never_paired),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
