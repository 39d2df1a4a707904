/*
 * One device in one sample. Whatever the code branches on is a typed member. `values` has all that
 * outputs show, and the setters below keep the two in step.
 */
#pragma once

#include "model/step.h"
#include "model/values.h"

enum device_kind {
    DEVICE_KIND_UNKNOWN,
    DEVICE_KIND_GPU,
    DEVICE_KIND_NPU,
    DEVICE_KIND_CPU,
    DEVICE_KIND_SYSTEM
};

enum device_state {
    STATE_ACTIVE,
    STATE_ASLEEP,
    STATE_RESTING,
    STATE_STALE,
    STATE_LOST,
    STATE_UNKNOWN /* a file does not say */
};

enum energy_method {
    ENERGY_UNMEASURED,
    ENERGY_FROM_COUNTER,
    ENERGY_INTEGRATED
};

enum busy_method {
    BUSY_UNMEASURED,
    BUSY_FROM_DRIVER,
    BUSY_FROM_CLIENTS,
    BUSY_FROM_VISIBLE_CLIENTS
};

/* Why a device may count for a command. Of a node's GPUs, those with the highest role count. */
enum command_role {
    ROLE_HIDDEN,
    ROLE_OTHER,
    ROLE_VISIBLE,
    ROLE_USED,
    ROLE_ALWAYS
};

enum device_trait {
    TRAIT_DISPLAY_ONLY = 1 << 0,
    TRAIT_IN_CPU = 1 << 1,     /* it is a part of a CPU package */
    TRAIT_OWN_MEMORY = 1 << 2, /* its main pool is no part of the machine's RAM */
    /* A node's sensor that matches no device for sure may repeat the draw of these. */
    TRAIT_MAY_REPEAT_CPU = 1 << 3,
    TRAIT_MAY_REPEAT_GPU = 1 << 4,
    /* Only a source knows the rest, so a device that was read from a file never has them. */
    TRAIT_USERS_UNKNOWN = 1 << 5, /* nothing tells which processes use it */
    TRAIT_UNNUMBERED = 1 << 6,    /* a runtime knows it only by its UUID */
    TRAIT_KNOWN_TO_DCGM = 1 << 7, /* dcgm-exporter would number it and name its node */
};

/* A reading that is missing, and why, for `doctor`. */
struct missing_reading {
    enum metric metric;
    const char *label;
    const char *title; /* replaces the metric's, if no value can make up for this reading */
    const char *cause;
    const char *remedy; /* NULL if nothing can be done */
    bool needs_permission;
    bool loses_devices;   /* a source that was wanted has given none, so a total may lack them */
    bool explains_no_gpu; /* and so is of no interest where another source has found one */
};

typedef ARRAY(struct missing_reading) missing_readings;

/* One open of a device by a process. */
struct erg_client {
    struct erg_values values;
    uint64_t key;       /* the same in each sample, and unique on the device */
    bool is_unwanted;   /* it is dropped once the device's energy has been shared out */
    bool serves_others; /* the work of clients that have no load of their own runs in this one */
};

typedef ARRAY(struct erg_client) client_list;

struct erg_device {
    const char *id;
    const char *part_of;   /* the id of the device that holds this one, or NULL */
    const char *main_pool; /* the memory that tables show, or NULL */
    /* The variables that choose GPUs for a program; see struct found_device. May be NULL. */
    const char *visibility_variables;
    enum device_kind kind;
    enum device_state state;
    enum energy_method energy_method;
    enum busy_method busy_method;
    enum busy_method engine_busy_method;
    enum command_role role;
    unsigned traits;
    unsigned covered_cpu_count; /* the packages whose draw its sensor includes */
    bool awaits_sensor;         /* it has a counter of energy that has not been seen to move */

    struct erg_values values;
    client_list clients;
    client_list corrections; /* to processes' energy, beyond their clients' sums */
    energy_points points;    /* since the last sample; only while a command is measured */
    missing_readings missing;
};

/* The words that outputs show. Each gives NULL for what is unknown or unmeasured. */
const char *device_kind_name(enum device_kind kind);
const char *device_state_name(enum device_state state);
const char *energy_method_name(enum energy_method method);

void device_set_state(struct erg_device *device, enum device_state state);
void device_set_energy_method(struct erg_device *device, enum energy_method method);
void device_set_busy_method(struct erg_device *device, enum busy_method method);
void device_set_engine_busy_method(struct erg_device *device, enum busy_method method);
void device_set_role(struct erg_device *device, enum command_role role);

/* Fills in the typed members from the values that a source or a file has given. */
void device_parse_values(struct erg_device *device);

/* These give NULL or false without memory. Adding may move the older clients. */
struct erg_client *device_add_client(struct erg_device *device);
struct erg_client *device_add_correction(struct erg_device *device);
bool device_add_point(struct erg_device *device, struct energy_point point);

/* Whether it is a CPU whose cores come in tiers, as on a Mac. False for NULL. */
bool device_has_tiers(const struct erg_device *device);

/* Whether it is a GPU or an NPU, and not a bare display adapter. */
bool device_is_accelerator(const struct erg_device *device);

/* Whether it is a sensor of the node that matches no device for sure. */
bool device_is_node_sensor(const struct erg_device *device);

/* The share of the interval in which some part of the GPU was powered up; NaN if unknown. */
double device_awake_ratio(const struct erg_device *device);

/* Whether its energy is power times time, so that the age of a counter does not matter. */
bool device_energy_follows_power(const struct erg_device *device);

/* Copies `item` with its strings, unless the list already explains the same thing. */
void missing_add(missing_readings *missing, struct arena *arena,
                 const struct missing_reading *item);
const char *missing_title(const struct missing_reading *item);

/* The words of `warnings`, and what they mean. */
struct sensor_warning {
    const char *word;
    const char *meaning;
};

/* It ends with a NULL word. */
extern const struct sensor_warning SENSOR_WARNINGS[];
