#include "sources/drm/kfd.h"

#include <math.h>
#include <stdlib.h>

#include "base/parse.h"
#include "sources/drm/clients.h"

#define KFD_NODES "/sys/class/kfd/kfd/topology/nodes"
#define KFD_PROCESSES "/sys/class/kfd/kfd/proc"

/* Keeps the host's PIDs apart from a container's. */
enum {
    HOST_PID_BIT = 1 << 30
};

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

kfd_nodes kfd_list_nodes(struct os *os)
{
    kfd_nodes nodes = {0};
    os_names names = os_list_names(os, KFD_NODES);
    ARRAY_EACH(const struct os_name, name, &names) {
        struct kfd_node node;
        struct kfd_node *kept = read_node(os, name->text, &node) ? ARRAY_PUSH(&nodes) : NULL;
        if (kept)
            *kept = node;
    }
    free(names.items);
    return nodes;
}

static bool has_queue(struct os *os, int pid, uint32_t gpu_id)
{
    bool found = false;
    os_names queues = os_list_names(os, PATH(KFD_PROCESSES "/%d/queues", pid));
    ARRAY_EACH(const struct os_name, queue, &queues) {
        found =
            found || os_file_says(os, PATH(KFD_PROCESSES "/%d/queues/%s/gpuid", pid, queue->text),
                                  PATH("%u", gpu_id));
    }
    free(queues.items);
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
    struct raw_client *client;
    if (device->os->foreign_pids) {
        if (!(client = reading_add_client(reading, drm_client_key_of_process(pid | HOST_PID_BIT))))
            return NULL;
        values_set(&client->values, METRIC_HOST_PID, NULL, pid);
        client->excluded = device->owners.only_pid != 0;
        return client;
    }
    const struct owner *owner = owners_confirm(&device->owners, pid);
    /* Under hidepid, KFD still tells of a process that /proc does not. */
    if ((!owner && !device->os->hides_processes) ||
        !(client = reading_add_client(reading, drm_client_key_of_process(pid))))
        return NULL;
    values_set(&client->values, METRIC_PID, NULL, pid);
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
    os_names names = os_list_names(device->os, KFD_PROCESSES);
    ARRAY_EACH(const struct os_name, name, &names) {
        int pid = parse_numbered(name->text, "", "");
        if (pid > 0)
            read_process(device, pid, reading);
    }
    free(names.items);
    if (device->os->foreign_pids && reading->clients.count > drm_client_count)
        doubt_all_loads(reading);
}
