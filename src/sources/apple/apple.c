/*
 * Apple Silicon: the GPU, the ANE, the CPU and the system. docs/apple.md says what is read.
 * Everything is opened by the first scan. From then on each device's thread has its own parts.
 */
#include <stdlib.h>

#include "base/os/clock.h"
#include "base/os/worker.h"
#include "sources/apple/cores.h"
#include "sources/apple/energy.h"
#include "sources/apple/gpu.h"
#include "sources/apple/registry.h"
#include "sources/apple/scenario.h"
#include "sources/apple/system.h"
#include "sources/apple/thermal.h"

static const int64_t CLOSE_PATIENCE_NS = 250 * NS_PER_MS;

enum device_id {
    DEVICE_GPU,
    DEVICE_ANE,
    DEVICE_CPU,
    DEVICE_SYSTEM,
    DEVICE_COUNT
};

static const struct {
    char id[8];
    char kind[8];
    char name_suffix[8];
    enum device_rank rank;
    enum chip_part first_part; /* of those whose energy is the device's */
    enum chip_part last_part;
} DEVICES[DEVICE_COUNT] = {
    [DEVICE_GPU] = {"gpu0", "gpu", " GPU", RANK_GPU, CHIP_GPU, CHIP_GPU_SRAM},
    [DEVICE_ANE] = {"npu0", "npu", " ANE", RANK_NPU, CHIP_ANE, CHIP_ANE},
    [DEVICE_CPU] = {"cpu0", "cpu", "", RANK_CPU, CHIP_CPU, CHIP_DCS},
    [DEVICE_SYSTEM] = {"system", "system", .rank = RANK_SYSTEM},
};

struct apple {
    struct os *os; /* NULL until the first scan */
    bool is_open;
    struct arena arena;
    struct erg_values facts[DEVICE_COUNT]; /* empty if the Mac has no such device */
    struct apple_library library;
    struct chip_energy energy;
    struct cores cores;
    struct apple_gpu gpu;
    struct smc smc;
    struct thermal thermal;
    struct apple_system system;
    struct worker *lister; /* it frees all this, as it may be left behind in the SMC */
};

static void free_source(void *opaque)
{
    struct apple *apple = opaque;
    if (apple->is_open) {
        thermal_close(&apple->thermal);
        smc_close(&apple->smc);
        apple_gpu_close(&apple->gpu);
        report_close(&apple->cores.report);
        chip_energy_close(&apple->energy);
    }
    apple_library_close(&apple->library);
    arena_release(&apple->arena);
    os_release(apple->os);
    free(apple);
}

static void close_source(void *opaque)
{
    struct apple *apple = opaque;
    struct worker *lister = apple->lister;
    int64_t deadline_ns = clock_monotonic_ns() + CLOSE_PATIENCE_NS;
    if (!lister) {
        free_source(apple);
        return;
    }
    apple->thermal.is_cancelled = true;
    worker_wait(lister, deadline_ns, NULL);
    worker_dismiss(lister, deadline_ns);
}

static void list_sensors(void *opaque)
{
    struct apple *apple = opaque;
    thermal_list(&apple->thermal);
}

static void open_parts(struct apple *apple)
{
    struct power_manager manager = power_manager_open(&apple->library);
    apple->smc = smc_open(&apple->library);
    thermal_open(&apple->thermal, &apple->smc);
    apple_system_open(&apple->system, &apple->smc);
    chip_energy_open(&apple->energy, &apple->library);
    cores_open(&apple->cores, &manager);
    apple_gpu_open(&apple->gpu, &manager);
    power_manager_close(&manager);
    apple->is_open = true;
}

static bool has_device(const struct apple *apple, enum device_id id)
{
    if (id == DEVICE_GPU)
        return apple->gpu.accelerator || apple->gpu.report.subscription ||
               chip_energy_lists(&apple->energy, CHIP_GPU) ||
               chip_energy_lists(&apple->energy, CHIP_GPU_REPEATED);
    /* Every real chip has an ANE. Without its counter, the total must still own up to it. */
    return id != DEVICE_ANE || apple->gpu.accelerator ||
           chip_energy_lists(&apple->energy, CHIP_ANE);
}

static void describe(struct apple *apple, enum device_id id)
{
    struct erg_values *facts = &apple->facts[id];
    struct os_name name =
        sysctl_text(&apple->library, id == DEVICE_SYSTEM ? "hw.model" : "machdep.cpu.brand_string");
    facts->arena = &apple->arena;
    values_set_text(facts, METRIC_NAME,
                    PATH("%s%s", *name.text ? name.text : "Mac", DEVICES[id].name_suffix));
    values_set_text(facts, METRIC_VENDOR, "Apple");
    if (id == DEVICE_GPU)
        apple_gpu_describe(&apple->gpu, facts);
}

static void survey(struct apple *apple, struct os *os)
{
    apple->os = os_retain(os);
    if (!apple_library_open(&apple->library, apple->os))
        return;
    if (apple->os->save_reply)
        scenario_save(&apple->library);
    open_parts(apple);
    for (enum device_id id = 0; id < DEVICE_COUNT; id++) {
        if (has_device(apple, id))
            describe(apple, id);
    }
    if (worker_create(list_sensors, free_source, apple, &apple->lister) == 0)
        worker_start(apple->lister);
}

static void explain(const struct apple *apple, struct scan *scan)
{
    const struct buffer *missing = &apple->library.missing;
    struct missing_reading item = {
        .title = "Apple's functions",
        .cause = apple->is_open ? buffer_text(missing) : "this is no Mac",
        .remedy = apple->is_open ? "send the file of ergtop doctor --capture" : NULL};
    if (missing->length)
        missing_add(&scan->missing, &scan->arena, &item);
    item = (struct missing_reading){.title = "Apple's GPU",
                                    .cause = "there is no " ACCELERATOR_CLASS
                                             ", as in a virtual machine or on "
                                             "a Mac with an Intel CPU",
                                    .explains_no_gpu = true};
    if (apple->is_open)
        missing_add(&scan->missing, &scan->arena, &item);
}

static void scan_source(void *opaque, struct scan *scan)
{
    struct apple *apple = opaque;
    if (!apple->os)
        survey(apple, scan->os);
    scan->arena.failed = apple->arena.failed;
    for (enum device_id id = 0; id < DEVICE_COUNT; id++) {
        struct found_device found = {.id = DEVICES[id].id,
                                     .kind = DEVICES[id].kind,
                                     .facts = &apple->facts[id],
                                     .rank = DEVICES[id].rank,
                                     .traits = id == DEVICE_ANE ? TRAIT_USERS_UNKNOWN : 0,
                                     .detail = &id,
                                     .detail_size = sizeof id};
        if (found.facts->list.count)
            scan_add_device(scan, &found);
    }
    explain(apple, scan);
}

static void read_device(void *opaque, const struct read_request *request, struct reading *reading)
{
    struct apple *apple = opaque;
    enum device_id id = *(const enum device_id *)request->detail;
    if (id == DEVICE_SYSTEM)
        apple_system_read_power(&apple->system, reading);
    else
        chip_energy_read(&apple->energy, DEVICES[id].first_part, DEVICES[id].last_part, request,
                         reading);
    if (request->energy_only)
        return;
    if (id == DEVICE_GPU) {
        apple_gpu_read(&apple->gpu, request, reading);
        thermal_read(&apple->thermal, ZONE_GPU, reading);
    } else if (id == DEVICE_CPU) {
        cores_read(&apple->cores, reading);
        thermal_read(&apple->thermal, ZONE_CPU, reading);
    } else if (id == DEVICE_SYSTEM) {
        apple_system_read(&apple->system, reading);
    }
}

const struct source APPLE_SOURCE = {
    .name = "apple",
    .size = sizeof(struct apple),
    .frees_itself = true,
    .is_default = os_is_mac,
    .scan = scan_source,
    .close = close_source,
    .read_device = read_device,
};
