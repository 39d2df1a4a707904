/* One sample: the devices and their clients, with every rate worked out. All outputs start here. */
#pragma once

#include "model/device.h"

/* A time that a file does not give. */
#define NO_TIME (-1)

/* As in a device, the setters keep the typed members and the shown `values` in step. */
struct erg_snapshot {
    int64_t wall_ns;      /* when the interval ended, since 1970; NO_TIME if it is undated */
    int64_t monotonic_ns; /* the same instant on the machine's monotonic clock */
    int64_t elapsed_ns;   /* since monitoring began */
    int64_t interval_ns;
    bool is_simulated;
    bool omits_accelerator; /* which the user did not choose; no file says so */

    struct arena arena;
    struct erg_values values;
    ARRAY(struct erg_device) devices;
    missing_readings missing; /* of the machine as a whole */
};

/* Both give NULL without memory. Adding may move the older devices. */
struct erg_snapshot *snapshot_new(void);
struct erg_device *snapshot_add_device(struct erg_snapshot *snapshot);
void snapshot_free(struct erg_snapshot *snapshot);

void snapshot_set_times(struct erg_snapshot *snapshot, int64_t monotonic_ns, int64_t elapsed_ns,
                        int64_t interval_ns);
void snapshot_set_wall_time(struct erg_snapshot *snapshot, int64_t wall_ns);
void snapshot_set_simulated(struct erg_snapshot *snapshot);

/* Fills in the typed members, its devices' too, from the values that a file has given. */
void snapshot_parse_values(struct erg_snapshot *snapshot);

/* Rounds the times and numbers of the sample and its devices to what a file would show. */
void snapshot_round(struct erg_snapshot *snapshot);

/* Gives NaN for NO_TIME. */
double seconds_if_known(int64_t time_ns);

const struct erg_device *snapshot_find_device(const struct erg_snapshot *snapshot, const char *id);

/* Whether its machine has one, even if it is left out. */
bool snapshot_has_accelerator(const struct erg_snapshot *snapshot);
