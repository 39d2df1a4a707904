/* Turns the raw counters of successive readings into the rates of a device and its clients. */
#pragma once

#include "model/reading.h"

/* All zeroes has seen nothing. It remembers one reading, so it cannot grow. */
struct rates {
    struct arena arena;
    int64_t time_ns;
    struct counter_set *device;
    ARRAY(struct client_memory) clients; /* by key */
};

/* Adds the reading's values, rates and clients to `device`. Idle clients are wanted with `all`. */
void rates_report(struct rates *rates, const struct reading *reading, bool all,
                  struct erg_device *device);

/* A reading was missed, and a rate may cover only one interval. */
void rates_forget(struct rates *rates);

void rates_release(struct rates *rates);
