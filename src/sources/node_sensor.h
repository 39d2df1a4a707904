/*
 * A node sensor is a source of power alone, for parts of a node that other sources may know too.
 *
 * Where a figure is for sure that of `system` or of one CPU package, it goes under that id, and
 * monitor/device_sampler.c adds it to that device's own domains as a fallback. Any other figure is
 * a device of its own with `overlaps`, which monitor/energy/totals.c never adds to what it may
 * repeat.
 *
 * A node sensor keeps no state for a device: `read_device` takes the source, and the id as its
 * detail. It may be called from several threads at once, and for an id that the node sensor did not
 * find.
 */
#pragma once

#include "sources/source.h"

/* What the other sources would find, whether or not they are in use. */
struct node_survey {
    unsigned package_count;
    bool has_amd_apu; /* its "GPU" figure is that of the whole socket */
    bool has_mi250;   /* only one die of each package has a figure */
};

struct node_survey node_sensor_survey(struct os *os);
unsigned host_count_packages(struct os *os); /* the host source's part of it */

/* Both give the facts, or NULL without memory. The second is for what matches no device for sure.
 */
struct erg_values *node_sensor_add_device(struct scan *scan, const char *id, const char *kind,
                                          const char *name);
struct erg_values *node_sensor_add_unmatched(struct scan *scan, const char *source,
                                             const char *part, const char *kind, const char *name);

/* The part that a figure for a CPU, or for its memory, can stand in for in this reading. */
int node_sensor_cpu_part(const struct reading *reading, bool is_memory);
