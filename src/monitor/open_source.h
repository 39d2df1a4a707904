/* An open source. Its scanner and each of its devices hold it, and any of them may hang. */
#pragma once

#include "sources/source.h"

struct instance {
    const struct source *source;
    struct os *os;
    void *state;
    atomic_int references;
};

/* NULL without memory. */
struct instance *instance_open(const struct source *source, struct os *os);
struct instance *instance_retain(struct instance *instance);
void instance_release(struct instance *instance);
