#include <pthread.h>

#include "ergtop.h"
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
