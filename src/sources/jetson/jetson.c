/*
 * NVIDIA's Jetson modules; docs/jetson.md has the methods and their limits. As a node sensor, it
 * adds the rails to the CPU, to the system, and on Thor to the GPU that NVML gives.
 */
#include <errno.h>
#include <string.h>

#include "sources/jetson/gpu.h"
#include "sources/jetson/rails.h"
#include "sources/node_sensor.h"

/* Drivers load late in a boot. Each part is looked for until it is found, and then is constant. */
struct jetson {
    atomic_uint cpu_count;
    atomic_int rail_error;
    atomic_bool has_rails;
    struct jetson_rails rails;
    atomic_bool has_gpu;
    struct gpu_identity identity;
    bool sees_all_clients;
    struct jetson_gpu gpu; /* only the GPU's thread touches it */
};

static bool is_present(struct os *os)
{
    return os_exists(os, "/sys/bus/platform/drivers/gk20a") || os_exists(os, THOR_CLOCK) ||
           os_exists(os, "/etc/nv_tegra_release");
}

/* The displays and video engines have DRM nodes, and NVML shows an nvgpu with no readings. */
static bool replaces(const struct erg_values *facts)
{
    const char *driver = values_text(facts, METRIC_DRIVER), *name = values_text(facts, METRIC_NAME);
    if (!driver || values_has(facts, METRIC_PCI_VENDOR_ID))
        return false;
    if (text_equal(driver, "nvidia"))
        return !name || strstr(name, "(nvgpu)");
    return text_lists("drm tegra_udrm nv_platform", ' ', driver);
}

static const struct jetson_board *board_of(const struct jetson *jetson)
{
    static const struct jetson_board without_rails = {0};
    return jetson->has_rails ? jetson->rails.board : &without_rails;
}

static const char *gpu_id(const struct jetson *jetson)
{
    const char *address = jetson->identity.address.text;
    return *address ? address : jetson_gpu_id(board_of(jetson));
}

static void add_gpu(const struct jetson *jetson, struct scan *scan)
{
    const char *id = gpu_id(jetson);
    bool has_nvidias_driver = *jetson->identity.address.text;
    struct found_device found = {.id = id,
                                 .kind = "gpu",
                                 .rank = RANK_GPU,
                                 .traits = (jetson->sees_all_clients ? 0 : TRAIT_USERS_UNKNOWN) |
                                           (has_nvidias_driver ? TRAIT_KNOWN_TO_DCGM : 0),
                                 .detail = id,
                                 .detail_size = strlen(id) + 1};
    struct erg_values *facts = scan_add_device(scan, &found);
    if (!facts)
        return;
    jetson_describe_gpu(board_of(jetson), jetson->identity.chip, jetson->cpu_count, facts);
    values_set_text(facts, METRIC_DRIVER, has_nvidias_driver ? "nvidia" : "nvgpu");
}

static void scan_source(void *opaque, struct scan *scan)
{
    struct jetson *jetson = opaque;
    if (!jetson->cpu_count)
        jetson->cpu_count = host_count_packages(scan->os);
    if (!jetson->has_rails) {
        jetson->rail_error = rails_find(&jetson->rails, scan->os);
        jetson->has_rails = !jetson->rail_error;
    }
    if (!jetson->has_gpu && jetson_gpu_find(&jetson->identity, scan->os)) {
        jetson->sees_all_clients = jetson_clients_are_all_listed(scan->os);
        jetson->has_gpu = true;
    }
    struct missing_reading no_gpu = {.title = "a Jetson's GPU",
                                     .cause = "/sys/class/devfreq shows no clock of nvgpu's",
                                     .explains_no_gpu = true};
    if (jetson->has_gpu)
        add_gpu(jetson, scan);
    else
        missing_add(&scan->missing, &scan->arena, &no_gpu);
    if (jetson->has_rails) {
        node_sensor_add_device(scan, "cpu0", "cpu", "CPU");
        node_sensor_add_device(scan, "system", "system", "System");
    }
}

/* The other sources know nothing of rails, so their causes for a lack of power are wrong. */
static void drop_causes_of_no_power(struct reading *reading)
{
    ARRAY_KEEP(const struct missing_reading, missing, &reading->missing,
               missing->metric != METRIC_DOMAIN_POWER || missing->label);
}

static void explain_no_rail(const struct jetson *jetson, struct reading *reading)
{
    const struct jetson_board *board = board_of(jetson);
    const char *cause = "the module has no INA3221, or its driver is not loaded";
    if (board->gpu_company == WITH_CPU)
        cause = "the CPU shares a rail with the GPU, and 'gpu+cpu' has the power of both";
    else if (board->gpu_rail)
        cause = "one rail feeds all of the CPU, and 'cpu0' has its power";
    else if (jetson->has_rails)
        cause = "ergtop does not know what this board's rails feed; 'system' shows each of them";
    if (jetson->rail_error && jetson->rail_error != -ENOENT)
        sensor_put_failure(reading, METRIC_POWER, NULL, "/sys/bus/i2c/drivers/ina3221*",
                           jetson->rail_error);
    else
        reading_put_cause(reading, METRIC_POWER, NULL, cause);
}

static void read_power(const struct jetson *jetson, struct os *os, enum device_kind kind,
                       struct reading *reading)
{
    const char *own = jetson_rails_of(board_of(jetson), kind);
    /* Where Thor's NVML gives a power, it is too seldom to follow a command. */
    ARRAY_EACH(struct raw_energy, energy, &reading->energies)
        energy->part = own ? PART_DETAIL : energy->part;
    reading->energy_due_ns = 0;
    reading->epoch = 0; /* a rail is measured whether or not the GPU sleeps */
    if (jetson->has_rails)
        rails_read(&jetson->rails, os, kind, reading);
    if (!own)
        explain_no_rail(jetson, reading);
    else if (kind == DEVICE_KIND_SYSTEM)
        reading_put_cause(reading, METRIC_POWER, NULL,
                          arena_format(&reading->arena, "it needs a reading of %s", own));
}

static void read_device(void *opaque, const struct read_request *request, struct reading *reading)
{
    struct jetson *jetson = opaque;
    const char *id = request->detail;
    if (jetson->has_gpu && text_equal(id, gpu_id(jetson))) {
        read_power(jetson, request->os, DEVICE_KIND_GPU, reading);
        jetson_gpu_read(&jetson->gpu, &jetson->identity, request, reading);
    } else if (text_equal(id, "system")) {
        read_power(jetson, request->os, DEVICE_KIND_SYSTEM, reading);
    } else if (text_equal(id, "cpu0")) {
        drop_causes_of_no_power(reading);
        read_power(jetson, request->os, DEVICE_KIND_CPU, reading);
        jetson_describe_cpu(board_of(jetson), jetson->cpu_count, &reading->values);
    } else if (text_after(id, "cpu")) {
        drop_causes_of_no_power(reading);
        explain_no_rail(jetson, reading);
    }
}

static void close_source(void *opaque)
{
    jetson_gpu_release(&((struct jetson *)opaque)->gpu);
}

const struct source JETSON_SOURCE = {
    .name = "jetson",
    .size = sizeof(struct jetson),
    .is_node_sensor = true,
    .adds_to_gpus = true,
    .is_default = is_present,
    .replaces = replaces,
    .scan = scan_source,
    .close = close_source,
    .read_device = read_device,
};
