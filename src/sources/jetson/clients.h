/* The processes that use nvgpu. Its buffers come from nvmap, and it counts no time by process. */
#pragma once

#include "sources/drm/holders.h"
#include "sources/owners.h"
#include "sources/source.h"

/* All zeroes has seen nothing. */
struct jetson_clients {
    struct owners owners;
    struct holders holders; /* only where nvmap's table cannot be read */
    int64_t searched_ns;
};

bool jetson_clients_are_all_listed(struct os *os);
void jetson_clients_read(struct jetson_clients *clients, const struct read_request *request,
                         struct reading *reading);
void jetson_clients_release(struct jetson_clients *clients);
