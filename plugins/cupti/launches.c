#include "plugins/cupti/launches.h"

#include <string.h>

#include "base/text.h"
#include "plugins/cupti/library.h"
#include "run/marks/gpu_work.h"
#include "run/marks/mark.h"

enum {
    SLOT_COUNT = 1 << 20,
    CALLBACK_ID_LIMIT = 2048 /* CUDA 13.2 has 846 */
};

/* By correlation: its upper bits, and in place of the lower ones the path. */
static _Atomic uint32_t slots[SLOT_COUNT];
static _Atomic uint64_t launch_count;
static uint32_t reset_id;

void launches_see_call(void *context, unsigned domain, uint32_t id, const void *data)
{
    (void)context;
    const struct cu_call *call = data;
    bool is_runtime = domain == CU_CB_DOMAIN_RUNTIME_API;
    if ((!is_runtime && domain != CU_CB_DOMAIN_DRIVER_API) || call->callback_site != CU_API_ENTER)
        return;
    /* A reset discards the records that are still on the GPU. */
    if (is_runtime && id == reset_id) {
        cupti.ActivityFlushAll(0);
        return;
    }
    uint32_t correlation = call->correlation_id, slot = correlation % SLOT_COUNT;
    POKE(slots[slot], correlation - slot + mark_current_path());
    if (!atomic_fetch_add_explicit(&launch_count, 1, memory_order_relaxed))
        gpu_work_note(GPU_WORK_LAUNCHED);
}

/* By name, so that calls which a later CUDA adds are seen too. */
static bool gives_work(const char *name)
{
    static const char *const verbs[] = {"Launch", "GraphLaunch", "Memcpy", "Memset"};
    name += strspn(name, "_");
    name = text_after(name, text_after(name, "cuda") ? "cuda" : "cu");
    for (size_t i = 0; name && i < COUNT_OF(verbs); i++) {
        if (text_after(name, verbs[i]))
            return !text_after(name, "LaunchHostFunc");
    }
    return false;
}

static void enable_domain(void *subscriber, unsigned domain)
{
    for (uint32_t id = 1; id < CALLBACK_ID_LIMIT; id++) {
        const char *name = NULL;
        if (cupti.GetCallbackName(domain, id, &name) != CU_SUCCESS || !name)
            continue;
        bool is_reset = text_after(name, "cudaDeviceReset");
        if (is_reset)
            reset_id = id;
        if (is_reset || gives_work(name))
            cupti.EnableCallback(true, subscriber, domain, id);
    }
}

void launches_enable(void *subscriber)
{
    enable_domain(subscriber, CU_CB_DOMAIN_RUNTIME_API);
    enable_domain(subscriber, CU_CB_DOMAIN_DRIVER_API);
}

uint32_t launches_find_path(uint32_t correlation)
{
    uint32_t slot = PEEK(slots[correlation % SLOT_COUNT]);
    return slot / SLOT_COUNT == correlation / SLOT_COUNT ? slot % SLOT_COUNT : MARK_ROOT;
}

uint64_t launches_count(void)
{
    return launch_count;
}
