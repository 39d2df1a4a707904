/*
 * GPUs inside a system on a chip: Qualcomm's Adreno (msm), Arm's Mali (panfrost and panthor), and
 * the Raspberry Pi's VideoCore (v3d); and Rockchip's NPU. Their clocks come from devfreq.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/parse.h"
#include "sources/drm/drivers.h"

static void add_clock(const char *directory, const char *label, struct sensors *sensors)
{
    static const struct {
        const char *file;
        enum metric metric;
    } files[] = {{"cur_freq", METRIC_FREQUENCY},
                 {"min_freq", METRIC_FREQUENCY_MIN},
                 {"max_freq", METRIC_FREQUENCY_MAX}};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        sensors_add(sensors, &(struct sensor){.metric = files[i].metric,
                                              .label = label,
                                              .path = PATH("%s/%s", directory, files[i].file),
                                              .scale = 1});
}

/* Nothing links a thermal zone to its device, but its type names the block: "gpu-thermal". */
static void probe_thermal_zones(struct os *os, const char *block, struct sensors *sensors)
{
    for (struct os_walk zone = os_walk(os, "/sys/class/thermal"); os_walk_next(&zone);) {
        char type[OS_NAME_MAX];
        struct short_text path = short_text("/sys/class/thermal/%s", zone.name);
        if (text_after(zone.name, "thermal_zone") &&
            os_read_line(os, PATH("%s/type", path.text), type, sizeof type) == 0 &&
            strstr(type, block))
            sensors_add(sensors, &(struct sensor){.metric = METRIC_TEMPERATURE,
                                                  .label = type,
                                                  .path = PATH("%s/temp", path.text),
                                                  .scale = 1e-3,
                                                  .is_harmless = true});
    }
}

void soc_probe(struct drm_device *device)
{
    struct os *os = device->os;
    struct sensors *sensors = &device->sensors;
    const char *device_path = device->identity.path.text;
    const char *block = device->identity.is_npu ? "npu" : "gpu";
    os_names clocks = os_list_names(os, PATH("%s/devfreq", device_path));
    if (clocks.count)
        add_clock(PATH("%s/devfreq/%s", device_path, clocks.items[0].text), block, sensors);
    free(clocks.items);
    probe_thermal_zones(os, block, sensors);
}

/* The DRM nodes usually belong to the display controller, and the GPU is a device beside it. */
static struct short_text find_adreno_clock(struct os *os)
{
    struct short_text path = {""};
    for (struct os_walk clock = os_walk(os, "/sys/class/devfreq"); os_walk_next(&clock);) {
        if (text_equal(strrchr(clock.name, '.'), ".gpu"))
            path = short_text("/sys/class/devfreq/%s", clock.name);
    }
    return path;
}

/* The controller sleeps whenever no screen is lit, which says nothing of the GPU. */
static void describe_msm(struct os *os, struct drm_identity *identity, struct erg_values *facts)
{
    (void)facts;
    struct short_text clock = find_adreno_clock(os);
    identity->pci.physical_path = *clock.text ? short_text("%s/device", clock.text) : clock;
}

static void probe_msm(struct drm_device *device)
{
    struct short_text clock = find_adreno_clock(device->os);
    if (*clock.text)
        add_clock(clock.text, "gpu", &device->sensors);
}

static const struct drm_expectation MSM_EXPECTATIONS[] = {
    {METRIC_BUSY, ANY_FORM, "no client that could be read counts its engine time",
     "Linux 6.0 or later, and a process that uses the GPU"},
    {METRIC_DOMAIN_POWER, ANY_FORM, "the GPU has no power sensor", NULL},
    {0},
};

const struct drm_driver MSM_DRIVER = {
    .name = "msm",
    .aliases = "adreno msm_dpu msm_mdp mdp4",
    .counts_client_time = true,
    .expectations = MSM_EXPECTATIONS,
    .describe = describe_msm,
    .probe = probe_msm,
};

/* Counting engine time costs power, so it is off until root asks for it. ergtop never does. */
static void check_mali_profiling(struct drm_device *device, const struct read_request *request,
                                 struct reading *reading)
{
    (void)request;
    struct short_text path = short_text("%s/profiling", device->identity.path.text);
    if (!os_file_says(device->os, path.text, "0"))
        return;
    int setting = device->identity.driver == &PANTHOR_DRIVER ? 3 : 1;
    struct missing_reading missing = {
        .metric = METRIC_BUSY,
        .cause = "the driver's profiling is off",
        .remedy = arena_format(&reading->arena, "echo %d | sudo tee %s", setting, path.text),
    };
    reading_put_missing(reading, &missing);
}

static const struct drm_expectation MALI_EXPECTATIONS[] = {
    {METRIC_BUSY, ANY_FORM, "no client that could be read counts its engine time",
     "Linux 6.7 or later for panfrost, 6.13 for panthor, and a process that uses the GPU"},
    {METRIC_DOMAIN_POWER, ANY_FORM, "the GPU has no power sensor", NULL},
    {0},
};

const struct drm_driver PANFROST_DRIVER = {
    .name = "panfrost",
    .counts_client_time = true,
    .expectations = MALI_EXPECTATIONS,
    .read = check_mali_profiling,
};

const struct drm_driver PANTHOR_DRIVER = {
    .name = "panthor",
    .counts_client_time = true,
    .expectations = MALI_EXPECTATIONS,
    .read = check_mali_profiling,
};

/* After a header, each line of gpu_stats holds a queue, a timestamp, its jobs and its runtime. */
static void read_v3d(struct drm_device *device, const struct read_request *request,
                     struct reading *reading)
{
    (void)request;
    char text[1024];
    struct short_text path = short_text("%s/gpu_stats", device->identity.path.text);
    int length = os_read_text(device->os, path.text, text, sizeof text);
    if (length < 0)
        sensor_put_failure(reading, METRIC_BUSY, NULL, path.text, length);

    struct raw_counter counter = {
        .metric = METRIC_ENGINE_BUSY, .time_ns = device->os->reading_ns(device->os), .scale = 1};
    char *cursor = text;
    for (char *line; (line = text_next(&cursor, '\n'));) {
        counter.label = text_next(&line, '\t');
        const char *numbers = line;
        uint64_t jobs;
        if (scan_u64(&numbers, &counter.clock) && scan_u64(&numbers, &jobs) &&
            parse_u64(numbers, &counter.count))
            reading_put_counter(reading, &reading->counters, &counter);
    }
}

static const struct drm_expectation V3D_EXPECTATIONS[] = {
    {METRIC_DOMAIN_POWER, ANY_FORM, "the GPU has no power sensor", NULL},
    {0},
};

const struct drm_driver V3D_DRIVER = {
    .name = "v3d",
    .counts_client_time = true,
    .expectations = V3D_EXPECTATIONS,
    .read = read_v3d,
};

/* Rockchip's own driver has a render node, where NPUs otherwise have an accel node. */
static void describe_rknpu(struct os *os, struct drm_identity *identity, struct erg_values *facts)
{
    (void)os;
    (void)facts;
    identity->is_npu = true;
}

/* "NPU load:  Core0: 12%, Core1:  0%,", or "NPU load: 12%" for one core. devfreq's load is false.
 */
static void read_rknpu(struct drm_device *device, const struct read_request *request,
                       struct reading *reading)
{
    static const char debug_path[] = "/sys/kernel/debug/rknpu/load";
    (void)request;
    char text[256];
    int length = os_read_text(device->os, "/proc/rknpu/load", text, sizeof text);
    if (length < 0)
        length = os_read_text(device->os, debug_path, text, sizeof text);
    unsigned core_count = 0;
    double sum = 0;
    for (const char *rest = text; (rest = strchr(rest, ':'));) {
        uint64_t percent;
        rest++;
        if (!scan_u64(&rest, &percent) || *rest != '%')
            continue;
        reading_put(reading, METRIC_ENGINE_INSTANCE_BUSY, TEXT("core%u", core_count++),
                    (double)percent / 100);
        sum += (double)percent / 100;
    }
    if (core_count)
        reading_put(reading, METRIC_BUSY, NULL, sum / core_count);
    else
        reading_put_failure(reading, METRIC_BUSY, NULL, debug_path, length < 0 ? length : -EBADMSG,
                            "run ergtop with sudo");
}

static const struct drm_expectation RKNPU_EXPECTATIONS[] = {
    {METRIC_DOMAIN_POWER, ANY_FORM, "the NPU has no power sensor", NULL},
    {0},
};

const struct drm_driver RKNPU_DRIVER = {
    .name = "RKNPU",
    .expectations = RKNPU_EXPECTATIONS,
    .describe = describe_rknpu,
    .read = read_rknpu,
};
