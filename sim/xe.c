/* A simulated xe, as of Linux 6.16: a render GT and a media GT. */
#include <errno.h>
#include <string.h>

#include "base/duration.h"
#include "sim/intel.h"

static const double CYCLES_PER_NS = 0.0192;
enum {
    QUERY_REGIONS = 1,
    QUERY_GTS = 3,
    GT_BYTES = 96
};

static void add_hwmon(struct sim *sim, struct sim_gpu *gpu)
{
    static const char *const labels[][2] = {{"name", "xe"},           {"energy1_label", "card"},
                                            {"energy2_label", "pkg"}, {"temp2_label", "pkg"},
                                            {"temp3_label", "vram"},  {"power1_label", "card"}};
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        sim_write(sim, PATH("%s/hwmon/hwmon4/%s", gpu->path.text, labels[i][0]), "%s\n",
                  labels[i][1]);
    sim_add_sensor(sim, gpu, "hwmon/hwmon4/energy1_input", &gpu->energy_uj);
    sim_add_sensor(sim, gpu, "hwmon/hwmon4/energy2_input", &gpu->chip_energy_uj);
    sim_add_sensor(sim, gpu, "hwmon/hwmon4/temp2_input", &gpu->temperature_mc);
    sim_add_sensor(sim, gpu, "hwmon/hwmon4/temp3_input", &gpu->hotspot_mc);
    sim_add_sensor(sim, gpu, "hwmon/hwmon4/fan1_input", &gpu->fan_rpm);
    sim_add_constant(sim, gpu, "hwmon/hwmon4/power1_max", gpu->model->full_w * 1e6);
    sim_add_constant(sim, gpu, "hwmon/hwmon4/power1_crit", 328e6);
}

static void add_files(struct sim *sim, struct sim_gpu *gpu)
{
    for (int gt = 0; gt < 2; gt++) {
        struct short_text clock = short_text("tile0/gt%d/freq0/", gt);
        sim_intel_add_clocks(sim, gpu, clock.text,
                             (const char *const[]){"act_freq", "cur_freq", "min_freq", "max_freq",
                                                   "rpn_freq", "rpe_freq", "rp0_freq"});
        sim_intel_add_throttle(sim, gpu, PATH("%sthrottle/status", clock.text),
                               PATH("%sthrottle/reason_", clock.text));
        sim_add_sensor(sim, gpu, PATH("tile0/gt%d/gtidle/idle_residency_ms", gt), &gpu->idle_ms);
    }
    add_hwmon(sim, gpu);
    struct short_text pmu = sim_intel_add_pmu(sim, gpu);
    sim_write(sim, PATH("%s/format/event", pmu.text), "config:0-11\n");
    sim_write(sim, PATH("%s/events/engine-active-ticks", pmu.text), "event=0x02\n");
}

void sim_add_virtual_function(struct sim *sim, struct sim_gpu *gpu)
{
    unsigned link = gpu->virtual_count++;
    struct short_text path =
        short_text("%.*s%u", (int)strlen(gpu->path.text) - 1, gpu->path.text, link + 1);
    sim_write(sim, PATH("%s/uevent", path.text), "DRIVER=xe-vfio-pci\n");
    sim_link(sim, PATH("%s/physfn", path.text), gpu->path.text);
    sim_link(sim, PATH("%s/virtfn%u", gpu->path.text, link), path.text);
    sim_link(sim, PATH("/sys/class/vfio-dev/vfio%u/device", 8 * gpu->card + link), path.text);
}

static void print_fdinfo(const struct sim *sim, const struct sim_client *client, struct buffer *out)
{
    sim_intel_print_region("system", 0, out);
    sim_intel_print_region("gtt", client->system_bytes, out);
    sim_intel_print_region("vram0", client->vram_bytes, out);
    sim_intel_print_region("stolen", 0, out);
    for (int kind = 0; kind < SIM_ENGINES; kind++) {
        const char *name = SIM_INTEL_CLASSES[kind];
        unsigned capacity = client->gpu->model->engine_capacity[kind];
        buffer_format(out, "drm-cycles-%s:\t%.0f\ndrm-total-cycles-%s:\t%.0f\n", name,
                      client->busy_ns[kind] * capacity * CYCLES_PER_NS, name,
                      (double)sim->now_ns * CYCLES_PER_NS);
        if (capacity > 1)
            buffer_format(out, "drm-engine-capacity-%s:\t%u\n", name, capacity);
    }
}

static int answer_ioctl(const struct sim *sim, const struct sim_gpu *gpu, unsigned long request,
                        void *argument)
{
    (void)sim;
    struct {
        uint64_t extensions;
        uint32_t id;
        uint32_t size;
        unsigned char *data;
    } *query = argument;
    const uint32_t count = 2;
    const uint32_t size = 8 + count * (query->id == QUERY_GTS ? GT_BYTES : SIM_REGION_BYTES);
    if (request != 0xC0286440 || query->extensions ||
        (query->id != QUERY_REGIONS && query->id != QUERY_GTS) ||
        (query->size && query->size != size))
        return -EINVAL;
    if (query->size && query->id == QUERY_GTS) {
        const uint32_t reference_hz = (uint32_t)(CYCLES_PER_NS * 1e9 + 0.5);
        memcpy(query->data, &count, sizeof count);
        for (size_t gt = 0; gt < count; gt++)
            memcpy(query->data + 8 + gt * GT_BYTES + 12, &reference_hz, sizeof reference_hz);
    } else if (query->size) {
        memcpy(query->data, &count, sizeof count);
        sim_intel_store_region(query->data + 8, false, 32 * SIM_GIB, gpu->system_used_bytes);
        sim_intel_store_region(query->data + 8 + SIM_REGION_BYTES, true, gpu->model->vram_bytes,
                               gpu->vram_used_bytes);
    }
    query->size = size;
    return 0;
}

/* Function 0 is the physical one's own work, and each function's total is its time slice. */
static int count_event(const struct sim *sim, const struct sim_gpu *gpu, uint64_t config,
                       double *count)
{
    uint64_t event = config & 0xFFF;
    uint64_t kind = config >> 20 & 0xFF;
    uint64_t function = config >> 44 & 0xFFFF;
    bool is_media = kind == SIM_VIDEO || kind == SIM_ENHANCE;
    if ((event != 2 && event != 3) || kind >= SIM_ENGINES || config >> 60 != is_media ||
        function > gpu->virtual_count || (config >> 12 & 0xFF) >= gpu->model->engine_capacity[kind])
        return -ENOENT;
    double virtual_ns = kind == SIM_RENDER ? gpu->virtual_busy_ns : 0;
    double busy_ns =
        function ? virtual_ns : gpu->engine_busy_ns[kind] - gpu->virtual_count * virtual_ns;
    *count =
        (event == 2 ? busy_ns : (double)sim->now_ns / (gpu->virtual_count + 1)) * CYCLES_PER_NS;
    return 0;
}

const struct sim_driver SIM_XE = {
    .name = "xe",
    .sleep_delay_ns = NS_PER_S,
    .fdinfo_wakes = true,
    .perf_holds_awake = true,
    .add_files = add_files,
    .print_fdinfo = print_fdinfo,
    .ioctl = answer_ioctl,
    .count_event = count_event,
};
