#include "sources/jetson/gpu.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/duration.h"
#include "base/parse.h"
#include "sources/linux/memory.h"
#include "sources/linux/pci.h"

#define CLOCKS "/sys/class/devfreq"
#define ZONES "/sys/class/thermal"

enum {
    FULL_LOAD = 1000,
    POWERED_DOWN_MC = -256000
};

/* nvgpu powers an idle GPU down half a second after its last use, which a read of the load is. */
static const int64_t IDLE_BEFORE_PAUSE_NS = NS_PER_S;
static const int64_t PAUSE_NS = 2 * NS_PER_S;

/* Other makers' GPUs are called "gpu" in the device tree too, so the driver decides. */
static const char *name_nvgpu_chip(struct os *os, const char *clock)
{
    static const char *const chips[][2] = {{"gm20b", "Jetson Nano/TX1"},
                                           {"gp10b", "Jetson TX2"},
                                           {"gv11b", "Jetson Xavier"},
                                           {"ga10b", "Jetson Orin"}};
    char uevent[1024], driver[OS_NAME_MAX];
    os_read_text(os, PATH("%s/device/uevent", clock), uevent, sizeof uevent);
    if (!find_line_text(uevent, "DRIVER=", driver, sizeof driver) ||
        !text_lists("gk20a nvgpu", ' ', driver))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(chips); i++) {
        if (strstr(uevent, chips[i][0]))
            return chips[i][1];
    }
    return "Jetson";
}

/* The clock lies below its PCI function, which has that address on every Thor so far. */
static struct os_name find_thors_address(struct os *os)
{
    struct os_name address = {"0000:01:00.0"};
    char path[OS_PATH_MAX];
    if (os->resolve(os, THOR_CLOCK, path) < 0)
        return address;
    for (char *cursor = path, *part; (part = text_next(&cursor, '/'));) {
        if (*pci_spell_address(part).text)
            address = pci_spell_address(part);
    }
    return address;
}

bool jetson_gpu_find(struct gpu_identity *identity, struct os *os)
{
    for (struct os_walk entry = os_walk(os, CLOCKS); os_walk_next(&entry);) {
        struct short_text clock = short_text(CLOCKS "/%s", entry.name);
        const char *chip = name_nvgpu_chip(os, clock.text);
        if (chip)
            *identity = (struct gpu_identity){chip, .clock = clock};
        else if (text_equal(clock.text, THOR_CLOCK))
            *identity = (struct gpu_identity){"Jetson Thor", clock, find_thors_address(os)};
    }
    return identity->chip;
}

static void probe(struct jetson_gpu *gpu, const struct gpu_identity *identity, struct os *os)
{
    static const struct sensor clocks[] = {
        {"graphics", "cur_freq", METRIC_FREQUENCY, .scale = 1},
        {"graphics", "min_freq", METRIC_FREQUENCY_MIN, .scale = 1, .refresh_ns = REFRESH_SELDOM},
        {"graphics", "max_freq", METRIC_FREQUENCY_MAX, .scale = 1, .refresh_ns = REFRESH_SELDOM}};
    gpu->is_probed = true;
    sensors_add_files(&gpu->sensors, os, identity->clock.text, clocks, COUNT_OF(clocks));
    for (struct os_walk zone = os_walk(os, ZONES); os_walk_next(&zone);) {
        char type[OS_NAME_MAX];
        if (text_after(zone.name, "thermal_zone") &&
            os_read_line(os, PATH(ZONES "/%s/type", zone.name), type, sizeof type) == 0 &&
            strncasecmp(type, "gpu", 3) == 0)
            gpu->temperature_path = short_text(ZONES "/%s/temp", zone.name);
    }
}

static void read_temperature(struct os *os, const char *path, struct reading *reading)
{
    int64_t millidegrees;
    int error = os_read_i64(os, path, &millidegrees);
    if (error == -EAGAIN || (!error && millidegrees <= POWERED_DOWN_MC))
        reading_put_cause(reading, METRIC_TEMPERATURE, "gpu", "the GPU is powered down");
    else if (error)
        sensor_put_failure(reading, METRIC_TEMPERATURE, "gpu", path, error);
    else
        reading_put(reading, METRIC_TEMPERATURE, "gpu", (double)millidegrees / 1000);
}

/* Reads between samples stop for a while if they alone may be keeping the GPU powered. */
static void plan_pause(struct gpu_load *load, struct os *os, const char *clock, int64_t now_ns)
{
    if (now_ns - load->busy_ns < IDLE_BEFORE_PAUSE_NS || now_ns < load->paused_until_ns)
        return;
    load->busy_ns = now_ns;
    if (os_file_says(os, PATH("%s/device/railgate_enable", clock), "1") &&
        !os_file_says(os, PATH("%s/device/power/runtime_status", clock), "suspended")) {
        load->paused_until_ns = now_ns + PAUSE_NS;
        load->busy_ns = load->paused_until_ns - IDLE_BEFORE_PAUSE_NS / 2;
    }
}

/* The driver's figure is of a few milliseconds, so it is also read between samples. */
static void read_load(struct gpu_load *load, const char *clock, const struct read_request *request,
                      struct reading *reading)
{
    int64_t now_ns = reading->time_ns;
    if (request->energy_only && now_ns < load->paused_until_ns)
        return;
    uint64_t permille;
    struct short_text path = short_text("%s/device/load", clock);
    int error = os_read_u64(request->os, path.text, &permille);
    if (error || permille > FULL_LOAD) {
        sensor_put_failure(reading, METRIC_BUSY, NULL, path.text, error ? error : -EBADMSG);
        return;
    }
    uint64_t span_us = load->sum.time_ns ? (uint64_t)((now_ns - load->sum.time_ns) / NS_PER_US) : 1;
    load->sum = (struct raw_counter){METRIC_BUSY, .count = load->sum.count + permille * span_us,
                                     .clock = load->sum.clock + FULL_LOAD * span_us,
                                     .time_ns = now_ns, .scale = 1};
    reading_put_counter(reading, &reading->counters, &load->sum);
    if (permille || !load->busy_ns)
        *load = (struct gpu_load){load->sum, .busy_ns = now_ns};
    plan_pause(load, request->os, clock, now_ns);
}

/* An NVML that tells its memory makes it look like a card. */
static void complete_thor(struct reading *reading)
{
    values_set_text(&reading->values, METRIC_FORM, "integrated");
    if (!values_has(&reading->values, METRIC_BUSY))
        reading_put_missing(
            reading,
            &(struct missing_reading){
                METRIC_BUSY, .cause = "only NVML gives Thor's load and processes",
                .remedy = "install libnvidia-ml.so.1; in a container, use --runtime nvidia"});
}

void jetson_gpu_read(struct jetson_gpu *gpu, const struct gpu_identity *identity,
                     const struct read_request *request, struct reading *reading)
{
    struct os *os = request->os;
    bool has_nvgpu = !*identity->address.text;
    if (!gpu->is_probed)
        probe(gpu, identity, os);
    if (has_nvgpu)
        read_load(&gpu->load, identity->clock.text, request, reading);
    if (request->energy_only || reading->state != STATE_ACTIVE)
        return;
    sensors_read(&gpu->sensors, os, false, reading);
    if (*gpu->temperature_path.text)
        read_temperature(os, gpu->temperature_path.text, reading);
    if (!has_nvgpu) {
        complete_thor(reading);
        return;
    }
    struct main_memory memory;
    main_memory_read(os, &memory);
    values_set(&reading->values, METRIC_MEMORY_TOTAL, "system", memory.total_bytes);
    values_set(&reading->values, METRIC_MEMORY_IS_SHARED, NULL, true);
    jetson_clients_read(&gpu->clients, request, reading);
}

void jetson_gpu_release(struct jetson_gpu *gpu)
{
    arena_release(&gpu->sensors.arena);
    jetson_clients_release(&gpu->clients);
}
