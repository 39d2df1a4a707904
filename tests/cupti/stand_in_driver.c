/* Stands in for libcuda. STAND_IN_GPUS has the addresses of its devices, each with a space after.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stand_in.h"

enum {
    ADDRESS_LENGTH = sizeof "0000:00:00.0" - 1,
    NOT_INITIALIZED = 3,
    INVALID_DEVICE = 101
};

struct stand_in_tracer stand_in_tracer;
static _Atomic bool is_started;

int cuDriverGetVersion(int *version);
int cuDeviceGet(int *device, int ordinal);
int cuDeviceGetPCIBusId(char *text, int size, int device);

void stand_in_start(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    void *address = library ? dlsym(library, "InitializeInjection") : NULL;
    int (*initialise)(void);
    memcpy(&initialise, &address, sizeof address);
    if (address && !initialise())
        abort();
    is_started = true;
}

void stand_in_call(const char *function, uint32_t correlation)
{
    if (stand_in_tracer.call)
        stand_in_tracer.call(function, correlation);
}

void stand_in_add(struct stand_in_work work)
{
    if (stand_in_tracer.add)
        stand_in_tracer.add(work);
}

int cuDriverGetVersion(int *version)
{
    *version = 13020;
    return 0;
}

static const char *addresses(void)
{
    const char *list = getenv("STAND_IN_GPUS");
    return list ? list : "0000:03:00.0 ";
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    if (!is_started)
        return NOT_INITIALIZED;
    return (size_t)ordinal * (ADDRESS_LENGTH + 1) < strlen(addresses()) ? 0 : INVALID_DEVICE;
}

int cuDeviceGetPCIBusId(char *text, int size, int device)
{
    snprintf(text, (size_t)size, "%.*s", ADDRESS_LENGTH,
             addresses() + (size_t)device * (ADDRESS_LENGTH + 1));
    return 0;
}
