#include "monitor/open_source.h"

#include <stdlib.h>

struct instance *instance_open(const struct source *source, struct os *os)
{
    struct instance *instance = malloc(sizeof *instance);
    void *state = instance ? source->open(os) : NULL;
    if (!state) {
        free(instance);
        return NULL;
    }
    *instance = (struct instance){source, os_retain(os), state, 1};
    return instance;
}

struct instance *instance_retain(struct instance *instance)
{
    atomic_fetch_add(&instance->references, 1);
    return instance;
}

void instance_release(struct instance *instance)
{
    if (!instance || atomic_fetch_sub(&instance->references, 1) != 1)
        return;
    instance->source->close(instance->state);
    os_release(instance->os);
    free(instance);
}
