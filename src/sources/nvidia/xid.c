#include "sources/nvidia/xid.h"

#include <stdlib.h>

#include "base/calendar.h"
#include "base/duration.h"

/* A storm of errors must not hold up the sample; the rest waits for the next. */
enum {
    EVENTS_PER_SAMPLE = 256,
    KIND_LIMIT = 256
};

static const unsigned long long UNKNOWN_XID = 999;

void nv_xids_start(struct nv_xids *xids, struct nv_caller *caller)
{
    if (!NV_DO(caller, nvmlEventSetCreate, 0, &xids->set))
        return;
    xids->is_listening = true;
    if (!NV_DO(caller, nvmlDeviceRegisterEvents, 0, caller->handle, NV_EVENT_TYPE_XID, xids->set))
        nv_xids_stop(xids, caller);
}

static struct nv_xid *find_or_add(struct nv_xids *xids, unsigned long long number)
{
    ARRAY_EACH(struct nv_xid, xid, &xids->seen) {
        if (xid->number == number)
            return xid;
    }
    struct nv_xid *xid = xids->seen.count < KIND_LIMIT ? ARRAY_PUSH(&xids->seen) : NULL;
    if (xid)
        xid->number = number;
    return xid;
}

void nv_xids_collect(struct nv_xids *xids, struct nv_caller *caller)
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

void nv_xids_report(const struct nv_xids *xids, struct reading *reading)
{
    ARRAY_EACH(const struct nv_xid, xid, &xids->seen) {
        struct short_text number =
            xid->number == UNKNOWN_XID ? short_text("unknown") : short_text("%llu", xid->number);
        reading_put(reading, METRIC_XID_COUNT, number.text, (double)xid->count);
        values_add_word(&reading->values, METRIC_XID_TIME, number.text,
                        calendar_text(xid->last_wall_us * NS_PER_US).text);
    }
}

void nv_xids_stop(struct nv_xids *xids, struct nv_caller *caller)
{
    if (xids->is_listening)
        (void)NV_DO(caller, nvmlEventSetFree, 0, xids->set);
    xids->is_listening = false;
}
