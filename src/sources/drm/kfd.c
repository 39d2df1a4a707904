/* ROCm's side of amdgpu. Its queues bypass the scheduler, so fdinfo shows none of their work. */
#include <math.h>
#include <stdlib.h>

#include "base/parse.h"
#include "sources/drm/clients.h"
#include "sources/drm/drivers.h"

#define KFD_PROCESSES "/sys/class/kfd/kfd/proc"

/* Keeps the host's PIDs apart from a container's. */
enum {
    HOST_PID_BIT = 1 << 30
};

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
