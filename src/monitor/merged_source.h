/* A source whose devices also get what meters have measured of them. See sources/node_sensor.h. */
#pragma once

#include "monitor/open_source.h"

enum {
    MOST_NODE_SENSORS = 4
};

/* Retains all that it is given. NULL without memory. */
struct open_source *merged_source_open(struct open_source *primary,
                                       struct open_source *const *node_sensors, size_t count);
