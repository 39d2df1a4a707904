#include "sources/nvidia/device.h"

#include <stdlib.h>
#include <string.h>

#include "base/calendar.h"
#include "base/parse.h"
#include "sources/linux/pci.h"

/* A storm of errors must not hold up the sample; the rest waits for the next. */
enum {
    EVENTS_PER_SAMPLE = 256,
    KIND_LIMIT = 256
};

static const unsigned long long UNKNOWN_XID = 999;

/* The driver sets no delay in sysfs, and powers down 6 to 15 s after its last client has left. */
static const int64_t USUAL_SLEEP_DELAY_NS = 15 * NS_PER_S;
static const int64_t SUPPORT_MEMORY_NS = 60 * NS_PER_S;
static const int64_t SLOW_CALL_NS = 20 * NS_PER_MS;

static void nv_xids_stop(struct nv_xids *xids, struct nv_caller *caller)
{
    if (xids->is_listening)
        (void)NV_DO(caller, nvmlEventSetFree, 0, xids->set);
    xids->is_listening = false;
}

static void nv_xids_start(struct nv_xids *xids, struct nv_caller *caller)
{
    if (!NV_DO(caller, nvmlEventSetCreate, 0, &xids->set))
        return;
    xids->is_listening = true;
    if (!NV_DO(caller, nvmlDeviceRegisterEvents, 0, caller->handle, NV_EVENT_TYPE_XID, xids->set))
        nv_xids_stop(xids, caller);
}

static struct nv_xid *find_or_add(struct nv_xids *xids, uint64_t number)
{
    struct nv_xid *xid = ARRAY_FIND(&xids->seen, &number, order_u64s);
    if (xid || xids->seen.count == KIND_LIMIT)
        return xid;
    return ARRAY_APPEND(&xids->seen, &(struct nv_xid){.number = number});
}

/* Never waits. */
static void nv_xids_collect(struct nv_xids *xids, struct nv_caller *caller)
{
    for (unsigned i = 0; xids->is_listening && i < EVENTS_PER_SAMPLE; i++) {
        struct nv_event event = {0};
        if (!NV_CALL(caller, nvmlEventSetWait_v2, i, &event, xids->set, &event, 0))
            return;
        struct nv_xid *xid = event.type == NV_EVENT_TYPE_XID ? find_or_add(xids, event.data) : NULL;
        if (xid) {
            xid->count++;
            xid->last_wall_us = nv_wall_us(caller);
        }
    }
}

static void nv_xids_report(const struct nv_xids *xids, struct reading *reading)
{
    ARRAY_EACH(const struct nv_xid, xid, &xids->seen) {
        struct short_text number = xid->number == UNKNOWN_XID
                                       ? short_text("unknown")
                                       : short_text("%ju", (uintmax_t)xid->number);
        reading_put(reading, METRIC_XID_COUNT, number.text, (double)xid->count);
        values_add_word(&reading->values, METRIC_XID_TIME, number.text,
                        calendar_text(xid->last_wall_us * NS_PER_US).text);
    }
}

static void detach(struct nv_device *device)
{
    if (!device->is_attached)
        return;
    nv_job_dismiss(&device->links.traffic_job);
    nv_gpm_stop(&device->gpm, &device->caller);
    nv_xids_stop(&device->xids, &device->caller);
    nv_clients_stop(&device->clients);
    nvml_let_go(device->caller.nvml);
    device->is_attached = false;
}

void nv_device_close(void *opaque)
{
    struct nv_device *device = opaque;
    detach(device);
    free(device->xids.seen.items);
    owners_release(&device->clients.owners);
    arena_release(&device->arena);
}

static bool look_up(struct nv_caller *caller, const struct nv_detail *detail)
{
    const char *address = detail->address.text;
    if (*address)
        return NV_DO(caller, nvmlDeviceGetHandleByPciBusId_v2, 0, address, &caller->handle);
    return NV_DO(caller, nvmlDeviceGetHandleByIndex_v2, 0, (unsigned)detail->index,
                 &caller->handle);
}

/* After a repartition, the slot may hold another slice. */
static bool find_slice(struct nv_device *device, const struct nv_slice *wanted)
{
    struct nv_slice slice = {.slot = wanted->slot};
    device->caller.handle = device->gpu_handle;
    return nv_enter_slice(&device->caller, &slice) && slice.gpu_instance == wanted->gpu_instance &&
           slice.compute_instance == wanted->compute_instance;
}

/* sysfs says "auto" also where the driver will never power the GPU down. */
static bool driver_allows_sleep(struct os *os, const char *address)
{
    char text[1024];
    os_read_text(os, PATH("/proc/driver/nvidia/gpus/%s/power", address), text, sizeof text);
    const char *status = find_line_value(text, "Runtime D3 status:");
    return !status || !(text_after(text_skip_blanks(status), "Disabled") ||
                        text_after(text_skip_blanks(status), "Not supported"));
}

static void note_failure(struct nv_device *device, int result, int64_t now_ns)
{
    bool is_denied = result == NV_NO_PERMISSION || result == NV_OPERATING_SYSTEM;
    arena_reset(&device->arena);
    device->failure = (struct missing_reading){
        .title = "NVIDIA's readings",
        .cause =
            arena_format(&device->arena, "NVML cannot reach this GPU: %s", nv_result_text(result)),
        .remedy = is_denied ? "get access to its /dev/nvidia* node: join the node's group, or ask "
                              "the container or batch system for this GPU"
                            : "see the kernel's log (dmesg | grep -i xid); reset the GPU or reboot",
        .needs_permission = is_denied};
    if (result == NV_INSUFFICIENT_POWER)
        device->failure.remedy = "switch the machine off, and check each GPU's power cables";
    device->is_lost = !is_denied;
    device->attach_from_ns = now_ns + NV_RETRY_NS;
}

static void start_parts(struct nv_device *device, const struct nv_detail *detail)
{
    struct nv_caller *caller = &device->caller;
    nv_gpm_start(&device->gpm, caller, device->gpu_handle,
                 detail->is_slice ? &detail->slice : NULL);
    if (detail->is_slice)
        return;
    device->never_sleeps = !driver_allows_sleep(caller->nvml->os, detail->address.text);
    nv_sensors_start(&device->sensors, caller);
    nv_power_start(&device->power, caller);
    nv_links_start(&device->links, caller);
    nv_xids_start(&device->xids, caller);
}

static void attach(struct nv_device *device, const struct nv_detail *detail, int64_t now_ns)
{
    struct nvml *nvml = detail->nvml;
    if (!nvml_hold(nvml)) {
        arena_reset(&device->arena);
        device->failure = nvml_explain_failure(nvml, &device->arena);
        device->is_lost = device->has_been_attached;
        return;
    }
    device->caller = (struct nv_caller){.nvml = nvml, .name = detail->id};
    if (!look_up(&device->caller, detail)) {
        note_failure(device, device->caller.result, now_ns);
        nvml_let_go(nvml);
        return;
    }
    device->gpu_handle = device->caller.handle;
    device->is_attached = device->has_been_attached = true;
    device->support_checked_ns = now_ns;
    start_parts(device, detail);
}

static void read_slice(struct nv_device *device, const struct read_request *request,
                       struct reading *reading)
{
    const struct nv_detail *detail = request->detail;
    if (!find_slice(device, &detail->slice)) {
        reading->state = STATE_LOST;
        return;
    }
    nv_read_memory(&device->caller, reading);
    if (detail->slice.shares_gpu_instance)
        nv_gpm_skip_shared(&device->gpm, reading);
    else
        nv_gpm_read(&device->gpm, &device->caller, reading);
    nv_clients_read_slice(&device->clients, &device->caller, request, reading);
}

static void read_gpu(struct nv_device *device, const struct read_request *request,
                     struct reading *reading)
{
    struct nv_caller *caller = &device->caller;
    nv_sensors_read(&device->sensors, caller, reading);
    nv_gpm_read(&device->gpm, caller, reading);
    nv_clients_read(&device->clients, caller, request, reading);
    nv_xids_collect(&device->xids, caller);
    /* A GPU that shares the CPU's memory is in its package, and its link is a placeholder. */
    bool is_integrated = values_flag(&reading->values, METRIC_MEMORY_IS_SHARED);
    values_set_text(&reading->values, METRIC_FORM, is_integrated ? "integrated" : "discrete");
    if (!is_integrated)
        nv_links_read(&device->links, caller, !device->gpm.is_supported, reading);
}

static void report_cost(struct nv_caller *caller, struct reading *reading)
{
    if (caller->call_count) {
        reading_put(reading, METRIC_DRIVER_CALLS, NULL, caller->call_count);
        reading_put(reading, METRIC_DRIVER_TIME, NULL, seconds_of(caller->total_ns));
    }
    if (caller->longest_ns >= SLOW_CALL_NS) {
        const char *cause =
            arena_format(&reading->arena, "%s took %.0f ms", nv_function_name(caller->slowest),
                         seconds_of(caller->longest_ns) * 1e3);
        reading_put_missing(reading,
                            &(struct missing_reading){.title = "a prompt answer", .cause = cause});
    }
    caller->call_count = 0;
    caller->total_ns = caller->longest_ns = 0;
}

static void read_attached(struct nv_device *device, const struct read_request *request,
                          struct reading *reading)
{
    const struct nv_detail *detail = request->detail;
    struct nv_caller *caller = &device->caller;
    if (reading->time_ns - device->support_checked_ns >= SUPPORT_MEMORY_NS) {
        memset(caller->unsupported, 0, sizeof caller->unsupported);
        device->support_checked_ns = reading->time_ns;
    }
    if (!detail->is_slice)
        nv_power_read(&device->power, caller, request->energy_only, reading);
    if (request->energy_only) {
        nv_load_keep_up(&device->clients.load, caller, reading->time_ns);
        return;
    }
    if (detail->is_slice)
        read_slice(device, request, reading);
    else
        read_gpu(device, request, reading);
    const char *version = caller->nvml->status.driver_version;
    values_set_text(&reading->values, METRIC_DRIVER_VERSION, *version ? version : NULL);
    report_cost(caller, reading);
}

/* A compute client keeps the GPU awake anyway, and may start work at any moment. */
static void read_sleep_state(const struct nv_device *device, const struct read_request *request,
                             struct reading *reading)
{
    const struct nv_detail *detail = request->detail;
    if (!*detail->sysfs_path.text || (device->is_attached && device->never_sleeps))
        return;
    bool may_rest = !device->never_sleeps && !device->clients.has_compute && !detail->is_slice;
    runtime_pm_read(request->os, detail->sysfs_path.text, USUAL_SLEEP_DELAY_NS,
                    request->rest && may_rest, reading);
    if (!may_rest)
        reading->sleep_delay_ns = 0;
}

static void read_awake(struct nv_device *device, const struct read_request *request,
                       struct reading *reading)
{
    if (!device->is_attached && reading->time_ns >= device->attach_from_ns)
        attach(device, request->detail, reading->time_ns);
    if (device->is_attached) {
        read_attached(device, request, reading);
        if (!device->caller.fatal_result)
            return;
        note_failure(device, device->caller.fatal_result, reading->time_ns);
        device->loss_count++;
        nv_xids_collect(&device->xids, &device->caller);
        detach(device);
    }
    reading_clear(reading, reading->time_ns);
    reading->state = device->is_lost ? STATE_LOST : STATE_ACTIVE;
    reading_put_missing(reading, &device->failure);
}

void nv_device_read(void *opaque, const struct read_request *request, struct reading *reading)
{
    static const struct missing_reading withheld = {
        .title = "NVIDIA's readings",
        .cause = "NVML does not show this GPU, which belongs to another container or job"};
    struct nv_device *device = opaque;
    const struct nv_detail *detail = request->detail;
    read_sleep_state(device, request, reading);
    if (detail->is_withheld)
        reading_put_missing(reading, &withheld);
    if (reading->state == STATE_ACTIVE && !detail->is_withheld)
        read_awake(device, request, reading);
    else
        detach(device);
    /* A reloaded driver counts from 0, and may have passed its old count when it is next read. */
    reading->epoch += device->loss_count;
    nv_xids_report(&device->xids, reading);
}
