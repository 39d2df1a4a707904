/* Starting and ending a session, finding the cards, and who they are. */
#include <stdlib.h>
#include <strings.h>

#include "sim/nvidia/internal.h"

static const int64_t RESUME_NS = 2 * NS_PER_S;

/* A session wakes every card, and lets none sleep while it lasts. */
static bool wake_cards(struct sim_nvidia *driver)
{
    bool has_woken = false;
    ARRAY_EACH(struct sim_nvidia_card *const, card, &driver->cards) {
        has_woken |= (*card)->gpu->asleep;
        (*card)->gpu->is_held_awake = true;
        sim_touch(driver->sim, (*card)->gpu);
    }
    return has_woken;
}

static int nvmlInit_v2(void)
{
    struct call call;
    bool has_woken = false;
    bool may_answer = sim_nvml_begin(&call, __func__, WITHOUT_SESSION, NULL, true);
    struct sim_nvidia *driver = call.driver;
    if (may_answer &&
        sim_nvml_require(&call, driver->is_loaded && driver->cards.count, NV_DRIVER_NOT_LOADED) &&
        sim_nvml_require(&call, !driver->denies_access, NV_NO_PERMISSION) &&
        sim_nvml_require(&call, text_equal(driver->module_version, driver->library_version),
                         NV_LIB_RM_VERSION_MISMATCH)) {
        driver->init_count++;
        has_woken = wake_cards(driver);
    }
    int result = sim_nvml_end(&call);
    if (has_woken)
        sim_nvml_take_time(driver, RESUME_NS);
    return result;
}

static void release_cards(struct sim_nvidia *driver)
{
    driver->is_session_stale = false;
    ARRAY_EACH(struct sim_nvidia_card *const, place, &driver->cards) {
        struct sim_nvidia_card *card = *place;
        card->gpu->is_held_awake = card->handle.is_valid = false;
        for (int slot = 0; slot < SIM_NVIDIA_SLICES; slot++)
            card->slices[slot].handle.is_valid = false;
    }
    ARRAY_EACH(struct nvml_event_set *const, set, &driver->event_sets) {
        for (int card = 0; card < SIM_NVIDIA_CARDS; card++)
            (*set)->is_registered[card] = false;
    }
}

static int nvmlShutdown(void)
{
    struct call call;
    if (sim_nvml_begin(&call, __func__, WITHOUT_SESSION, NULL, true) &&
        sim_nvml_require(&call, call.driver->init_count > 0, NV_UNINITIALIZED) &&
        --call.driver->init_count == 0)
        release_cards(call.driver);
    return sim_nvml_end(&call);
}

/* The stub prints its warning from every other function, and returns it from this one. */
static const char *nvmlErrorString(int result)
{
    struct call call;
    sim_nvml_begin(&call, __func__, WITHOUT_SESSION, NULL, true);
    bool is_stub = call.driver->library == SIM_NVML_STUB;
    sim_nvml_end(&call);
    if (is_stub)
        return "WARNING: this libnvidia-ml.so is a stub library, meant only for linking.\n";
    return result == NV_SUCCESS ? "Success" : "Simulated Error";
}

static int nvmlSystemGetDriverVersion(char *out, unsigned size)
{
    struct call call;
    if (sim_nvml_begin(&call, __func__, ON_SYSTEM, NULL, out))
        sim_nvml_give_text(&call, call.driver->module_version, out, size);
    return sim_nvml_end(&call);
}

/* CUDA's major version stands before the driver's own. */
static int nvmlSystemGetNVMLVersion(char *out, unsigned size)
{
    struct call call;
    if (sim_nvml_begin(&call, __func__, WITHOUT_SESSION, NULL, out)) {
        unsigned release = sim_nvidia_release(call.driver);
        int cuda = 11 + (release >= RELEASE(525, 0)) + (release >= RELEASE(580, 0));
        sim_nvml_give_text(&call, PATH("%d.%s", cuda, call.driver->library_version), out, size);
    }
    return sim_nvml_end(&call);
}

static int nvmlDeviceGetCount_v2(unsigned *count)
{
    struct call call;
    if (sim_nvml_begin(&call, __func__, ON_SYSTEM, NULL, count))
        *count = (unsigned)call.driver->cards.count;
    return sim_nvml_end(&call);
}

/* Getting a handle talks to the card, so it can hang like any query. */
static int end_lookup(struct call *call, nvml_device *device)
{
    struct sim_nvidia_card *card = call->card;
    if (card && device &&
        sim_nvml_require(call, !card->is_lost && card->gpu->is_present, NV_UNKNOWN) &&
        sim_nvml_require(call, !card->lookup_error, card->lookup_error)) {
        card->handle.is_valid = true;
        *device = &card->handle;
    }
    int result = sim_nvml_end(call);
    if (card)
        sim_nvml_wait_for_card(card);
    return result;
}

static int nvmlDeviceGetHandleByIndex_v2(unsigned index, nvml_device *device)
{
    struct call call;
    if (sim_nvml_begin(&call, __func__, ON_SYSTEM, NULL, device) &&
        sim_nvml_require(&call, index < call.driver->cards.count, NV_INVALID_ARGUMENT))
        call.card = call.driver->cards.items[index];
    return end_lookup(&call, device);
}

/* Under Hyper-V the kernel's domain can have 32 bits, of which NVML has been seen to keep 16. */
static void describe_bus(const struct sim_gpu *gpu, struct nv_pci_info *info)
{
    char *rest;
    *info = (struct nv_pci_info){0};
    info->domain = (unsigned)strtoul(gpu->address.text, &rest, 16) & 0xFFFF;
    info->bus = (unsigned)strtoul(rest + 1, &rest, 16);
    info->device = (unsigned)strtoul(rest + 1, &rest, 16);
    info->pci_device_id = gpu->model->device_id << 16 | gpu->model->vendor_id;
    info->pci_subsystem_id = 0x1020U << 16 | gpu->model->board_maker_id;
    text_format(info->bus_id_legacy, sizeof info->bus_id_legacy, "%04X:%02X:%02X.0", info->domain,
                info->bus, info->device);
    text_format(info->bus_id, sizeof info->bus_id, "%08X:%02X:%02X.0", info->domain, info->bus,
                info->device);
}

static int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, nvml_device *device)
{
    struct call call;
    if (sim_nvml_begin(&call, __func__, ON_SYSTEM, NULL, bus_id && device)) {
        ARRAY_EACH(struct sim_nvidia_card *const, card, &call.driver->cards) {
            struct nv_pci_info info;
            describe_bus((*card)->gpu, &info);
            if (strcasecmp(bus_id, info.bus_id_legacy) == 0 || strcasecmp(bus_id, info.bus_id) == 0)
                call.card = *card;
        }
        sim_nvml_require(&call, call.card, NV_NOT_FOUND);
    }
    return end_lookup(&call, device);
}

static int nvmlDeviceGetName(nvml_device device, char *out, unsigned size)
{
    struct call call;
    if (sim_nvml_begin_on(&call, __func__, ON_CARD_OR_SLICE, device, out)) {
        const char *name = call.card->board.name;
        struct short_text text = call.slice ? short_text("%s MIG %s", name, call.slice->profile)
                                            : short_text("%s", name);
        sim_nvml_give_text(&call, text.text, out, size);
    }
    return sim_nvml_end(&call);
}

static int nvmlDeviceGetUUID(nvml_device device, char *out, unsigned size)
{
    struct call call;
    if (sim_nvml_begin_on(&call, __func__, ON_CARD_OR_SLICE, device, out)) {
        struct short_text text =
            short_text("%s-5ee0%02x%02x-7a11-4c3d-9b2f-c0ffee15600d", call.slice ? "MIG" : "GPU",
                       call.card->gpu->card, call.slice ? call.slice->gpu_instance : 0);
        sim_nvml_give_text(&call, text.text, out, size);
    }
    return sim_nvml_end(&call);
}

static int nvmlDeviceGetPciInfo_v3(nvml_device device, struct nv_pci_info *info)
{
    struct call call;
    if (sim_nvml_begin_on(&call, __func__, ON_CARD, device, info))
        describe_bus(call.card->gpu, info);
    return sim_nvml_end(&call);
}

static int nvmlDeviceGetArchitecture(nvml_device device, unsigned *architecture)
{
    struct call call;
    if (sim_nvml_begin_on(&call, __func__, ON_CARD, device, architecture))
        *architecture = call.card->board.architecture;
    return sim_nvml_end(&call);
}

static int nvmlDeviceGetCudaComputeCapability(nvml_device device, int *major, int *minor)
{
    struct call call;
    if (sim_nvml_begin_on(&call, __func__, ON_CARD, device, major && minor)) {
        *major = call.card->board.capability[0];
        *minor = call.card->board.capability[1];
    }
    return sim_nvml_end(&call);
}

const struct sim_nvml_function SIM_NVML_SESSION[] = {
    EXPORT(nvmlInit_v2, 0),
    EXPORT(nvmlShutdown, 0),
    EXPORT(nvmlErrorString, 0),
    EXPORT(nvmlSystemGetDriverVersion, 0),
    EXPORT(nvmlSystemGetNVMLVersion, 0),
    EXPORT(nvmlDeviceGetCount_v2, 0),
    EXPORT(nvmlDeviceGetHandleByIndex_v2, 0),
    EXPORT(nvmlDeviceGetHandleByPciBusId_v2, 0),
    EXPORT(nvmlDeviceGetName, 0),
    EXPORT(nvmlDeviceGetUUID, 0),
    EXPORT(nvmlDeviceGetPciInfo_v3, 0),
    EXPORT(nvmlDeviceGetArchitecture, 0),
    EXPORT(nvmlDeviceGetCudaComputeCapability, 0),
    {0},
};
