/* An open source. Its scanner and each of its devices hold it, and any of them may hang. */
#pragma once

#include "sources/source.h"

/* How long closing waits for the worker of a source or of a device. */
#define CLOSE_PATIENCE_NS (250 * NS_PER_MS)

struct open_source {
    const struct source *source;
    struct os *os;
    void *state;
    size_t place;     /* in the order in which the sources were added */
    struct scan scan; /* the latest search for devices, which only its scanner touches */
    /* The first node sensor among the later sources, retained; see sources/node_sensor.h. */
    struct open_source *next_node_sensor;
    atomic_int references;
};

/* Gives NULL without memory. */
struct open_source *open_source_new(const struct source *source, struct os *os);
struct open_source *open_source_retain(struct open_source *opened);
void open_source_release(struct open_source *opened);
