/*
 * ROCm's side of amdgpu. Its queues bypass the scheduler, so fdinfo shows none of their work. It
 * also tells how AMD devices belong together: KFD nodes, compute partitions, and the two dies of an
 * MI250.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/parse.h"
#include "sources/drm/discovery.h"
#include "sources/drm/drivers.h"

#define KFD_PROCESSES "/sys/class/kfd/kfd/proc"

/* Keeps the host's PIDs apart from a container's. */
enum {
    HOST_PID_BIT = 1 << 30
};

#define KFD_NODES "/sys/class/kfd/kfd/topology/nodes"

enum {
    MI250X = 0x7408,
    MI250 = 0x740C
};

/* A GPU, or one compute partition of it. */
struct kfd_node {
    uint32_t gpu_id;
    unsigned render_minor;
    unsigned partition;
    struct os_name address; /* of the GPU */
    double memory_bytes;    /* NaN if unknown */
};

typedef ARRAY(struct kfd_node) kfd_nodes;

static bool has_queue(struct os *os, int pid, uint32_t gpu_id)
{
    bool found = false;
    for (struct os_walk queue = os_walk(os, PATH(KFD_PROCESSES "/%d/queues", pid));
         os_walk_next(&queue);) {
        found =
            found || os_file_says(os, PATH(KFD_PROCESSES "/%d/queues/%s/gpuid", pid, queue.name),
                                  PATH("%u", gpu_id));
    }
    return found;
}

/* Marks the process's DRM clients, and gives the first of them with the VRAM that all have. */
static struct raw_client *mark_drm_clients(struct reading *reading, int pid, double *vram_bytes)
{
    struct raw_client *first = NULL;
    ARRAY_EACH(struct raw_client, client, &reading->clients) {
        if (values_get(&client->values, METRIC_PID, NULL) != pid)
            continue;
        first = first ? first : client;
        client->load_unknown = true;
        *vram_bytes += fmax(values_get(&client->values, METRIC_MEMORY_RESIDENT, "vram"), 0);
    }
    return first;
}

static struct raw_client *add_client(struct drm_device *device, int pid, struct reading *reading)
{
    bool is_foreign = device->os->foreign_pids;
    const struct owner *owner = is_foreign ? NULL : owners_confirm(&device->owners, pid);
    /* Under hidepid, KFD still tells of a process that /proc does not. */
    if (!owner && !is_foreign && !device->os->hides_processes)
        return NULL;
    uint64_t key = drm_client_key_of_process(is_foreign ? pid | HOST_PID_BIT : pid);
    struct raw_client *client = reading_add_client(reading, key);
    if (!client)
        return NULL;
    values_set(&client->values, is_foreign ? METRIC_HOST_PID : METRIC_PID, NULL, pid);
    client->excluded = device->owners.only_pid != 0;
    if (owner)
        owner_describe(owner, reading, client);
    return client;
}

static void read_process(struct drm_device *device, int pid, struct reading *reading)
{
    struct os *os = device->os;
    uint32_t gpu_id = device->identity.kfd_gpu_id;
    uint64_t kfd_bytes = 0;
    bool has_memory =
        os_read_u64(os, PATH(KFD_PROCESSES "/%d/vram_%u", pid, gpu_id), &kfd_bytes) == 0;
    /* A process that merely started ROCm has a file, of 0 bytes, for every GPU. */
    if (!kfd_bytes && !has_queue(os, pid, gpu_id))
        return;
    /* KFD holds the device awake for such a process, so a rest would only lose readings. */
    reading->sleep_delay_ns = 0;

    double drm_bytes = 0;
    struct raw_client *client = NULL;
    if (!os->foreign_pids && !(client = mark_drm_clients(reading, pid, &drm_bytes)))
        owners_meet(&device->owners, pid);
    if (!client && !(client = add_client(device, pid, reading)))
        return;
    client->load_unknown = true;
    /* fdinfo may count the same buffers, so the larger figure stands, not the sum. */
    if (has_memory && metric_is_plausible(METRIC_MEMORY_RESIDENT, (double)kfd_bytes))
        values_add(&client->values, METRIC_MEMORY_RESIDENT, "vram",
                   fmax((double)kfd_bytes - drm_bytes, 0));
}

/* In a container, any of our own clients may be the process that KFD knows by another number. */
static void doubt_all_loads(struct reading *reading)
{
    ARRAY_EACH(struct raw_client, client, &reading->clients)
        client->load_unknown = true;
}

void kfd_read_clients(struct drm_device *device, struct reading *reading)
{
    if (!device->identity.kfd_gpu_id)
        return;
    size_t drm_client_count = reading->clients.count;
    for (struct os_walk entry = os_walk(device->os, KFD_PROCESSES); os_walk_next(&entry);) {
        int pid = parse_numbered(entry.name, "", "");
        if (pid > 0)
            read_process(device, pid, reading);
    }
    if (device->os->foreign_pids && reading->clients.count > drm_client_count)
        doubt_all_loads(reading);
}

static bool read_node(struct os *os, const char *name, struct kfd_node *node)
{
    char properties[4096];
    uint64_t gpu_id, minor, location, domain = 0, bytes;
    if (os_read_u64(os, PATH(KFD_NODES "/%s/gpu_id", name), &gpu_id) != 0 || !gpu_id)
        return false;
    os_read_text(os, PATH(KFD_NODES "/%s/properties", name), properties, sizeof properties);
    if (!find_line_u64(properties, "drm_render_minor ", &minor) ||
        !find_line_u64(properties, "location_id ", &location))
        return false;
    find_line_u64(properties, "domain ", &domain);
    /* A partition's number takes the place of the PCI function, which is always 0 there. */
    *node = (struct kfd_node){
        .gpu_id = (uint32_t)gpu_id, .render_minor = (unsigned)minor, .partition = location & 7};
    text_format(node->address.text, sizeof node->address.text, "%04x:%02x:%02x.0", (unsigned)domain,
                (unsigned)(location >> 8 & 0xFF), (unsigned)(location >> 3 & 0x1F));

    os_read_text(os, PATH(KFD_NODES "/%s/mem_banks/0/properties", name), properties,
                 sizeof properties);
    node->memory_bytes = find_line_u64(properties, "size_in_bytes ", &bytes) ? (double)bytes : NAN;
    return true;
}

static kfd_nodes list_nodes(struct os *os)
{
    kfd_nodes nodes = {0};
    for (struct os_walk entry = os_walk(os, KFD_NODES); os_walk_next(&entry);) {
        struct kfd_node node;
        if (read_node(os, entry.name, &node))
            ARRAY_APPEND(&nodes, &node);
    }
    return nodes;
}

static bool is_partition(const struct drm_entry *entry)
{
    /* Spelled amdgpu_xcp_N or amdgpu_xcp.N, depending on the kernel. */
    return text_after(text_base_name(entry->identity.path.text), "amdgpu_xcp") != NULL;
}

static const struct kfd_node *find_node(const kfd_nodes *nodes, const struct drm_identity *identity)
{
    ARRAY_EACH(const struct kfd_node, node, nodes) {
        if (drm_has_node(identity, DRM_MAJOR, node->render_minor))
            return node;
        if (!node->partition && text_equal(node->address.text, identity->address.text))
            return node;
    }
    return NULL;
}

static const struct drm_entry *find_gpu(const struct drm_catalogue *catalogue, const char *address)
{
    ARRAY_EACH(const struct drm_entry, entry, &catalogue->entries) {
        if (text_equal(entry->identity.address.text, address))
            return entry;
    }
    return NULL;
}

static void describe_partition(struct drm_entry *entry, const struct drm_entry *gpu,
                               const struct kfd_node *node)
{
    struct erg_values *facts = &entry->facts;
    entry->identity.driver = &AMDGPU_DRIVER;
    entry->identity.is_part = true;
    entry->identity.integrated = gpu->identity.integrated;
    entry->identity.pci.physical_path = gpu->identity.path;
    values_set_text(facts, METRIC_ID, PATH("%s/xcp%u", node->address.text, node->partition));
    values_set_text(facts, METRIC_PART_OF, node->address.text);
    values_set_text(facts, METRIC_NAME, values_text(&gpu->facts, METRIC_NAME));
    values_set_text(facts, METRIC_DRIVER, AMDGPU_DRIVER.name);
    values_set(facts, METRIC_MEMORY_TOTAL, "vram", node->memory_bytes);
}

/* The driver makes a node for every partition that there could be; KFD has only those in use. */
static void attach_kfd_nodes(struct drm_catalogue *catalogue, const kfd_nodes *nodes)
{
    for (size_t i = catalogue->entries.count; i--;) {
        struct drm_entry *entry = &catalogue->entries.items[i];
        const struct kfd_node *node = find_node(nodes, &entry->identity);
        const struct drm_entry *gpu = node ? find_gpu(catalogue, node->address.text) : NULL;
        entry->identity.kfd_gpu_id = node ? node->gpu_id : 0;
        if (is_partition(entry) && gpu)
            describe_partition(entry, gpu, node);
        else if (is_partition(entry))
            ARRAY_REMOVE(&catalogue->entries, i);
    }
}

bool amdgpu_is_mi250_die(const struct drm_entry *entry)
{
    const struct pci_ids *ids = &entry->identity.pci.ids;
    return ids->vendor == PCI_VENDOR_AMD && (ids->device == MI250X || ids->device == MI250);
}

static size_t place_among_dies(const struct drm_catalogue *catalogue, const struct drm_entry *die)
{
    size_t place = 0;
    ARRAY_EACH(const struct drm_entry, other, &catalogue->entries)
        place += amdgpu_is_mi250_die(other) &&
                 strcmp(other->identity.address.text, die->identity.address.text) < 0;
    return place;
}

/* A package's dies are neighbours on the bus, and whichever has a sensor measures both. */
static void pair_dies(struct drm_catalogue *catalogue, struct drm_entry *die)
{
    size_t twin_place = place_among_dies(catalogue, die) ^ 1;
    ARRAY_EACH(const struct drm_entry, other, &catalogue->entries) {
        if (amdgpu_is_mi250_die(other) && place_among_dies(catalogue, other) == twin_place)
            values_add_word(&die->facts, METRIC_COVERS, NULL, other->identity.address.text);
    }
}

void amdgpu_relate_devices(struct drm_catalogue *catalogue)
{
    kfd_nodes nodes = list_nodes(catalogue->os);
    attach_kfd_nodes(catalogue, &nodes);
    free(nodes.items);
    ARRAY_EACH(struct drm_entry, entry, &catalogue->entries) {
        if (amdgpu_is_mi250_die(entry))
            pair_dies(catalogue, entry);
    }
}
