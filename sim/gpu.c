/* What every simulated GPU has in sysfs, and the models to choose from. */
#include "base/duration.h"
#include "sim/sim.h"

enum {
    INTEL = 0x8086,
    AMD = 0x1002,
    ASROCK = 0x1849,
    SAPPHIRE = 0x1DA2,
    FIRST_PMU_TYPE = 30
};

/* clang-format off */
const struct sim_model SIM_ARC_A770 = {
    .driver = &SIM_I915, .vendor_id = INTEL, .device_id = 0x56A0, .board_maker_id = ASROCK,
    .vram_bytes = 16 * SIM_GIB, .idle_w = 38, .full_w = 190, .lowest_mhz = 300, .highest_mhz = 2400,
    .engine_capacity = {1, 1, 2, 2, 1}};
const struct sim_model SIM_ARC_B580 = {
    .driver = &SIM_XE, .vendor_id = INTEL, .device_id = 0xE20B, .board_maker_id = INTEL,
    .vram_bytes = 12 * SIM_GIB, .idle_w = 14, .full_w = 180, .lowest_mhz = 400, .highest_mhz = 2850,
    .engine_capacity = {1, 1, 2, 2, 1}};
const struct sim_model SIM_IRIS_XE = {
    .driver = &SIM_I915, .vendor_id = INTEL, .device_id = 0x9A49, .board_maker_id = INTEL,
    .idle_w = 0, .full_w = 15, .lowest_mhz = 100, .highest_mhz = 1300,
    .engine_capacity = {1, 1, 2, 1, 0}};
const struct sim_model SIM_RX_7900_XTX = {
    .driver = &SIM_AMDGPU, .vendor_id = AMD, .device_id = 0x744C, .board_maker_id = SAPPHIRE,
    .vram_bytes = 24 * SIM_GIB, .idle_w = 17, .full_w = 339, .lowest_mhz = 500, .highest_mhz = 2526,
    .engine_capacity = {1, 1, 1, 1, 1}};
const struct sim_model SIM_MI210 = {
    .driver = &SIM_AMDGPU, .vendor_id = AMD, .device_id = 0x740F, .board_maker_id = AMD,
    .vram_bytes = 64 * SIM_GIB, .idle_w = 42, .full_w = 300, .lowest_mhz = 500, .highest_mhz = 1700,
    .engine_capacity = {1, 1, 1, 1, 1}, .has_energy_accumulator = true};
const struct sim_model SIM_STRIX_HALO = {
    .driver = &SIM_AMDGPU, .vendor_id = AMD, .device_id = 0x1586, .board_maker_id = AMD,
    .idle_w = 10, .full_w = 120, .lowest_mhz = 600, .highest_mhz = 2900,
    .engine_capacity = {1, 1, 1, 1, 1}, .power_filter_ns = NS_PER_S};
/* clang-format on */

static const char PCI_IDS[] = "1002  Advanced Micro Devices, Inc. [AMD/ATI]\n"
                              "\t740f  Aldebaran/MI200 [Instinct MI210]\n"
                              "\t744c  Navi 31 [Radeon RX 7900 XTX]\n"
                              "10de  NVIDIA Corporation\n"
                              "\t2330  GH100 [H100 SXM5 80GB]\n"
                              "\t26b9  AD102GL [L40S]\n"
                              "\t2702  AD103 [GeForce RTX 4080 SUPER]\n"
                              "1849  ASRock Incorporation\n"
                              "1da2  Sapphire Technology Limited\n"
                              "8086  Intel Corporation\n"
                              "\t56a0  DG2 [Arc A770]\n"
                              "\t9a49  TigerLake-LP GT2 [Iris Xe Graphics]\n"
                              "\te20b  Battlemage G21 [Arc B580]\n";

void sim_add_sensor(struct sim *sim, struct sim_gpu *gpu, const char *name, const double *number)
{
    sim_show_number(sim, PATH("%s/%s", gpu->path.text, name), number)->wakes = gpu;
}

void sim_add_constant(struct sim *sim, struct sim_gpu *gpu, const char *name, double number)
{
    sim_write(sim, PATH("%s/%s", gpu->path.text, name), "%.0f\n", number)->wakes = gpu;
}

static void add_link(struct sim *sim, struct sim_gpu *gpu, const char *path, const char *speed,
                     int lanes)
{
    static const char *const kinds[] = {"current", "max"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        sim_write(sim, PATH("%s/%s_link_speed", path, kinds[i]), "%s\n", speed)->wakes = gpu;
        sim_write(sim, PATH("%s/%s_link_width", path, kinds[i]), "%d\n", lanes)->wakes = gpu;
    }
    sim_write(sim, PATH("%s/vendor", path), "0x%04x\n", gpu->model->vendor_id);
}

/* A card has a switch on board, and only the switch's upstream port has the slot's link. */
static void add_bus(struct sim *sim, struct sim_gpu *gpu)
{
    if (gpu->model->vram_bytes == 0) {
        gpu->path = short_text("/sys/devices/pci0000:00/%s", gpu->address.text);
        add_link(sim, gpu, gpu->path.text, "Unknown", 0);
        return;
    }
    unsigned card = gpu->card;
    struct short_text up = short_text("/sys/devices/pci0000:00/0000:00:%02x.0/0000:%02x:00.0",
                                      8 + card, 0xA0 + 2 * card);
    struct short_text down = short_text("%s/0000:%02x:01.0", up.text, 0xA1 + 2 * card);
    gpu->path = short_text("%s/%s", down.text, gpu->address.text);
    bool is_intel = gpu->model->vendor_id == INTEL;
    const char *inner_speed = is_intel ? "2.5 GT/s PCIe" : "32.0 GT/s PCIe";
    add_link(sim, gpu, up.text, "16.0 GT/s PCIe", 16);
    add_link(sim, gpu, down.text, inner_speed, is_intel ? 1 : 16);
    add_link(sim, gpu, gpu->path.text, inner_speed, is_intel ? 1 : 16);
}

static void print_runtime_status(struct sim *sim, void *gpu, struct buffer *out)
{
    (void)sim;
    buffer_add(out, ((struct sim_gpu *)gpu)->asleep ? "suspended\n" : "active\n");
}

static void print_power_control(struct sim *sim, void *gpu, struct buffer *out)
{
    (void)sim;
    buffer_add(out, ((struct sim_gpu *)gpu)->can_sleep ? "auto\n" : "on\n");
}

static void add_identity(struct sim *sim, struct sim_gpu *gpu)
{
    const struct sim_model *model = gpu->model;
    const char *path = gpu->path.text;
    sim_write(
        sim, PATH("%s/uevent", path),
        "DRIVER=%s\nPCI_CLASS=30000\nPCI_ID=%04X:%04X\nPCI_SUBSYS_ID=%04X:1020\nPCI_SLOT_NAME=%s\n",
        model->driver->name, model->vendor_id, model->device_id, model->board_maker_id,
        gpu->address.text);
    sim_write(sim, PATH("%s/device", path), "0x%04x\n", model->device_id);
    sim_write(sim, PATH("%s/revision", path), "0x08\n");
    sim_link(sim, PATH("%s/driver", path), PATH("/sys/bus/pci/drivers/%s", model->driver->name));
    sim_directory(sim, PATH("/sys/bus/pci/drivers/%s", model->driver->name));
    sim_show(sim, PATH("%s/power/runtime_status", path), print_runtime_status, gpu);
    sim_show(sim, PATH("%s/power/control", path), print_power_control, gpu);
    sim_show_number(sim, PATH("%s/power/runtime_suspended_time", path), &gpu->suspended_ms);
    sim_write(sim, PATH("%s/power/autosuspend_delay_ms", path), "%d\n",
              (int)(model->driver->sleep_delay_ns / NS_PER_MS));
}

static struct short_text node_name(const struct sim_gpu *gpu, bool render)
{
    return render ? short_text("renderD%u", 128 + gpu->card) : short_text("card%u", gpu->card);
}

void sim_plug(struct sim *sim, struct sim_gpu *gpu)
{
    gpu->is_present = true;
    gpu->touched_ns = sim->now_ns;
    gpu->energy_uj = gpu->chip_energy_uj = 5e6;
    add_bus(sim, gpu);
    add_identity(sim, gpu);
    for (int render = 0; render < 2; render++) {
        struct short_text name = node_name(gpu, render);
        struct short_text node = short_text("%s/drm/%s", gpu->path.text, name.text);
        sim_link(sim, PATH("%s/device", node.text), gpu->path.text);
        sim_link(sim, PATH("/sys/class/drm/%s", name.text), node.text);
        sim_write(sim, PATH("/dev/dri/%s", name.text), "%s", "")->wakes = gpu;
    }
    gpu->model->driver->add_files(sim, gpu);
}

void sim_remove_drm_nodes(struct sim *sim, const struct sim_gpu *gpu)
{
    for (int render = 0; render < 2; render++) {
        sim_remove(sim, PATH("/sys/class/drm/%s", node_name(gpu, render).text));
        sim_remove(sim, PATH("/dev/dri/%s", node_name(gpu, render).text));
    }
}

void sim_unplug(struct sim *sim, struct sim_gpu *gpu)
{
    gpu->is_present = false;
    sim_remove_drm_nodes(sim, gpu);
    sim_remove(sim, PATH("/sys/bus/pci/devices/%s", gpu->address.text));
    sim_remove(sim,
               PATH("/sys/bus/pci/drivers/%s/%s", gpu->model->driver->name, gpu->address.text));
    sim_remove(sim, gpu->path.text);
}

struct sim_gpu *sim_add_gpu(struct sim *sim, const struct sim_model *model, const char *address)
{
    struct sim_gpu *gpu = arena_alloc(&sim->arena, sizeof *gpu);
    struct sim_gpu **place = gpu ? ARENA_PUSH(&sim->arena, &sim->gpus) : NULL;
    if (!place) {
        sim->failed = true;
        return NULL;
    }
    *place = gpu;
    gpu->model = model;
    gpu->card = (unsigned)sim->gpus.count - 1;
    gpu->pmu_type = FIRST_PMU_TYPE + gpu->card;
    text_copy(gpu->address.text, sizeof gpu->address.text, address);
    sim_write(sim, "/usr/share/misc/pci.ids", "%s", PCI_IDS);
    sim_plug(sim, gpu);
    return gpu;
}
