#include "monitor/open_source.h"

#include <stdlib.h>

struct open_source *open_source_new(const struct source *source, struct os *os)
{
    struct open_source *opened = malloc(sizeof *opened);
    void *state = opened ? calloc(1, source->size + 1) : NULL;
    if (!state || (source->open && !source->open(state, os))) {
        free(state);
        free(opened);
        return NULL;
    }
    *opened = (struct open_source){source, os_retain(os), state, .references = 1};
    return opened;
}

struct open_source *open_source_retain(struct open_source *opened)
{
    atomic_fetch_add(&opened->references, 1);
    return opened;
}

void open_source_release(struct open_source *opened)
{
    while (opened && atomic_fetch_sub(&opened->references, 1) == 1) {
        struct open_source *next = opened->next_node_sensor;
        arena_release(&opened->scan.arena);
        if (opened->source->close)
            opened->source->close(opened->state);
        if (!opened->source->frees_itself)
            free(opened->state);
        os_release(opened->os);
        free(opened);
        opened = next;
    }
}
