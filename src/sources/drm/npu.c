/* The NPUs of Intel and AMD processors. */
#include <errno.h>

#include "base/parse.h"
#include "sources/drm/drivers.h"

/* Reading the busy time contends with job submission. This lets through one read a second. */
#define BUSY_TIME_REFRESH_NS (900 * NS_PER_MS)

#define TELEMETRY "/sys/class/intel_pmt"

enum {
    HIGHEST_NPU_W = 100,
    COUNTS_PER_JOULE = 1 << 14
};

/* The NPU's energy is in the package's telemetry, whose layout a GUID names. */
struct intel_npu {
    struct short_text telemetry; /* empty if there is none of a known layout */
    size_t energy_offset;
};

static size_t energy_offset_of(uint64_t guid)
{
    switch (guid) {
    case 0x130670B2: /* Meteor Lake */
    case 0x1306A0B2: /* Arrow Lake */
    case 0x1306A0B3:
    case 0x1306A0B4:
        return 0x628;
    case 0x3072005: /* Lunar Lake */
        return 0x5D0;
    case 0x3086000: /* Panther Lake */
        return 0x670;
    default:
        return 0;
    }
}

static void find_telemetry(struct os *os, struct intel_npu *npu)
{
    for (struct os_walk entry = os_walk(os, TELEMETRY); os_walk_next(&entry);) {
        uint64_t guid;
        if (text_after(entry.name, "telem") &&
            os_read_hex(os, PATH(TELEMETRY "/%s/guid", entry.name), &guid) == 0 &&
            energy_offset_of(guid))
            *npu = (struct intel_npu){short_text(TELEMETRY "/%s/telem", entry.name),
                                      energy_offset_of(guid)};
    }
}

static void read_intel_energy(struct drm_device *device, struct reading *reading)
{
    static const struct missing_reading no_telemetry = {
        .metric = METRIC_DOMAIN_POWER,
        .cause = TELEMETRY " has no telemetry of a known layout; the CPU package includes the NPU",
        .remedy = "from Meteor Lake to Panther Lake: sudo modprobe pmt_telemetry"};
    const struct intel_npu *npu = device->state;
    if (!npu->energy_offset) {
        reading_put_missing(reading, &no_telemetry);
        return;
    }
    uint8_t bytes[8];
    int length =
        device->os->read(device->os, npu->telemetry.text, npu->energy_offset, bytes, sizeof bytes);
    if (length != sizeof bytes) {
        sensor_put_failure(reading, METRIC_DOMAIN_POWER, NULL, npu->telemetry.text,
                           length < 0 ? length : -EBADMSG);
        return;
    }
    struct raw_energy energy = {.domain = "npu",
                                .time_ns = device->os->reading_ns(device->os),
                                .has_count = true,
                                .count = load_little_endian(bytes, 0, 4),
                                .joules_per_count = 1.0 / COUNTS_PER_JOULE,
                                .traits = {.wrap = UINT64_C(1) << 32,
                                           .most_per_s = HIGHEST_NPU_W * COUNTS_PER_JOULE,
                                           .may_stand_still = true}};
    reading_put_energy(reading, &energy);
}

static void probe_intel(struct drm_device *device)
{
    static const struct sensor files[] = {
        {NULL, "npu_busy_time_us", METRIC_BUSY, .scale = 1e3, .refresh_ns = BUSY_TIME_REFRESH_NS,
         .is_counter = true, .is_harmless = true},
        {"system", "npu_memory_utilization", METRIC_MEMORY_USED, .scale = 1, .is_harmless = true},
        {"npu", "npu_current_frequency_mhz", METRIC_FREQUENCY, .scale = 1e6},
        {"npu", "npu_max_frequency_mhz", METRIC_FREQUENCY_MAX, .scale = 1e6,
         .refresh_ns = REFRESH_NEVER},
    };
    sensors_add_files(&device->sensors, device->os, device->identity.path.text, files,
                      COUNT_OF(files));
    find_telemetry(device->os, device->state);
}

static const struct drm_expectation INTEL_EXPECTATIONS[] = {
    {METRIC_BUSY, ANY_FORM, "the driver has no npu_busy_time_us", "Linux 6.11 or later"},
    {METRIC_MEMORY_USED, ANY_FORM, "the driver has no npu_memory_utilization", "a newer kernel"},
    {0},
};

const struct drm_driver INTEL_NPU_DRIVER = {
    .name = "intel_vpu",
    .state_size = sizeof(struct intel_npu),
    .counts_energy_asleep = true,
    .expectations = INTEL_EXPECTATIONS,
    .probe = probe_intel,
    .read_energy = read_intel_energy,
};

static const struct drm_expectation AMD_EXPECTATIONS[] = {
    {METRIC_BUSY, ANY_FORM, "no client that could be read counts its engine time", NULL},
    {METRIC_DOMAIN_POWER, ANY_FORM, "this amdxdna has no hwmon; the APU's 'npu' domain may give it",
     NULL},
    {0},
};

const struct drm_driver AMD_NPU_DRIVER = {
    .name = "amdxdna",
    .sleep_delay_ns = 5 * NS_PER_S,
    .counts_client_time = true,
    .expectations = AMD_EXPECTATIONS,
};
