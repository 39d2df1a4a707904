#include "sources/nvidia/probe.h"

#include <string.h>

struct lookup {
    struct nv_caller caller;
    unsigned index;
    bool has_succeeded;
    struct nv_identity identity;
};

static void ask_names(struct nv_caller *caller, unsigned variant, struct nv_names *names)
{
    if (!NV_CALL(caller, nvmlDeviceGetName, variant, &names->name, caller->handle, names->name,
                 NV_TEXT_BYTES))
        *names->name = '\0';
    if (!NV_CALL(caller, nvmlDeviceGetUUID, variant, &names->uuid, caller->handle, names->uuid,
                 NV_TEXT_BYTES))
        *names->uuid = '\0';
    names->name[NV_TEXT_BYTES - 1] = names->uuid[NV_TEXT_BYTES - 1] = '\0';
}

bool nv_enter_slice(struct nv_caller *caller, struct nv_slice *slice)
{
    nvml_device handle = NULL;
    if (!NV_DO(caller, nvmlDeviceGetMigDeviceHandleByIndex, slice->slot, caller->handle,
               slice->slot, &handle))
        return false;
    caller->handle = handle;
    return NV_CALL(caller, nvmlDeviceGetGpuInstanceId, slice->slot, &slice->gpu_instance, handle,
                   &slice->gpu_instance) &&
           NV_CALL(caller, nvmlDeviceGetComputeInstanceId, slice->slot, &slice->compute_instance,
                   handle, &slice->compute_instance);
}

static void note_sharing(struct nv_identity *identity, struct nv_slice *newest)
{
    for (struct nv_slice *other = identity->slices; other < newest; other++) {
        if (other->gpu_instance == newest->gpu_instance)
            other->shares_gpu_instance = newest->shares_gpu_instance = true;
    }
}

static void ask_slices(struct nv_caller *caller, struct nv_identity *identity)
{
    nvml_device gpu = caller->handle;
    unsigned modes[2] = {0};
    unsigned slot_count = 0;
    identity->can_be_sliced = NV_ASK_PAIR(caller, nvmlDeviceGetMigMode, modes);
    if (!identity->can_be_sliced || !modes[0] ||
        !NV_ASK(caller, nvmlDeviceGetMaxMigDeviceCount, &slot_count))
        return;
    for (unsigned slot = 0; slot < slot_count && slot < NV_SLICE_LIMIT; slot++) {
        struct nv_slice *slice = &identity->slices[identity->slice_count];
        *slice = (struct nv_slice){.slot = slot};
        caller->handle = gpu;
        if (!nv_enter_slice(caller, slice))
            continue;
        ask_names(caller, slot + 1, &slice->names);
        note_sharing(identity, slice);
        identity->slice_count++;
    }
}

static void ask_identity(void *argument)
{
    struct lookup *lookup = argument;
    struct nv_caller *caller = &lookup->caller;
    struct nv_identity *identity = &lookup->identity;
    if (!NV_DO(caller, nvmlDeviceGetHandleByIndex_v2, 0, lookup->index, &caller->handle))
        return;
    struct nv_pci_info pci = {0};
    if (NV_ASK(caller, nvmlDeviceGetPciInfo_v3, &pci)) {
        /* Only the text has the function's number, which is not 0 for a virtual one. */
        const char *dot = memchr(pci.bus_id, '.', sizeof pci.bus_id - 1);
        text_format(identity->address.text, sizeof identity->address.text, "%04x:%02x:%02x.%d",
                    pci.domain, pci.bus, pci.device, dot ? dot[1] & 7 : 0);
    }
    ask_names(caller, 0, &identity->names);
    ask_slices(caller, identity);
    lookup->has_succeeded = !caller->fatal_result;
}

void nv_probe_start(struct nv_probe *probe, struct nvml *nvml, unsigned index)
{
    struct nv_caller caller = {.nvml = nvml};
    text_format(caller.name.text, OS_NAME_MAX, "index%u", index);
    if (probe->job.worker ||
        !nv_job_create(&probe->job, ask_identity, &caller, sizeof(struct lookup)))
        return;
    struct lookup *lookup = probe->job.state;
    lookup->index = index;
    worker_start(probe->job.worker);
}

bool nv_probe_collect(struct nv_probe *probe, int64_t deadline_ns)
{
    if (!probe->job.worker || !worker_wait(probe->job.worker, deadline_ns, NULL))
        return false;
    /* A GPU that is lost keeps its name. */
    const struct lookup *lookup = probe->job.state;
    probe->is_refused = !lookup->has_succeeded && lookup->caller.result == NV_NO_PERMISSION;
    if (lookup->has_succeeded) {
        probe->identity = lookup->identity;
        probe->is_identified = true;
    }
    nv_job_dismiss(&probe->job);
    return true;
}
