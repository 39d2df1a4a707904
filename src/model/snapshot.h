/* One sample: the devices and their clients, with every rate worked out. All outputs start here. */
#pragma once

#include "model/step.h"
#include "model/values.h"

/* A reading that is missing, for doctor. */
struct missing_reading {
    enum metric metric;
    const char *label;
    const char *title; /* in place of the metric's, for a gap that a value does not close */
    const char *cause;
    const char *remedy; /* NULL if nothing can be done */
    bool needs_permission;
    bool explains_no_gpu; /* and so is of no interest where another source has found one */
};

typedef ARRAY(struct missing_reading) missing_readings;

struct erg_client {
    struct erg_values values;
    uint64_t key;     /* the same in each sample, and unique on the device */
    bool is_unwanted; /* it is dropped once the device's energy has been shared out */
};

typedef ARRAY(struct erg_client) client_list;

struct erg_device {
    struct erg_values values;
    client_list clients;
    client_list corrections; /* to processes' energy, beyond their clients' sums */
    energy_points points;    /* since the last sample; only while a command is measured */
    bool awaits_sensor;      /* it has a counter of energy that has not been seen to move */
    missing_readings missing;
};

struct erg_snapshot {
    struct arena arena;
    struct erg_values values;
    ARRAY(struct erg_device) devices;
    missing_readings missing; /* of the machine as a whole */
};

/* Each of these gives NULL without memory. Adding may move the older devices or clients. */
struct erg_snapshot *snapshot_new(void);
struct erg_device *snapshot_add_device(struct erg_snapshot *snapshot);
struct erg_client *device_add_client(struct erg_device *device);
struct erg_client *device_add_correction(struct erg_device *device);
void snapshot_free(struct erg_snapshot *snapshot);

/* Rounds the numbers of the sample and its devices to what a line would show. */
void snapshot_round(struct erg_snapshot *snapshot);

/* Gives false without memory. */
bool device_add_point(struct erg_device *device, struct energy_point point);

const char *device_id(const struct erg_device *device);
const struct erg_device *snapshot_find_device(const struct erg_snapshot *snapshot, const char *id);
bool device_is_kind(const struct erg_device *device, const char *kind);

/* Of CPU cores, as on a Mac. False for NULL. */
bool device_has_tiers(const struct erg_device *device);

/* A GPU or an NPU, and not a bare display adapter. */
bool device_is_accelerator(const struct erg_device *device);
bool snapshot_has_accelerator(const struct erg_snapshot *snapshot);

/* The share of the interval in which some GT was powered up; NaN if unknown. */
double device_awake_ratio(const struct erg_device *device);

/* Its energy is power times time, so that when a counter was last updated does not matter. */
bool device_energy_follows_power(const struct erg_device *device);

/* Copies `gap` with its strings, unless the list already explains the same thing. */
void missing_add(missing_readings *missing, struct arena *arena,
                 const struct missing_reading *item);
const char *missing_title(const struct missing_reading *item);
