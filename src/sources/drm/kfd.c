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

struct kfd_process {
    int pid;      /* the host's */
    double bytes; /* NaN if unknown */
    bool is_joined;
};

typedef ARRAY(struct kfd_process) kfd_processes;

/* Of KFD's figure, in fdinfo: a process may allocate between the two reads. */
static const double LEAST_SHARE_SEEN = 0.9;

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

/* A buffer that was evicted is still in the total, and KFD still counts it. */
static double held_bytes(const struct raw_client *client, const char *pool)
{
    return fmax(fmax(values_get(&client->values, METRIC_MEMORY_RESIDENT, pool),
                     values_get(&client->values, METRIC_MEMORY_TOTAL, pool)),
                0);
}

/* KFD counts what was asked for as VRAM, and on an APU the kernel may put that in GTT. */
static double comparable_bytes(const struct drm_device *device, const struct raw_client *client)
{
    return held_bytes(client, "vram") +
           (device->identity.integrated ? held_bytes(client, "gtt") : 0);
}

/* Linux 6.12 does so on every APU; later ones where VRAM is the smaller pool. */
static const char *pool_of(const struct drm_device *device, const struct reading *reading,
                           double bytes)
{
    const struct erg_values *values = &reading->values;
    bool fits_vram = bytes <= values_get(values, METRIC_MEMORY_USED, "vram") &&
                     values_get(values, METRIC_MEMORY_TOTAL, "vram") >=
                         values_get(values, METRIC_MEMORY_TOTAL, "gtt");
    return device->identity.integrated && !fits_vram ? "gtt" : "vram";
}

/* fdinfo may count the same buffers, so the larger figure stands, not the sum. */
static void add_memory(const struct drm_device *device, const struct kfd_process *process,
                       double drm_bytes, const struct reading *reading, struct raw_client *client)
{
    client->load_unknown = true;
    if (metric_is_plausible(METRIC_MEMORY_RESIDENT, process->bytes))
        values_add(&client->values, METRIC_MEMORY_RESIDENT,
                   pool_of(device, reading, process->bytes), fmax(process->bytes - drm_bytes, 0));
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

static void join_by_pid(struct drm_device *device, const struct kfd_process *process,
                        struct reading *reading)
{
    struct raw_client *first = NULL;
    double drm_bytes = 0;
    ARRAY_EACH(struct raw_client, client, &reading->clients) {
        if (values_get(&client->values, METRIC_PID, NULL) != process->pid)
            continue;
        first = first ? first : client;
        client->load_unknown = true;
        drm_bytes += comparable_bytes(device, client);
    }
    if (!first) {
        owners_meet(&device->owners, process->pid);
        first = add_client(device, process->pid, reading);
    }
    if (first)
        add_memory(device, process, drm_bytes, reading, first);
}

/* The clients of fdinfo, in a container. They come first among the reading's. */
struct locals {
    size_t count;
    const uint64_t *pasids;
    bool *are_claimed;
    double repeated_bytes; /* that both count, beyond what is matched so far; NaN if unknown */
};

/* Takes the smallest client that holds about as much. A process has one for ROCm on each GPU. */
static bool claim_by_size(const struct drm_device *device, struct locals *locals,
                          const struct reading *reading, double kfd_bytes)
{
    bool *best = NULL;
    double best_bytes = INFINITY;
    for (size_t i = 0; i < locals->count; i++) {
        double bytes = comparable_bytes(device, &reading->clients.items[i]);
        if (!locals->are_claimed[i] && bytes >= LEAST_SHARE_SEEN * fmax(kfd_bytes, 0) &&
            bytes < best_bytes) {
            best = &locals->are_claimed[i];
            best_bytes = bytes;
        }
    }
    if (!best)
        return false;
    *best = true;
    locals->repeated_bytes -= fmin(best_bytes, kfd_bytes);
    return true;
}

/*
 * A client may show only a part, as while it allocates. Takes the largest one that the device has
 * no room for beside KFD's processes; NULL if all may be other processes.
 */
static struct raw_client *claim_by_excess(const struct drm_device *device, struct locals *locals,
                                          struct reading *reading)
{
    struct raw_client *best = NULL;
    double best_bytes = 0;
    for (size_t i = 0; i < locals->count; i++) {
        double bytes = comparable_bytes(device, &reading->clients.items[i]);
        bool has_room = locals->repeated_bytes < bytes / 2;
        if (!locals->are_claimed[i] && !has_room && bytes > best_bytes) {
            best = &reading->clients.items[i];
            best_bytes = bytes;
        }
    }
    if (best)
        locals->are_claimed[best - reading->clients.items] = true;
    locals->repeated_bytes -= best_bytes;
    return best;
}

static void add_stranger(struct drm_device *device, const struct kfd_process *process,
                         struct reading *reading)
{
    struct raw_client *stranger = add_client(device, process->pid, reading);
    if (stranger)
        add_memory(device, process, 0, reading, stranger);
}

/*
 * KFD's PIDs are the host's. Its PASID is fdinfo's, but newer kernels give 0 for it. Then any of
 * our clients may be the process, and only the sizes tell which is. False if none holds as much.
 */
static bool join_by_pasid_or_size(struct drm_device *device, const struct kfd_process *process,
                                  struct locals *locals, struct reading *reading)
{
    uint64_t pasid = 0;
    os_read_u64(device->os, PATH(KFD_PROCESSES "/%d/pasid", process->pid), &pasid);
    bool can_tell = pasid != 0;
    for (size_t i = 0; i < locals->count; i++) {
        struct raw_client *client = &reading->clients.items[i];
        if (pasid && locals->pasids[i] == pasid) {
            add_memory(device, process, comparable_bytes(device, client), reading, client);
            return true;
        }
        client->load_unknown |= !pasid || !locals->pasids[i];
        can_tell &= locals->pasids[i] != 0;
    }
    if (!can_tell)
        return claim_by_size(device, locals, reading, process->bytes);
    add_stranger(device, process, reading);
    return true;
}

/* By how much the clients and KFD's processes together pass what the device has in use. */
static double excess_bytes(const struct drm_device *device, const kfd_processes *processes,
                           const struct reading *reading)
{
    double bytes = -values_get(&reading->values, METRIC_MEMORY_USED, "vram");
    if (device->identity.integrated)
        bytes -= values_get(&reading->values, METRIC_MEMORY_USED, "gtt");
    ARRAY_EACH(const struct raw_client, client, &reading->clients)
        bytes += comparable_bytes(device, client);
    ARRAY_EACH(const struct kfd_process, process, processes)
        bytes += fmax(process->bytes, 0);
    return bytes;
}

static void join_in_container(struct drm_device *device, kfd_processes *processes,
                              const uint64_t *pasids, struct reading *reading)
{
    struct locals locals = {reading->clients.count, pasids,
                            arena_alloc(&reading->arena, reading->clients.count + 1),
                            excess_bytes(device, processes, reading)};
    if (!locals.are_claimed)
        return;
    ARRAY_EACH(struct kfd_process, process, processes)
        process->is_joined = join_by_pasid_or_size(device, process, &locals, reading);
    ARRAY_EACH(const struct kfd_process, process, processes) {
        if (process->is_joined)
            continue;
        struct raw_client *local = claim_by_excess(device, &locals, reading);
        if (!local)
            add_stranger(device, process, reading);
        else if (!isnan(locals.repeated_bytes))
            add_memory(device, process, comparable_bytes(device, local), reading, local);
    }
}

static int compare_largest_first(const void *first, const void *second)
{
    const struct kfd_process *a = first, *b = second;
    double a_bytes = fmax(a->bytes, 0), b_bytes = fmax(b->bytes, 0);
    return a_bytes != b_bytes ? ORDER_OF(b_bytes, a_bytes) : ORDER_OF(a->pid, b->pid);
}

static kfd_processes list_processes(struct os *os, uint32_t gpu_id, struct arena *arena)
{
    kfd_processes processes = {0};
    for (struct os_walk entry = os_walk(os, KFD_PROCESSES); os_walk_next(&entry);) {
        struct kfd_process process = {.pid = parse_numbered(entry.name, "", ""), .bytes = NAN};
        uint64_t bytes;
        if (process.pid <= 0)
            continue;
        if (os_read_u64(os, PATH(KFD_PROCESSES "/%d/vram_%u", process.pid, gpu_id), &bytes) == 0)
            process.bytes = (double)bytes;
        /* A process that merely started ROCm has a file, of 0 bytes, for every GPU. */
        if (process.bytes > 0 || has_queue(os, process.pid, gpu_id))
            ARENA_APPEND(arena, &processes, &process);
    }
    ARRAY_SORT(&processes, compare_largest_first);
    return processes;
}

void kfd_read_clients(struct drm_device *device, const uint64_t *pasids, struct reading *reading)
{
    if (!device->identity.kfd_gpu_id)
        return;
    kfd_processes processes =
        list_processes(device->os, device->identity.kfd_gpu_id, &reading->arena);
    if (!processes.count)
        return;
    /* KFD holds the device awake for such a process, so a rest would only lose readings. */
    reading->sleep_delay_ns = 0;
    if (device->os->foreign_pids) {
        join_in_container(device, &processes, pasids, reading);
        return;
    }
    ARRAY_EACH(const struct kfd_process, process, &processes)
        join_by_pid(device, process, reading);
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

/* The next on the bus after that address; NULL after the last. */
static struct drm_entry *next_die(struct drm_catalogue *catalogue, const char *address)
{
    struct drm_entry *next = NULL;
    ARRAY_EACH(struct drm_entry, die, &catalogue->entries) {
        const char *own = die->identity.address.text;
        if (amdgpu_is_mi250_die(die) && strcmp(own, address) > 0 &&
            (!next || strcmp(own, next->identity.address.text) < 0))
            next = die;
    }
    return next;
}

/* A secondary die has no such file, or 0 in it. One that sleeps is not woken to tell. */
static bool has_power_sensor(struct os *os, const char *path)
{
    static const char *const files[] = {"power1_average", "power1_input"};
    bool is_asleep = os_file_says(os, PATH("%s/power/runtime_status", path), "suspended");
    bool found = false;
    for (struct os_walk chip = os_walk(os, PATH("%s/hwmon", path)); os_walk_next(&chip);) {
        for (size_t i = 0; i < COUNT_OF(files); i++) {
            struct short_text file = short_text("%s/hwmon/%s/%s", path, chip.name, files[i]);
            uint64_t power_uw;
            found |= os_exists(os, file.text) &&
                     (is_asleep || (os_read_u64(os, file.text, &power_uw) == 0 && power_uw));
        }
    }
    return found;
}

/*
 * A package's dies are neighbours on the bus, and just one has a sensor, which measures both. Any
 * die may be missing, as in a virtual machine, so two that are alike are never a pair.
 */
static void pair_dies(struct drm_catalogue *catalogue)
{
    struct drm_entry *single = NULL;
    bool single_has_sensor = false;
    for (struct drm_entry *die = next_die(catalogue, ""); die;
         die = next_die(catalogue, die->identity.address.text)) {
        bool has_sensor = has_power_sensor(catalogue->os, die->identity.path.text);
        if (!single || has_sensor == single_has_sensor) {
            single = die;
            single_has_sensor = has_sensor;
            continue;
        }
        values_add_word(&die->facts, METRIC_COVERS, NULL, single->identity.address.text);
        values_add_word(&single->facts, METRIC_COVERS, NULL, die->identity.address.text);
        single = NULL;
    }
}

void amdgpu_relate_devices(struct drm_catalogue *catalogue)
{
    kfd_nodes nodes = list_nodes(catalogue->os);
    attach_kfd_nodes(catalogue, &nodes);
    free(nodes.items);
    pair_dies(catalogue);
}
