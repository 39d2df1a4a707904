/* An open source. Its scanner and each of its devices hold it, and any of them may hang. */
#pragma once

#include "sources/source.h"

struct open_source {
    const struct source *source;
    struct os *os;
    void *state;
    atomic_int references;
};

/* NULL without memory. */
struct open_source *open_source_new(const struct source *source, struct os *os);
struct open_source *open_source_retain(struct open_source *open_source);
void open_source_release(struct open_source *open_source);
