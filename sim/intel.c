#include "sim/intel.h"

#include <string.h>

const char *const SIM_INTEL_CLASSES[SIM_ENGINES] = {"rcs", "bcs", "vcs", "vecs", "ccs"};

void sim_intel_add_clocks(struct sim *sim, struct sim_gpu *gpu, const char *prefix,
                          const char *const names[7])
{
    const struct sim_model *model = gpu->model;
    const double efficient_mhz = 600;
    const double *const values[7] = {&gpu->frequency_mhz, &gpu->frequency_mhz, &model->lowest_mhz,
                                     &model->highest_mhz, &model->lowest_mhz,  NULL,
                                     &model->highest_mhz};
    for (int i = 0; i < 7; i++) {
        if (values[i])
            sim_add_sensor(sim, gpu, PATH("%s%s", prefix, names[i]), values[i]);
        else
            sim_add_constant(sim, gpu, PATH("%s%s", prefix, names[i]), efficient_mhz);
    }
}

void sim_intel_add_throttle(struct sim *sim, struct sim_gpu *gpu, const char *status,
                            const char *reason_prefix)
{
    sim_add_sensor(sim, gpu, status, &gpu->throttled);
    sim_add_sensor(sim, gpu, PATH("%spl1", reason_prefix), &gpu->throttled);
    sim_add_constant(sim, gpu, PATH("%spl2", reason_prefix), 0);
    sim_add_constant(sim, gpu, PATH("%sthermal", reason_prefix), 0);
}

struct short_text sim_intel_add_pmu(struct sim *sim, const struct sim_gpu *gpu)
{
    const struct sim_driver *driver = gpu->model->driver;
    struct short_text path =
        short_text("/sys/bus/event_source/devices/%s_%s", driver->name, gpu->address.text);
    for (char *colon; (colon = strchr(path.text, ':'));)
        *colon = '_';
    if (driver == &SIM_I915 && gpu->model->vram_bytes == 0)
        path = short_text("/sys/bus/event_source/devices/i915");
    sim_write(sim, PATH("%s/type", path.text), "%u\n", gpu->pmu_type);
    sim_write(sim, PATH("%s/cpumask", path.text), "0\n");
    return path;
}

/* The kernel picks the largest unit that divides the size. */
static void print_size(const char *kind, const char *region, double bytes, struct buffer *out)
{
    long long kibibytes = (long long)(bytes / 1024);
    if (!kibibytes)
        buffer_format(out, "drm-%s-%s:\t0\n", kind, region);
    else if (kibibytes % 1024)
        buffer_format(out, "drm-%s-%s:\t%lld KiB\n", kind, region, kibibytes);
    else
        buffer_format(out, "drm-%s-%s:\t%lld MiB\n", kind, region, kibibytes / 1024);
}

void sim_intel_print_region(const char *region, double bytes, struct buffer *out)
{
    print_size("total", region, bytes, out);
    print_size("shared", region, bytes / 16, out);
    print_size("active", region, 0, out);
    print_size("resident", region, bytes, out);
}

void sim_intel_store_region(unsigned char *region, bool is_vram, double total_bytes, double bytes)
{
    const uint16_t memory_class = is_vram;
    const uint64_t sizes[2] = {(uint64_t)total_bytes, (uint64_t)bytes};
    memcpy(region, &memory_class, sizeof memory_class);
    memcpy(region + 8, sizes, sizeof sizes);
}
