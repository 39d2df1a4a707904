/* Each mark goes to the shared memory of `run`, if there is one, and to this process's meters. */
#include <errno.h>
#include <pthread.h>

#include "ergtop.h"
#include "run/marks/handles.h"
#include "run/marks/mark.h"
#include "run/standalone.h"
#include "run/window.h"

static pthread_once_t started = PTHREAD_ONCE_INIT;

static void start(void)
{
    standalone_start_unless_joined(false);
}

/* A handle that only meters know has no tag in its lower half. */
static erg_region with_own_handle(erg_region shared)
{
    static _Atomic uint32_t count;
    return shared ? shared : (erg_region)(count++ % UINT32_MAX + 1) << 32;
}

static erg_region shared_part(erg_region region)
{
    return (uint32_t)region ? region : 0;
}

void erg_region_begin(const char *name)
{
    pthread_once(&started, start);
    mark_begin(TAG_C_REGION, MARK_REGION, TARGET_ALL, name);
    if (windows_are_open())
        windows_act((struct region_act){ACT_BEGIN, .text = name ? name : ""});
}

void erg_region_end(void)
{
    pthread_once(&started, start);
    mark_end(TAG_C_REGION);
    if (windows_are_open())
        windows_act((struct region_act){.type = ACT_END});
}

erg_region erg_region_interrupt(const char *name, erg_region parent, const char *device,
                                erg_region interrupted)
{
    pthread_once(&started, start);
    name = name ? name : "";
    uint64_t target = mark_target_of(device);
    erg_region region = handle_open(target, name, shared_part(parent), shared_part(interrupted));
    if (!windows_are_open())
        return region;
    region = with_own_handle(region);
    windows_act((struct region_act){ACT_OPEN, region, parent, interrupted, target, .text = name});
    return region;
}

erg_region erg_region_open(const char *name, erg_region parent, const char *device)
{
    return erg_region_interrupt(name, parent, device, parent);
}

static void stop(erg_region region, enum region_act_type type)
{
    handle_close(shared_part(region));
    if (windows_are_open())
        windows_act((struct region_act){type, .handle = region});
}

void erg_region_close(erg_region region)
{
    stop(region, ACT_CLOSE);
}

void erg_region_suspend(erg_region region)
{
    stop(region, ACT_SUSPEND);
}

erg_region erg_region_resume(erg_region suspended, erg_region interrupted)
{
    erg_region region = handle_resume(shared_part(suspended), shared_part(interrupted));
    if (!suspended || !windows_are_open())
        return region;
    region = with_own_handle(region);
    windows_act((struct region_act){ACT_RESUME, region, suspended, .interrupted = interrupted});
    return region;
}

void erg_region_set_label(erg_region region, const char *label)
{
    if (label && windows_are_open())
        windows_act((struct region_act){ACT_LABEL, region, .text = label});
}

static int add_work(struct region_act act, uint32_t path)
{
    struct work_amount work = {act.text, act.amount};
    if (!work_is_sound(work))
        return -EINVAL;
    struct shared_marks *shared = marks_in_use();
    bool has_place = shared && (path != MARK_ROOT || act.type == ACT_WHOLE_WORK);
    if (has_place && !shared_marks_add_work(shared, path, work))
        count_fault(shared, MARK_TOO_MANY_UNITS, 1);
    if (windows_are_open())
        windows_act(act);
    return 0;
}

int erg_region_add_work(const char *unit, double amount)
{
    return add_work((struct region_act){ACT_WORK, .text = unit, .amount = amount},
                    mark_current_path());
}

int erg_region_add_work_to(erg_region region, const char *unit, double amount)
{
    return add_work((struct region_act){ACT_WORK_OF_HANDLE, region, .text = unit, .amount = amount},
                    handle_path(shared_part(region)));
}

int erg_add_work(const char *unit, double amount)
{
    pthread_once(&started, start);
    return add_work((struct region_act){ACT_WHOLE_WORK, .text = unit, .amount = amount}, MARK_ROOT);
}
