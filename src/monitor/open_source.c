#include "monitor/open_source.h"

#include <stdlib.h>

struct open_source *open_source_new(const struct source *source, struct os *os)
{
    struct open_source *open_source = malloc(sizeof *open_source);
    void *state = open_source ? source->open(os) : NULL;
    if (!state) {
        free(open_source);
        return NULL;
    }
    *open_source = (struct open_source){source, os_retain(os), state, 1};
    return open_source;
}

struct open_source *open_source_retain(struct open_source *open_source)
{
    atomic_fetch_add(&open_source->references, 1);
    return open_source;
}

void open_source_release(struct open_source *open_source)
{
    if (!open_source || atomic_fetch_sub(&open_source->references, 1) != 1)
        return;
    open_source->source->close(open_source->state);
    os_release(open_source->os);
    free(open_source);
}
