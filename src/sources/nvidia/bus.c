#include "sources/nvidia/bus.h"

#include <stdlib.h>
#include <string.h>

#include "sources/linux/pci.h"
#include "sources/nvidia/library.h"

enum {
    NVIDIA_VENDOR_ID = 0x10DE,
    DISPLAY_CLASS = 0x03
};

static const char BOUND_FUNCTIONS[] = "/sys/bus/pci/drivers/nvidia";
static const char ALL_FUNCTIONS[] = "/sys/bus/pci/devices";

static void add_drm_nodes(struct os *os, struct nv_function_on_bus *gpu)
{
    for (struct os_walk entry = os_walk(os, PATH("%s/drm", gpu->path.text));
         os_walk_next(&entry);) {
        if (text_after(entry.name, "card") || text_after(entry.name, "renderD"))
            values_add_word(&gpu->facts, METRIC_NODES, NULL, entry.name);
    }
}

static void add_gpu(struct nv_bus *bus, const char *name)
{
    struct nv_function_on_bus gpu = {.address = pci_spell_address(name),
                                     .facts.arena = &bus->arena};
    if (!*gpu.address.text ||
        bus->os->resolve(bus->os, PATH("%s/%s", BOUND_FUNCTIONS, name), gpu.path.text) < 0)
        return;
    struct pci_function function;
    pci_describe(bus->os, gpu.path.text, &function, &gpu.facts);
    add_drm_nodes(bus->os, &gpu);
    ARENA_APPEND(&bus->arena, &bus->gpus, &gpu);
}

static bool is_nvidia_gpu(struct os *os, const char *address)
{
    uint64_t vendor, class_code;
    return os_read_hex(os, PATH("%s/%s/vendor", ALL_FUNCTIONS, address), &vendor) == 0 &&
           vendor == NVIDIA_VENDOR_ID &&
           os_read_hex(os, PATH("%s/%s/class", ALL_FUNCTIONS, address), &class_code) == 0 &&
           class_code >> 16 == DISPLAY_CLASS;
}

static void explain_absence(struct nv_bus *bus)
{
    bus->absence = (struct missing_reading){.title = "an NVIDIA GPU",
                                            .cause = "no GPU of NVIDIA's is on the PCI bus",
                                            .explains_no_gpu = true};
    os_names names = os_list_names(bus->os, ALL_FUNCTIONS);
    ARRAY_EACH(const struct os_name, name, &names) {
        if (!is_nvidia_gpu(bus->os, name->text))
            continue;
        char link[OS_PATH_MAX];
        bool is_taken =
            bus->os->resolve(bus->os, PATH("%s/%s/driver", ALL_FUNCTIONS, name->text), link) >= 0;
        bus->absence = (struct missing_reading){
            .title = "NVIDIA's readings",
            .cause = arena_format(&bus->arena, "no driver: the GPU at %s %s%s", name->text,
                                  is_taken ? "is held by " : "has no kernel module",
                                  is_taken ? text_base_name(link) : ""),
            .remedy = "install NVIDIA's driver (nvidia-driver on Debian, 'ubuntu-drivers install' "
                      "on Ubuntu) and reboot; if it is installed, sudo modprobe nvidia"};
        break;
    }
    free(names.items);
}

static void fill(struct nv_bus *bus)
{
    arena_reset(&bus->arena);
    memset(&bus->gpus, 0, sizeof bus->gpus);
    for (struct os_walk entry = os_walk(bus->os, BOUND_FUNCTIONS); os_walk_next(&entry);)
        add_gpu(bus, entry.name);
    ARRAY_SORT(&bus->gpus, order_names);
    if (!bus->has_driver)
        explain_absence(bus);
}

/* A link that is made again has another inode. */
static void add_to_signature(void *signature, const char *name, uint64_t inode)
{
    *(uint64_t *)signature += strchr(name, ':') ? inode + 1 : 0;
}

bool nv_bus_refresh(struct nv_bus *bus)
{
    struct os *os = bus->os;
    int64_t now_ns = os->now_ns(os);
    if (bus->has_looked && !bus->has_driver && now_ns - bus->looked_ns < NV_RETRY_NS)
        return false;
    uint64_t signature = 0;
    os->list(os, BOUND_FUNCTIONS, add_to_signature, &signature);
    /* Sandboxes and WSL2 show the driver's node alone. */
    bool has_driver = signature || os_exists(os, "/dev/nvidiactl") || os_exists(os, "/dev/dxg");
    bool has_changed = !bus->has_looked || signature != bus->signature ||
                       has_driver != bus->has_driver || bus->arena.failed ||
                       (signature && !bus->gpus.count);
    bus->has_looked = true;
    bus->looked_ns = now_ns;
    bus->signature = signature;
    bus->has_driver = has_driver;
    if (has_changed)
        fill(bus);
    return has_changed;
}

const struct nv_function_on_bus *nv_bus_find(const struct nv_bus *bus, const char *address)
{
    static const size_t SHORT_LENGTH = sizeof "0000:00:00.0" - 1;
    const struct nv_function_on_bus *similar = NULL;
    size_t length = strlen(address);
    ARRAY_EACH(const struct nv_function_on_bus, gpu, &bus->gpus) {
        const char *own = gpu->address.text;
        if (text_equal(own, address))
            return gpu;
        if (length >= SHORT_LENGTH &&
            text_equal(own + strlen(own) - SHORT_LENGTH, address + length - SHORT_LENGTH))
            similar = gpu;
    }
    return similar;
}

bool nv_bus_is_all_asleep(const struct nv_bus *bus)
{
    ARRAY_EACH(const struct nv_function_on_bus, gpu, &bus->gpus) {
        struct reading reading = {0};
        runtime_pm_read(bus->os, gpu->path.text, 0, false, &reading);
        if (reading.state != STATE_ASLEEP)
            return false;
    }
    return bus->gpus.count > 0;
}
