#include "sources/nvidia/probe.h"

#include <stdlib.h>
#include <string.h>

#include "base/os/clock.h"

struct nv_probe_job {
    struct nv_caller caller;
    unsigned index;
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
    if (!NV_CALL_SIZED(caller, nvmlDeviceGetMigDeviceHandleByIndex, slice->slot, &handle, 0,
                       caller->handle, slice->slot, &handle))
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
    identity->can_be_sliced =
        NV_CALL(caller, nvmlDeviceGetMigMode, 0, &modes, gpu, &modes[0], &modes[1]);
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
    struct nv_probe_job *job = argument;
    struct nv_caller *caller = &job->caller;
    struct nv_identity *identity = &job->identity;
    if (!NV_CALL_SIZED(caller, nvmlDeviceGetHandleByIndex_v2, 0, &caller->handle, 0, job->index,
                       &caller->handle)) {
        identity->result = caller->result;
        return;
    }
    struct nv_pci_info pci = {0};
    if (NV_ASK(caller, nvmlDeviceGetPciInfo_v3, &pci)) {
        /* Only the text has the function's number, which is not 0 for a virtual one. */
        const char *dot = memchr(pci.bus_id, '.', sizeof pci.bus_id - 1);
        text_format(identity->address.text, sizeof identity->address.text, "%04x:%02x:%02x.%d",
                    pci.domain, pci.bus, pci.device, dot ? dot[1] & 7 : 0);
    }
    ask_names(caller, 0, &identity->names);
    ask_slices(caller, identity);
    identity->result = caller->fatal_result;
}

static void finish(void *argument)
{
    struct nv_probe_job *job = argument;
    nvml_let_go(job->caller.nvml);
    nvml_release(job->caller.nvml);
    free(job);
}

void nv_probe_start(struct nv_probe *probe, struct nvml *nvml, unsigned index)
{
    struct nv_probe_job *job = probe->worker ? NULL : calloc(1, sizeof *job);
    if (!job || !nvml_hold(nvml)) {
        free(job);
        return;
    }
    job->caller.nvml = nvml_retain(nvml);
    job->index = index;
    text_format(job->caller.subject.text, OS_NAME_MAX, "index%u", index);
    if (worker_create(ask_identity, finish, job, &probe->worker) != 0) {
        finish(job);
        return;
    }
    probe->job = job;
    worker_start(probe->worker);
}

bool nv_probe_collect(struct nv_probe *probe, int64_t deadline_ns)
{
    if (!probe->worker || !worker_wait(probe->worker, deadline_ns, NULL))
        return false;
    /* A GPU that is lost keeps its name. */
    if (probe->job->identity.result == NV_SUCCESS || !probe->has_answered)
        probe->identity = probe->job->identity;
    probe->has_answered = true;
    nv_probe_abandon(probe);
    return true;
}

void nv_probe_abandon(struct nv_probe *probe)
{
    worker_dismiss(probe->worker, clock_monotonic_ns() + NV_DISMISSAL_NS);
    probe->worker = NULL;
}
