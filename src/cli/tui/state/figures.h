/* A value as every screen shows it: "~" marks an estimate, ">" a lower bound, "-" the unknown. */
#pragma once

#include "formats/write/human.h"
#include "model/values.h"

/* `values` are a device's, a client's or a sample's. An empty label is none. */
struct human_text figure_of(const struct erg_values *values, enum metric metric, const char *label);

/* The same against a limit, if that is known: "12.3/80.0 GiB". */
struct human_text figure_against(const struct erg_values *values, enum metric metric,
                                 const char *label, double limit);

/* The word for a device that is not active; else NULL. */
const char *figure_state(const struct erg_values *device);

/* Its index, or else its id. */
struct human_text figure_device_label(const struct erg_values *device);
