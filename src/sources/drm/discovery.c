#include "sources/drm/discovery.h"

#include <string.h>

#include "base/parse.h"
#include "sources/drm/drivers.h"

static const struct drm_expectation OTHER_EXPECTATIONS[] = {
    {METRIC_BUSY, ANY_FORM, "ergtop knows of no load figure that this driver gives", NULL},
    {METRIC_MEMORY_USED, ANY_FORM, "ergtop knows of no memory figure that this driver gives", NULL},
    {METRIC_DOMAIN_POWER, ANY_FORM, "the driver has no hwmon file for power or energy", NULL},
    {0},
};

/* nouveau and radeon wait 5 s, and their sensors wake the device. */
static const struct drm_driver OTHER_DRIVER = {
    .sleep_delay_ns = 5 * NS_PER_S,
    .expectations = OTHER_EXPECTATIONS,
};

static const char DRM_CLASS[] = "/sys/class/drm";
static const char ACCEL_CLASS[] = "/sys/class/accel";
static const char VFIO_CLASS[] = "/sys/class/vfio-dev";

/* A driver registers its sensors after its nodes, and repartitioning shows only in KFD. */
static const char *const WATCHED_DIRECTORIES[] = {
    DRM_CLASS, ACCEL_CLASS, VFIO_CLASS, "/sys/class/hwmon", "/sys/class/kfd/kfd/topology/nodes"};

/* Adapters that may have a render node, and yet report no load, memory or power. */
static const char DISPLAY_DRIVERS[] =
    "virtio-pci virtio-mmio virtio_gpu bochs bochs-drm qxl vmwgfx hyperv_drm simpledrm "
    "simple-framebuffer ast mgag200 vboxvideo cirrus cirrus-qemu vgem vkms evdi udl vc4-drm";

/* Never NULL: a driver that is not known here still gets hwmon, devfreq and its clients. */
static const struct drm_driver *drm_driver_find(const char *name)
{
    static const struct drm_driver *const drivers[] = {
        &I915_DRIVER,    &XE_DRIVER,  &AMDGPU_DRIVER,    &MSM_DRIVER,     &PANFROST_DRIVER,
        &PANTHOR_DRIVER, &V3D_DRIVER, &INTEL_NPU_DRIVER, &AMD_NPU_DRIVER, &RKNPU_DRIVER};
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        if (text_equal(name, drivers[i]->name) || text_lists(drivers[i]->aliases, ' ', name))
            return drivers[i];
    }
    return &OTHER_DRIVER;
}

/* An odd factor loses no bit of the name's hash. */
static uint64_t hash_of(const char *name, uint64_t number)
{
    return text_hash(name) * (2 * number + 1);
}

/* The inode tells a node that was removed and made again from the old one. */
static void add_to_signature(void *signature, const char *name, uint64_t inode)
{
    *(uint64_t *)signature += hash_of(name, inode);
}

static struct drm_entry *entry_for(struct drm_catalogue *catalogue, const char *device_link)
{
    struct short_text path;
    if (catalogue->os->resolve(catalogue->os, device_link, path.text) != OS_DIRECTORY)
        return NULL;
    ARRAY_EACH(struct drm_entry, entry, &catalogue->entries) {
        if (text_equal(entry->identity.path.text, path.text))
            return entry;
    }
    struct drm_entry *entry = ARENA_PUSH(&catalogue->arena, &catalogue->entries);
    if (entry) {
        entry->identity.path = path;
        entry->facts.arena = &catalogue->arena;
    }
    return entry;
}

/* -1 for a name that is no node's, such as a connector's. */
static int minor_of(const char *name)
{
    static const char *const prefixes[] = {"card", "renderD", "accel"};
    int minor = -1;
    for (size_t i = 0; i < COUNT_OF(prefixes) && minor < 0; i++)
        minor = parse_numbered(name, prefixes[i], "");
    return minor;
}

static void add_node(struct drm_catalogue *catalogue, const char *class_path, const char *name)
{
    bool is_accel = text_after(name, "accel");
    int minor = minor_of(name);
    struct drm_entry *entry =
        minor < 0 ? NULL : entry_for(catalogue, PATH("%s/%s/device", class_path, name));
    if (!entry || entry->identity.node_count == DRM_NODE_LIMIT)
        return;

    struct drm_identity *identity = &entry->identity;
    identity->nodes[identity->node_count++] =
        (struct drm_node){is_accel ? ACCEL_MAJOR : DRM_MAJOR, (unsigned)minor};
    values_add_word(&entry->facts, METRIC_NODES, NULL, name);
    /* Never the card node: whoever opens that first becomes the display's master. */
    if (text_after(name, "card"))
        identity->card_path = short_text("%s/%s", class_path, name);
    else
        identity->node_path = short_text("/dev/%s/%s", is_accel ? "accel" : "dri", name);
    identity->is_npu |= is_accel;
}

static void add_nodes(struct drm_catalogue *catalogue, const char *class_path)
{
    for (struct os_walk entry = os_walk(catalogue->os, class_path); os_walk_next(&entry);)
        add_node(catalogue, class_path, entry.name);
}

/* A virtual function that a virtual machine has shows no DRM node here. */
static void add_vfio_functions(struct drm_catalogue *catalogue)
{
    for (struct os_walk entry = os_walk(catalogue->os, VFIO_CLASS); os_walk_next(&entry);) {
        struct short_text device = short_text("%s/%s/device", VFIO_CLASS, entry.name);
        if (os_exists(catalogue->os, PATH("%s/physfn/drm", device.text)))
            entry_for(catalogue, device.text);
    }
}

static struct os_name read_driver_name(struct os *os, const char *path, const char *uevent)
{
    struct os_name name = {""};
    char link[OS_PATH_MAX];
    if (!find_line_text(uevent, "DRIVER=", name.text, sizeof name.text) &&
        os->resolve(os, PATH("%s/driver", path), link) >= 0)
        text_copy(name.text, sizeof name.text, text_base_name(link));
    return name;
}

static void describe_pci_device(struct os *os, struct drm_entry *entry)
{
    struct drm_identity *identity = &entry->identity;
    pci_describe(os, identity->path.text, &identity->pci, &entry->facts);
    identity->is_part = values_has(&entry->facts, METRIC_PART_OF);
    identity->integrated = identity->is_npu && identity->driver->name;
    if (!identity->node_count)
        values_set_text(&entry->facts, METRIC_SRIOV_ROLE, "vfio");
}

static void describe_platform_device(const char *uevent, struct drm_entry *entry)
{
    struct drm_identity *identity = &entry->identity;
    char compatible[OS_NAME_MAX];
    bool has_name = find_line_text(uevent, "OF_COMPATIBLE_0=", compatible, sizeof compatible);
    values_set_text(&entry->facts, METRIC_NAME,
                    has_name ? compatible : text_base_name(identity->path.text));
    identity->pci = (struct pci_function){
        .ids.vendor = PCI_UNKNOWN, .sriov_function = PCI_UNKNOWN, .physical_path = identity->path};
    identity->integrated = true;
}

static bool is_display_only(struct os *os, const struct drm_identity *identity, const char *driver)
{
    if (text_lists(DISPLAY_DRIVERS, ' ', *driver ? driver : text_base_name(identity->path.text)))
        return true;
    return !identity->driver->name && !*identity->node_path.text && identity->node_count &&
           !os_exists(os, PATH("%s/hwmon", identity->path.text));
}

static void describe(struct os *os, struct drm_entry *entry)
{
    struct drm_identity *identity = &entry->identity;
    const char *directory_name = text_base_name(identity->path.text);
    char uevent[2048];
    os_read_text(os, PATH("%s/uevent", identity->path.text), uevent, sizeof uevent);
    struct os_name driver = read_driver_name(os, identity->path.text, uevent);
    identity->driver = drm_driver_find(driver.text);

    struct os_name *address = &identity->address;
    if (!find_line_text(uevent, "PCI_SLOT_NAME=", address->text, sizeof address->text) ||
        !*pci_spell_address(address->text).text)
        text_copy(address->text, sizeof address->text, directory_name);
    *address = pci_spell_address(address->text);
    values_set_text(&entry->facts, METRIC_ID, *address->text ? address->text : directory_name);
    values_set_text(&entry->facts, METRIC_DRIVER, *driver.text ? driver.text : NULL);
    if (*address->text)
        describe_pci_device(os, entry);
    else
        describe_platform_device(uevent, entry);

    if (identity->driver->describe)
        identity->driver->describe(os, identity, &entry->facts);
    values_set_text(&entry->facts, METRIC_KIND, identity->is_npu ? "npu" : "gpu");
    entry->rank = identity->is_npu ? RANK_NPU : RANK_GPU;
    if (is_display_only(os, identity, driver.text))
        entry->rank = RANK_DISPLAY;
}

static void finish_entry(struct os *os, struct drm_entry *entry)
{
    const struct drm_identity *identity = &entry->identity;
    if (entry->rank == RANK_DISPLAY) {
        values_set(&entry->facts, METRIC_DISPLAY_ONLY, NULL, true);
    } else {
        if (!identity->form_is_unknown)
            values_set_text(&entry->facts, METRIC_FORM,
                            identity->integrated ? "integrated" : "discrete");
        if (identity->integrated && !identity->is_part)
            values_set_text(&entry->facts, METRIC_PART_OF,
                            pci_find_package(os, identity->path.text).text);
    }
    static const char *const own_directories[] = {"drm", "accel", "hwmon"};
    entry->generation = hash_of(identity->path.text, identity->kfd_gpu_id + identity->node_count +
                                                         identity->pci.virtual_count);
    for (size_t i = 0; i < COUNT_OF(own_directories); i++)
        os->list(os, PATH("%s/%s", identity->path.text, own_directories[i]), add_to_signature,
                 &entry->generation);
}

static void fill(struct drm_catalogue *catalogue)
{
    arena_reset(&catalogue->arena);
    memset(&catalogue->entries, 0, sizeof catalogue->entries);
    add_nodes(catalogue, DRM_CLASS);
    add_nodes(catalogue, ACCEL_CLASS);
    add_vfio_functions(catalogue);
    ARRAY_EACH(struct drm_entry, entry, &catalogue->entries)
        describe(catalogue->os, entry);
    if (!catalogue->arena.failed)
        amdgpu_relate_devices(catalogue);
    ARRAY_EACH(struct drm_entry, entry, &catalogue->entries)
        finish_entry(catalogue->os, entry);
}

struct glance {
    uint64_t signature;
    size_t node_count;
};

static void add_to_glance(void *context, const char *name, uint64_t inode)
{
    struct glance *glance = context;
    add_to_signature(&glance->signature, name, inode);
    glance->node_count += minor_of(name) >= 0;
}

void drm_catalogue_refresh(struct drm_catalogue *catalogue)
{
    struct glance glance = {0};
    for (size_t i = 0; i < COUNT_OF(WATCHED_DIRECTORIES); i++)
        catalogue->os->list(catalogue->os, WATCHED_DIRECTORIES[i], add_to_glance, &glance);
    bool has_changed = !catalogue->is_filled || glance.signature != catalogue->signature;
    if (!has_changed && !catalogue->needs_second_look)
        return;
    fill(catalogue);
    size_t node_count = 0;
    ARRAY_EACH(const struct drm_entry, entry, &catalogue->entries)
        node_count += entry->identity.node_count;
    catalogue->needs_second_look = has_changed && node_count < glance.node_count;
    catalogue->signature = glance.signature;
    catalogue->is_filled = !catalogue->arena.failed;
}
