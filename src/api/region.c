#include <pthread.h>

#include "ergtop.h"
#include "run/marks/handles.h"
#include "run/marks/mark.h"
#include "run/standalone.h"

static pthread_once_t started = PTHREAD_ONCE_INIT;

static void start(void)
{
    standalone_start_unless_joined(false);
}

void erg_region_begin(const char *name)
{
    pthread_once(&started, start);
    mark_begin(TAG_C_REGION, MARK_REGION, TARGET_ALL, name);
}

void erg_region_end(void)
{
    pthread_once(&started, start);
    mark_end(TAG_C_REGION);
}

erg_region erg_region_interrupt(const char *name, erg_region parent, const char *device,
                                erg_region interrupted)
{
    pthread_once(&started, start);
    return handle_open(mark_target_of(device), name ? name : "", parent, interrupted);
}

erg_region erg_region_open(const char *name, erg_region parent, const char *device)
{
    return erg_region_interrupt(name, parent, device, parent);
}

void erg_region_close(erg_region region)
{
    handle_close(region);
}
