/* A source whose devices also get what meters have measured of them. See sources/node_sensor.h. */
#pragma once

#include "monitor/open_source.h"

enum {
    JOINT_METER_LIMIT = 4
};

/* Retains all that it is given. NULL without memory. */
struct instance *joint_open(struct instance *primary, struct instance *const *meters, size_t count);
