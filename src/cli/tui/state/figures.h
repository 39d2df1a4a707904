/* A value as every screen shows it: "~" marks an estimate, ">" a lower bound, "-" the unknown. */
#pragma once

#include "formats/write/human.h"
#include "model/snapshot.h"

/* Whose values these are decides their marks. With neither member set, they are the machine's. */
struct holder {
    const struct erg_values *values;
    const struct erg_device *device; /* if they are a device's */
    bool is_client;                  /* or a group of clients */
};

struct holder device_holder(const struct erg_device *device);

/* An empty label is none. A `limit` that is not NaN is shown too: "12.3/80.0 GiB". */
struct human_text figure_in(struct holder holder, enum metric metric, const char *label,
                            double limit);

/* The same for a client, and without a limit. */
struct human_text figure_of(const struct erg_values *client, enum metric metric, const char *label);

/* Gives the word for a device that is not active, and else NULL. */
const char *figure_state(const struct erg_device *device);

/* Gives its index, or else its id. */
struct human_text figure_device_label(const struct erg_device *device);

/* Gives "GPU 0" or "NPU 1", or the id of a device that has no index. */
struct short_text figure_device_title(const struct erg_device *device);

/* Gives "SIMULATED", the host's name, or "". */
const char *machine_name(const struct erg_snapshot *snapshot);
