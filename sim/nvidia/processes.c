/* The lists of processes, in each of the three sizes that their entries have had. */
#include <string.h>

#include "sim/nvidia/internal.h"

enum {
    HOST_PID_OFFSET = 640000
};

struct widest_entry {
    struct nv_process process;
    unsigned long long protected_memory_bytes;
};

int sim_nvidia_host_pid(const struct sim_client *client)
{
    return client->host_pid ? client->host_pid : client->pid + HOST_PID_OFFSET;
}

int sim_nvidia_listed_pid(const struct sim_nvidia *driver, const struct sim_client *client)
{
    return driver->pids == SIM_PIDS_OF_THE_HOST ? sim_nvidia_host_pid(client) : client->pid;
}

bool sim_nvidia_runs_on(const struct sim_client *client, const struct nvml_device *device)
{
    return client->gpu == device->card->gpu &&
           (!device->slice || client->partition == device->slice->gpu_instance);
}

static size_t entry_bytes(const struct sim_nvidia *driver, int version)
{
    unsigned release = sim_nvidia_release(driver);
    if (version == 3 && release >= RELEASE(535, 43) && release < RELEASE(535, 98))
        return sizeof(struct widest_entry);
    return version == 1 ? NV_PROCESS_V1_BYTES : sizeof(struct nv_process);
}

static struct widest_entry entry_of(const struct call *call, const struct sim_client *client)
{
    bool is_mig = call->card->is_mig_enabled;
    struct widest_entry entry;
    memset(&entry, 0, sizeof entry);
    entry.process.pid = (unsigned)sim_nvidia_listed_pid(call->driver, client);
    entry.process.memory_bytes =
        call->driver->is_wsl ? NV_NO_VALUE_64 : (uint64_t)client->vram_bytes;
    entry.process.gpu_instance = is_mig ? client->partition : NV_NO_VALUE_32;
    entry.process.compute_instance = is_mig ? 0 : NV_NO_VALUE_32;
    return entry;
}

static bool is_listed(const struct sim_client *client, nvml_device device, unsigned context)
{
    unsigned contexts = client->contexts ? client->contexts : SIM_COMPUTE_CONTEXT;
    return sim_nvidia_runs_on(client, device) && contexts & context && !client->is_unlisted;
}

static int list(const char *function, nvml_device device, enum sim_context context, int version,
                unsigned *count, void *entries)
{
    struct call call;
    if (!sim_nvml_begin_on(&call, function, ON_CARD_OR_SLICE, device,
                           count && (entries || !*count)))
        return sim_nvml_end(&call);
    const struct sim *sim = call.driver->sim;
    if (!sim_nvml_require(&call, !call.card->is_mig_enabled || call.slice || !sim->uid,
                          NV_NO_PERMISSION))
        return sim_nvml_end(&call);

    size_t stride = entry_bytes(call.driver, version);
    unsigned room = *count;
    *count = 0;
    ARRAY_EACH(struct sim_client *const, client, &sim->clients) {
        if (!is_listed(*client, device, context))
            continue;
        struct widest_entry entry = entry_of(&call, *client);
        if (*count < room)
            memcpy((char *)entries + *count * stride, &entry, stride);
        ++*count;
    }
    sim_nvml_require(&call, *count <= room, NV_INSUFFICIENT_SIZE);
    return sim_nvml_end(&call);
}

#define DEFINE_LIST(function, context, version)                                                    \
    static int function(nvml_device device, unsigned *count, struct nv_process *entries)           \
    {                                                                                              \
        return list(__func__, device, context, version, count, entries);                           \
    }

DEFINE_LIST(nvmlDeviceGetComputeRunningProcesses, SIM_COMPUTE_CONTEXT, 1)
DEFINE_LIST(nvmlDeviceGetComputeRunningProcesses_v2, SIM_COMPUTE_CONTEXT, 2)
DEFINE_LIST(nvmlDeviceGetComputeRunningProcesses_v3, SIM_COMPUTE_CONTEXT, 3)
DEFINE_LIST(nvmlDeviceGetGraphicsRunningProcesses, SIM_GRAPHICS_CONTEXT, 1)
DEFINE_LIST(nvmlDeviceGetGraphicsRunningProcesses_v2, SIM_GRAPHICS_CONTEXT, 2)
DEFINE_LIST(nvmlDeviceGetGraphicsRunningProcesses_v3, SIM_GRAPHICS_CONTEXT, 3)
DEFINE_LIST(nvmlDeviceGetMPSComputeRunningProcesses, SIM_MPS_CLIENT_CONTEXT, 1)
DEFINE_LIST(nvmlDeviceGetMPSComputeRunningProcesses_v2, SIM_MPS_CLIENT_CONTEXT, 2)
DEFINE_LIST(nvmlDeviceGetMPSComputeRunningProcesses_v3, SIM_MPS_CLIENT_CONTEXT, 3)

/* These two matter only by being there, as they date the library. */
static int refuse(const char *function, nvml_device device, const void *out)
{
    struct call call;
    if (sim_nvml_begin_on(&call, function, ON_CARD_OR_SLICE, device, out))
        call.result = NV_NOT_SUPPORTED;
    return sim_nvml_end(&call);
}

static int nvmlDeviceGetConfComputeMemSizeInfo(nvml_device device, void *out)
{
    return refuse(__func__, device, out);
}

static int nvmlDeviceGetRunningProcessDetailList(nvml_device device, void *out)
{
    return refuse(__func__, device, out);
}

const struct sim_nvml_function SIM_NVML_PROCESSES[] = {
    EXPORT(nvmlDeviceGetComputeRunningProcesses, 0),
    EXPORT(nvmlDeviceGetComputeRunningProcesses_v2, 0),
    EXPORT(nvmlDeviceGetComputeRunningProcesses_v3, RELEASE(510, 0)),
    EXPORT(nvmlDeviceGetGraphicsRunningProcesses, 0),
    EXPORT(nvmlDeviceGetGraphicsRunningProcesses_v2, 0),
    EXPORT(nvmlDeviceGetGraphicsRunningProcesses_v3, RELEASE(510, 0)),
    EXPORT(nvmlDeviceGetMPSComputeRunningProcesses, 0),
    EXPORT(nvmlDeviceGetMPSComputeRunningProcesses_v2, 0),
    EXPORT(nvmlDeviceGetMPSComputeRunningProcesses_v3, RELEASE(510, 0)),
    EXPORT(nvmlDeviceGetConfComputeMemSizeInfo, RELEASE(535, 43)),
    EXPORT(nvmlDeviceGetRunningProcessDetailList, RELEASE(535, 98)),
    {0},
};
