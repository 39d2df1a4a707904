/* A simulated amdgpu, as of Linux 6.13, with gpu_metrics 1.3, or 3.0 on an APU. */
#include <string.h>

#include "base/duration.h"
#include "sim/sim.h"

#define KFD "/sys/class/kfd/kfd"

static const uint64_t HOTSPOT_THROTTLE = UINT64_C(1) << 36;
enum {
    FIRST_PASID = 32768,
    FIRST_KFD_ID = 5000
};

static void store(unsigned char *table, int offset, int width, double number)
{
    uint64_t value = (uint64_t)number;
    for (int i = 0; i < width; i++)
        table[offset + i] = (unsigned char)(value >> 8 * i);
}

static void print_gpu_metrics(struct sim *sim, void *subject, struct buffer *out)
{
    const struct sim_gpu *gpu = subject;
    unsigned char table[120];
    memset(table, 0xFF, sizeof table);
    store(table, 0, 2, sizeof table);
    store(table, 2, 1, 1);
    store(table, 3, 1, 3);
    store(table, 4, 2, gpu->temperature_mc / 1000);
    store(table, 6, 2, gpu->hotspot_mc / 1000);
    store(table, 16, 2, gpu->busy_percent);
    store(table, 18, 2, gpu->busy_percent / 3);
    store(table, 22, 2, gpu->power_w);
    store(table, 24, 8, gpu->model->has_energy_accumulator ? gpu->energy_uj / 1e6 * 65536 : 0);
    store(table, 32, 8, (double)sim->now_ns);
    store(table, 54, 2, gpu->frequency_mhz);
    /* RDNA3 has that bit set at any temperature. */
    store(table, 112, 8,
          gpu->throttled + (gpu->model == &SIM_RX_7900_XTX ? (double)HOTSPOT_THROTTLE : 0));
    buffer_add_bytes(out, table, sizeof table);
}

static void print_apu_metrics(struct sim *sim, void *subject, struct buffer *out)
{
    (void)sim;
    const struct sim_gpu *gpu = subject;
    unsigned char table[264];
    memset(table, 0xFF, sizeof table);
    store(table, 0, 2, sizeof table);
    store(table, 2, 1, 3);
    store(table, 3, 1, 0);
    store(table, 42, 2, gpu->busy_percent);
    store(table, 112, 4, gpu->power_uw / 1000);
    store(table, 120, 4, gpu->power_uw / 1000);
    store(table, 256, 4, seconds_of(gpu->model->power_filter_ns) * 1e6);
    buffer_add_bytes(out, table, sizeof table);
}

static void print_clock_levels(struct sim *sim, void *subject, struct buffer *out)
{
    (void)sim;
    const struct sim_gpu *gpu = subject;
    buffer_format(out, "0: %.0fMhz \n1: %.0fMhz *\n2: %.0fMhz \n", gpu->model->lowest_mhz,
                  gpu->frequency_mhz, gpu->model->highest_mhz);
}

static void add_hwmon(struct sim *sim, struct sim_gpu *gpu)
{
    static const char *const labels[][2] = {{"name", "amdgpu"},      {"power1_label", "PPT"},
                                            {"temp1_label", "edge"}, {"temp2_label", "junction"},
                                            {"freq1_label", "sclk"}, {"freq2_label", "mclk"}};
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        sim_write(sim, PATH("%s/hwmon/hwmon3/%s", gpu->path.text, labels[i][0]), "%s\n",
                  labels[i][1]);
    sim_add_sensor(sim, gpu, "hwmon/hwmon3/power1_average", &gpu->power_uw);
    sim_add_sensor(sim, gpu, "hwmon/hwmon3/temp1_input", &gpu->temperature_mc);
    sim_add_sensor(sim, gpu, "hwmon/hwmon3/temp2_input", &gpu->hotspot_mc);
    sim_add_sensor(sim, gpu, "hwmon/hwmon3/fan1_input", &gpu->fan_rpm);
    sim_add_sensor(sim, gpu, "hwmon/hwmon3/freq1_input", &gpu->frequency_hz);
    sim_add_constant(sim, gpu, "hwmon/hwmon3/temp2_crit", 110000);
    sim_add_constant(sim, gpu, "hwmon/hwmon3/freq2_input", 1249e6);
    sim_add_constant(sim, gpu, "hwmon/hwmon3/power1_cap", gpu->model->full_w * 1e6);
}

static void add_files(struct sim *sim, struct sim_gpu *gpu)
{
    const char *path = gpu->path.text;
    add_hwmon(sim, gpu);
    sim_add_sensor(sim, gpu, "gpu_busy_percent", &gpu->busy_percent);
    sim_show(sim, PATH("%s/gpu_metrics", path),
             gpu->model->power_filter_ns ? print_apu_metrics : print_gpu_metrics, gpu)
        ->wakes = gpu;
    sim_show(sim, PATH("%s/pp_dpm_sclk", path), print_clock_levels, gpu)->wakes = gpu;
    sim_show_number(sim, PATH("%s/mem_info_vram_total", path), &gpu->model->vram_bytes);
    sim_show_number(sim, PATH("%s/mem_info_vram_used", path), &gpu->vram_used_bytes);
    sim_show_number(sim, PATH("%s/mem_info_gtt_used", path), &gpu->system_used_bytes);
    sim_write(sim, PATH("%s/mem_info_gtt_total", path), "%.0f\n", 16 * SIM_GIB);
    sim_write(sim, PATH("%s/unique_id", path), "51a0000000%06x\n", gpu->card + 1);
}

static void print_region(const char *region, double bytes, struct buffer *out)
{
    long long kibibytes = (long long)(bytes / 1024);
    buffer_format(out, "drm-total-%s:\t%lld KiB\ndrm-shared-%s:\t0\n", region, kibibytes, region);
    buffer_format(out, "drm-resident-%s:\t%lld KiB\ndrm-memory-%s: \t%lld KiB\n", region, kibibytes,
                  region, kibibytes);
}

static void print_fdinfo(const struct sim *sim, const struct sim_client *client, struct buffer *out)
{
    (void)sim;
    static const char *const engines[SIM_ENGINES] = {"gfx", "dma", "dec", "enc", "compute"};
    buffer_format(out, "pasid:\t%u\n", FIRST_PASID + (unsigned)client->id);
    print_region("cpu", 0, out);
    print_region("gtt", client->system_bytes, out);
    print_region("vram", client->vram_bytes, out);
    for (int kind = 0; kind < SIM_ENGINES; kind++) {
        if (client->busy_ns[kind] > 0)
            buffer_format(out, "drm-engine-%s:\t%.0f ns\n", engines[kind], client->busy_ns[kind]);
    }
}

/* KFD counts what was asked for, and on an APU the kernel puts that in GTT. */
void sim_start_rocm(struct sim *sim, struct sim_client *client, double bytes, bool tells_pasid)
{
    const struct sim_gpu *gpu = client->gpu;
    struct short_text node = short_text(KFD "/topology/nodes/%u", gpu->card + 1);
    int pid = client->host_pid ? client->host_pid : client->pid;
    *(gpu->model->vram_bytes > 0 ? &client->vram_bytes : &client->system_bytes) += bytes;
    sim_write(sim, PATH("%s/gpu_id", node.text), "%u\n", FIRST_KFD_ID + gpu->card);
    sim_write(sim, PATH("%s/properties", node.text), "location_id 0\ndrm_render_minor %u\n",
              128 + gpu->card);
    sim_write(sim, PATH(KFD "/proc/%d/vram_%u", pid, FIRST_KFD_ID + gpu->card), "%.0f\n", bytes);
    sim_write(sim, PATH(KFD "/proc/%d/pasid", pid), "%u\n",
              tells_pasid ? FIRST_PASID + (unsigned)client->id : 0);
}

const struct sim_driver SIM_AMDGPU = {
    .name = "amdgpu",
    .sleep_delay_ns = 5 * NS_PER_S,
    .add_files = add_files,
    .print_fdinfo = print_fdinfo,
};
