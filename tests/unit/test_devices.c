/* What each driver gives of its devices. */
#include <errno.h>
#include <string.h>

#include "support.h"

#define KFD "/sys/class/kfd/kfd"

static void write_under(struct rig *rig, const char *directory, const char *name, const char *text)
{
    sim_write(rig->sim, PATH("%s/%s", directory, name), "%s\n", text);
}

/* A device with one node, such as "renderD128". Its id is the last part of `path`. */
static void add_device(struct rig *rig, const char *path, const char *driver, const char *node)
{
    const char *class_name = text_after(node, "accel") ? "accel" : "drm";
    struct short_text node_path = short_text("%s/%s/%s", path, class_name, node);
    sim_write(rig->sim, PATH("%s/uevent", path), "DRIVER=%s\n", driver);
    sim_link(rig->sim, PATH("%s/device", node_path.text), path);
    sim_link(rig->sim, PATH("/sys/class/%s/%s", class_name, node), node_path.text);
}

static const struct erg_values *first_sample_of(struct rig *rig, const char *id)
{
    rig_start(rig);
    rig_sample(rig, 1);
    return rig_device(rig, id);
}

static void a_card_has_its_identity_and_the_link_of_its_top_bridge(void **state)
{
    struct rig *rig = *state;
    sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    sim_add_gpu(rig->sim, &SIM_RX_7900_XTX, SECOND_CARD);
    const struct erg_values *device = first_sample_of(rig, CARD);
    assert_text(device, NAME, "Intel Arc A770");
    assert_text(device, DRIVER, "i915");
    assert_text(device, NODES, "card0 renderD128");
    assert_text(device, FORM, "discrete");
    assert_text(device, PCI_VENDOR_ID, "8086");
    assert_text(device, PCI_DEVICE_ID, "56a0");
    assert_text(device, PCI_REVISION, "08");
    assert_text(device, PCI_SUBSYSTEM_VENDOR_ID, "1849");
    assert_text(device, PCI_SUBSYSTEM_DEVICE_ID, "1020");
    assert_text(device, BOARD_MAKER, "ASRock Incorporation");
    assert_value(device, PCIE_SPEED, NULL, 16e9);
    assert_value(device, PCIE_LANES, NULL, 16);
    assert_value(rig_device(rig, SECOND_CARD), PCIE_SPEED, NULL, 16e9);
}

/* As in a virtual machine, where the GPU hangs on a root port. */
static void hide_bridges(struct rig *rig, const struct sim_gpu *gpu)
{
    struct sim_file *bridge = sim_find(rig->sim, gpu->path.text)->parent;
    write_under(rig, sim_path_of(bridge).text, "vendor", "0x1b36");
}

static void the_link_inside_a_card_is_never_given_as_the_slots(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *radeon = sim_add_gpu(rig->sim, &SIM_RX_7900_XTX, SECOND_CARD);
    hide_bridges(rig, sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD));
    hide_bridges(rig, radeon);
    write_under(rig, radeon->path.text, "pp_dpm_socclk", "0: 500Mhz *");
    write_under(rig, radeon->path.text, "pp_dpm_pcie",
                "0: 2.5GT/s, x1 81Mhz \n1: 8.0GT/s, x4 619Mhz *");
    assert_absent(first_sample_of(rig, CARD), PCIE_SPEED);
    assert_non_null(rig_find_missing(rig, CARD, "bridge is not visible"));
    assert_value(rig_device(rig, SECOND_CARD), PCIE_SPEED, NULL, 8e9);
    assert_value(rig_device(rig, SECOND_CARD), PCIE_LANES, NULL, 4);
    assert_absent(rig_device(rig, SECOND_CARD), PCIE_MAX_LANES);
    assert_null(rig_find_missing(rig, SECOND_CARD, "bridge is not visible"));
}

static void an_intel_gpu_keeps_its_form_at_any_address(void **state)
{
    struct rig *rig = *state;
    static struct sim_model future_card; /* the teardown still reads it */
    future_card = SIM_ARC_B580;
    future_card.device_id = 0x1234;
    struct sim_gpu *arc = sim_add_gpu(rig->sim, &SIM_ARC_A770, IGPU);
    struct sim_gpu *unknown = sim_add_gpu(rig->sim, &future_card, SECOND_CARD);
    sim_add_gpu(rig->sim, &SIM_IRIS_XE, CARD);
    sim_remove(rig->sim, PATH("%s/hwmon", arc->path.text));
    sim_remove(rig->sim, PATH("%s/hwmon", unknown->path.text));
    assert_text(first_sample_of(rig, IGPU), FORM, "discrete");
    assert_absent(rig_device(rig, IGPU), PART_OF);
    assert_text(rig_device(rig, SECOND_CARD), FORM, "discrete");
    assert_text(rig_device(rig, CARD), FORM, "integrated");

    sim_find(rig->sim, "/dev/dri/renderD130")->error = -EACCES;
    rig_sample(rig, 30);
    assert_absent(rig_device(rig, CARD), FORM);
}

static void identical_cards_stay_distinct(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *second = sim_add_gpu(rig->sim, &SIM_ARC_A770, SECOND_CARD);
    struct sim_gpu *first = sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    struct sim_process *job = rig_add_job(rig, second, 0.8);
    assert_value(first_sample_of(rig, CARD), BUSY, NULL, 0);
    assert_value(rig_device(rig, CARD), INDEX, NULL, 0);
    assert_int_equal(rig_client_count(rig, CARD), 0);
    assert_value(rig_device(rig, SECOND_CARD), BUSY, NULL, 0.8);
    assert_value(rig_client(rig, SECOND_CARD, job->pid), BUSY, NULL, 0.8);
    assert_value(&rig->snapshot->values, POWER, NULL, first->power_w + second->power_w);
}

static void i915_gives_root_its_pmu_and_used_memory(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    job_client(rig_add_job(rig, gpu, 1))->load[SIM_VIDEO] = 0.5;
    const struct erg_values *device = first_sample_of(rig, CARD);
    assert_text(device, ENGINE_BUSY_METHOD, "driver");
    assert_value(device, ENGINE_BUSY, "video", 0.5);
    assert_value(device, ENGINE_INSTANCE_BUSY, "vcs1", 0.5);
    assert_value(device, ENGINE_WAIT, "render", 0.01);
    assert_value(device, ENGINE_SEMA, "render", 0.02);
    assert_value_near(device, INTERRUPTS, NULL, gpu->interrupts, 1);
    assert_value(device, MEMORY_USED, "vram", gpu->vram_used_bytes);
    assert_value(device, FREQUENCY, "gt0", gpu->frequency_hz);
    assert_value(device, FREQUENCY_MIN, "gt0", 300e6);
    assert_value(device, IDLE, "gt0", 0);
    assert_text(device, THROTTLE, "pl1");
    assert_value(device, POWER_LIMIT, NULL, 190);
}

static void i915_tells_a_user_what_needs_permission(void **state)
{
    struct rig *rig = *state;
    rig->sim->uid = USER;
    sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    const struct erg_values *device = first_sample_of(rig, CARD);
    assert_value(device, MEMORY_TOTAL, "vram", 16 * SIM_GIB);
    assert_absent(device, MEMORY_USED);
    assert_absent(device, INTERRUPTS);
    assert_value(device, IDLE, "gt0", 1);
    assert_remedy(rig_find_missing(rig, CARD, "used VRAM"), "setcap cap_perfmon");
    assert_remedy(rig_find_missing(rig, CARD, "perf PMU"), "perf_event_paranoid");

    /* Sizes alone are seldom asked for again. */
    sim_find(rig->sim, "/dev/dri/renderD128")->error = -EACCES;
    rig_sample(rig, 1);
    assert_value(rig_device(rig, CARD), MEMORY_TOTAL, "vram", 16 * SIM_GIB);
    rig_sample(rig, 30);
    assert_remedy(rig_find_missing(rig, CARD, "renderD128"), "usermod -aG render");
}

static void i915_names_the_kernel_that_counts_time_under_the_guc(void **state)
{
    struct rig *rig = *state;
    rig->sim->uid = USER;
    int pid = rig_add_job(rig, sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD), 0.5)->pid;
    sim_write(rig->sim, PATH("/proc/%d/fdinfo/3", pid), "drm-driver:\ti915\ndrm-client-id:\t1\n");
    assert_absent(first_sample_of(rig, CARD), BUSY);
    assert_remedy(rig_find_missing(rig, CARD, "engine time"), "6.5 where the GuC");
}

static void xe_gives_each_gt_on_every_tile(void **state)
{
    struct rig *rig = *state;
    rig->sim->uid = USER;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_ARC_B580, CARD);
    rig_add_job(rig, gpu, 0.25);
    write_under(rig, gpu->path.text, "tile1/gt2/freq0/act_freq", "1250");
    write_under(rig, gpu->path.text, "tile1/gt2/freq0/cur_freq", "1300");
    write_under(rig, gpu->path.text, "tile1/gt2/freq0/throttle/status", "1");
    write_under(rig, gpu->path.text, "tile1/gt2/freq0/throttle/reason_psys_pl1", "1");
    const struct erg_values *device = first_sample_of(rig, CARD);
    assert_value(device, FREQUENCY, "gt1", gpu->frequency_hz);
    assert_value(device, FREQUENCY, "gt2", 1250e6);
    assert_value(device, FREQUENCY_REQUESTED, "gt2", 1300e6);
    assert_text(device, THROTTLE, "psys_pl1");
    assert_value_near(device, IDLE, "gt0", 0.75, 0.002);
    assert_value(device, MEMORY_USED, "vram", gpu->vram_used_bytes);
    assert_value(device, MEMORY_TOTAL, "vram", 12 * SIM_GIB);
}

static void the_xe_pmu_is_open_only_under_load(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_ARC_B580, CARD);
    struct sim_client *client = job_client(rig_add_job(rig, gpu, 0.95));
    client->load[SIM_VIDEO] = 0.3;
    rig_start(rig);
    rig_sample(rig, 3);
    assert_text(rig_device(rig, CARD), BUSY_METHOD, "driver");
    assert_value(rig_device(rig, CARD), BUSY, NULL, 0.95);
    assert_value(rig_device(rig, CARD), ENGINE_BUSY, "vcs", 0.3);

    client->load[SIM_RENDER] = client->load[SIM_VIDEO] = 0;
    rig_sample(rig, 25);
    assert_int_equal(gpu->open_perf_events, 0);
    assert_value_near(rig_device(rig, CARD), IDLE, "gt0", 1, 0.002);
}

static struct short_text add_function(struct rig *rig, const struct sim_gpu *physical, int link,
                                      const char *address)
{
    struct short_text path = short_text("/sys/devices/pci0000:00/%s", address);
    sim_link(rig->sim, PATH("%s/physfn", path.text), physical->path.text);
    sim_link(rig->sim, PATH("%s/virtfn%d", physical->path.text, link), path.text);
    return path;
}

static void virtual_functions_follow_their_physical_one(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_IRIS_XE, IGPU);
    /* The links run against the addresses, which must not give the number. */
    for (int i = 1; i <= 7; i++)
        add_device(rig, add_function(rig, gpu, 7 - i, PATH("0000:00:02.%d", i)).text, "i915",
                   PATH("renderD%d", 128 + i));
    assert_text(first_sample_of(rig, IGPU), SRIOV_ROLE, "pf");
    assert_int_equal(rig->snapshot->devices.count, 8);
    for (int i = 1; i <= 7; i++) {
        const struct erg_values *function = &rig->snapshot->devices.items[i].values;
        assert_text(function, ID, PATH("0000:00:02.%d", i));
        assert_text(function, SRIOV_ROLE, "vf");
        assert_text(function, PART_OF, IGPU);
        assert_text(function, FORM, "integrated");
        assert_text(function, STATE, "active");
        assert_value(function, SRIOV_FUNCTION, NULL, 8 - i);
        assert_null(rig_find_missing(rig, values_text(function, METRIC_ID), "PMU"));
    }
}

static void functions_in_virtual_machines_add_up_to_the_card(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_ARC_B580, CARD);
    rig_add_job(rig, gpu, 0.1);
    sim_add_virtual_function(rig->sim, gpu);
    sim_add_virtual_function(rig->sim, gpu);
    gpu->virtual_load = 0.3;
    assert_absent(first_sample_of(rig, "0000:03:00.1"), BUSY);
    assert_text(rig_device(rig, CARD), BUSY_METHOD, "visible_clients");
    rig_sample(rig, 3);
    assert_text(rig_device(rig, "0000:03:00.1"), SRIOV_ROLE, "vfio");
    assert_value(rig_device(rig, "0000:03:00.2"), BUSY, NULL, 0.3);
    assert_value(rig_device(rig, CARD), BUSY, NULL, 0.7);
    assert_value(&rig->snapshot->values, POWER, NULL, gpu->power_w);
    assert_text(&rig->snapshot->values, UNMEASURED, "");

    sim_add_virtual_function(rig->sim, gpu);
    rig_sample(rig, 5);
    assert_value(rig_device(rig, CARD), BUSY, NULL, 1);
}

static void without_the_pmu_a_card_with_functions_is_not_called_idle(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_ARC_B580, CARD);
    sim_add_virtual_function(rig->sim, gpu);
    gpu->virtual_load = 0.9;
    sim_remove(rig->sim, "/sys/bus/event_source/devices/xe_0000_03_00.0");
    rig_start(rig);
    rig_sample(rig, 10);
    assert_absent(rig_device(rig, CARD), BUSY);
    assert_value_near(rig_device(rig, CARD), IDLE_POWER, NULL, gpu->model->idle_w, 10);
}

static void a_deep_sleep_level_is_neither_the_clock_nor_a_limit(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_RX_7900_XTX, CARD);
    struct sim_gpu *other = sim_add_gpu(rig->sim, &SIM_RX_7900_XTX, SECOND_CARD);
    sim_remove(rig->sim, PATH("%s/hwmon/hwmon3/freq1_input", gpu->path.text));
    write_under(rig, gpu->path.text, "pp_dpm_sclk", "S: 500Mhz\n1: 789Mhz *\n2: 2070Mhz ");
    assert_value(first_sample_of(rig, CARD), FREQUENCY, "sclk", 789e6);
    assert_value(rig_device(rig, CARD), FREQUENCY_MAX, "sclk", 2070e6);
    assert_value(rig_device(rig, SECOND_CARD), FREQUENCY, "sclk", other->frequency_hz);
}

static void an_apu_has_both_pools_and_neither_above_the_ram(void **state)
{
    struct rig *rig = *state;
    for (int gtt_gib = 124; gtt_gib <= 256; gtt_gib += 132) {
        rig_reset(rig);
        sim_add_host(rig->sim, "APU", 16, 128 * SIM_GIB);
        const char *path = sim_add_gpu(rig->sim, &SIM_RX_7900_XTX, CARD)->path.text;
        write_under(rig, path, "hwmon/hwmon3/in1_input", "0");
        write_under(rig, path, "mem_info_vram_total", PATH("%.0f", 8 * SIM_GIB));
        write_under(rig, path, "mem_info_gtt_total", PATH("%.0f", gtt_gib * SIM_GIB));
        const struct erg_values *device = first_sample_of(rig, CARD);
        assert_value(device, MEMORY_TOTAL, "vram", 8 * SIM_GIB);
        assert_value(device, MEMORY_TOTAL, "gtt", fmin(gtt_gib, 128) * SIM_GIB);
        assert_int_equal(values_of(device, METRIC_MEMORY_TOTAL).count, 2);
    }
}

/* Of the GPU at CARD, with the id 5000 + `partition`. */
static void add_kfd_node(struct rig *rig, int partition)
{
    struct short_text node = short_text(KFD "/topology/nodes/%d", partition + 1);
    write_under(rig, KFD "/topology/nodes/0", "gpu_id", "0");
    write_under(rig, node.text, "gpu_id", PATH("%d", 5000 + partition));
    write_under(
        rig, node.text, "properties",
        PATH("location_id %d\ndomain 0\ndrm_render_minor %d", 0x300 + partition, 128 + partition));
    write_under(rig, node.text, "mem_banks/0/properties", "size_in_bytes 1073741824");
}

static void a_rocm_process_has_memory_and_an_unknown_load(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_MI210, CARD);
    struct sim_process *trainer = rig_add_job(rig, gpu, 0);
    struct sim_process *hidden = sim_spawn(rig->sim, NULL, OTHER_USER, "lammps");
    struct sim_process *onlooker = sim_spawn(rig->sim, NULL, USER, "rocminfo");
    add_kfd_node(rig, 0);
    write_under(rig, gpu->path.text, "gpu_busy_percent", "97");
    write_under(rig, KFD "/proc", PATH("%d/vram_5000", trainer->pid), "1073741824");
    write_under(rig, KFD "/proc", PATH("%d/vram_5000", hidden->pid), "1048576");
    write_under(rig, KFD "/proc", PATH("%d/vram_5000", onlooker->pid), "0");
    assert_value(first_sample_of(rig, CARD), BUSY, NULL, 0.97);
    assert_int_equal(rig_client_count(rig, CARD), 2);
    assert_value(rig_client(rig, CARD, trainer->pid), MEMORY_RESIDENT, "vram", SIM_GIB);
    assert_absent(rig_client(rig, CARD, trainer->pid), BUSY);
    assert_value(rig_client(rig, CARD, hidden->pid), MEMORY_RESIDENT, "vram", MIB);
    assert_text(rig_client(rig, CARD, hidden->pid), NAME, "lammps");

    /* In a container, KFD's numbers are the host's, and name nobody here. */
    rig->sim->os.foreign_pids = true;
    rig_sample(rig, 1);
    assert_null(rig_find_client(rig, CARD, hidden->pid));
    assert_absent(rig_client(rig, CARD, trainer->pid), BUSY);
}

static void a_gpu_with_a_rocm_process_is_never_rested(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_MI210, CARD);
    gpu->can_sleep = gpu->is_held_awake = true;
    add_kfd_node(rig, 0);
    write_under(rig, KFD "/proc", PATH("%d/vram_5000", rig_add_job(rig, gpu, 0)->pid), "1048576");
    rig_start(rig);
    rig_sample(rig, 20);
    assert_value(rig_device(rig, CARD), ENERGY, NULL, 20 * gpu->model->idle_w);
}

static void only_the_compute_partitions_in_use_are_listed(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_MI210, CARD);
    for (int i = 0; i < 7; i++)
        add_device(rig, PATH("/sys/devices/platform/amdgpu_xcp_%d", i), "",
                   PATH("renderD%d", 129 + i));
    add_kfd_node(rig, 0);
    add_kfd_node(rig, 1);
    struct sim_process *job = sim_spawn(rig->sim, NULL, USER, "lammps");
    write_under(rig, KFD "/proc", PATH("%d/vram_5001", job->pid), "1048576");
    assert_text(first_sample_of(rig, CARD "/xcp1"), PART_OF, CARD);
    assert_int_equal(rig->snapshot->devices.count, 2);
    assert_value(rig_device(rig, CARD "/xcp1"), MEMORY_TOTAL, "vram", SIM_GIB);
    assert_value(rig_client(rig, CARD "/xcp1", job->pid), MEMORY_RESIDENT, "vram", MIB);
    assert_int_equal(rig_client_count(rig, CARD), 0);
    assert_value(&rig->snapshot->values, POWER, NULL, gpu->power_w);
    assert_text(&rig->snapshot->values, UNMEASURED, "");
}

static void soc_gpus_have_clients_a_clock_and_a_temperature(void **state)
{
    static const char *const drivers[] = {"msm", "msm_dpu", "panfrost", "panthor", "v3d"};
    static const char path[] = "/sys/devices/platform/fb000000.gpu";
    struct rig *rig = *state;
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        rig_reset(rig);
        /* The card only lends its node's number to the job's descriptor. */
        struct sim_gpu *card = sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
        int pid = rig_add_job(rig, card, 0)->pid;
        sim_unplug(rig->sim, card);
        add_device(rig, path, drivers[i], "renderD128");
        write_under(rig, i < 2 ? "/sys/class" : path, "devfreq/fb000000.gpu/cur_freq", "600000000");
        write_under(rig, "/sys/class/thermal/thermal_zone3", "type", "gpu-thermal");
        write_under(rig, "/sys/class/thermal/thermal_zone3", "temp", "47500");
        struct short_text fdinfo = short_text("/proc/%d/fdinfo/3", pid);
        sim_write(rig->sim, fdinfo.text, "drm-client-id:\t1\ndrm-engine-gpu:\t0 ns\n");
        rig_start(rig);
        sim_write(rig->sim, fdinfo.text, "drm-client-id:\t1\ndrm-engine-gpu:\t300000000 ns\n");
        rig_sample(rig, 1);
        const struct erg_values *device = rig_device(rig, "fb000000.gpu");
        assert_value(rig_client(rig, "fb000000.gpu", pid), BUSY, NULL, 0.3);
        assert_value(device, BUSY, NULL, 0.3);
        assert_value(device, FREQUENCY, "gpu", 600e6);
        assert_value(device, TEMPERATURE, "gpu-thermal", 47.5);
        assert_text(device, FORM, "integrated");
    }
}

static void mali_says_how_to_turn_profiling_on(void **state)
{
    struct rig *rig = *state;
    struct sim_gpu *card = sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    rig_add_job(rig, card, 0.5);
    sim_unplug(rig->sim, card);
    add_device(rig, "/sys/devices/platform/gpu", "panthor", "renderD128");
    write_under(rig, "/sys/devices/platform/gpu", "profiling", "0");
    assert_absent(first_sample_of(rig, "gpu"), BUSY);
    assert_remedy(rig_find_missing(rig, "gpu", "profiling is off"), "echo 3");
}

static void v3d_and_the_intel_npu_give_their_whole_load(void **state)
{
    static const char v3d[] = "/sys/devices/platform/fec00000.v3d";
    static const char npu[] = "/sys/devices/pci0000:00/0000:00:0b.0";
    struct rig *rig = *state;
    add_device(rig, v3d, "v3d", "renderD128");
    add_device(rig, npu, "intel_vpu", "accel0");
    write_under(rig, v3d, "gpu_stats", "queue\ttimestamp\tjobs\truntime\ncsd\t1000\t1\t100");
    write_under(rig, npu, "npu_busy_time_us", "5");
    write_under(rig, npu, "npu_memory_utilization", "1048576");
    rig_start(rig);
    write_under(rig, v3d, "gpu_stats", "queue\ttimestamp\tjobs\truntime\ncsd\t3000\t9\t1500");
    write_under(rig, npu, "npu_busy_time_us", "400005");
    rig_sample(rig, 1);
    assert_value(rig_device(rig, "fec00000.v3d"), ENGINE_BUSY, "csd", 0.7);
    assert_text(rig_device(rig, "0000:00:0b.0"), KIND, "npu");
    assert_value(rig_device(rig, "0000:00:0b.0"), BUSY, NULL, 0.4);
    assert_value(rig_device(rig, "0000:00:0b.0"), MEMORY_USED, "system", MIB);
}

static void an_adreno_sleeps_by_its_own_state_and_not_its_screens(void **state)
{
    static const char screen[] = "/sys/devices/platform/display";
    static const char gpu[] = "/sys/devices/platform/soc@0/3d00000.gpu";
    struct rig *rig = *state;
    add_device(rig, screen, "msm_dpu", "renderD128");
    write_under(rig, screen, "power/runtime_status", "suspended");
    write_under(rig, gpu, "power/runtime_status", "active");
    write_under(rig, "/sys/class/devfreq", "3d00000.gpu/cur_freq", "1100000000");
    sim_link(rig->sim, "/sys/class/devfreq/3d00000.gpu/device", gpu);
    assert_text(first_sample_of(rig, "display"), STATE, "active");
    assert_value(rig_device(rig, "display"), FREQUENCY, "gpu", 1100e6);

    write_under(rig, screen, "power/runtime_status", "active");
    write_under(rig, gpu, "power/runtime_status", "suspended");
    rig_sample(rig, 1);
    assert_text(rig_device(rig, "display"), STATE, "asleep");
}

static void an_npu_that_dozes_between_bursts_has_its_load(void **state)
{
    static const char npu[] = "/sys/devices/pci0000:00/0000:00:0b.0";
    struct rig *rig = *state;
    add_device(rig, npu, "intel_vpu", "accel0");
    write_under(rig, npu, "power/runtime_status", "suspended");
    write_under(rig, npu, "power/runtime_active_time", "100");
    write_under(rig, npu, "npu_busy_time_us", "5");
    write_under(rig, npu, "npu_memory_utilization", "1048576");
    const struct erg_values *device = first_sample_of(rig, "0000:00:0b.0");
    assert_text(device, STATE, "asleep");
    assert_value(device, MEMORY_USED, "system", MIB);

    write_under(rig, npu, "power/runtime_active_time", "450");
    write_under(rig, npu, "npu_busy_time_us", "300005");
    rig_sample(rig, 1);
    assert_text(rig_device(rig, "0000:00:0b.0"), STATE, "active");
    assert_value(rig_device(rig, "0000:00:0b.0"), BUSY, NULL, 0.3);
}

static void a_radeon_that_was_never_awake_has_its_memory(void **state)
{
    struct rig *rig = *state;
    sim_add_host(rig->sim, "CPU", 2, 8 * SIM_GIB);
    struct sim_gpu *gpu = sim_add_gpu(rig->sim, &SIM_RX_7900_XTX, CARD);
    gpu->can_sleep = true;
    gpu->touched_ns -= 60 * NS_PER_S;
    const struct erg_values *device = first_sample_of(rig, CARD);
    assert_text(device, STATE, "asleep");
    assert_value(device, MEMORY_USED, "vram", gpu->vram_used_bytes);
    assert_value(device, MEMORY_TOTAL, "gtt", 8 * SIM_GIB);
    assert_int_equal(gpu->wake_count, 0);
}

static void rockchips_npu_is_no_gpu(void **state)
{
    struct rig *rig = *state;
    add_device(rig, "/sys/devices/platform/fdab0000.npu", "RKNPU", "renderD128");
    write_under(rig, "/sys/class/thermal/thermal_zone5", "type", "gpu-thermal");
    write_under(rig, "/sys/class/thermal/thermal_zone5", "temp", "40000");
    write_under(rig, "/sys/class/thermal/thermal_zone6", "type", "npu-thermal");
    write_under(rig, "/sys/class/thermal/thermal_zone6", "temp", "75000");
    const struct erg_values *device = first_sample_of(rig, "fdab0000.npu");
    assert_text(device, KIND, "npu");
    assert_value(device, TEMPERATURE, "npu-thermal", 75);
    assert_int_equal(values_of(device, METRIC_TEMPERATURE).count, 1);
}

static void hwmon_has_each_drivers_own_ranges(void **state)
{
    static const char *const drivers[] = {"nouveau", "amdxdna", "radeon"};
    static const char path[] = "/sys/devices/pci0000:00/" CARD;
    struct rig *rig = *state;
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        rig_reset(rig);
        add_device(rig, path, drivers[i], i == 1 ? "accel0" : "renderD128");
        write_under(rig, path, "hwmon/hwmon1/name", drivers[i]);
        write_under(rig, path, "hwmon/hwmon1/pwm1", "51");
        write_under(rig, path, "hwmon/hwmon1/power1_input", "0");
        const struct erg_values *device = first_sample_of(rig, CARD);
        assert_value(device, FAN_DUTY, "fan1", i ? 0.2 : 0.51);
        if (i == 1)
            assert_value(device, POWER, NULL, 0);
        else
            assert_absent(device, POWER);
    }
}

static void a_sandbox_that_counts_no_time_is_named(void **state)
{
    struct rig *rig = *state;
    write_under(rig, "/proc", "stat", "cpu  0 0 0 0 0 0 0 0\ncpu0 0 0 0 0 0 0 0 0\nintr 0");
    assert_absent(first_sample_of(rig, "cpu0"), BUSY);
    assert_non_null(rig_find_missing(rig, "cpu0", "gVisor"));
}

static void a_display_adapter_is_no_gpu(void **state)
{
    static const char *const drivers[] = {
        "virtio-pci", "virtio_gpu",         "bochs-drm",   "qxl",
        "vmwgfx",     "hyperv_drm",         "ast",         "mgag200",
        "simpledrm",  "simple-framebuffer", "rockchip-drm"};
    struct rig *rig = *state;
    for (int all = 0; all < 2; all++) {
        rig_reset(rig);
        rig->settings.all = all;
        for (size_t i = 0; i < COUNT_OF(drivers); i++) {
            struct short_text path = short_text("/sys/devices/pci0000:00/0000:00:%02zx.0", i);
            add_device(rig, path.text, drivers[i], PATH("card%zu", i));
            if (i < 5)
                add_device(rig, path.text, drivers[i], PATH("renderD%zu", 128 + i));
        }
        rig_start(rig);
        rig_sample(rig, 1);
        assert_int_equal(rig->snapshot->devices.count, all ? COUNT_OF(drivers) : 0);
        assert_false(snapshot_has_accelerator(rig->snapshot));
        assert_text(&rig->snapshot->values, UNMEASURED, "");
    }
}

static void a_package_of_several_dies_has_its_own_temperature(void **state)
{
    struct rig *rig = *state;
    static const char *const chips[][2] = {{"k10temp", "Tctl"}, {"coretemp", "package"}};
    for (int i = 0; i < 6; i++) {
        const char *const *chip = chips[i % 2];
        int dies = 1 << i / 2;
        rig_reset(rig);
        sim_add_host(rig->sim, "CPU", 2, 16 * SIM_GIB);
        sim_remove(rig->sim, "/sys/class/hwmon/hwmon0");
        write_under(rig, "/sys/devices/system/cpu/cpu1/topology", "physical_package_id", "1");
        for (int die = 0; die < 2 * dies; die++) {
            struct short_text path = short_text("/sys/class/hwmon/hwmon%d", 7 + die);
            write_under(rig, path.text, "name", chip[0]);
            write_under(rig, path.text, "temp1_label", i % 2 ? PATH("Package id %d", die) : "Tctl");
            write_under(rig, path.text, "temp1_input", die < dies ? "40000" : "80000");
        }
        assert_value(first_sample_of(rig, "cpu0"), TEMPERATURE, chip[1], 40);
        assert_value(rig_device(rig, "cpu1"), TEMPERATURE, chip[1], 80);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_card_has_its_identity_and_the_link_of_its_top_bridge),
        RIG_TEST(the_link_inside_a_card_is_never_given_as_the_slots),
        RIG_TEST(an_intel_gpu_keeps_its_form_at_any_address),
        RIG_TEST(identical_cards_stay_distinct),
        RIG_TEST(i915_gives_root_its_pmu_and_used_memory),
        RIG_TEST(i915_tells_a_user_what_needs_permission),
        RIG_TEST(i915_names_the_kernel_that_counts_time_under_the_guc),
        RIG_TEST(xe_gives_each_gt_on_every_tile),
        RIG_TEST(the_xe_pmu_is_open_only_under_load),
        RIG_TEST(virtual_functions_follow_their_physical_one),
        RIG_TEST(functions_in_virtual_machines_add_up_to_the_card),
        RIG_TEST(without_the_pmu_a_card_with_functions_is_not_called_idle),
        RIG_TEST(a_deep_sleep_level_is_neither_the_clock_nor_a_limit),
        RIG_TEST(an_apu_has_both_pools_and_neither_above_the_ram),
        RIG_TEST(a_rocm_process_has_memory_and_an_unknown_load),
        RIG_TEST(a_gpu_with_a_rocm_process_is_never_rested),
        RIG_TEST(only_the_compute_partitions_in_use_are_listed),
        RIG_TEST(soc_gpus_have_clients_a_clock_and_a_temperature),
        RIG_TEST(mali_says_how_to_turn_profiling_on),
        RIG_TEST(v3d_and_the_intel_npu_give_their_whole_load),
        RIG_TEST(an_adreno_sleeps_by_its_own_state_and_not_its_screens),
        RIG_TEST(an_npu_that_dozes_between_bursts_has_its_load),
        RIG_TEST(a_radeon_that_was_never_awake_has_its_memory),
        RIG_TEST(rockchips_npu_is_no_gpu),
        RIG_TEST(hwmon_has_each_drivers_own_ranges),
        RIG_TEST(a_sandbox_that_counts_no_time_is_named),
        RIG_TEST(a_display_adapter_is_no_gpu),
        RIG_TEST(a_package_of_several_dies_has_its_own_temperature),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
