/* Xid events. A set gets only those that come after its card was registered. */
#include "base/os/clock.h"
#include "sim/nvidia/internal.h"

static const unsigned long long SUPPORTED_EVENTS = 0x4 | NV_EVENT_TYPE_XID | 0x10;
static const int64_t POLL_NS = 5 * NS_PER_MS;

void sim_nvidia_raise_xid(struct sim_nvidia_card *card, unsigned number)
{
    struct sim *sim = card->driver->sim;
    struct sim_nvidia_xid *xid = ARENA_PUSH(&sim->arena, &card->driver->xids);
    sim->failed |= !xid;
    if (xid)
        *xid = (struct sim_nvidia_xid){card, number};
}

/* Sets stay in the arena once freed, so that a later use is refused, not undefined. */
static int nvmlEventSetCreate(nvml_event_set *out)
{
    struct call call;
    if (!sim_nvml_begin(&call, __func__, ON_SYSTEM, NULL, out))
        return sim_nvml_end(&call);
    struct arena *arena = &call.driver->sim->arena;
    struct nvml_event_set *set = arena_alloc(arena, sizeof *set);
    struct nvml_event_set **place = set ? ARENA_PUSH(arena, &call.driver->event_sets) : NULL;
    if (place) {
        *set = (struct nvml_event_set){.driver = call.driver, .is_allocated = true};
        *out = *place = set;
    }
    sim_nvml_require(&call, place, NV_UNKNOWN);
    return sim_nvml_end(&call);
}

static int nvmlEventSetFree(nvml_event_set set)
{
    struct call call;
    if (sim_nvml_begin(&call, __func__, WITHOUT_SESSION, set ? set->driver : NULL, set) &&
        sim_nvml_require(&call, call.driver->init_count > 0, NV_UNINITIALIZED) &&
        sim_nvml_require(&call, set->is_allocated, NV_INVALID_ARGUMENT))
        set->is_allocated = false;
    return sim_nvml_end(&call);
}

static int nvmlDeviceRegisterEvents(nvml_device device, unsigned long long mask, nvml_event_set set)
{
    struct call call;
    if (sim_nvml_begin_on(&call, __func__, ON_CARD, device, set) &&
        sim_nvml_require(&call, set->is_allocated, NV_INVALID_ARGUMENT) &&
        sim_nvml_require(&call, !(mask & ~SUPPORTED_EVENTS) && !call.driver->is_wsl,
                         NV_NOT_SUPPORTED)) {
        set->is_registered[call.card->gpu->card] = mask & NV_EVENT_TYPE_XID;
        set->first_xid[call.card->gpu->card] = call.driver->xids.count;
    }
    return sim_nvml_end(&call);
}

static bool take_event(nvml_event_set set, struct nv_event *event)
{
    while (set->next_xid < set->driver->xids.count) {
        size_t index = set->next_xid++;
        const struct sim_nvidia_xid *xid = &set->driver->xids.items[index];
        unsigned card = xid->card->gpu->card;
        if (set->is_registered[card] && index >= set->first_xid[card]) {
            *event = (struct nv_event){&xid->card->handle, NV_EVENT_TYPE_XID, xid->number,
                                       NV_NO_VALUE_32, NV_NO_VALUE_32};
            return true;
        }
    }
    return false;
}

static bool has_lost_card(const struct sim_nvidia *driver)
{
    ARRAY_EACH(struct sim_nvidia_card *const, card, &driver->cards) {
        if ((*card)->is_lost)
            return true;
    }
    return false;
}

/* nvml.h allows the loss of any GPU to fail the wait, whichever the set listens to. */
static int nvmlEventSetWait_v2(nvml_event_set set, struct nv_event *event, unsigned timeout_ms)
{
    int64_t deadline_ns = clock_monotonic_ns() + timeout_ms * NS_PER_MS;
    struct call call;
    if (!sim_nvml_begin(&call, __func__, ON_SYSTEM, set ? set->driver : NULL, set && event) ||
        !sim_nvml_require(&call, set->is_allocated, NV_INVALID_ARGUMENT))
        return sim_nvml_end(&call);
    while (!take_event(set, event) &&
           sim_nvml_require(&call, !has_lost_card(call.driver), NV_GPU_IS_LOST) &&
           sim_nvml_require(&call, clock_monotonic_ns() < deadline_ns, NV_TIMEOUT)) {
        sim_leave(call.driver->sim, 0);
        clock_wait_until(min_ns(clock_monotonic_ns() + POLL_NS, deadline_ns), -1);
        sim_enter(&call.driver->sim->os);
    }
    return sim_nvml_end(&call);
}

const struct sim_nvml_function SIM_NVML_EVENTS[] = {
    EXPORT(nvmlEventSetCreate, 0),
    EXPORT(nvmlEventSetFree, 0),
    EXPORT(nvmlDeviceRegisterEvents, 0),
    EXPORT(nvmlEventSetWait_v2, 0),
    {0},
};
