/* AMD GPUs and APUs. sysfs has all of it, so the device is never opened. */
#include <errno.h>
#include <string.h>

#include "base/parse.h"
#include "sources/drm/drivers.h"
#include "sources/drm/gpu_metrics.h"
#include "sources/linux/memory.h"

enum {
    GRANITE_RIDGE = 0x13C0,
    RAPHAEL = 0x164E,
    MI300A = 0x74A0
};

static const char *const CLOCKS[] = {"sclk", "mclk", "fclk", "socclk"};

/* From a pp_dpm file; each is 0 where the file does not say. */
struct clock_levels {
    bool has_current;
    double current_hz;
    double lowest_hz;
    double top_hz;
};

struct amdgpu {
    bool link_is_from_firmware;
    bool has_table;
    struct short_text table_path;
    bool table_is_good;
    struct gpu_metrics table;
    bool has_clock[COUNT_OF(CLOCKS)];
    struct clock_levels levels[COUNT_OF(CLOCKS)];
    int64_t levels_due_ns;
};

/* Only an APU has a northbridge, and so its voltage. Reading gpu_metrics would wake the device. */
static bool is_apu(struct os *os, const struct drm_identity *identity)
{
    bool found = identity->pci.ids.device == MI300A;
    for (struct os_walk chip = os_walk(os, PATH("%s/hwmon", identity->path.text));
         os_walk_next(&chip);)
        found =
            found || os_exists(os, PATH("%s/hwmon/%s/in1_input", identity->path.text, chip.name));
    return found;
}

static void describe(struct os *os, struct drm_identity *identity, struct erg_values *facts)
{
    identity->integrated = is_apu(os, identity);
    /* An APU's power is that of the whole socket. */
    if (identity->integrated)
        values_add_word(facts, METRIC_COVERS, NULL, pci_find_package(os, identity->path.text).text);

    char text[OS_NAME_MAX];
    uint64_t unique_id;
    if (os_read_line(os, PATH("%s/product_name", identity->path.text), text, sizeof text) == 0)
        values_set_text(facts, METRIC_NAME, text);
    /* As ROCm spells it. */
    if (os_read_hex(os, PATH("%s/unique_id", identity->path.text), &unique_id) == 0 && unique_id)
        values_set_text(facts, METRIC_UUID, PATH("GPU-%016llx", (unsigned long long)unique_id));
}

/*
 * These sockets draw up to 230 W, and their firmware has 16 bits of milliwatts to say so. Granite
 * Ridge's shows as about 12 mW.
 */
static bool has_false_power(const struct drm_identity *identity)
{
    return identity->pci.ids.device == RAPHAEL || identity->pci.ids.device == GRANITE_RIDGE;
}

static void probe_memory(struct drm_device *device)
{
    struct sensor files[] = {
        {"vram", "mem_info_vram_used", METRIC_MEMORY_USED, .scale = 1, .is_harmless = true},
        {"gtt", "mem_info_gtt_used", METRIC_MEMORY_USED, .scale = 1, .is_harmless = true},
        {"vram", "mem_info_vram_total", METRIC_MEMORY_TOTAL, .scale = 1,
         .refresh_ns = REFRESH_NEVER, .is_harmless = true},
        {"gtt", "mem_info_gtt_total", METRIC_MEMORY_TOTAL, .scale = 1, .refresh_ns = REFRESH_NEVER,
         .is_harmless = true},
    };
    /* The size of GTT is a limit that can be set above the RAM that there is. */
    struct main_memory memory;
    main_memory_read(device->os, &memory);
    files[COUNT_OF(files) - 1].ceiling = memory.total_bytes;
    sensors_add_files(&device->sensors, device->os, device->identity.path.text, files,
                      COUNT_OF(files));
}

static void probe_loads(struct drm_device *device)
{
    static const struct sensor files[] = {
        {NULL, "gpu_busy_percent", METRIC_BUSY, .scale = 0.01},
        {NULL, "mem_busy_percent", METRIC_MEMORY_BUSY, .scale = 0.01},
        {"vcn", "vcn_busy_percent", METRIC_ENGINE_INSTANCE_BUSY, .scale = 0.01},
    };
    sensors_add_files(&device->sensors, device->os, device->identity.path.text, files,
                      COUNT_OF(files));
}

/*
 * From Vega on, which are those with a socclk, the GPU sits behind a switch on the card, and its
 * own link is always the fastest. Where that switch is hidden, as in a VM, only the firmware knows.
 */
static void probe_link(struct drm_device *device)
{
    struct amdgpu *amdgpu = device->state;
    const char *path = device->identity.path.text;
    amdgpu->link_is_from_firmware = text_equal(device->port.path.text, path) &&
                                    os_exists(device->os, PATH("%s/pp_dpm_socclk", path));
    if (amdgpu->link_is_from_firmware)
        device->port.path = (struct short_text){""};
}

static void probe(struct drm_device *device)
{
    struct amdgpu *amdgpu = device->state;
    const char *path = device->identity.path.text;
    probe_loads(device);
    probe_link(device);
    if (has_false_power(&device->identity))
        device->domains.count = 0;
    amdgpu->table_path = short_text("%s/gpu_metrics", path);
    amdgpu->has_table = os_exists(device->os, amdgpu->table_path.text);
    amdgpu->table.main_domain = device->domains.count ? device->domains.items[0].name : NULL;
    for (size_t i = 0; i < COUNT_OF(CLOCKS); i++)
        amdgpu->has_clock[i] = os_exists(device->os, PATH("%s/pp_dpm_%s", path, CLOCKS[i]));
}

static void read_energy(struct drm_device *device, struct reading *reading)
{
    struct amdgpu *amdgpu = device->state;
    struct gpu_metrics *table = &amdgpu->table;
    if (!amdgpu->has_table)
        return;
    const char *path = amdgpu->table_path.text;
    int length = device->os->read(device->os, path, 0, table->bytes, sizeof table->bytes);
    table->length = length < 0 ? 0 : (size_t)length;
    table->time_ns = device->os->reading_ns(device->os);
    int error = length < 0 ? length : gpu_metrics_decode(table);
    amdgpu->table_is_good = !error;
    if (error == -EPROTONOSUPPORT)
        reading_put_missing(
            reading, &(struct missing_reading){.metric = METRIC_THROTTLE,
                                               .cause = "this version of gpu_metrics is not known",
                                               .remedy = "a newer ergtop"});
    else if (error)
        sensor_put_failure(reading, METRIC_THROTTLE, NULL, path, error);
    else if (!has_false_power(&device->identity))
        gpu_metrics_put_energy(table, reading);
}

/*
 * Lines read "1: 789Mhz *". Level "S" is deep sleep, and a middle one may be the live clock. APUs
 * leave out levels that are unused, and add a line without a level for a clock that is at none.
 */
static struct clock_levels parse_levels(char *text)
{
    struct clock_levels levels = {0};
    bool is_first = true;
    for (char *line; (line = text_next(&text, '\n'));) {
        const char *level = strchr(line, ':') ? text_next(&line, ':') : NULL;
        const char *rest = line;
        uint64_t megahertz;
        if (!scan_u64(&rest, &megahertz) || *rest != 'M') {
            levels.top_hz = 0;
            is_first = false;
            continue;
        }
        double hertz = (double)megahertz * 1e6;
        if (strchr(rest, '*')) {
            levels.has_current = true;
            levels.current_hz = hertz;
        }
        bool is_level = level && !text_equal(level, "S");
        if (is_level && (is_first || text_equal(level, "0")))
            levels.lowest_hz = hertz;
        if (is_level)
            levels.top_hz = hertz;
        is_first = false;
    }
    /* Some APUs list their levels from the top down. */
    if (levels.top_hz > 0 && levels.lowest_hz > levels.top_hz)
        levels = (struct clock_levels){levels.has_current, levels.current_hz, levels.top_hz,
                                       levels.lowest_hz};
    return levels;
}

/* Each read is a message to the firmware, so a clock that hwmon gives is seldom read again. */
static void read_clock(struct drm_device *device, size_t index, bool is_due,
                       struct reading *reading)
{
    struct amdgpu *amdgpu = device->state;
    struct clock_levels *levels = &amdgpu->levels[index];
    const char *clock = CLOCKS[index];
    if (is_due || !values_find(&reading->values, METRIC_FREQUENCY, clock)) {
        char text[1024];
        struct short_text path = short_text("%s/pp_dpm_%s", device->identity.path.text, clock);
        int length = os_read_text(device->os, path.text, text, sizeof text);
        if (length < 0)
            sensor_put_failure(reading, METRIC_FREQUENCY_MAX, clock, path.text, length);
        *levels = parse_levels(text);
        if (levels->has_current)
            reading_put(reading, METRIC_FREQUENCY, clock, levels->current_hz);
    }
    if (levels->lowest_hz > 0)
        reading_put(reading, METRIC_FREQUENCY_MIN, clock, levels->lowest_hz);
    if (levels->top_hz > 0)
        reading_put(reading, METRIC_FREQUENCY_MAX, clock, levels->top_hz);
}

/* Lines read "1: 8.0GT/s, x8 619Mhz *", and each level that equals the present link has a star. */
static void read_link_level(struct drm_device *device, struct reading *reading)
{
    char text[256];
    os_read_text(device->os, PATH("%s/pp_dpm_pcie", device->identity.path.text), text, sizeof text);
    char *cursor = text;
    for (char *line; (line = text_next(&cursor, '\n'));) {
        const char *rest = text_next(&line, ':') ? text_skip_blanks(line) : "";
        double gigatransfers_per_s;
        uint64_t lanes;
        if (!strchr(rest, '*') || !scan_real(&rest, &gigatransfers_per_s))
            continue;
        rest = text_after(rest, "GT/s, x");
        if (rest && scan_u64(&rest, &lanes)) {
            reading_put(reading, METRIC_PCIE_SPEED, NULL, gigatransfers_per_s * 1e9);
            reading_put(reading, METRIC_PCIE_LANES, NULL, (double)lanes);
        }
    }
}

static void read_device(struct drm_device *device, const struct read_request *request,
                        struct reading *reading)
{
    (void)request;
    struct amdgpu *amdgpu = device->state;
    bool levels_are_due = reading->time_ns >= amdgpu->levels_due_ns;
    if (levels_are_due)
        amdgpu->levels_due_ns = reading->time_ns + REFRESH_SELDOM;
    for (size_t i = 0; i < COUNT_OF(CLOCKS); i++) {
        if (amdgpu->has_clock[i])
            read_clock(device, i, levels_are_due, reading);
    }
    if (amdgpu->table_is_good)
        gpu_metrics_put_sensors(&amdgpu->table, reading);
    if (amdgpu->link_is_from_firmware && !values_has(&reading->values, METRIC_PCIE_SPEED))
        read_link_level(device, reading);
    if (has_false_power(&device->identity))
        reading_put_cause(reading, METRIC_DOMAIN_POWER, NULL,
                          "this CPU's firmware gives no true figure; "
                          "the package's RAPL includes the GPU");
}

static const struct drm_expectation EXPECTATIONS[] = {
    {METRIC_BUSY, ANY_FORM, "the driver has no gpu_busy_percent for this GPU", NULL},
    {METRIC_MEMORY_USED, ANY_FORM, "the driver has no mem_info files", "Linux 5.2 or later"},
    {METRIC_DOMAIN_POWER, ANY_FORM, "the driver has no power sensor for this GPU", NULL},
    {METRIC_THROTTLE, ANY_FORM, "the driver gives no gpu_metrics table with them for this GPU",
     NULL},
    {0},
};

const struct drm_driver AMDGPU_DRIVER = {
    .name = "amdgpu",
    /* HIP numbers what ROCr leaves, and takes CUDA's variable in place of its own. */
    .visibility_variables = "ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES|CUDA_VISIBLE_DEVICES",
    .state_size = sizeof(struct amdgpu),
    .sleep_delay_ns = 5 * NS_PER_S,
    .omits_unused_engines = true,
    .expectations = EXPECTATIONS,
    .describe = describe,
    .probe_harmless = probe_memory,
    .probe = probe,
    .read_energy = read_energy,
    .read = read_device,
    .read_clients = kfd_read_clients,
};
