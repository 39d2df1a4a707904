/* Each file that is read, in turn missing, unreadable, empty and garbled, loses only its value. */
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "support.h"

enum damage {
    MISSING,
    UNREADABLE,
    EMPTY,
    GARBLED,
    DAMAGE_KINDS
};

#define TOTAL_KEYS "energy_j energy_domains in_total unmeasured unmeasured_s "
#define POWER_KEYS TOTAL_KEYS "power_w energy_method domain_power_w "
#define METHOD_KEYS "busy_method engine_busy_method "
#define LINK_KEYS "pcie_transfers_per_s pcie_lanes pcie_max_transfers_per_s pcie_max_lanes "
#define LIMIT_KEYS "power_limit_w domain_power_limit_w "

/* Files that hold several values, or one that others follow from. Any other may lose just one. */
static const struct consequence {
    const char *files;
    const char *lost;
    const char *changed; /* since something else stands in, or the line says what is missing */
} CONSEQUENCES[] = {
    {"*/hwmon4/energy1_input", "", "power_w"},
    {"*/energy?_input", POWER_KEYS, TOTAL_KEYS},
    {"*/energy_uj", POWER_KEYS, TOTAL_KEYS},
    {"*/power1_average", "domain_power_w", TOTAL_KEYS},
    {"*/power1_[mc]a[xp]", LIMIT_KEYS, ""},
    {"*/[pe]*1_label", LIMIT_KEYS "domain_power_w", "energy_domains"},
    {"*/event_source/*",
     "engine_instance_busy_ratio engine_wait_ratio engine_sema_ratio interrupts_per_s "
     "memory_traffic_bytes_per_s",
     METHOD_KEYS "idle_ratio"},
    {"*throttle*status", "throttle clock_throttle", ""},
    {"*throttle*pl1", "", "throttle clock_throttle"},
    {"*/gpu_metrics", "throttle memory_busy_ratio", ""},
    {"*/pp_dpm_sclk", "frequency_min_hz frequency_max_hz", ""},
    {"*/uevent", "pci_subsystem_vendor_id pci_subsystem_device_id board_maker", ""},
    {"*/vendor", LINK_KEYS, ""},
    {"*/pci.ids", "", "name"},
    {"/dev/dri/*", "memory_total_bytes memory_used_bytes", ""},
    {"*/fdinfo/*",
     METHOD_KEYS
     "clients client_id busy_ratio engine_busy_ratio memory_resident_bytes "
     "memory_total_bytes memory_shared_bytes memory_active_bytes busy_s mean_busy_ratio",
     ""},
    {"/proc/*/stat", "name command_line user uid cpu_ratio", ""},
    {"/proc/*/status", "user uid", ""},
    {"/proc/*/cmdline", "", "command_line"},
    {"/proc/stat", "busy_ratio busy_method cpu_count", ""},
    {"/proc/meminfo", "memory_used_bytes memory_total_bytes swap_used_bytes swap_total_bytes", ""},
    {"/proc/cpuinfo", "", "name"},
    {"*/hostname", "", "host"},
};

struct trial {
    struct short_text path;
    enum damage damage;
    bool is_at_client;
    int lost_count;
    int fault_count;
};

static void build(struct rig *rig, const struct sim_model *model)
{
    rig_reset(rig);
    if (model)
        rig_add_job(rig, sim_add_gpu(rig->sim, model, CARD), 0.95);
    else
        rig_add_host(rig);
}

static void do_damage(struct sim *sim, const struct trial *trial)
{
    const char *path = trial->path.text;
    if (trial->damage == MISSING)
        sim_remove(sim, path);
    else if (trial->damage == UNREADABLE)
        sim_find(sim, path)->error = -EACCES;
    else
        sim_write(sim, path, "%s", trial->damage == EMPTY ? "" : "\x01\xff-7 zz:\"%s\n");
}

/* The shares of energy follow from the power, from every load, and at first from the limit. */
static bool follows_from_damage(const struct trial *trial, enum metric metric, bool is_client)
{
    static const char *const files[] = {"*/energy*", "*/power1_average",   "*/fdinfo/*",
                                        "*/stat",    "*/gpu_busy_percent", "*/power1_[mc]a[xp]"};
    bool is_share = (metric >= METRIC_CPU_POWER && metric <= METRIC_OTHER_ENERGY) ||
                    (is_client && (metric == METRIC_POWER || metric == METRIC_ENERGY));
    for (size_t i = 0; is_share && i < COUNT_OF(files); i++) {
        if (fnmatch(files[i], trial->path.text, 0) == 0)
            return true;
    }
    return false;
}

static bool is_expected(const struct trial *trial, const char *key, bool is_lost)
{
    if (follows_from_damage(trial, metric_find(key), trial->is_at_client))
        return true;
    for (size_t i = 0; i < COUNT_OF(CONSEQUENCES); i++) {
        const struct consequence *known = &CONSEQUENCES[i];
        if (fnmatch(known->files, trial->path.text, 0) == 0 &&
            text_lists(is_lost ? known->lost : known->changed, ' ', key))
            return true;
    }
    return false;
}

static void report(struct trial *trial, const char *key, const char *label, const char *fault)
{
    static const char *const damages[] = {"missing", "unreadable", "empty", "garbled"};
    print_error("%s %s: %s %s %s\n", trial->path.text, damages[trial->damage], key,
                label ? label : "", fault);
    trial->fault_count++;
}

/* A stand-in, such as gpu_metrics for hwmon, may be coarser. */
static bool is_same(const struct erg_value *a, const struct erg_value *b)
{
    return a->text ? text_equal(a->text, b->text)
                   : fabs(a->number - b->number) <= 0.02 * fabs(a->number);
}

static bool has_under_any_label(const struct erg_values *values, const struct erg_value *wanted)
{
    struct value_range range = values_of(values, wanted->metric);
    ARRAY_EACH(const struct erg_value, value, &range) {
        if (is_same(wanted, value))
            return true;
    }
    return false;
}

static void compare_values(struct trial *trial, const struct erg_values *sound,
                           const struct erg_values *damaged)
{
    ARRAY_EACH(const struct erg_value, value, &sound->list) {
        const char *key = metric_info(value->metric)->key;
        bool is_lost = !values_find(damaged, value->metric, value->label);
        if (is_lost && !is_expected(trial, key, true) && ++trial->lost_count > 1)
            report(trial, key, value->label, "is lost too");
    }
    ARRAY_EACH(const struct erg_value, value, &damaged->list) {
        const char *key = metric_info(value->metric)->key;
        const struct erg_value *right = values_find(sound, value->metric, value->label);
        bool is_right = right ? is_same(right, value) : has_under_any_label(sound, value);
        if (!is_right && !is_expected(trial, key, false))
            report(trial, key, value->label, "is wrong");
    }
}

static void compare(struct trial *trial, const struct erg_snapshot *sound,
                    const struct erg_snapshot *damaged)
{
    assert_int_equal(damaged->devices.count, sound->devices.count);
    compare_values(trial, &sound->values, &damaged->values);
    for (size_t i = 0; i < sound->devices.count; i++) {
        const struct erg_device *before = &sound->devices.items[i];
        const struct erg_device *after = &damaged->devices.items[i];
        compare_values(trial, &before->values, &after->values);
        trial->is_at_client = true;
        if (before->clients.count && after->clients.count)
            compare_values(trial, &before->clients.items->values, &after->clients.items->values);
        trial->is_at_client = false;
        if (before->clients.count != after->clients.count && !is_expected(trial, "clients", true))
            report(trial, "a client", NULL, "is lost");
    }
}

typedef ARRAY(struct short_text) os_paths;

static os_paths list_files_read(const struct sim *sim)
{
    os_paths paths = {0};
    for (const struct sim_file *file = sim->root; file;) {
        struct short_text *path = file->read_count ? ARRAY_PUSH(&paths) : NULL;
        if (path)
            *path = sim_path_of(file);
        const struct sim_file *next = file->first_child;
        for (; !next && file; file = file->parent)
            next = file->next_sibling;
        file = next;
    }
    return paths;
}

static void damage_each_file(struct rig *rig, const struct sim_model *model)
{
    build(rig, model);
    rig_start(rig);
    rig_sample(rig, 3);
    struct erg_snapshot *sound = rig->snapshot;
    rig->snapshot = NULL;
    os_paths paths = list_files_read(rig->sim);
    assert_true(paths.count > 20);

    int fault_count = 0;
    for (size_t i = 0; i < 2 * paths.count * DAMAGE_KINDS; i++) {
        bool from_the_start = i % 2;
        struct trial trial = {.path = paths.items[i / 2 / DAMAGE_KINDS],
                              .damage = i / 2 % DAMAGE_KINDS};
        build(rig, model);
        if (from_the_start)
            do_damage(rig->sim, &trial);
        rig_start(rig);
        rig_sample(rig, 1);
        if (!from_the_start)
            do_damage(rig->sim, &trial);
        rig_sample(rig, 2);
        compare(&trial, sound, rig->snapshot);
        fault_count += trial.fault_count;
    }
    free(paths.items);
    snapshot_free(sound);
    assert_int_equal(fault_count, 0);
}

static void the_files_of_i915(void **state)
{
    damage_each_file(*state, &SIM_ARC_A770);
}

static void the_files_of_xe(void **state)
{
    damage_each_file(*state, &SIM_ARC_B580);
}

static void the_files_of_amdgpu(void **state)
{
    damage_each_file(*state, &SIM_RX_7900_XTX);
}

static void the_files_of_the_host(void **state)
{
    damage_each_file(*state, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_files_of_i915),
        RIG_TEST(the_files_of_xe),
        RIG_TEST(the_files_of_amdgpu),
        RIG_TEST(the_files_of_the_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
