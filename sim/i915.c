/* A simulated i915, as of Linux 6.13. */
#include <errno.h>
#include <string.h>

#include "base/duration.h"
#include "sim/intel.h"

static const char *const ENGINE_NAMES[SIM_ENGINES] = {"render", "copy", "video", "video-enhance",
                                                      "compute"};

static void add_engines(struct sim *sim, const struct sim_gpu *gpu)
{
    for (int kind = 0; kind < SIM_ENGINES; kind++) {
        for (unsigned instance = 0; instance < gpu->model->engine_capacity[kind]; instance++) {
            struct short_text path = short_text("%s/drm/card%u/engine/%s%u", gpu->path.text,
                                                gpu->card, SIM_INTEL_CLASSES[kind], instance);
            sim_write(sim, PATH("%s/class", path.text), "%d\n", kind);
            sim_write(sim, PATH("%s/instance", path.text), "%u\n", instance);
        }
    }
}

static void add_files(struct sim *sim, struct sim_gpu *gpu)
{
    struct short_text gt = short_text("drm/card%u/gt/gt0", gpu->card);
    sim_intel_add_clocks(sim, gpu, PATH("%s/rps_", gt.text),
                         (const char *const[]){"act_freq_mhz", "cur_freq_mhz", "min_freq_mhz",
                                               "max_freq_mhz", "RPn_freq_mhz", "RP1_freq_mhz",
                                               "RP0_freq_mhz"});
    sim_intel_add_throttle(sim, gpu, PATH("%s/throttle_reason_status", gt.text),
                           PATH("%s/throttle_reason_", gt.text));
    sim_add_sensor(sim, gpu, PATH("%s/rc6_residency_ms", gt.text), &gpu->idle_ms);
    add_engines(sim, gpu);
    sim_intel_add_pmu(sim, gpu);
    if (gpu->model->vram_bytes == 0)
        return;
    sim_write(sim, PATH("%s/hwmon/hwmon2/name", gpu->path.text), "i915\n");
    sim_add_sensor(sim, gpu, "hwmon/hwmon2/energy1_input", &gpu->energy_uj);
    sim_add_sensor(sim, gpu, "hwmon/hwmon2/temp1_input", &gpu->temperature_mc);
    sim_add_sensor(sim, gpu, "hwmon/hwmon2/fan1_input", &gpu->fan_rpm);
    sim_add_constant(sim, gpu, "hwmon/hwmon2/power1_max", gpu->model->full_w * 1e6);
    sim_add_constant(sim, gpu, "hwmon/hwmon2/power1_rated_max", 0);
}

static void print_fdinfo(const struct sim *sim, const struct sim_client *client, struct buffer *out)
{
    (void)sim;
    const struct sim_model *model = client->gpu->model;
    sim_intel_print_region("system0", client->system_bytes, out);
    if (model->vram_bytes > 0)
        sim_intel_print_region("local0", client->vram_bytes, out);
    for (int kind = 0; kind < SIM_ENGINES; kind++) {
        unsigned capacity = model->engine_capacity[kind];
        if (capacity)
            buffer_format(out, "drm-engine-%s:\t%.0f ns\n", ENGINE_NAMES[kind],
                          client->busy_ns[kind] * capacity);
        if (capacity > 1)
            buffer_format(out, "drm-engine-capacity-%s:\t%u\n", ENGINE_NAMES[kind], capacity);
    }
}

static int answer_ioctl(const struct sim *sim, const struct sim_gpu *gpu, unsigned long request,
                        void *argument)
{
    struct item {
        uint64_t id;
        int32_t length;
        uint32_t flags;
        unsigned char *data;
    };
    const struct {
        uint32_t count;
        uint32_t flags;
        struct item *items;
    } *query = argument;
    if (request != 0xC0106479 || query->count != 1)
        return -EINVAL;

    struct item *item = query->items;
    double vram_bytes = gpu->model->vram_bytes;
    uint32_t count = vram_bytes > 0 ? 2 : 1;
    int32_t length = 16 + (int32_t)count * SIM_REGION_BYTES;
    if (item->id != 4 || (item->length && (item->length < length || item->data[4]))) {
        item->length = -EINVAL;
        return 0;
    }
    if (item->length) {
        memcpy(item->data, &count, sizeof count);
        sim_intel_store_region(item->data + 16, false, 32 * SIM_GIB, 32 * SIM_GIB);
    }
    if (item->length && count > 1)
        sim_intel_store_region(item->data + 16 + SIM_REGION_BYTES, true, vram_bytes,
                               vram_bytes - (sim->uid ? 0 : gpu->vram_used_bytes));
    item->length = length;
    return 0;
}

static int count_event(const struct sim *sim, const struct sim_gpu *gpu, uint64_t config,
                       double *count)
{
    (void)sim;
    static const double busy_wait_and_sema_shares[] = {1, 0.01, 0.02};
    uint64_t kind = config >> 12;
    uint64_t sample = config & 0xF;
    if (config == 0x100002)
        *count = gpu->interrupts;
    else if (kind < SIM_ENGINES && (config >> 4 & 0xFF) < gpu->model->engine_capacity[kind] &&
             sample < 3)
        *count = gpu->engine_busy_ns[kind] * busy_wait_and_sema_shares[sample];
    else
        return -ENOENT;
    return 0;
}

const struct sim_driver SIM_I915 = {
    .name = "i915",
    .sleep_delay_ns = 10 * NS_PER_S,
    .add_files = add_files,
    .print_fdinfo = print_fdinfo,
    .ioctl = answer_ioctl,
    .count_event = count_event,
};
